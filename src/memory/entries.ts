import type { Entry } from "../engine/entries.js";
import type { Store } from "../engine/store.js";

/** A run's whole journal. One that does not exist has no entries. */
export async function entriesOf(store: Pick<Store, "journal">, run: string): Promise<Entry[]> {
  return (await store.journal(run, 0)).flatMap(({ entries }) => entries);
}
