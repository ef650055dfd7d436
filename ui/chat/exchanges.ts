// A conversation as the page shows it: what the server has stored, under whatever has arrived since.
import { skipToken, useInfiniteQuery, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { MessageBuilder, messageIdOf, type UiMessage } from "../../src/server/chat/ui-message.js";
import type { TranscriptView } from "../../src/server/chat/views.js";
import { withSearch } from "../address.js";
import { api, asRefusal, Refusal, url } from "../api.js";
import { type ChatAddress, post, UNTIL_REACHED } from "./stream.js";

/** A message that has a run, and its reply so far. */
export interface Exchange {
  readonly run: string;
  /** The message, and then any that steered its agent. */
  readonly sent: readonly UiMessage[];
  readonly reply: UiMessage | undefined;
}

export interface Exchanges {
  /** Oldest first. Undefined until they are loaded. */
  readonly all: readonly Exchange[] | undefined;
  /** The oldest that has not ended. Messages take turns, so no later one can move. */
  readonly current: Exchange | undefined;
  /** The server cannot be reached, and is being tried again. */
  readonly lost: boolean;
  readonly error: Refusal | undefined;
  readonly loadEarlier: (() => void) | undefined;
  add(sent: UiMessage, run: string): void;
  /** Looks at the current reply now. */
  catchUp(): void;
  reload(): Promise<unknown>;
  /** Follows a reply again whose run has been resumed. */
  reopen(run: string): Promise<void>;
}

/** Someone else may answer a question at any time. A queued message's turn comes as the one before it ends. */
const LOOK_AGAIN = { question: 2000, turn: 500 };

export function isUnfinished(reply: UiMessage | undefined): boolean {
  const { status = "running" } = reply?.metadata ?? {};
  return status === "running" || status === "waiting";
}

export function useExchanges(chat: ChatAddress): Exchanges {
  const stored = useInfiniteQuery({
    queryKey: [url`v1/chats/${chat.partner}/${chat.id}`],
    queryFn: ({ queryKey: [path = ""], pageParam: before, signal }) =>
      api<TranscriptView>(withSearch(path, { before }), undefined, signal),
    initialPageParam: "",
    getNextPageParam: ({ earlier }) => earlier,
    ...UNTIL_REACHED,
  });
  const [added, setAdded] = useState<readonly UiMessage[]>([]);
  const [streamed, setStreamed] = useState<ReadonlyMap<string, UiMessage>>(new Map());

  const messages = stored.data?.pages.toReversed().flatMap((page) => page.messages);
  const all = (messages || added.length > 0) && merged(messages ?? [], added, streamed);
  const current = all ? all.find(({ reply }) => isUnfinished(reply)) : undefined;
  const show = (reply: UiMessage): void => setStreamed((others) => new Map(others).set(reply.id, reply));
  // A query counts its failures until it has ended, which for a stream is long after the server was reached again.
  const [connected, setConnected] = useState(false);
  const reader = { show, onConnected: () => setConnected(true) };
  const following = useQuery({
    queryKey: ["chat reply", current?.run],
    queryFn: current
      ? ({ signal }) => follow(chat, current, reader, signal).finally(() => setConnected(false))
      : skipToken,
    refetchInterval: current?.reply?.parts.length === 0 ? LOOK_AGAIN.turn : LOOK_AGAIN.question,
    ...UNTIL_REACHED,
  });
  const error = stored.error ?? following.error;
  return {
    all: all || undefined,
    current,
    lost: !error && (stored.failureCount > 0 || (following.failureCount > 0 && !connected)),
    error: error ? asRefusal(error) : undefined,
    loadEarlier: stored.hasNextPage ? () => void stored.fetchNextPage() : undefined,
    add: (sent, run) => setAdded((others) => [...others, { ...sent, id: messageIdOf(run), metadata: { run } }]),
    catchUp: () => void following.refetch(),
    reload: stored.refetch,
    async reopen(run) {
      await stored.refetch();
      // What is stored may have nothing newer yet than the failure that was streamed.
      setStreamed((all) => new Map([...all].filter(([id]) => id !== run)));
    },
  };
}

function merged(
  stored: readonly UiMessage[],
  added: readonly UiMessage[],
  streamed: ReadonlyMap<string, UiMessage>,
): Exchange[] {
  const known = new Map(stored.map((message) => [message.id, message]));
  const sent = [...stored.filter(({ role }) => role === "user"), ...added.filter(({ id }) => !known.has(id))];
  const exchanges = new Map<string, Exchange>();
  for (const message of sent) {
    const { run = "", steered } = message.metadata ?? {};
    const reply = newer(known.get(run), streamed.get(run));
    const shared = exchanges.get(steered ?? reply?.metadata?.steered ?? "");
    if (shared) exchanges.set(shared.run, { ...shared, sent: [...shared.sent, message] });
    else exchanges.set(run, { run, sent: [message], reply });
  }
  return [...exchanges.values()];
}

function newer(stored: UiMessage | undefined, streamed: UiMessage | undefined): UiMessage | undefined {
  if (!stored || !streamed) return stored ?? streamed;
  if (streamed.metadata?.status === undefined) return isUnfinished(stored) ? streamed : stored;
  return (stored.metadata?.seq ?? 0) > (streamed.metadata.seq ?? 0) ? stored : streamed;
}

/**
 * Streams a reply from its start, until its run ends or waits. What is on show stays until the stream has passed it, or
 * says something else, as a model does that begins again after a restart.
 */
async function follow(
  chat: ChatAddress,
  { run, reply: shown }: Exchange,
  { show, onConnected }: { show(reply: UiMessage): void; onConnected(): void },
  signal: AbortSignal,
): Promise<null> {
  const builder = new MessageBuilder(run);
  let passed = false;
  let fault: unknown;
  for await (const chunks of post(chat, { id: messageIdOf(run), role: "user", parts: [], metadata: { run } }, signal)) {
    onConnected();
    for (const chunk of chunks) builder.add(chunk);
    fault = chunks.find(({ type }) => type === "error")?.errorText ?? fault;
    const { message } = builder;
    const finished = message.metadata?.status !== undefined;
    passed ||= finished || hasPassed(message, shown) || !textOf(shown).startsWith(textOf(message));
    if (passed) show(message);
    if (finished) return null;
  }
  throw fault === undefined ? new Error("The stream broke off.") : new Refusal("stream", String(fault));
}

function textOf(message: UiMessage | undefined): string {
  return (message?.parts ?? []).map(({ text }) => (typeof text === "string" ? text : "")).join("");
}

function hasPassed(message: UiMessage, shown: UiMessage | undefined): boolean {
  const size = (of: UiMessage | undefined): number =>
    (of?.parts ?? []).reduce((sum, { text }) => sum + 1 + (typeof text === "string" ? text.length : 0), 0);
  return size(message) >= size(shown) && JSON.stringify(message.parts) !== JSON.stringify(shown?.parts ?? []);
}
