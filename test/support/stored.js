import { DatabaseSync } from "@photostructure/sqlite";

/** The size of all entries in a SQLite store. */
export function bytesOfJournal(store) {
  const database = new DatabaseSync(store);
  const { bytes } = database.prepare("SELECT sum(octet_length(entries)) AS bytes FROM journal").get();
  database.close();
  return bytes;
}
