// Each conversation of a session names the one before it, so to follow them would cost a round trip for each. But that one
// is nearly always in the generation before, or in the session's run before, and those can be read together.
import type { Entry } from "../kernel/journal/entries.js";
import { keyPrefix } from "../kernel/journal/generations.js";
import { entriesOf, JOURNALS_AT_ONCE, type Store } from "../kernel/store.js";
import { chunked } from "../plumbing/maps.js";
import { runsBefore } from "./members.js";

export type HistoryStore = Pick<Store, "journal" | "database">;

interface Place {
  readonly run: string;
  readonly generation?: number | undefined;
}

const keyOf = ({ run, generation }: Place): string => keyPrefix(run, generation);

/** Gives what `entriesOf` gives, for a caller who goes back from `newest` through at most `most` journals. */
export async function readingAhead(
  store: HistoryStore,
  newest: Place,
  most: number,
): Promise<(place: Place) => Promise<Entry[]>> {
  const { run, generation = 0 } = newest;
  const own = Array.from({ length: Math.min(generation + 1, most) }, (_, back) => ({
    run,
    generation: generation - back,
  }));
  const others = own.length < most ? await runsBefore(store.database, run, most - own.length) : [];
  let unread = chunked([...own, ...others.map((run) => ({ run, generation: 0 }))], JOURNALS_AT_ONCE);
  let held = new Map<string, Promise<Entry[]>>();
  const read = ({ run, generation }: Place): Promise<Entry[]> => entriesOf(store, run, generation);

  return async (place) => {
    const key = keyOf(place);
    const index = held.has(key) ? -1 : unread.findIndex((group) => group.some((guess) => keyOf(guess) === key));
    const group = unread[index];
    if (group) {
      unread = unread.slice(index + 1);
      held = new Map(group.map((guess) => [keyOf(guess), read(guess)]));
      // A wrong guess that cannot be read is no failure.
      await Promise.allSettled(held.values());
    }
    return held.get(key) ?? read(place);
  };
}
