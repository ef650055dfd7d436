import type { DeltaEvent, RunEvent } from "../../events/event.js";
import { type EventOptions, Following } from "../../events/listeners.js";
import { storedViews } from "../../events/run-view.js";
import type { Run } from "../../kernel/run.js";
import type { RunQuery, Store, StoredRun } from "../../kernel/store.js";
import { paged } from "../../plumbing/pages.js";
import type { EngineParts } from "../wiring/parts.js";
import { queryOf, type RunFilter } from "./filter.js";

/** A run in a list. */
export type ListedRun = Run & {
  /** Its `output` is null only because the list left it out. `get` has it. */
  readonly outputOmitted?: true | undefined;
};

export function listRuns({ use, clock }: EngineParts, filter: RunFilter): Promise<ListedRun[]> {
  const { limit = 100, after, outputs } = filter;
  const query = queryOf(filter, clock.now());
  return use(false, async ({ store }) => {
    const runs = await store.runs({ ...query, limit, after, outputs });
    const views = await storedViews(runs, store, clock.now());
    return views.map((view, index) => (runs[index]?.outputOmitted ? { ...view, outputOmitted: true } : view));
  });
}

/** All that match, newest first, without their outputs. */
export async function everyRun(store: Store, query: RunQuery): Promise<StoredRun[]> {
  const all: StoredRun[] = [];
  for await (const run of paged((page) => store.runs({ ...query, outputs: false, ...page }))) all.push(run);
  return all;
}

export async function* eventsOf(
  parts: EngineParts,
  id: string,
  options: EventOptions,
): AsyncGenerator<RunEvent | DeltaEvent> {
  const { use, listeners } = parts;
  // An unknown run is an error, and not a run with no events.
  await use(false, (runner) => runner.stored(id));
  // Before any code is loaded, because a call in this process waits only one turn for its readers.
  const following = new Following(listeners, id, options.deltas ?? false);
  try {
    yield* (await import("./following.js")).followEvents(parts, id, options, following);
  } finally {
    following.stop();
  }
}

/** Has this process and all others on its store stream their replies. The result stops it. */
export function streamReplies(parts: EngineParts): () => void {
  const stopHere = parts.listeners.stream();
  const stopElsewhere = import("./following.js").then(({ standBy }) => standBy(parts));
  return () => {
    stopHere();
    void stopElsewhere.then((stop) => stop());
  };
}
