// The options of `engine.memory`, and their checks.
import * as z from "zod";
import { collectionsOf } from "../loader/chat-targets.js";
import type { Programs } from "../loader/programs.js";
import { collectionSchema, collectionsKey, DEFAULT_HITS } from "../memory/memory-settings.js";
import type { CollectionScope, MemoryScope, Scope, SearchScope } from "../memory/place.js";
import { positiveDurationSchema } from "../plumbing/duration.js";
import { HoldfastError } from "../plumbing/errors.js";
import { isObject } from "../plumbing/json.js";
import { checkOptions } from "../plumbing/options.js";
import { textSchema } from "../schema/basics.js";
import type { IngestProgress } from "./ingest.js";

export type Limited = Scope & { readonly limit?: number | undefined };

export type MemorySearch = (CollectionScope | SearchScope) & {
  readonly limit?: number | undefined;
  /** One ranking alone, not fused with the other. */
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

export function toAdd(options: unknown) {
  return checked(options, {
    ...OF_AGENT,
    tags: z.array(z.string()).optional(),
    retention: positiveDurationSchema.optional(),
    max_entries: z.int().positive().optional(),
  });
}

export function toIngest(options: unknown) {
  const listener = z.custom<IngestOptions["onProgress"]>((value) => typeof value === "function");
  return scoped(options, { onProgress: listener.optional() });
}

export function toList(options: unknown) {
  return scoped(options, limitKey(100));
}

export function toForget(options: unknown) {
  const keys = { id: z.string().optional(), source: z.string().optional(), all: z.boolean().optional() };
  const { all, ...which } = scoped(options, keys);
  if ([which.id, which.source, all || undefined].filter((given) => given !== undefined).length === 1) return which;
  throw new HoldfastError("bad_usage", "Say what to forget: an id, a source, or all.");
}

export async function toSearch(
  options: unknown,
  programs: Programs,
): Promise<SearchScope & Pick<MemorySearch, "by"> & { limit: number }> {
  const how = { ...limitKey(DEFAULT_HITS), by: z.enum(["words", "meaning"]).optional() };
  const keys = { ...collectionsKey, ...how };
  if (isObject(options) && "collection" in options) {
    const { collection, ...rest } = checked(options, { ...OF_COLLECTION, ...how });
    return { collections: [collection], ...rest };
  }
  if (isObject(options) && options.collections !== undefined && !("agent" in options)) return checked(options, keys);
  const scope = checked(options, { ...OF_AGENT, ...keys });
  return { ...scope, collections: scope.collections ?? (await collectionsOf(scope.agent, programs)) };
}
