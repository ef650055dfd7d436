import { dirname, resolve } from "node:path";
import { KEY_VARIABLE } from "../encryption/keys.js";
import type { Clock } from "../kernel/clock.js";
import type { Store } from "../kernel/store.js";
import type { Models } from "../models/models.js";
import { onFirstUse } from "../plumbing/first-use.js";
import type { Json } from "../plumbing/json.js";
import type { Env } from "../plumbing/options.js";
import type { Limits } from "../schema/limits.js";
import { openStore } from "../store/open.js";
import { refused } from "../tools/refused.js";
import type { Artifacts } from "./artifacts/artifacts.js";
import type { Storage } from "./artifacts/storage.js";
import type { Memories } from "./memories.js";
import type { Memory } from "./memory.js";
import { DEFAULT_HISTORY, type MemorySettings } from "./memory-settings.js";
import { once } from "./once.js";
import { type SearchScope, userPlace } from "./place.js";
import type { Embedding } from "./search/embedder.js";

export interface MemoryStoresOptions {
  /** Adds search by meaning to memory: a model's name, an AI SDK embedding model, or a function. */
  readonly embedding?: Embedding | undefined;
  /** Keeps artifacts outside the store: in a folder, at `s3://bucket/prefix`, or in a storage of your own. */
  readonly artifacts?: string | Storage | undefined;
}

/** The part of a test's stubs that takes the place of memory. */
export interface MemoryStubs {
  /** What memory gives at this path, for a read that nobody calls, if the test says. */
  recalled(name: "recall" | "lessons", path: string): Json | undefined;
  /** Searches collections that are in another store than the run's. */
  readonly documents?: SearchDocuments;
}

export type SearchDocuments = (
  collections: readonly string[],
  query: string,
  limit: number,
  signal: AbortSignal,
) => Promise<Memory[]>;

interface MemoryProject {
  readonly root: string;
  readonly home: string;
  readonly env: Env;
  readonly settings: MemorySettings;
  readonly limits: Limits;
}

/** An engine's memories and artifacts. Nothing is loaded or opened until it is used. */
export class MemoryStores {
  readonly #opened: { close(): unknown }[] = [];

  /** With `stubs` this is a test, so the project's own folders, buckets and embedding model are left alone. */
  constructor(
    private readonly project: MemoryProject,
    private readonly options: MemoryStoresOptions & {
      readonly store?: string | undefined;
      readonly stubs?: MemoryStubs | undefined;
    },
    private readonly models: Models,
    private readonly clock: Clock,
  ) {}

  get stubs(): MemoryStubs | undefined {
    return this.options.stubs;
  }

  /** The folders that hold what belongs to users. No file tool may reach them. */
  get folders(): string[] {
    const { root, settings } = this.project;
    const { artifacts = settings.artifacts } = this.options;
    const memories = settings.memory?.folder;
    const users = [userPlace(undefined), dirname(userPlace("anyone"))];
    return [
      ...(memories === undefined ? [] : [resolve(root, memories)]),
      ...(typeof artifacts === "string" ? users.map((name) => resolve(root, artifacts, name)) : []),
    ];
  }

  /** The most exchanges of a session that a model is sent. */
  get history(): number {
    return this.project.settings.sessions?.history ?? DEFAULT_HISTORY;
  }

  readonly memories: (store: Store) => Promise<Memories> = once(async (store: Store) => {
    const { root, settings } = this.project;
    const { folder, embedding: named } = (!this.stubs && settings.memory) || {};
    const embedding = this.options.embedding ?? named;
    if (folder !== undefined && embedding !== undefined) {
      const message =
        "Memories in Markdown files are searched by their words alone. Remove memory.folder, or the embedding.";
      throw refused("bad_settings", message);
    }
    if (store.database.cipher.encrypts) this.refuseClearFiles();
    const [{ Memories }, { MemoryTable }] = await Promise.all([import("./memories.js"), import("./table.js")]);
    const files =
      folder === undefined ? undefined : new (await import("./markdown-files.js")).MemoryFiles(resolve(root, folder));
    const { database } = files ? this.#closing(await openStore(":memory:")) : store;
    const table = new MemoryTable(database);
    const embedder =
      embedding === undefined
        ? undefined
        : (await import("./search/embedder.js")).embedderOf(embedding, this.models, this.project);
    if (embedder) await table.index.enableVectors();
    return new Memories(table, this.clock, embedder, files);
  });

  /** What a run recalls. In an eval, its own memories come first, and then the project's documents. */
  async recall(store: Store, scope: SearchScope, query: string, limit: number, signal: AbortSignal): Promise<Memory[]> {
    const memories = await this.memories(store);
    const { collections = [] } = scope;
    const documents = this.stubs?.documents;
    if (!documents || collections.length === 0) return memories.recall(scope, query, limit, signal);
    const own =
      scope.agent === undefined ? [] : await memories.recall({ ...scope, collections: [] }, query, limit, signal);
    return [...own, ...(await documents(collections, query, limit, signal))].slice(0, limit);
  }

  async artifacts({ database }: Store): Promise<Artifacts> {
    const [{ Artifacts }, { databaseStorage }, { sealedElsewhere, sealedStorage }] = await Promise.all([
      import("./artifacts/artifacts.js"),
      import("./artifacts/storage.js"),
      import("./artifacts/sealed.js"),
    ]);
    const { cipher } = database;
    const elsewhere = await this.artifactStorage();
    const storage = elsewhere ? sealedElsewhere(elsewhere, cipher) : sealedStorage(databaseStorage(database), cipher);
    return new Artifacts(storage, this.project.limits.value);
  }

  /** For a store that is encrypted, or is about to be. */
  refuseClearFiles(): void {
    if (this.stubs || this.project.settings.memory?.folder === undefined) return;
    const message = `Memories in Markdown files cannot be encrypted. Remove memory.folder, or ${KEY_VARIABLE}.`;
    throw refused("bad_settings", message);
  }

  async close(): Promise<void> {
    await Promise.all(this.#opened.splice(0).map((opened) => opened.close()));
  }

  /** Where artifacts are kept, if that is not the store. */
  readonly artifactStorage: () => Promise<Storage | undefined> = onFirstUse(async () => {
    const { root, env, settings } = this.project;
    const { artifacts = this.stubs ? undefined : settings.artifacts } = this.options;
    if (typeof artifacts !== "string") return artifacts;
    if (/^s3:/i.test(artifacts))
      return this.#closing(await (await import("./artifacts/s3.js")).s3Storage(artifacts, env));
    if (artifacts.includes("://") || artifacts === ":memory:")
      throw refused("bad_settings", "Artifacts are kept in a folder, or at s3://bucket/prefix.");
    return (await import("./artifacts/storage.js")).diskStorage(resolve(root, artifacts));
  });

  #closing<Opened extends { close(): unknown }>(opened: Opened): Opened {
    this.#opened.push(opened);
    return opened;
  }
}
