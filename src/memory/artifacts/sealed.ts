import { type Cipher, KEYED_HASH, storedPath } from "../../encryption/cipher.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { chunked } from "../../plumbing/maps.js";
import type { Storage } from "./storage.js";

/** Seals what goes into a storage, and hashes its names, if the store is encrypted. */
export function sealedStorage(storage: Storage, cipher: Cipher): Storage {
  return {
    async read(key) {
      const path = storedPath(cipher, key);
      const stored = await storage.read(path);
      return stored && cipher.openBytes("artifacts.bytes", [path], stored);
    },
    write: (key, bytes) =>
      cipher.whenCurrent(() => {
        const path = storedPath(cipher, key);
        return storage.write(path, cipher.sealBytes("artifacts.bytes", [path], bytes));
      }),
    exists: (key) => storage.exists(storedPath(cipher, key)),
    list: (prefix, options) => storage.list(prefix, options),
    // Only keys that were listed are deleted, and those are as they are stored.
    delete: (key) => storage.delete(key),
  };
}

/** The same for a storage outside the store, which no fence guards, and which may hold files from before the store. */
export function sealedElsewhere(storage: Storage, cipher: Cipher): Storage {
  const sealed = sealedStorage(storage, cipher);
  return {
    ...sealed,
    async read(key) {
      const bytes = await sealed.read(key);
      if (bytes || storedPath(cipher, key) === key || !(await storage.exists(key))) return bytes;
      throw new HoldfastError(
        "rekey_needed",
        "Some artifacts are not encrypted yet. Encrypt them with: holdfast rekey",
      );
    },
    list: async (prefix, options) =>
      (await storage.list(prefix, options)).filter((key) => !isAnotherStores(cipher, key)),
    async write(key, bytes) {
      await cipher.check();
      await sealed.write(key, bytes);
    },
  };
}

/** Each encrypted store has its own hashes and keys. What another has left here is neither listed nor touched. */
function isAnotherStores(cipher: Cipher, key: string): boolean {
  const name = key.slice(key.lastIndexOf("/") + 1);
  return KEYED_HASH.test(name) && !cipher.isHash(name);
}

/** The keys that `Artifacts` makes. A folder or a bucket may hold other things too. */
const ARTIFACT = /^(anonymous|users\/[^/]+)\/(sessions|runs)\/[^/]+\/[a-z]+\/(names|content)\/[^/]+$/;
const FILES_AT_ONCE = 16;

/** Seals every artifact that is in clear. Each is written before its original goes, so it can be cut short and repeated. */
export async function sealArtifacts(storage: Storage, cipher: Cipher, onSealed: () => void): Promise<void> {
  const sealed = sealedStorage(storage, cipher);
  const listed = [...(await storage.list("anonymous/")), ...(await storage.list("users/"))];
  const clear = listed.filter(
    (key) => ARTIFACT.test(key) && !isAnotherStores(cipher, key) && storedPath(cipher, key) !== key,
  );
  const seal = async (key: string): Promise<void> => {
    const bytes = await storage.read(key);
    // One that is there already is the same, or was saved later.
    if (bytes && !(await sealed.exists(key))) await sealed.write(key, bytes);
    await storage.delete(key);
    onSealed();
  };
  for (const some of chunked(clear, FILES_AT_ONCE)) {
    // Nothing may still be moving when a failure is reported.
    const results = await Promise.allSettled(some.map(seal));
    for (const result of results) if (result.status === "rejected") throw result.reason;
  }
}
