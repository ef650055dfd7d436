import { randomUUID } from "node:crypto";
import { mkdir, open, readdir, readFile, rename, rm, rmdir, stat } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Database } from "../../kernel/store.js";
import { ignoring } from "../../plumbing/errors.js";
import { projectPath } from "../../plumbing/file-paths.js";

/** Bytes by key. A key is a path with `/` between its parts, and Holdfast never makes one with `..` in it. */
export interface Storage {
  read(key: string): Promise<Uint8Array | undefined>;
  /** Replaces the whole value at once, and is durable when it resolves. */
  write(key: string, bytes: Uint8Array): Promise<void>;
  exists(key: string): Promise<boolean>;
  /** The keys beneath a prefix that ends in `/`, at any depth. With `unfinished`, also those of what a crash has left half written. */
  list(prefix: string, options?: { readonly unfinished: boolean }): Promise<string[]>;
  /** Does nothing if there is no such key. */
  delete(key: string): Promise<void>;
}

/** In the store, so that whichever host drives a run finds it, and a backup of the store holds it. */
export function databaseStorage(database: Database): Storage {
  const named = "FROM main.artifacts WHERE key = ?";
  return {
    read: async (key) => (await database.read<{ bytes: Uint8Array }>(`SELECT bytes ${named}`, [key]))[0]?.bytes,
    async write(key, bytes) {
      const upsert = "INSERT INTO main.artifacts VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET bytes = excluded.bytes";
      await database.write(upsert, [key, bytes]);
    },
    exists: async (key) => (await database.read(`SELECT 1 ${named}`, [key])).length > 0,
    async list(prefix) {
      const query = "SELECT key FROM main.artifacts WHERE key >= ? AND key < ?";
      // "0" is the character after "/".
      return (await database.lookUp<{ key: string }>(query, [prefix, `${prefix.slice(0, -1)}0`])).map(({ key }) => key);
    },
    delete: async (key) => void (await database.write(`DELETE ${named}`, [key])),
  };
}

export function diskStorage(root: string): Storage {
  return {
    read: (key) => readFile(join(root, key)).catch(ifMissing),
    async write(key, bytes) {
      const path = join(root, key);
      const draft = join(dirname(path), `.${randomUUID()}`);
      const begin = async (): Promise<string | undefined> => {
        const made = await mkdir(dirname(path), { recursive: true, mode: 0o700 });
        await synced(draft, bytes);
        return made;
      };
      // A delete may take a folder that is still empty.
      const first = await begin().catch((error: unknown) => ifMissing(error) ?? begin());
      await rename(draft, path);
      if (process.platform === "win32") return;
      // A new name is durable only once the folder that holds it is.
      for (let entry = path; entry.length >= (first ?? path).length; entry = dirname(entry))
        await synced(dirname(entry));
    },
    exists: async (key) => (await stat(join(root, key)).catch(ifMissing)) !== undefined,
    async list(prefix, { unfinished } = { unfinished: false }) {
      const entries = await readdir(join(root, prefix), { recursive: true, withFileTypes: true }).catch(ifMissing);
      return (entries ?? [])
        .filter((entry) => entry.isFile() && (unfinished || !entry.name.startsWith(".")))
        .map(({ parentPath, name }) => projectPath(root, join(parentPath, name)));
    },
    async delete(key) {
      await rm(join(root, key), { force: true });
      // Folders bear the names of users and sessions. One that is not empty refuses, which ends the climb.
      try {
        for (let folder = dirname(key); folder !== "."; folder = dirname(folder)) await rmdir(join(root, folder));
      } catch {}
    },
  };
}

async function synced(path: string, bytes?: Uint8Array): Promise<void> {
  const file = await open(path, bytes ? "wx" : "r");
  try {
    if (bytes) await file.writeFile(bytes);
    await file.sync();
  } finally {
    await file.close();
  }
}

const ifMissing = ignoring("ENOENT");
