import { type ReactNode, useEffect, useRef } from "react";
import type { UiMessage } from "../../src/server/chat/ui-message.js";
import type { PartnerView } from "../../src/server/chat/views.js";
import { go } from "../address.js";
import { api, url } from "../api.js";
import { refresh, useAction } from "../data.js";
import { Empty, Fault, Notice, Skeleton } from "../parts/states.js";
import { Composer, useDraft } from "./composer.js";
import { refreshEarlier } from "./earlier.js";
import { useExchanges } from "./exchanges.js";
import { useOutbox } from "./outbox.js";
import { Reply } from "./reply.js";
import { Sent } from "./sent.js";

const NEAR_THE_END = 120;

interface Props {
  partner: PartnerView;
  id: string;
  /** It has an address. */
  begun: boolean;
  /** Notices about the partner. */
  children: ReactNode;
}

export function Conversation({ partner, id, begun, children }: Props): ReactNode {
  const chat = { partner: partner.name, id };
  const draft = useDraft();
  const { all, current, lost, error, loadEarlier, add, catchUp, reload, reopen } = useExchanges(chat);
  const outbox = useOutbox(chat, { onAccepted: add, onRefused: draft.takeBack });
  const stopping = useAction();
  const { list, scrollToEnd } = useScrolling();
  // biome-ignore lint/correctness/useExhaustiveDependencies: the list and the inbox's badge show how runs stand
  useEffect(() => {
    refreshEarlier(partner.name);
    void refresh("v1/inbox");
  }, [partner.name, all?.at(-1)?.run, current?.run, current?.reply?.metadata?.status]);

  const send = (message: UiMessage): void => {
    outbox.send(message);
    if (!begun) go(url`#/chat/${partner.name}/${id}`, { replace: true });
    stopping.reset();
    scrollToEnd();
  };
  const stop = (): void => stopping.run(() => api(url`v1/chats/${partner.name}/${id}/stop`, {}).then(reload));
  const isEmpty = outbox.unsent.length === 0 && (all ? all.length === 0 : !begun);
  return (
    <div className="chat">
      <div
        ref={list}
        className="messages"
        role="log"
        aria-busy={current && current.reply?.metadata?.status !== "waiting"}
      >
        {loadEarlier && (
          <button type="button" className="quiet" onClick={loadEarlier}>
            Show earlier messages
          </button>
        )}
        {isEmpty && (
          <Empty icon="chat" title={`Talk to ${partner.name}`}>
            {partner.description}
          </Empty>
        )}
        {!all && begun && !error && outbox.unsent.length === 0 && <Skeleton />}
        {all?.map((exchange) => (
          <div key={exchange.run} className="exchange">
            {exchange.sent.map((message) => (
              <Sent key={message.id} message={message} />
            ))}
            <Reply
              {...exchange}
              isCurrent={exchange === current}
              onAnswered={catchUp}
              onRetried={() => reopen(exchange.run)}
            />
          </div>
        ))}
        {outbox.unsent.map((message) => (
          <div key={message.id} className="exchange">
            <Sent message={message} />
            {outbox.stuck && (
              <small className="unsent">
                Not delivered yet.
                <button type="button" className="quiet" onClick={() => outbox.discard(message)}>
                  Stop trying
                </button>
              </small>
            )}
          </div>
        ))}
      </div>
      <div className="foot">
        {children}
        {(lost || outbox.stuck) && <Notice tone="waiting">The connection was lost. Trying again…</Notice>}
        <Fault error={error} />
        <Fault error={stopping.error && { message: `The reply was not stopped. ${stopping.error.message}` }} />
        <Composer
          partner={partner}
          chat={chat}
          draft={draft}
          onSend={send}
          onStop={current && stop}
          stopping={stopping.busy}
        />
      </div>
    </div>
  );
}

/** The newest words stay in view as they come, unless the reader has scrolled away from them. */
function useScrolling() {
  const list = useRef<HTMLDivElement>(null);
  const scrollToEnd = (): void => scrollTo(0, document.documentElement.scrollHeight);
  useEffect(() => {
    let height = 0;
    const observer = new ResizeObserver(() => {
      const { scrollHeight } = document.documentElement;
      if (height - scrollY - innerHeight < NEAR_THE_END) scrollTo(0, scrollHeight);
      height = scrollHeight;
    });
    if (list.current) observer.observe(list.current);
    return () => observer.disconnect();
  }, []);
  return { list, scrollToEnd };
}
