import { HoldfastError } from "./errors.js";

export type Json = null | boolean | number | string | readonly Json[] | JsonObject;
export type JsonObject = { readonly [key: string]: Json };

/** The way to a value inside a document: keys and list positions. */
export type Trail = readonly (string | number)[];

/** Deeper data than this is a reference cycle or an attack, and would overflow the stack of whatever reads it. */
export const DEEPEST_VALUE = 256;

export function isObject(value: Json | undefined): value is JsonObject;
export function isObject(value: unknown): value is Record<string, unknown>;
export function isObject(value: unknown): boolean {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function isList(value: Json | undefined): value is readonly Json[] {
  return Array.isArray(value);
}

/** Reads a key that may come from a user, so `constructor` finds nothing. */
export function own<T>(object: Readonly<Record<string, T>> | undefined, key: string): T | undefined {
  return object !== undefined && Object.hasOwn(object, key) ? object[key] : undefined;
}

/** Writes a key that may come from a user, so `__proto__` is a key like any other. */
export function put<T>(object: Record<string, T>, key: string, value: T): void {
  if (key !== "__proto__") object[key] = value;
  else Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
}

/** The console imports this file too, and never compares. */
let util: typeof import("node:util") | undefined;

export function sameJson(left: Json | undefined, right: Json | undefined): boolean {
  if (left === right) return true;
  util ??= process.getBuiltinModule("node:util");
  return util.isDeepStrictEqual(left, right);
}

/** Values that differ only in the order of their keys give the same JSON from this. */
export function withSortedKeys(value: Json): Json {
  if (typeof value !== "object" || value === null) return value;
  if (isList(value)) return value.some(isNested) ? value.map(withSortedKeys) : value;
  const keys = Object.keys(value);
  // Sorting allocates far more than the rest of this, however short the list is.
  if (keys.length > 1) keys.sort();
  const sorted: Record<string, Json> = {};
  for (let index = 0; index < keys.length; index++) {
    const key = keys[index] as string;
    put(sorted, key, withSortedKeys(value[key] ?? null));
  }
  return sorted;
}

function isNested(value: Json): boolean {
  return typeof value === "object";
}

/** More than any string holds, and small enough that V8 need not box it. */
const ENDLESS = 2 ** 30;

/** About how many characters a value has as JSON. It stops counting at `enough`. */
export function sizeOf(value: unknown, enough = ENDLESS): number {
  if (typeof value === "string") return value.length + 3;
  if (typeof value !== "object" || value === null) return 5;
  let size = 2;
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length && size < enough; index++) size += sizeOf(value[index], enough - size);
    return size;
  }
  for (const key in value) {
    const field: unknown = value[key as never];
    if (field !== undefined && size < enough) size += key.length + 3 + sizeOf(field, enough - size);
  }
  return size;
}

export function trailText(root: string, trail: Trail): string {
  return trail.reduce<string>((text, key) => {
    if (typeof key === "number") return `${text}[${key}]`;
    return text === "" ? key : `${text}.${key}`;
  }, root);
}

/** A value as it is inserted into text: objects as JSON, null as nothing. */
export function asText(value: Json): string {
  if (typeof value === "string") return value;
  return value === null ? "" : JSON.stringify(value);
}

export function clip(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1).replace(/[\ud800-\udbff]$/, "")}…` : text;
}

/** A value as an error message quotes it. */
export function describe(value: Json | undefined): string {
  if (isList(value)) return "a list";
  if (isObject(value)) return "an object";
  return value === undefined ? "nothing" : clip(JSON.stringify(value), 60);
}

interface CopyOptions {
  /** The most bytes that the value may take. */
  readonly limit?: number;
  /** Gives a JSON form to values that have none. */
  readonly convert?: (value: unknown) => unknown;
}

/**
 * Copies a value into the form that it will have after a restart, so nothing can tell a fresh result from a recorded
 * one. `name` is what an error calls the value.
 */
export function toJson(value: unknown, name: string, options?: CopyOptions): Json {
  try {
    return copy(value, 0, { name, limit: options?.limit, convert: options?.convert, bytes: 0 });
  } catch (thrown) {
    if (!(thrown instanceof Unfit)) throw thrown;
    const place = trailText(name, thrown.outwards.reverse().slice(0, 12));
    const message = `${place} is ${thrown.found}, which JSON cannot hold. ${thrown.fix}`;
    throw new HoldfastError("not_json", message, { final: true });
  }
}

interface Copying {
  readonly name: string;
  readonly limit: number | undefined;
  readonly convert: CopyOptions["convert"] | undefined;
  /** The size of what has been copied. Text is counted only if there is a limit. */
  bytes: number;
}

/** A value that JSON cannot hold. Each list and object around it adds its key on the way out. */
class Unfit {
  readonly outwards: (string | number)[] = [];

  constructor(
    readonly found: string,
    readonly fix = "Use plain data.",
  ) {}
}

function copy(value: unknown, depth: number, copying: Copying): Json {
  const { limit } = copying;
  if (limit !== undefined) {
    copying.bytes += typeof value === "string" ? Buffer.byteLength(value) + 3 : 4;
    if (copying.bytes > limit) throw tooLarge(copying);
  }
  if (typeof value === "string" || typeof value === "boolean") return value;
  // Adding zero turns -0, which JSON cannot tell from 0, into 0.
  if (typeof value === "number" && Number.isFinite(value)) return value + 0;
  if (value === null || value === undefined) return null;
  if (typeof value !== "object" || depth > DEEPEST_VALUE) return copyOther(value, depth, copying);
  if (Array.isArray(value)) return copyItems(value, depth + 1, copying);
  return isPlain(value) ? copyFields(value, depth + 1, copying) : copyOther(value, depth, copying);
}

function tooLarge({ name, limit }: Copying): HoldfastError {
  const message = `${name} is larger than limits.value (${limit} bytes). Pass a reference to it, or raise the limit.`;
  return new HoldfastError("limit_value", message, { final: true });
}

function copyOther(value: NonNullable<unknown>, depth: number, copying: Copying): Json {
  if (typeof value === "number") throw new Unfit(String(value));
  if (depth > DEEPEST_VALUE) throw new Unfit(`circular, or nested more than ${DEEPEST_VALUE} deep`);
  if (value instanceof Date) {
    if (Number.isNaN(value.getTime())) throw new Unfit("an invalid Date");
    return value.toISOString();
  }
  const converted = copying.convert ? copying.convert(value) : value;
  if (converted !== value) return copy(converted, depth, copying);
  const kind = typeof value === "object" ? classOf(value) : typeof value;
  const fix = kind.endsWith("Generator")
    ? "Return the data itself. To report progress with yield, make the tool an async function*."
    : undefined;
  throw new Unfit(`${/^[aeio]/i.test(kind) ? "an" : "a"} ${kind}`, fix);
}

/** A generator's constructor has no name, so its tag names it. */
function classOf(value: object): string {
  return value.constructor?.name || String(Reflect.get(value, Symbol.toStringTag) ?? "class instance");
}

function copyItems(list: readonly unknown[], depth: number, copying: Copying): Json[] {
  // A list that is pushed to keeps room for 16 more items, which would make a small one five times its size.
  const result: Json[] = new Array(Math.min(list.length, 1024));
  let index = 0;
  try {
    for (; index < list.length; index++) result[index] = copy(list[index], depth, copying);
  } catch (thrown) {
    throw passing(index, thrown);
  }
  return result;
}

function copyFields(object: Record<string, unknown>, depth: number, copying: Copying): JsonObject {
  const result: Record<string, Json> = {};
  for (const key in object) {
    const field = Object.hasOwn(object, key) ? object[key] : undefined;
    if (field === undefined) continue;
    copying.bytes += key.length + 3;
    try {
      put(result, key, copy(field, depth, copying));
    } catch (thrown) {
      throw passing(key, thrown);
    }
  }
  return result;
}

function passing(key: string | number, thrown: unknown): unknown {
  if (thrown instanceof Unfit) thrown.outwards.push(key);
  return thrown;
}

/** A copy that user code may change without changing the run. */
export function copyOf<T>(value: T): T {
  const isSimple = typeof value === "string" || typeof value === "boolean" || value === null;
  return isSimple ? value : (toJson(value, "the value") as T);
}

export function isPlain(value: object): value is Record<string, unknown> {
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null || Object.getPrototypeOf(prototype) === null;
}
