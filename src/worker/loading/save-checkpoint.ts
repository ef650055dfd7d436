import type { Journal } from "../../kernel/journal/journal.js";
import type { Store } from "../../kernel/store.js";
import { type Sizes, tagOf } from "./checkpoint.js";
import { forgetEndedWork } from "./forget.js";

/** Call only when all that the journal holds is durable. */
export async function saveCheckpoint(
  store: Store,
  run: string,
  hash: string,
  journal: Journal,
  sizes: Sizes,
): Promise<void> {
  forgetEndedWork(journal);
  // Callers may have changed the copies that they were given.
  for (const record of journal.questions.values()) delete record.copy;
  const bytes = process.getBuiltinModule("node:v8").serialize({ journal, stored: sizes.stored });
  Object.assign(sizes, { covered: sizes.stored, checkpoint: bytes.length });
  const startedAt = Date.parse(journal.started.startedAt);
  // A store that is down says so at the run's next commit.
  await store.keepCheckpoint({ run, startedAt, seq: journal.seq, tag: tagOf(hash), bytes }).catch(() => {});
}
