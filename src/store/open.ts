import { Keyring } from "../encryption/keyring.js";
import { parseKeys } from "../encryption/keys.js";
import type { Store } from "../kernel/store.js";
import { parseDuration } from "../plumbing/duration.js";
import { HoldfastError } from "../plumbing/errors.js";
import type { Backend } from "./backend.js";
import { unlock } from "./encryption/unlock.js";
import { DEFAULT_LEASE, type Holder, newHolder } from "./holder.js";
import { openSqlite } from "./sqlite/backend.js";
import { storeOn } from "./store.js";

export function isUrl(location: string): boolean {
  return /^[a-z][a-z\d+]+:\/\//i.test(location);
}

export function isFileStore(location: string): boolean {
  return location !== ":memory:" && !isUrl(location);
}

export interface Encryption {
  /** `HOLDFAST_ENCRYPTION_KEY`. */
  readonly keys?: string | undefined;
  /** Opens a store that has yet to be encrypted, or to be encrypted to the end. Only `rekey` may use it then. */
  readonly rekeying?: boolean;
}

/** `location` is `:memory:`, the absolute path of a SQLite file, or a PostgreSQL URL. `lease` is `HOLDFAST_LEASE`. */
export async function openStore(location: string, lease?: string, encryption: Encryption = {}): Promise<Store> {
  const keyring = new Keyring(parseKeys(encryption.keys));
  const holder = newHolder(lease ? leasePeriod(lease) : DEFAULT_LEASE, keyring.ids);
  const backend = await openBackend(location, holder, keyring);
  try {
    await unlock(backend, keyring, encryption.rekeying ?? false);
  } catch (error) {
    await backend.close();
    throw error;
  }
  return storeOn(backend, holder, keyring);
}

async function openBackend(location: string, holder: Holder, keyring: Keyring): Promise<Backend> {
  if (!isUrl(location)) return openSqlite(location, holder, keyring);
  if (!/^postgres(ql)?:/i.test(location)) {
    throw new HoldfastError(
      "bad_store",
      `A store cannot be a ${location.split(":")[0]}:// URL. Give a postgres:// URL, the path of a SQLite file, or :memory:.`,
    );
  }
  const { openPostgres } = await import("./postgres/backend.js");
  return openPostgres(location, holder, keyring);
}

function leasePeriod(text: string): number {
  const period = parseDuration(text) ?? 0;
  if (period >= 1000 && period <= 3_600_000) return period;
  throw new HoldfastError(
    "bad_settings",
    `HOLDFAST_LEASE must be a duration from 1s to 1h, such as 15s, not "${text}".`,
  );
}
