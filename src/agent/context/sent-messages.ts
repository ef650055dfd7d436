// A conversation that user code keeps cannot be rebuilt from its replies, so each turn records the messages that it adds.
import type { RecordedTurn } from "../../events/turns.js";
import { isList, isObject, type Json, type JsonObject } from "../../plumbing/json.js";

/** What the last of these turns was sent. Undefined if they do not record their messages. */
export function sentMessages(turns: readonly RecordedTurn[]): JsonObject | undefined {
  const messages: Json[] = [];
  for (const { start } of turns) {
    const { shared, messages: added } = isObject(start.input) ? start.input : {};
    if (typeof shared !== "number" || !isList(added)) return undefined;
    messages.length = shared;
    for (const message of added) messages.push(message);
  }
  const setup = turns.at(-1)?.setup;
  return isObject(setup) ? { ...setup, messages } : undefined;
}
