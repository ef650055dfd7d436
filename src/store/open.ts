import type { Store } from "../engine/store.js";
import { HoldfastError } from "../workflow/errors.js";
import { openSqlite } from "./sqlite/store.js";

export function isUrl(location: string): boolean {
  return /^[a-z][a-z\d+]+:\/\//i.test(location);
}

/** `location` is `:memory:` or the absolute path of a SQLite file. */
export async function openStore(location: string): Promise<Store> {
  if (isUrl(location))
    throw new HoldfastError("bad_store", "A store is :memory: or the path of a SQLite file, not a URL.");
  return openSqlite(location);
}
