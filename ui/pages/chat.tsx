import { type KeyboardEvent, type ReactNode, useEffect, useRef, useState } from "react";
import { safe } from "../../src/plumbing/text.js";
import { go } from "../address.js";
import { url } from "../api.js";
import { useLoad } from "../data.js";
import { useRight } from "../me.js";
import { Icon } from "../parts/icon.js";
import { Page } from "../parts/page.js";
import { QuestionCard } from "../parts/question.js";
import { Badge, Empty, Fault, Loaded, Notice } from "../parts/states.js";
import { type Message, type Part, useConversation } from "./conversation.js";

interface Partner {
  readonly id: string;
  readonly kind: string;
  readonly description: string | null;
}

const NEAR_THE_END = 120;

export function ChatPage({ name }: { name?: string }): ReactNode {
  const load = useLoad<{ data: Partner[] }>("v1/models");
  const partners = load.data?.data ?? [];
  const partner = partners.find(({ id }) => id === name) ?? partners[0];
  const picker = partner && (
    <select aria-label="Talk to" value={partner.id} onChange={({ target }) => go(url`#/chat/${target.value}`)}>
      {partners.map(({ id, kind }) => (
        <option key={id} value={id}>
          {id} ({kind})
        </option>
      ))}
    </select>
  );
  return (
    <Page narrow title="Chat" lead="Each message is a run." actions={picker}>
      <Loaded load={load}>
        {() =>
          partner ? (
            <Conversation key={partner.id} partner={partner} />
          ) : (
            <Empty icon="chat" title="Nobody to talk to">
              Add an agent to <code>agents/</code>, or give a workflow a text input named <code>message</code>.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

function Conversation({ partner }: { partner: Partner }): ReactNode {
  const { messages, busy, send, catchUp, clear } = useConversation(partner.id);
  const [text, setText] = useState("");
  const list = useRef<HTMLDivElement>(null);
  // The newest words stay in view as they come, unless the reader has scrolled away from them.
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
  const submit = (): void => {
    if (busy || text.trim() === "") return;
    send(text);
    setText("");
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
    event.preventDefault();
    submit();
  };
  return (
    <div className="chat">
      <div ref={list} className="messages" role="log" aria-busy={busy}>
        {messages.length === 0 && (
          <Empty icon="chat" title={`Talk to ${partner.id}`}>
            {partner.description}
          </Empty>
        )}
        {messages.map((message) => (
          <Said key={message.id} message={message} writing={busy && message === messages.at(-1)} onAnswered={catchUp} />
        ))}
      </div>
      <form className="card composer" action={submit}>
        <textarea
          aria-label="Message"
          placeholder={`Message ${partner.id}`}
          rows={1}
          value={text}
          onChange={({ target }) => setText(target.value)}
          onKeyDown={onKeyDown}
        />
        {messages.length > 0 && (
          <button type="button" className="quiet" disabled={busy} onClick={clear}>
            New chat
          </button>
        )}
        <button type="submit" className="primary" aria-label="Send" disabled={busy || text.trim() === ""}>
          <Icon name="send" />
        </button>
      </form>
    </div>
  );
}

function Said({ message, writing, onAnswered }: { message: Message; writing: boolean; onAnswered(): void }): ReactNode {
  const { role, parts, metadata } = message;
  const browses = useRight("browse");
  return (
    <div className={`message ${role}`}>
      {parts.map((part) => (
        <Shown key={part.id} part={part} onAnswered={onAnswered} />
      ))}
      {parts.length === 0 && metadata?.status === "waiting" && <Badge status="waiting">Waits for its turn</Badge>}
      {writing && <span className="caret" role="status" aria-label="Writing" />}
      {metadata && browses && !writing && <a href={url`#/runs/${metadata.run}`}>See the run</a>}
    </div>
  );
}

function Shown({ part, onAnswered }: { part: Part; onAnswered(): void }): ReactNode {
  switch (part.type) {
    case "text":
      return <p>{safe(part.text)}</p>;
    case "tool":
      return <Badge status={part.status}>{part.name}</Badge>;
    case "error":
      return <Fault error={part} />;
    case "question":
      if (part.yours) return <QuestionCard id={part.id} version={part.open} onAnswered={onAnswered} />;
      return part.open && <Notice tone="waiting">This waits for someone else to answer.</Notice>;
  }
}
