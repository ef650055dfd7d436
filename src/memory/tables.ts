import type { Database } from "../engine/store.js";

/** Tables that are made on first use, so that a store whose runs need none of them pays nothing for them. */
export interface Tables {
  /** The last object that the statements make. */
  readonly last: string;
  readonly sqlite: readonly string[];
  readonly postgres: readonly string[];
}

/** Each statement must do nothing the second time: processes that start together may all run them. */
export async function ensure(database: Database, { last, sqlite, postgres }: Tables): Promise<void> {
  if (database.dialect === "sqlite") {
    if ((await database.read("SELECT 1 FROM sqlite_schema WHERE name = ?", [last])).length > 0) return;
    // Writes that are made in one turn of the event loop share a transaction.
    await Promise.all(sqlite.map((statement) => database.write(statement, [])));
  } else if ((await database.read(`SELECT 1 WHERE to_regclass('main.${last}') IS NOT NULL`, [])).length === 0) {
    await database.write(["SELECT pg_advisory_xact_lock(hashtext('holdfast tables'))", ...postgres].join(";\n"), []);
  }
}

/** Makes one thing for each key, and keeps it unless making it failed. */
export function once<Key extends object, Value>(make: (key: Key) => Promise<Value>): (key: Key) => Promise<Value> {
  const made = new WeakMap<Key, Promise<Value>>();
  return (key) => {
    let value = made.get(key);
    if (!value) {
      value = make(key);
      value.catch(() => made.delete(key));
      made.set(key, value);
    }
    return value;
  };
}
