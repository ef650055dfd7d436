import * as ai from "ai";
import { tokenOf } from "./support.js";

/** What `useChat` wraps, without React. */
export function chatWith({ url }, name, as, id = "chat-1", { AbstractChat, DefaultChatTransport } = ai, options = {}) {
  const state = {
    status: "ready",
    messages: [],
    pushMessage: (message) => state.messages.push(structuredClone(message)),
    popMessage: () => state.messages.pop(),
    replaceMessage: (index, message) => state.messages.splice(index, 1, structuredClone(message)),
    snapshot: (value) => structuredClone(value),
  };
  const transport = new DefaultChatTransport({
    api: `${url}/v1/chats/${name}`,
    headers: { authorization: `Bearer ${tokenOf(as)}` },
    ...options,
  });
  return new (class extends AbstractChat {})({ id, state, transport });
}
