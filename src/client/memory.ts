import { resolve } from "node:path";
import type { Programs } from "../loader/programs.js";
import type { Artifact, ArtifactScope, Artifacts, Content } from "../memory/artifacts/artifacts.js";
import type { Memories } from "../memory/memories.js";
import type { Memory } from "../memory/memory.js";
import type { Scope } from "../memory/place.js";
import type { MemoryStores } from "../memory/stores.js";
import { HoldfastError } from "../plumbing/errors.js";
import { checkOptions, type OptionKeys } from "../plumbing/options.js";
import type { Ingested } from "./ingest.js";
import type { IngestOptions, Limited, MemorySearch, NewMemory } from "./memory-options.js";
import type { UseRunner } from "./sessions.js";

const checks = () => import("./memory-options.js");

/** An engine's long-term memory. */
export class EngineMemory {
  constructor(
    private readonly root: string,
    private readonly memoryStores: MemoryStores,
    private readonly programs: Programs,
    private readonly use: UseRunner,
  ) {}

  async add(text: string, options: NewMemory): Promise<Memory> {
    const { tags, retention: lifetime, max_entries: most, ...scope } = (await checks()).toAdd(options);
    return this.#with(true, (memories) => memories.add(scope, { text, tags, lifetime, most }));
  }

  /** Stores files, or folders' documents, in chunks. A relative path is from the project's root. */
  async ingest(path: string | readonly string[], options: IngestOptions): Promise<Ingested> {
    const { onProgress, ...scope } = (await checks()).toIngest(options);
    const { root, memoryStores } = this;
    const paths = [path].flat().map((each) => resolve(root, each));
    const { ingest } = await import("./ingest.js");
    return this.#with(true, (memories) =>
      ingest(paths, { root, ofUsers: memoryStores.folders, scope, memories, onProgress }),
    );
  }

  /** The best hits first. Default: 5. An agent's collections are searched with it, unless `collections` names others. */
  async search(query: string, options: MemorySearch): Promise<Memory[]> {
    const { limit, by, ...scope } = await (await checks()).toSearch(options, this.programs);
    return this.#with(false, (memories) => memories.search(scope, query, limit, { by }));
  }

  /** The names of the collections that hold anything. */
  async collections(): Promise<string[]> {
    return this.#with(false, (memories) => memories.collections());
  }

  /** Newest first. Default: 100. */
  async list(options: Limited): Promise<Memory[]> {
    const { limit, ...scope } = (await checks()).toList(options);
    return this.#with(false, (memories) => memories.list(scope, limit));
  }

  /** Removes one memory, one document, or `all` of the scope, and gives how many went. */
  async forget(
    options: Scope & { id?: string | undefined; source?: string | undefined; all?: boolean | undefined },
  ): Promise<number> {
    const { id, source, ...scope } = (await checks()).toForget(options);
    return this.#with(false, (memories) => memories.forget(scope, { id, source }));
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
