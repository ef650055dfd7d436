import { resolve } from "node:path";
import * as z from "zod";
import type { Programs } from "../loader/programs.js";
import type { Artifact, ArtifactScope, Artifacts, Content } from "../memory/artifacts/artifacts.js";
import type { Memories } from "../memory/memories.js";
import type { Memory } from "../memory/memory.js";
import { collectionSchema, collectionsKey, DEFAULT_HITS } from "../memory/memory-settings.js";
import type { CollectionScope, MemoryScope, Scope, SearchScope } from "../memory/place.js";
import type { MemoryStores } from "../memory/stores.js";
import { positiveDurationSchema } from "../plumbing/duration.js";
import { HoldfastError } from "../plumbing/errors.js";
import { isObject } from "../plumbing/json.js";
import { checkOptions, type OptionKeys } from "../plumbing/options.js";
import { textSchema } from "../schema/basics.js";
import type { Ingested, IngestProgress } from "./ingest.js";
import type { UseRunner } from "./sessions.js";

export type Limited = Scope & { readonly limit?: number | undefined };

export type MemorySearch = (CollectionScope | SearchScope) & {
  readonly limit?: number | undefined;
  /** One ranking alone, not fused or reranked. */
  readonly by?: "words" | "meaning" | undefined;
};

export type IngestOptions = Scope & { readonly onProgress?: ((progress: IngestProgress) => void) | undefined };

export interface NewMemory extends MemoryScope {
  readonly tags?: readonly string[] | undefined;
  /** A duration. Default: for good. */
  readonly retention?: string | undefined;
  readonly max_entries?: number | undefined;
}

const WHOSE = { user: z.string().optional(), session: z.string().optional(), shared: z.boolean().optional() };
const OF_AGENT = { agent: textSchema, ...WHOSE };
const OF_COLLECTION = { collection: collectionSchema };

/** A misspelt key here could show or remove more than was meant, so none is let through. */
function checked<Shape extends z.ZodRawShape>(options: unknown, shape: Shape) {
  checkOptions("engine.memory", options, Object.fromEntries(Object.keys(shape).map((key) => [key, true])));
  const { data, error } = z.object(shape).safeParse(options);
  const { shared, user, session } = z.looseObject(WHOSE).safeParse(options).data ?? {};
  if (data && !(shared && (user ?? session) !== undefined)) return data;
  const fault = error ? z.prettifyError(error).replace(/\s+/g, " ") : "What is shared belongs to no user or session.";
  const scopes = "{agent, user?, session?}, {agent, shared} or {collection}";
  throw new HoldfastError("bad_usage", `${fault} A memory's scope is ${scopes}.`);
}

/** The options of a method that takes either kind of scope. */
function scoped<Keys extends z.ZodRawShape>(options: unknown, keys: Keys) {
  return isObject(options) && "collection" in options
    ? checked(options, { ...OF_COLLECTION, ...keys })
    : checked(options, { ...OF_AGENT, ...keys });
}

const limitKey = (standard: number) => ({ limit: z.int().positive().default(standard) });

/** An engine's long-term memory. */
export class EngineMemory {
  constructor(
    private readonly root: string,
    private readonly memoryStores: MemoryStores,
    private readonly programs: Programs,
    private readonly use: UseRunner,
  ) {}

  async add(text: string, options: NewMemory): Promise<Memory> {
    const keys = {
      tags: z.array(z.string()).optional(),
      retention: positiveDurationSchema.optional(),
      max_entries: z.int().positive().optional(),
    };
    const { tags, retention: lifetime, max_entries: most, ...scope } = checked(options, { ...OF_AGENT, ...keys });
    return this.#with(true, (memories) => memories.add(scope, { text, tags, lifetime, most }));
  }

  /** Stores files, or folders' documents, in chunks. A relative path is from the project's root. */
  async ingest(path: string | readonly string[], options: IngestOptions): Promise<Ingested> {
    const listener = z.custom<IngestOptions["onProgress"]>((value) => typeof value === "function");
    const { onProgress, ...scope } = scoped(options, { onProgress: listener.optional() });
    const { root, memoryStores } = this;
    const paths = [path].flat().map((each) => resolve(root, each));
    const { ingest } = await import("./ingest.js");
    return this.#with(true, (memories) =>
      ingest(paths, { root, ofUsers: memoryStores.folders, scope, memories, onProgress }),
    );
  }

  /** The best hits first. Default: 5. An agent's collections are searched with it, unless `collections` names others. */
  async search(query: string, options: MemorySearch): Promise<Memory[]> {
    const { limit, by, ...scope } = await this.#searched(options);
    return this.#with(false, (memories) => memories.search(scope, query, limit, { by }));
  }

  /** The names of the collections that hold anything. */
  async collections(): Promise<string[]> {
    return this.#with(false, (memories) => memories.collections());
  }

  /** Newest first. Default: 100. */
  async list(options: Limited): Promise<Memory[]> {
    const { limit, ...scope } = scoped(options, limitKey(100));
    return this.#with(false, (memories) => memories.list(scope, limit));
  }

  /** Removes one memory, one document, or `all` of the scope, and gives how many went. */
  async forget(
    options: Scope & { id?: string | undefined; source?: string | undefined; all?: boolean | undefined },
  ): Promise<number> {
    const keys = { id: z.string().optional(), source: z.string().optional(), all: z.boolean().optional() };
    const { id, source, all, ...scope } = scoped(options, keys);
    if ([id, source, all || undefined].filter((given) => given !== undefined).length !== 1)
      throw new HoldfastError("bad_usage", "Say what to forget: an id, a source, or all.");
    return this.#with(false, (memories) => memories.forget(scope, { id, source }));
  }

  async #searched(options: unknown): Promise<SearchScope & Pick<MemorySearch, "by"> & { limit: number }> {
    const how = { ...limitKey(DEFAULT_HITS), by: z.enum(["words", "meaning"]).optional() };
    const keys = { ...collectionsKey, ...how };
    if (isObject(options) && "collection" in options) {
      const { collection, ...rest } = checked(options, { ...OF_COLLECTION, ...how });
      return { collections: [collection], ...rest };
    }
    if (isObject(options) && options.collections !== undefined && !("agent" in options)) return checked(options, keys);
    const scope = checked(options, { ...OF_AGENT, ...keys });
    const { collectionsOf } = await import("../loader/chat-targets.js");
    return { ...scope, collections: scope.collections ?? (await collectionsOf(scope.agent, this.programs)) };
  }

  #with<T>(create: boolean, use: (memories: Memories) => Promise<T>): Promise<T> {
    return this.use(create, async ({ store }) => use(await this.memoryStores.memories(store)));
  }
}

const SCOPE_KEYS: OptionKeys<ArtifactScope> = { user: true, session: true, run: true };

/** An engine's artifacts. */
export class EngineArtifacts {
  constructor(
    private readonly memoryStores: MemoryStores,
    private readonly use: UseRunner,
  ) {}

  /** `content` is text, bytes or any JSON value. */
  async put(name: string, content: unknown, scope: ArtifactScope): Promise<Artifact> {
    return this.#with(scope, true, (artifacts) => artifacts.put(scope, name, content));
  }

  async get(name: string, scope: ArtifactScope): Promise<(Artifact & { readonly content: Content }) | undefined> {
    return this.#with(scope, false, (artifacts) => artifacts.get(scope, name));
  }

  async list(scope: ArtifactScope): Promise<Artifact[]> {
    return this.#with(scope, false, (artifacts) => artifacts.list(scope));
  }

  /** Removes all of a session's or a run's. */
  async clear(scope: ArtifactScope): Promise<void> {
    if (scope.session !== undefined && "run" in scope && scope.run !== undefined)
      throw new HoldfastError("bad_usage", "Clear a session's artifacts or a run's. Give only one of them.");
    return this.#with(scope, false, (artifacts) => artifacts.clear(scope));
  }

  #with<T>(scope: ArtifactScope, create: boolean, use: (artifacts: Artifacts) => Promise<T>): Promise<T> {
    checkOptions("engine.artifacts", scope, SCOPE_KEYS);
    return this.use(create, async ({ store }) => use(await this.memoryStores.artifacts(store)));
  }
}
