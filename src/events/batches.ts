import type { Batch } from "../kernel/journal/entries.js";
import { BATCHES_PER_READ, type Store } from "../kernel/store.js";

/** A run's batches that end after the entry `from`. They are read a page at a time, so a long journal is never held whole. */
export async function* batchesOf(
  store: Store,
  run: string,
  from: number,
  generation?: number | "all",
): AsyncGenerator<Batch> {
  for (let after = from; ; ) {
    const batches = await store.journal(run, after, BATCHES_PER_READ, generation);
    yield* batches;
    const last = batches[BATCHES_PER_READ - 1];
    if (!last) return;
    after = last.seq + last.entries.length - 1;
  }
}
