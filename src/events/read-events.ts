import { BATCHES_PER_READ, hasEnded } from "../kernel/store.js";
import { withoutLinks } from "../questions/hidden-links.js";
import { type DeltaEvent, eventsOf, type RunEvent } from "./event.js";
import type { EventOptions, Following } from "./listeners.js";
import { RelayedDeltas } from "./relay/reader.js";
import type { ReplyReceiver } from "./relay/receiver.js";

/** Another process's commits are only found by looking. A reader looks less often while it finds nothing. */
const SHORTEST_POLL = 50;
const LONGEST_POLL = 1000;
/** It has heard that a commit is on its way. */
const EAGER_POLL = 5;

/** Reads a run's journal a page at a time, so a slow reader holds little and slows nobody. */
export async function* readEvents(
  run: string,
  { after, follow = false, live = true, deltas = false, signal }: EventOptions,
  following: Following,
  receiver: ReplyReceiver,
): AsyncGenerator<RunEvent | DeltaEvent> {
  let cursor = after ?? 0;
  let stale = true;
  let wake = (): void => {};
  const { backlog } = following;
  let interval = SHORTEST_POLL;
  let poller: NodeJS.Timeout | undefined;
  let committedHere = false;
  const look = (): void => {
    stale = true;
    wake();
  };
  following.onNews = (committed) => {
    if (committed) stale = committedHere = true;
    wake();
  };
  const heard = (journalGrows: boolean): void => {
    if (journalGrows) [interval, stale] = [EAGER_POLL, true];
    wake();
  };
  const relayed = deltas && live ? new RelayedDeltas(receiver, run, cursor, heard) : undefined;
  signal?.addEventListener("abort", look);
  try {
    while (!signal?.aborted) {
      if (stale) {
        const local = committedHere;
        stale = committedHere = false;
        const generation = after === undefined && cursor === 0 ? undefined : "all";
        // The status is read first: whatever was committed before it was true is then in the journal.
        const [stored, batches] = await receiver.withStore(
          async (store) =>
            [await store.run(run), await store.journal(run, cursor, BATCHES_PER_READ, generation)] as const,
        );
        if (stored && (follow || stored.status === "running" || batches.length > 0))
          await relayed?.catchUp(stored, batches.length > 0, local);
        for (const batch of batches) {
          for (const event of withoutLinks(eventsOf(run, batch, cursor))) {
            yield* backlog.take(event.seq - 1);
            if (relayed) yield* relayed.before(event);
            yield event;
          }
          cursor = batch.seq + batch.entries.length - 1;
        }
        if (batches.length === BATCHES_PER_READ) stale = true;
        else if (!live || !stored || hasEnded(stored.status) || (stored.status === "waiting" && !follow)) return;
        interval = Math.min(interval * 1.5, batches.length > 0 ? SHORTEST_POLL : LONGEST_POLL);
        clearTimeout(poller);
        poller = setTimeout(look, interval).unref();
      }
      yield* backlog.take(cursor);
      if (relayed?.has(cursor)) yield* relayed.upTo(cursor);
      if (stale || relayed?.has(cursor) || backlog.has(cursor)) continue;
      // Only a reader that is waiting for an event keeps the process alive.
      poller?.ref();
      await new Promise<void>((resolve) => (wake = resolve));
      poller?.unref();
    }
  } finally {
    clearTimeout(poller);
    signal?.removeEventListener("abort", look);
    relayed?.close();
  }
}
