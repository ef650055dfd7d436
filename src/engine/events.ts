import { messageOf } from "../workflow/errors.js";
import { isoTime } from "./clock.js";
import type { Batch } from "./entries.js";
import { type Delta, type DeltaEvent, eventsOf, type RunEvent } from "./event.js";
import { hasEnded, type Store } from "./store.js";

export type Listener<Event = RunEvent> = (event: Event) => unknown;

/** Follows one run without copies of its events. */
interface Watcher {
  committed(): void;
  /** `after` numbers the entry that started the call. */
  readonly delta: ((event: DeltaEvent, after: number) => void) | undefined;
}

/** Tells listeners in this process of what was committed. Each gets a copy, none is awaited, and its errors are its own. */
export class Listeners {
  readonly #listeners = new Set<Listener>();
  readonly #deltaListeners = new Set<Listener<DeltaEvent>>();
  readonly #watchers = new Map<string, Set<Watcher>>();

  add(listener: Listener, onDelta?: Listener<DeltaEvent>): () => void {
    this.#listeners.add(listener);
    if (onDelta) this.#deltaListeners.add(onDelta);
    return () => {
      this.#listeners.delete(listener);
      if (onDelta) this.#deltaListeners.delete(onDelta);
    };
  }

  watch(run: string, watcher: Watcher): () => void {
    const watchers = this.#watchers.get(run) ?? new Set();
    this.#watchers.set(run, watchers.add(watcher));
    return () => watchers.delete(watcher) && watchers.size === 0 && this.#watchers.delete(run);
  }

  get empty(): boolean {
    return this.#listeners.size === 0;
  }

  tell(run: string, batch: Batch): void {
    for (const watcher of this.#watchers.get(run) ?? []) watcher.committed();
    if (this.empty) return;
    const text = JSON.stringify(eventsOf(run, batch));
    for (const listener of this.#listeners) {
      const events: RunEvent[] = JSON.parse(text);
      for (const event of events) if (this.#listeners.has(listener)) deliver(listener, event);
    }
  }

  wantDeltas(run: string): boolean {
    return this.#deltaListeners.size > 0 || [...(this.#watchers.get(run) ?? [])].some(({ delta }) => delta);
  }

  tellDelta(run: string, delta: Delta, at: number, after: number): void {
    const event = { ...delta, run, at: isoTime(at) };
    for (const watcher of this.#watchers.get(run) ?? []) watcher.delta?.({ ...event }, after);
    for (const listener of this.#deltaListeners) deliver(listener, { ...event });
  }
}

/** Calls user code that must not be able to harm its caller. */
export function deliver<Event>(listener: Listener<Event>, event: Event): void {
  (async () => listener(event))().catch((error: unknown) =>
    process.emitWarning(`A Holdfast listener threw: ${messageOf(error)}`),
  );
}

export interface EventOptions {
  /** The `seq` of the last event that the reader has. */
  readonly after?: number | undefined;
  /** Goes on through waits, until the run ends. */
  readonly follow?: boolean | undefined;
  /** False gives only what is in the journal now. */
  readonly live?: boolean | undefined;
  /** Also gives the pieces of each reply as a model writes them, for calls that this process makes. */
  readonly deltas?: boolean | undefined;
  readonly signal?: AbortSignal | undefined;
}

const BATCHES_PER_READ = 200;
const POLL_INTERVAL = 100;

/** Reads a run's journal a page at a time, so a slow reader holds little and slows nobody. */
export async function* readEvents(
  run: string,
  { after = 0, follow = false, live = true, deltas = false, signal }: EventOptions,
  listeners: Listeners,
  withStore: <T>(read: (store: Store) => Promise<T>) => Promise<T>,
): AsyncGenerator<RunEvent | DeltaEvent> {
  let cursor = after;
  let stale = true;
  let wake = (): void => {};
  const backlog = new Backlog();
  const committed = (): void => {
    stale = true;
    wake();
  };
  const delta: Watcher["delta"] = (event, seq) => {
    backlog.add(event, seq);
    wake();
  };
  const stop = listeners.watch(run, { committed, delta: deltas ? delta : undefined });
  // Another process's commits are only found by looking.
  const poller = setInterval(committed, POLL_INTERVAL).unref();
  try {
    while (!signal?.aborted) {
      if (stale) {
        stale = false;
        // The status is read first: whatever was committed before it was true is then in the journal.
        const [stored, batches] = await withStore(
          async (store) => [await store.run(run), await store.journal(run, cursor, BATCHES_PER_READ)] as const,
        );
        for (const batch of batches) {
          for (const event of eventsOf(run, batch, cursor)) {
            yield* backlog.take(event.seq - 1);
            yield event;
          }
          cursor = batch.seq + batch.entries.length - 1;
        }
        if (batches.length === BATCHES_PER_READ) stale = true;
        else if (!live || !stored || hasEnded(stored.status) || (stored.status === "waiting" && !follow)) return;
      }
      yield* backlog.take(cursor);
      if (stale) continue;
      // Only a reader that is waiting for an event keeps the process alive.
      poller.ref();
      await new Promise<void>((resolve) => (wake = resolve));
      poller.unref();
    }
  } finally {
    clearInterval(poller);
    stop();
  }
}

/** Past this many unread deltas, each call's text is joined up, so a slow reader holds no more than the text itself. */
const MOST_SEPARATE = 1000;

/** The deltas that a reader has yet to take. */
class Backlog {
  #queue: { event: DeltaEvent; readonly after: number }[] = [];
  #head = 0;
  readonly #newest = new Map<string, number>();

  add(event: DeltaEvent, after: number): void {
    const position = this.#newest.get(event.path) ?? -1;
    const last = position >= this.#head && this.#queue.length - this.#head >= MOST_SEPARATE && this.#queue[position];
    if (last && last.event.type === "model.delta" && event.type === "model.delta" && last.event.kind === event.kind)
      last.event = { ...last.event, text: last.event.text + event.text };
    else this.#newest.set(event.path, this.#queue.push({ event, after }) - 1);
  }

  /** Those that came before any entry numbered above `seq`. */
  *take(seq: number): Generator<DeltaEvent> {
    for (let next = this.#queue[this.#head]; next && next.after <= seq; next = this.#queue[this.#head]) {
      if (++this.#head === this.#queue.length) {
        [this.#queue, this.#head] = [[], 0];
        this.#newest.clear();
      }
      yield next.event;
    }
  }
}
