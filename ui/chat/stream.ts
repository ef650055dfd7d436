import type { Chunk, UiMessage } from "../../src/server/chat/ui-message.js";
import { asRefusal, readStream, request, url } from "../api.js";

export interface ChatAddress {
  readonly partner: string;
  readonly id: string;
}

/** The server says something every 15 seconds. A connection that is silent for longer has died without closing. */
const LONGEST_SILENCE = 40_000;

/** Posts a message, and gives the chunks of its reply in the lots in which they arrive. */
export async function* post(chat: ChatAddress, message: UiMessage, signal?: AbortSignal): AsyncGenerator<Chunk[]> {
  const left = new AbortController();
  let timer: number | undefined;
  try {
    const response = await request(
      url`v1/chats/${chat.partner}`,
      bodyOf(chat, message),
      signal ? AbortSignal.any([signal, left.signal]) : left.signal,
    );
    for await (const chunks of readStream<Chunk>(response)) {
      clearTimeout(timer);
      timer = window.setTimeout(() => left.abort(), LONGEST_SILENCE);
      yield chunks;
    }
  } finally {
    clearTimeout(timer);
    left.abort();
  }
}

export function bodyOf({ id }: ChatAddress, message: UiMessage): object {
  return { id, messages: [message] };
}

/** For a query that is safe to repeat: it is tried again for as long as the fault is the connection's or the store's. */
export const UNTIL_REACHED = {
  retry: (_count: number, error: unknown) =>
    /^(unreachable|closed|store_failed|store_busy)$/.test(asRefusal(error).code),
  retryDelay: (count: number) => Math.min(250 * 2 ** count, 3000),
};
