import { chmodSync, closeSync, mkdirSync, openSync, realpathSync, statSync } from "node:fs";
import { dirname } from "node:path";

const OWNER_ONLY = 0o600;
/** What SQLite gives a new file under the usual umask. Any other mode was chosen by someone, and is left alone. */
const SQLITE_DEFAULT = 0o644;

/** Makes the file if there is none, for its owner alone. SQLite gives its log and its index the same mode. */
export function createPrivately(path: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  try {
    // Never open one that exists: to close it would drop the locks that this process has on it.
    closeSync(openSync(path, "wx", OWNER_ONLY));
  } catch {
    // It is there, or SQLite is about to say why it cannot be.
  }
}

/** Closes an existing store to other accounts, if it still has the mode that SQLite gave it. */
export function keepPrivate(path: string): void {
  const real = realpathSync.native(path);
  for (const file of [real, `${real}-wal`, `${real}-shm`, `${real}-journal`]) {
    if (((statSync(file, { throwIfNoEntry: false })?.mode ?? 0) & 0o777) !== SQLITE_DEFAULT) continue;
    try {
      chmodSync(file, OWNER_ONLY);
    } catch {
      // It is another account's, or on a disk that has no modes.
    }
  }
}
