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

/** About how many characters a value has as JSON. It stops counting at `enough`. */
export function sizeOf(value: unknown, enough = Infinity): number {
  if (typeof value === "string") return value.length + 3;
  if (typeof value !== "object" || value === null) return 5;
  let size = 2;
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length && size < enough; index++) size += sizeOf(value[index], enough - size);
  } else if (isObject(value)) {
    for (const key in value) {
      const field = value[key];
      if (field !== undefined && size < enough) size += key.length + 3 + sizeOf(field, enough - size);
    }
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
  return copy(value, 0, { name, options, bytes: 0, trail: undefined });
}

interface Copying {
  readonly name: string;
  readonly options: CopyOptions | undefined;
  /** The size of what has been copied. Text is counted only if there is a limit. */
  bytes: number;
  /** Its first `depth` keys lead to the value in hand. */
  trail: (string | number)[] | undefined;
}

function copy(value: unknown, depth: number, copying: Copying): Json {
  const limit = copying.options?.limit;
  copying.bytes += typeof value === "string" && limit !== undefined ? Buffer.byteLength(value) + 3 : 4;
  if (limit !== undefined && copying.bytes > limit) {
    const message = `${copying.name} is larger than limits.value (${limit} bytes). Pass a reference to it, or raise the limit.`;
    throw new HoldfastError("limit_value", message, { final: true });
  }
  if (typeof value === "string" || typeof value === "boolean") return value;
  // Adding zero turns -0, which JSON cannot tell from 0, into 0.
  if (typeof value === "number") return Number.isFinite(value) ? value + 0 : refuse(String(value), depth, copying);
  if (value === null || value === undefined) return null;
  if (depth > DEEPEST_VALUE) return refuse(`circular, or nested more than ${DEEPEST_VALUE} deep`, depth, copying);
  if (Array.isArray(value)) return copyItems(value, depth, copying);
  if (isPlain(value)) return copyFields(value, depth, copying);
  if (value instanceof Date)
    return Number.isNaN(value.getTime()) ? refuse("an invalid Date", depth, copying) : value.toISOString();
  const converted = copying.options?.convert ? copying.options.convert(value) : value;
  if (converted !== value) return copy(converted, depth, copying);
  const kind = typeof value === "object" ? classOf(value) : typeof value;
  const fix = kind.endsWith("Generator")
    ? "Return the data itself. To report progress with yield, make the tool an async function*."
    : undefined;
  return refuse(`${/^[aeio]/i.test(kind) ? "an" : "a"} ${kind}`, depth, copying, fix);
}

/** A generator's constructor has no name, so its tag names it. */
function classOf(value: object): string {
  return value.constructor?.name || String(Reflect.get(value, Symbol.toStringTag) ?? "class instance");
}

function copyItems(list: readonly unknown[], depth: number, copying: Copying): Json[] {
  // A list that is pushed to keeps room for 16 more items, which would make a small one five times its size.
  const result: Json[] = new Array(Math.min(list.length, 1024));
  copying.trail ??= new Array(2);
  for (let index = 0; index < list.length; index++) {
    copying.trail[depth] = index;
    result[index] = copy(list[index], depth + 1, copying);
  }
  return result;
}

function copyFields(object: Record<string, unknown>, depth: number, copying: Copying): JsonObject {
  const result: Record<string, Json> = {};
  copying.trail ??= new Array(2);
  for (const key in object) {
    const field = own(object, key);
    if (field === undefined) continue;
    copying.bytes += key.length + 3;
    copying.trail[depth] = key;
    put(result, key, copy(field, depth + 1, copying));
  }
  return result;
}

function refuse(found: string, depth: number, { name, trail = [] }: Copying, fix = "Use plain data."): never {
  const place = trailText(name, trail.slice(0, Math.min(depth, 12)));
  throw new HoldfastError("not_json", `${place} is ${found}, which JSON cannot hold. ${fix}`, { final: true });
}

/** A copy that user code may change without changing the run. */
export function copyOf<T>(value: T): T {
  return toJson(value, "the value") as T;
}

export function isPlain(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object") return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null || Object.getPrototypeOf(prototype) === null;
}
