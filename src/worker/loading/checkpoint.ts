// A checkpoint is a parked run's journal as it stands in memory, without the work that has ended. Whoever wakes the run
// reads that and the entries after it. It is only a cache: without it, the whole journal gives the same run.
import manifest from "../../../package.json" with { type: "json" };
import { digestOf } from "../../kernel/journal/digest.js";
import { Journal } from "../../kernel/journal/journal.js";
import type { Store } from "../../kernel/store.js";

/** Fewer bytes of entries than this are as quick to read as a checkpoint. */
const LEAST_BYTES = 32_000;
/** A journal is read about this many bytes at a time, so that its text and its entries are not in memory together. */
const PAGE_BYTES = 8_000_000;
const MOST_BATCHES = 4000;

/** The sizes of a run's journal, in bytes. */
export interface Sizes {
  /** All of its stored entries. */
  stored: number;
  /** Those that its checkpoint stands for. */
  covered: number;
  /** That checkpoint itself. */
  checkpoint: number;
}

export const noSizes = (): Sizes => ({ stored: 0, covered: 0, checkpoint: 0 });

/** What a wake has to read. */
export function wakeBytes({ stored, covered, checkpoint }: Sizes): number {
  return checkpoint + stored - covered;
}

/** A checkpoint serves only the definition, the release and the serializer that made it. */
export function tagOf(hash: string): string {
  return digestOf([hash, manifest.version, Object.keys(new Journal()), process.versions.v8.split(".")[0]]);
}

/** A run's journal, from its checkpoint if `hash` names the definition to go on with, and otherwise whole. */
export async function loadJournal(
  store: Store,
  run: string,
  hash?: string,
): Promise<{ journal: Journal; sizes: Sizes }> {
  const journal = new Journal();
  const sizes = noSizes();
  const bytes = hash === undefined ? undefined : await store.checkpoint(run, tagOf(hash));
  if (bytes) {
    const saved: { journal: Journal; stored: number } = process.getBuiltinModule("node:v8").deserialize(bytes);
    Object.assign(journal, saved.journal);
    Object.assign(sizes, { stored: saved.stored, covered: saved.stored, checkpoint: bytes.length });
  }
  for (let limit = 64; ; ) {
    const batches = await store.journal(run, journal.seq, limit);
    const read = batches.reduce((sum, { bytes = 0 }) => sum + bytes, 0);
    journal.replay(batches);
    sizes.stored += read;
    if (batches.length < limit) return { journal, sizes };
    limit = Math.min(MOST_BATCHES, Math.ceil((limit * PAGE_BYTES) / read));
  }
}

/** One is due once a wake would read more entries than checkpoint, so that all of a run's together cost no more than its journal. */
export function isCheckpointDue({ stored, covered, checkpoint }: Sizes): boolean {
  return stored - covered > Math.max(LEAST_BYTES, checkpoint);
}
