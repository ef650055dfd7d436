// A conversation that user code keeps cannot be rebuilt from its replies, so each turn records the messages that it adds.
import type { RecordedTurn } from "../../events/turns.js";
import { isList, isObject, type Json } from "../../plumbing/json.js";

/** What the last of these turns was sent, given what was sent `before` them. Undefined if they do not record it. */
export function sentMessages(turns: readonly RecordedTurn[], before: readonly Json[] = []): Json[] | undefined {
  const messages = before.slice();
  for (const { start } of turns) {
    const { shared, messages: added } = isObject(start.input) ? start.input : {};
    if (typeof shared !== "number" || !isList(added)) return undefined;
    messages.length = shared;
    for (const message of added) messages.push(message);
  }
  return messages;
}
