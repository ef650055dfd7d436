// The store's record of its key: making it and changing it.
import { TABLES, type Table } from "../../encryption/columns.js";
import type { Keyring } from "../../encryption/keyring.js";
import { KEY_VARIABLE, type MasterKey } from "../../encryption/keys.js";
import { StoreSecrets } from "../../encryption/secrets.js";
import { HoldfastError } from "../../plumbing/errors.js";
import type { Backend, Sql } from "../backend.js";
import { isUpgraded } from "../schema/current.js";

/** Encrypts an empty store with the first key, and refuses any other that is not wholly encrypted. */
export async function demandEncryption(backend: Backend, keyring: Keyring, first: MasterKey): Promise<void> {
  const { location } = backend;
  if (!keyring.encrypts && (await isUpgraded(backend))) {
    if ((await backend.read(`SELECT 1 WHERE ${isEmpty()}`, [])).length > 0) await createRecord(backend, first, "empty");
    await keyring.check();
  }
  if (!keyring.current) {
    const message = `${KEY_VARIABLE} is set, but ${location} is not encrypted. Encrypt it with: holdfast rekey`;
    throw new HoldfastError("rekey_needed", message);
  }
  if (keyring.current.record.unfinished) {
    const message = `${location} is only partly encrypted. Wait for holdfast rekey to end, or run it again if it has stopped.`;
    throw new HoldfastError("rekey_needed", message);
  }
}

/** A condition: there is nothing to convert. A scope is the sign of artifacts that are kept outside the store. */
function isEmpty(): string {
  const tables = Object.entries<Table>(TABLES).flatMap(([name, { key }]) => (key ? name : []));
  return [...tables, "scopes"].map((table) => `NOT EXISTS (SELECT 1 FROM main.${table})`).join(" AND ");
}

/** From this commit on, only processes that have the key can write. It does nothing if the store has a record by now. */
export async function createRecord(sql: Sql, key: MasterKey, store: "empty" | "in use"): Promise<void> {
  const [unfinished, condition] = store === "empty" ? [0, isEmpty()] : [1, "true"];
  // The fence reads this table in every write, so the lock waits for those that it has already let through.
  const lock = sql.dialect === "postgres" ? "SET LOCAL lock_timeout = '2s'; LOCK TABLE main.encryption;" : "";
  // Statements that are sent together take no values. These are hex and base64.
  const row = `1, '${key.id}', '${StoreSecrets.create().sealedWith(key)}', ${unfinished}`;
  await sql.write(`${lock} INSERT INTO main.encryption SELECT ${row} WHERE ${condition} ON CONFLICT DO NOTHING`, []);
}

/** From this commit on, the store needs only the new key. It does nothing if the record has changed since it was read. */
export async function changeKey(sql: Sql, from: NonNullable<Keyring["current"]>, to: MasterKey): Promise<void> {
  await sql.write("UPDATE main.encryption SET key = ?, secrets = ? WHERE secrets = ?", [
    to.id,
    from.secrets.retiring(from.master).sealedWith(to),
    from.record.secrets,
  ]);
}
