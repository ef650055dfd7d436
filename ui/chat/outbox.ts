// Messages on their way. The server knows a message by its id, so one that is sent twice starts one run.
import { skipToken, useQuery } from "@tanstack/react-query";
import { useContext, useEffect, useEffectEvent, useState } from "react";
import type { UiMessage, UiMetadata } from "../../src/server/chat/ui-message.js";
import { asRefusal, type Refusal } from "../api.js";
import { MeContext } from "../me.js";
import { type ChatAddress, post, UNTIL_REACHED } from "./stream.js";

export interface Outbox {
  /** Oldest first, which is the order in which they are sent. */
  readonly unsent: readonly UiMessage[];
  /** The server could not be reached, and is being tried again. */
  readonly stuck: boolean;
  send(message: UiMessage): void;
  discard(message: UiMessage): void;
}

interface Outcomes {
  onAccepted(message: UiMessage, run: string): void;
  onRefused(message: UiMessage, refusal: Refusal): void;
}

/** It outlasts a reload of the tab. */
export function useOutbox(chat: ChatAddress, { onAccepted, onRefused }: Outcomes): Outbox {
  const key = JSON.stringify(["holdfast.unsent", useContext(MeContext).name, chat.partner, chat.id]);
  const [unsent, setUnsent] = useState<readonly UiMessage[]>(() => JSON.parse(sessionStorage.getItem(key) ?? "[]"));
  useEffect(() => keep(key, unsent), [key, unsent]);
  const discard = (message: UiMessage): void => setUnsent((all) => all.filter(({ id }) => id !== message.id));

  const [next] = unsent;
  const {
    data: run,
    error,
    failureCount,
  } = useQuery({
    queryKey: ["chat message", next?.id],
    queryFn: next ? () => deliver(chat, next) : skipToken,
    ...UNTIL_REACHED,
  });
  const settle = useEffectEvent(() => {
    if (!next) return;
    discard(next);
    if (run === undefined) onRefused(next, asRefusal(error));
    else onAccepted(next, run);
  });
  useEffect(() => {
    if (run !== undefined || error) settle();
  }, [run, error]);

  return { unsent, stuck: failureCount > 0, send: (message) => setUnsent((all) => [...all, message]), discard };
}

/** Gives the id of the message's run, as soon as that is durable. Leaving the page does not abort it. */
async function deliver(chat: ChatAddress, message: UiMessage): Promise<string> {
  for await (const [first] of post(chat, message)) if (first) return (first.messageMetadata as UiMetadata).run;
  throw new Error("The stream ended before it began.");
}

function keep(key: string, unsent: readonly UiMessage[]): void {
  sessionStorage.removeItem(key);
  try {
    if (unsent.length > 0) sessionStorage.setItem(key, JSON.stringify(unsent));
  } catch {
    // A browser stores only a few megabytes. The messages are sent all the same.
  }
}
