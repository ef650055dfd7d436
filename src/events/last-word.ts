import type { RunStatus } from "../kernel/run.js";
import { journalOf, type Store } from "../kernel/store.js";

/** What a run's journal says of it. Its row says `running` from the moment that a process claims it. */
export interface LastWord {
  readonly status: RunStatus;
  /** It has failed before, and been resumed. */
  readonly resumed: boolean;
  readonly cancelling: boolean;
}

export async function lastWordOf(store: Store, run: string): Promise<LastWord> {
  const word: { -readonly [Key in keyof LastWord]: LastWord[Key] } = {
    status: "running",
    resumed: false,
    cancelling: false,
  };
  for (const { entries } of await journalOf(store, run))
    for (const { type } of entries) {
      if (type === "run.recovered") continue;
      word.status = type === "run.failed" ? "failed" : type === "run.waiting" ? "waiting" : "running";
      word.resumed ||= type === "run.resumed";
      word.cancelling ||= type === "run.cancelling";
    }
  return word;
}
