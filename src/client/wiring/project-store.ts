import { existsSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { firstKey, KEY_VARIABLE, parseKeys } from "../../encryption/keys.js";
import type { Store, UseDatabase } from "../../kernel/store.js";
import type { Project } from "../../loader/project/project.js";
import { isFileStore, openStore } from "../../store/open.js";

/** A project's store. Its file is made by the first run, so looking and checking leave no trace. */
export class ProjectStore {
  readonly #location: string;
  readonly #home: string | undefined;
  readonly #lease: string | undefined;
  readonly #keys: string | undefined;

  constructor({ home, env, secrets }: Project, given: string | undefined) {
    const named = given ?? (env.HOLDFAST_DATABASE_URL || undefined);
    this.#lease = env.HOLDFAST_LEASE;
    this.#keys = secrets.shared(KEY_VARIABLE);
    this.#home = named === undefined ? home : undefined;
    this.#location = named === undefined ? join(home, "holdfast.db") : isFileStore(named) ? resolve(named) : named;
  }

  get location(): string {
    return this.#location;
  }

  get exists(): boolean {
    return !isFileStore(this.#location) || existsSync(this.#location);
  }

  /** Call before `rekey` opens the store, which would make one. */
  requireKey(): void {
    firstKey(parseKeys(this.#keys));
  }

  async open({ rekeying = false } = {}): Promise<Store> {
    const fresh = this.#home !== undefined && !existsSync(this.#home);
    const store = await openStore(this.#location, this.#lease, { keys: this.#keys, rekeying });
    if (fresh && this.#home) hideFromGit(this.#home);
    return store;
  }

  /** Reads as the store would before its first run. */
  async empty(): Promise<Store> {
    return { ...(await openStore(":memory:", undefined, { keys: this.#keys })), location: this.#location };
  }
}

/** The journal holds prompts and results, which must not reach a repository by accident. */
export function hideFromGit(home: string): void {
  writeFileSync(join(home, ".gitignore"), "*\n");
}

/** The project's own store, for whoever has no engine on it. It is open only during each use. */
export function databaseOf(project: Project): UseDatabase {
  return async (creates, work) => {
    const own = new ProjectStore(project, undefined);
    const store = await (creates || own.exists ? own.open() : own.empty());
    return work(store.database).finally(() => store.close());
  };
}
