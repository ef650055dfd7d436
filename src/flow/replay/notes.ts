// What code reads that could differ the next time. A note is recorded with the next commit, and costs none of its own.
import type { Execution } from "../../kernel/execution.js";
import type { Scope } from "../../kernel/program/scope.js";
import type { Json } from "../../plumbing/json.js";

/** No step's name has a `$`, so a note shares its path with none. */
const pathOf = (place: string, key: string): string => `${place}$${key}`;

/** The value that this run noted, after the entry `since`. */
export function noted({ execution }: Scope, place: string, key: string, since = 0): Json | undefined {
  const note = execution.journal.notes.get(pathOf(place, key));
  return note && note.seq > since ? note.value : undefined;
}

/** The places that have a note with this key. */
export function placesNoted({ execution }: Scope, key: string): string[] {
  const ending = pathOf("", key);
  return [...execution.journal.notes.keys()].flatMap((path) =>
    path.endsWith(ending) ? path.slice(0, -ending.length) : [],
  );
}

/** In the dry run of a fork or a migration: the value that the old run noted. */
export function notedBefore({ driver }: Scope, place: string, key: string): Json | undefined {
  return driver.source?.notes.get(pathOf(place, key))?.value;
}

export function note<Value extends Json>({ execution }: Scope, place: string, key: string, value: Value): Value {
  execution.record({ type: "value.noted", path: pathOf(place, key), value });
  return value;
}

const leniencyOf = (): { keepsAnswers: boolean } => ({ keepsAnswers: false });

/** Has a replay accept questions and prompts that are worded differently now, and note that it has. */
export function keepAnswers(execution: Execution): void {
  execution.local(leniencyOf).keepsAnswers = true;
}

/** Whether a migration has accepted, or now accepts, that the step at `scope` asks in the words that `digest` stands for. */
export function acceptsOtherWords(scope: Scope, digest: string): boolean {
  if (noted(scope, scope.path, "words") === digest) return true;
  const { keepsAnswers } = scope.execution.local(leniencyOf);
  if (keepsAnswers) note(scope, scope.path, "words", digest);
  return keepsAnswers;
}
