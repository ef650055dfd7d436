import { copyOf } from "../workflow/json.js";
import { isoTime } from "./clock.js";
import type { Batch, RunEvent } from "./entries.js";
import { hasEnded, type Store } from "./store.js";

export type Listener = (event: RunEvent) => unknown;

/** The entries of a batch that are numbered above `after`. */
export function eventsOf(run: string, { seq, at, entries }: Batch, after = 0): RunEvent[] {
  const time = isoTime(at);
  return entries
    .map((entry, index) => ({ ...entry, run, seq: seq + index, at: time }))
    .slice(Math.max(0, after - seq + 1));
}

/** Tells listeners in this process of what was committed. They get copies, and their errors are their own. */
export class Listeners {
  readonly #listeners = new Set<Listener>();
  readonly #watchers = new Map<string, Set<() => void>>();

  add(listener: Listener): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Calls back at each commit of one run, with nothing to copy. */
  watch(run: string, wake: () => void): () => void {
    const watchers = this.#watchers.get(run) ?? new Set();
    this.#watchers.set(run, watchers.add(wake));
    return () => watchers.delete(wake) && watchers.size === 0 && this.#watchers.delete(run);
  }

  get empty(): boolean {
    return this.#listeners.size === 0;
  }

  tell(run: string, batch: Batch): void {
    for (const wake of this.#watchers.get(run) ?? []) wake();
    if (this.empty) return;
    for (const event of copyOf(eventsOf(run, batch))) {
      for (const listener of this.#listeners) {
        (async () => listener(event))().catch((error: unknown) =>
          process.emitWarning(`A Holdfast listener threw: ${String(error)}`),
        );
      }
    }
  }
}

export interface EventOptions {
  /** The `seq` of the last event that the reader has. */
  readonly after?: number | undefined;
  /** Goes on through waits, until the run ends. */
  readonly follow?: boolean | undefined;
  /** False gives only what is in the journal now. */
  readonly live?: boolean | undefined;
  readonly signal?: AbortSignal | undefined;
}

const BATCHES_PER_READ = 200;
const POLL_INTERVAL = 100;

/** Reads a run's journal a page at a time, so a slow reader holds little and slows nobody. */
export async function* readEvents(
  run: string,
  { after = 0, follow = false, live = true, signal }: EventOptions,
  listeners: Listeners,
  withStore: <T>(read: (store: Store) => Promise<T>) => Promise<T>,
): AsyncGenerator<RunEvent> {
  let cursor = after;
  let wake = (): void => {};
  const stop = listeners.watch(run, () => wake());
  try {
    while (!signal?.aborted) {
      const committed = new Promise<void>((resolve) => (wake = resolve));
      // The status is read first: whatever was committed before it was true is then in the journal.
      const [stored, batches] = await withStore(
        async (store) => [await store.run(run), await store.journal(run, cursor, BATCHES_PER_READ)] as const,
      );
      for (const event of batches.flatMap((batch) => eventsOf(run, batch, cursor))) {
        cursor = event.seq;
        yield event;
      }
      if (batches.length === BATCHES_PER_READ) continue;
      if (!live || !stored || hasEnded(stored.status) || (stored.status === "waiting" && !follow)) return;
      const timer = setTimeout(wake, POLL_INTERVAL);
      await committed;
      clearTimeout(timer);
    }
  } finally {
    stop();
  }
}
