import { type ReactNode, useContext, useEffect, useMemo, useState } from "react";
import type { PartnerView } from "../../src/server/chat/views.js";
import { go, usePlace } from "../address.js";
import { randomId, url } from "../api.js";
import { useLoad } from "../data.js";
import { MeContext } from "../me.js";
import { Icon } from "../parts/icon.js";
import { Page } from "../parts/page.js";
import { Empty, Loaded, Notice } from "../parts/states.js";
import { Conversation } from "./conversation.js";
import { Earlier } from "./earlier.js";

/** Files may be edited while the page is open. */
const LOOK_AGAIN = 5000;

/** `#/chat/NAME` begins a conversation, and `#/chat/NAME/ID` is one. `#/chat` leads to where its reader last was. */
export function ChatPage({ name }: { name?: string }): ReactNode {
  const load = useLoad<PartnerView[]>("v1/chats", { every: LOOK_AGAIN });
  const partners = load.data;
  const partner = partners?.find((other) => other.name === name);
  const id = usePlace().parts[2];
  useLastPlace(name, id, partners);
  const [listing, setListing] = useState(false);
  // A new conversation has its id from the start, so it stays as it is when its first message gives it an address.
  const chat = useMemo(() => id ?? randomId(), [id]);

  const actions = partner && (
    <>
      <select aria-label="Talk to" value={partner.name} onChange={({ target }) => go(url`#/chat/${target.value}`)}>
        {[...new Set(partners?.map(({ kind }) => kind))].map((kind) => (
          <optgroup key={kind} label={kind === "agent" ? "Agents" : "Workflows"}>
            {partners?.map(
              (other) =>
                other.kind === kind && (
                  <option key={other.name} value={other.name}>
                    {other.name}
                  </option>
                ),
            )}
          </optgroup>
        ))}
      </select>
      <button type="button" className="show-earlier" aria-expanded={listing} onClick={() => setListing(!listing)}>
        <Icon name="clock" />
        Earlier
      </button>
      <a className="button" href={url`#/chat/${partner.name}`} onClick={() => setListing(false)}>
        New chat
      </a>
    </>
  );
  return (
    <div className="chat-page">
      <Page title="Chat" actions={actions}>
        {partner ? (
          <div className={listing ? "chats shows-earlier" : "chats"}>
            <Earlier partner={partner.name} current={id} onChosen={() => setListing(false)} />
            <Conversation key={chat} partner={partner} id={chat} begun={id !== undefined}>
              <Broken partner={partner} />
            </Conversation>
          </div>
        ) : (
          <Loaded load={load}>{(all) => <Nobody name={name} partners={all} />}</Loaded>
        )}
      </Page>
    </div>
  );
}

function useLastPlace(name: string | undefined, id: string | undefined, partners: PartnerView[] | undefined): void {
  const key = `holdfast.chat ${useContext(MeContext).name}`;
  useEffect(() => {
    const [first] = partners ?? [];
    const exists = (wanted: string | undefined): boolean => partners?.some((other) => other.name === wanted) ?? false;
    if (exists(name)) localStorage.setItem(key, JSON.stringify(id === undefined ? [name] : [name, id]));
    if (name !== undefined || !first) return;
    const last: string[] = JSON.parse(localStorage.getItem(key) ?? "[]");
    go(`#/chat/${(exists(last[0]) ? last : [first.name]).map(encodeURIComponent).join("/")}`, { replace: true });
  }, [key, name, id, partners]);
}

function Broken({ partner: { name, errors } }: { partner: PartnerView }): ReactNode {
  if (errors.length === 0) return null;
  return (
    <Notice tone="waiting">
      The files of {name} have errors, so you are talking to its last good version.
      <div className="code">{errors.join("\n")}</div>
    </Notice>
  );
}

function Nobody({ name, partners }: { name: string | undefined; partners: readonly PartnerView[] }): ReactNode {
  if (partners.length === 0) {
    return (
      <Empty icon="chat" title="Nobody to talk to">
        Add an agent to <code>agents/</code>, or give a workflow a text input named <code>message</code>.
      </Empty>
    );
  }
  if (name === undefined) return null;
  return (
    <Empty icon="alert" title={`You cannot talk to “${name}”`}>
      It does not exist, takes no message, or has errors. You can talk to:
      <span className="buttons">
        {partners.map((other) => (
          <a key={other.name} className="button" href={url`#/chat/${other.name}`}>
            {other.name}
          </a>
        ))}
      </span>
    </Empty>
  );
}
