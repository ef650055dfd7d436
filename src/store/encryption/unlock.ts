import type { KeyRecord, Keyring } from "../../encryption/keyring.js";
import type { Backend, Sql } from "../backend.js";
import { isUpgraded } from "../schema/current.js";

/** Gives a keyring its store's secrets. With a key, an empty store is encrypted here. No refusal changes the store. */
export async function unlock(backend: Backend, keyring: Keyring, rekeying: boolean): Promise<void> {
  await keyring.attach(backend.location, () => readRecord(backend));
  const [first] = keyring.keys;
  if (first && !rekeying) await (await import("./record.js")).demandEncryption(backend, keyring, first);
}

async function readRecord(sql: Sql): Promise<KeyRecord | undefined> {
  if (!(await isUpgraded(sql))) return undefined;
  return (await sql.read<KeyRecord>("SELECT key, secrets, unfinished FROM main.encryption", []))[0];
}
