import { HoldfastError } from "../../plumbing/errors.js";
import { hashOf } from "../../plumbing/hash.js";
import { type Json, toJson } from "../../plumbing/json.js";
import { chunked } from "../../plumbing/maps.js";
import { refused } from "../../tools/refused.js";
import { segment, userPlace } from "../place.js";
import type { Storage } from "./storage.js";

/** Whose artifacts: those of one user's session, or of a run that has none. */
export type ArtifactScope = { readonly user?: string | undefined } & (
  | { readonly session: string }
  | { readonly session?: undefined; readonly run: string }
);

export type Artifact = {
  readonly name: string;
  readonly type: "text" | "json" | "bytes";
  /** In bytes. */
  readonly size: number;
  /** The SHA-256 of its content, under which that is stored. */
  readonly hash: string;
};

export type Content = Json | Uint8Array;

/** Each has names of its own, so a model that may save artifacts cannot write a workflow's state or an agent's notes. */
const CATEGORIES = ["artifacts", "scratchpads", "states"] as const;
export type Category = (typeof CATEGORIES)[number];

export const LONGEST_NAME = 200;
const READS_AT_ONCE = 32;

/** Named values on a storage. Content is stored once in a scope, however many names or versions have it. */
export class Artifacts {
  constructor(
    private readonly storage: Storage,
    /** The most bytes in one. */
    private readonly limit: number,
  ) {}

  /** The content is written before the name, so a name never leads nowhere. It is safe to repeat. */
  async put(scope: ArtifactScope, name: string, content: unknown, category: Category = "artifacts"): Promise<Artifact> {
    const folder = folderOf(scope, category);
    const named = nameKey(folder, name);
    const { type, bytes } = encode(content);
    if (bytes.length > this.limit) {
      const message = `The artifact "${name}" is larger than limits.value (${this.limit} bytes). Raise the limit.`;
      throw refused("limit_value", message);
    }
    const artifact = { name, type, size: bytes.length, hash: hashOf(bytes) };
    const key = contentKey(folder, artifact);
    if (!(await this.storage.exists(key))) await this.storage.write(key, bytes);
    await this.storage.write(named, Buffer.from(JSON.stringify(artifact)));
    return artifact;
  }

  async get(
    scope: ArtifactScope,
    name: string,
    category: Category = "artifacts",
  ): Promise<(Artifact & { readonly content: Content }) | undefined> {
    const folder = folderOf(scope, category);
    const artifact = await this.#about(nameKey(folder, name));
    if (!artifact) return undefined;
    const bytes = await this.storage.read(contentKey(folder, artifact));
    if (!bytes || hashOf(bytes) !== artifact.hash)
      throw new HoldfastError(
        "storage_failed",
        `The content of the artifact "${name}" is lost or damaged. Save it again.`,
      );
    if (artifact.type === "bytes") return { ...artifact, content: bytes };
    const text = Buffer.from(bytes).toString();
    return { ...artifact, content: artifact.type === "text" ? text : JSON.parse(text) };
  }

  /** In the order of their names. */
  async list(scope: ArtifactScope): Promise<Artifact[]> {
    const keys = await this.storage.list(`${folderOf(scope, "artifacts")}names/`);
    const found: (Artifact | undefined)[] = [];
    for (const some of chunked(keys, READS_AT_ONCE))
      found.push(...(await Promise.all(some.map((key) => this.#about(key)))));
    return found.filter((artifact) => artifact !== undefined).sort((a, b) => (a.name < b.name ? -1 : 1));
  }

  /** Removes all that a scope has, with the content of earlier versions. */
  async clear(scope: ArtifactScope): Promise<void> {
    await this.remove(await this.keys(scope, CATEGORIES));
  }

  /** Where all of it is stored. Names come before content, so that removing them in order leaves no name leading nowhere. */
  async keys(scope: ArtifactScope, categories: readonly Category[]): Promise<string[]> {
    const folders = categories.flatMap((category) =>
      ["names/", "content/"].map((part) => folderOf(scope, category) + part),
    );
    return (await Promise.all(folders.map((folder) => this.storage.list(folder)))).flat();
  }

  /** The keys of all that lies in a folder, of whatever category and in whatever state. */
  everythingIn(folder: string): Promise<string[]> {
    return this.storage.list(folder, { unfinished: true });
  }

  async remove(keys: readonly string[]): Promise<void> {
    for (const key of keys) await this.storage.delete(key);
  }

  async #about(key: string): Promise<Artifact | undefined> {
    const bytes = await this.storage.read(key);
    return bytes && JSON.parse(Buffer.from(bytes).toString());
  }
}

function encode(content: unknown): { type: Artifact["type"]; bytes: Uint8Array } {
  if (content instanceof Uint8Array) return { type: "bytes", bytes: content };
  if (typeof content === "string") return { type: "text", bytes: Buffer.from(content) };
  return { type: "json", bytes: Buffer.from(JSON.stringify(toJson(content, "content"))) };
}

export function folderOf(scope: ArtifactScope, category: Category): string {
  return `${scopeFolder(scope)}${category}/`;
}

export function scopeFolder(scope: ArtifactScope): string {
  if (scope.session !== undefined) return `${userPlace(scope.user)}/sessions/${segment(scope.session)}/`;
  if (typeof scope.run !== "string") throw new HoldfastError("bad_usage", "Artifacts need a session or a run.");
  return `${userPlace(scope.user)}/runs/${segment(scope.run)}/`;
}

function contentKey(folder: string, { hash }: Artifact): string {
  return `${folder}content/${hash}`;
}

function nameKey(folder: string, name: string): string {
  if (name.trim() !== "" && name.length <= LONGEST_NAME) return `${folder}names/${segment(name)}`;
  throw refused("bad_arguments", `An artifact's name is 1 to ${LONGEST_NAME} characters.`);
}
