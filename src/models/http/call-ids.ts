import { hashOf } from "../../plumbing/hash.js";
import type { Message } from "../model.js";

/** What Mistral takes. Every other server takes it too. */
export const STRICTEST_ID = /^[a-z0-9]{9}$/i;

/**
 * The messages with another id for each call whose own does not fit, as when another vendor's model made it. An id
 * always becomes the same one, so a result still finds its call and the vendor's cache still hits.
 */
export function withFittingIds(messages: Message[], fitting: RegExp | undefined): Message[] {
  if (!fitting) return messages;
  const fitted = <Part extends object>(part: Part): Part => {
    if (!("toolCallId" in part) || fitting.test(String(part.toolCallId))) return part;
    return { ...part, toolCallId: hashOf(String(part.toolCallId), 9) };
  };
  return messages.map((message) => {
    if (message.role === "assistant") return { ...message, content: message.content.map(fitted) };
    return message.role === "tool" ? { ...message, content: message.content.map(fitted) } : message;
  });
}
