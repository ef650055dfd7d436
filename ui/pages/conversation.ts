import { useContext, useEffect, useRef, useState } from "react";
import { asRefusal, randomId, readStream, request, url } from "../api.js";
import { MeContext } from "../me.js";
import type { Status } from "../parts/states.js";

export type Part = { readonly id: string } & (
  | { readonly type: "text"; readonly text: string }
  | { readonly type: "tool"; readonly name: string; readonly status: Status }
  | { readonly type: "question"; readonly yours: boolean; readonly open: boolean }
  | { readonly type: "error"; readonly message: string }
);

interface Metadata {
  readonly run: string;
  readonly seq: number;
  readonly status?: Status;
}

export interface Message {
  readonly id: string;
  readonly role: "user" | "assistant";
  readonly parts: readonly Part[];
  readonly metadata?: Metadata;
}

/** The chunks of the server's chat stream that this page shows. */
type Chunk =
  | { type: "start" | "finish"; messageMetadata: Metadata }
  | { type: "text-delta"; id: string; delta: string }
  | { type: "tool-input-available"; toolCallId: string; toolName: string }
  | { type: keyof typeof TOOL_STATUSES; toolCallId: string }
  | { type: "data-question"; id: string; data: { yours?: boolean; open: boolean } }
  | { type: "error"; errorText: string };

const TOOL_STATUSES = {
  "tool-approval-request": "waiting",
  "tool-output-available": "finished",
  "tool-output-error": "failed",
  "tool-output-denied": "stopped",
} as const;

function apply(message: Message, chunk: Chunk): Message {
  const put = (id: string, make: (old: Part | undefined) => Part): Message => {
    const position = message.parts.findIndex((part) => part.id === id);
    const part = make(message.parts[position]);
    return { ...message, parts: position < 0 ? [...message.parts, part] : message.parts.with(position, part) };
  };
  switch (chunk.type) {
    case "start":
    case "finish":
      return { ...message, metadata: chunk.messageMetadata };
    case "text-delta":
      return put(chunk.id, (old) => ({
        id: chunk.id,
        type: "text",
        text: (old?.type === "text" ? old.text : "") + chunk.delta,
      }));
    case "tool-input-available":
      return put(chunk.toolCallId, () => ({
        id: chunk.toolCallId,
        type: "tool",
        name: chunk.toolName,
        status: "running",
      }));
    case "tool-approval-request":
    case "tool-output-available":
    case "tool-output-error":
    case "tool-output-denied": {
      const [id, status] = [chunk.toolCallId, TOOL_STATUSES[chunk.type]];
      return put(id, (old) => ({ id, type: "tool", name: old?.type === "tool" ? old.name : "", status }));
    }
    case "data-question": {
      const { id, data } = chunk;
      return put(id, (old) => ({ id, type: "question", yours: old?.type === "question" && old.yours, ...data }));
    }
    case "error":
      return put("!", () => ({ id: "!", type: "error", message: chunk.errorText }));
    default:
      return message;
  }
}

interface Chat {
  readonly id: string;
  readonly messages: readonly Message[];
}

const LOOK_AGAIN = 2000;

/** A chat with an agent or a workflow. It lasts as long as the tab does. */
export function useConversation(partner: string) {
  const key = `holdfast.chat ${useContext(MeContext).name} ${partner}`;
  const fresh = (): Chat => ({ id: randomId(), messages: [] });
  const [chat, setChat] = useState<Chat>(() => JSON.parse(sessionStorage.getItem(key) ?? "null") ?? fresh());
  const [busy, setBusy] = useState(false);
  const streaming = useRef<AbortController>(undefined);
  useEffect(() => sessionStorage.setItem(key, JSON.stringify(chat)), [key, chat]);

  /** Sends `sent`, and builds `reply` up from what comes back. */
  const exchange = async (sent: Message, reply: Message): Promise<void> => {
    // A new message takes over from a look at an earlier one.
    streaming.current?.abort();
    const own = new AbortController();
    streaming.current = own;
    let current = reply;
    const show = (chunks: readonly Chunk[]): void => {
      current = chunks.reduce(apply, current);
      const shown = current;
      setChat((chat) => ({ ...chat, messages: chat.messages.map((old) => (old.id === shown.id ? shown : old)) }));
      setBusy(current.metadata?.status === undefined);
    };
    try {
      show([]);
      const response = await request(url`v1/chats/${partner}`, { id: chat.id, messages: [sent] }, own.signal);
      // What an earlier, broken stream gave after the same point is about to come again.
      const repeated = `${reply.metadata?.seq ?? 0}.`;
      current = { ...current, parts: current.parts.filter(({ id }) => id !== "!" && !id.startsWith(repeated)) };
      for await (const chunks of readStream<Chunk>(response))
        show(chunks.filter(({ type }) => type !== "start" || !reply.metadata));
    } catch (thrown) {
      if (own.signal.aborted) return;
      show([{ type: "error", errorText: asRefusal(thrown).message }]);
    }
    streaming.current = undefined;
    setBusy(false);
  };

  // Messages take turns, so only the oldest that is unfinished can have moved.
  const oldest = chat.messages.find(
    ({ metadata }) => metadata && /^(waiting|running)$/.test(metadata.status ?? "running"),
  );
  const catchUp = (): void => void (oldest && !streaming.current && exchange(oldest, oldest));
  // Someone else may answer, and a stream may break.
  useEffect(() => {
    const timer = setInterval(catchUp, LOOK_AGAIN);
    return () => clearInterval(timer);
  });

  const send = (text: string): void => {
    const sent: Message = { id: randomId(), role: "user", parts: [{ id: "text", type: "text", text }] };
    const reply: Message = { id: randomId(), role: "assistant", parts: [] };
    setChat({ ...chat, messages: [...chat.messages, sent, reply] });
    void exchange(sent, reply);
  };
  const clear = (): void => {
    streaming.current?.abort();
    streaming.current = undefined;
    setChat(fresh());
  };
  return { messages: chat.messages, busy, send, catchUp, clear };
}
