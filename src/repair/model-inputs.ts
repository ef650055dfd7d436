// A model call's recorded input names values that its run keeps: its setup, and the pieces of a long prompt.
import { isShort } from "../events/long-prompts.js";
import type { Execution } from "../kernel/execution.js";
import type { EntryOf } from "../kernel/journal/entries.js";
import type { Effect } from "../kernel/program/attempt.js";
import { isList, isObject, type Json, sameJson } from "../plumbing/json.js";

/** Whether a model call has the input that was recorded, given that it has the digest, which stands for its text. */
export function sameInput(input: Json | undefined, recorded: Json | undefined): boolean {
  return isShort(recorded) ? sameJson(withoutText(input), withoutText(recorded)) : sameJson(input, recorded);
}

function withoutText(input: Json | undefined): Json {
  return { ...(isObject(input) && input), prompt: 0, messages: 0, whole: 0 };
}

/** A call that continued a conversation of its own run is the same call in a fork that continues its copy of that. */
export function withOwnHistory(
  start: EntryOf<"effect.started">,
  effect: Effect,
  parent: string,
  fork: string,
): EntryOf<"effect.started"> {
  const { kind, input } = start;
  const fresh = isObject(effect.input) ? effect.input.history : undefined;
  if (kind !== "model" || !isObject(input) || !isObject(input.history) || !isObject(fresh)) return start;
  if (input.history.run !== parent || fresh.run !== fork) return start;
  return { ...start, input: { ...input, history: { ...input.history, run: fork } } };
}

/** Gives a run the values that an input of another run names, and none of that run's other prompts. */
export function keepNamedValues(execution: Execution, input: Json | undefined, kept: ReadonlyMap<string, Json>): void {
  const keep = (hash: Json | undefined): void => {
    if (typeof hash !== "string" || execution.journal.kept.has(hash)) return;
    const value = kept.get(hash);
    if (isList(value)) for (const piece of value) keep(piece);
    if (value !== undefined) execution.keep(hash, value);
  };
  if (!isObject(input)) return;
  keep(input.setup);
  keep(input.whole);
}
