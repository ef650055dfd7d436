import { isList, isObject, type Json, put } from "../../plumbing/json.js";
import type { Issue } from "../../schema/schema.js";
import { Finder, type Found } from "./finder.js";

/** Anything shorter occurs inside ordinary words and numbers, so it is masked only where it stands alone. */
export const SHORTEST_MASKED = 6;
/** Anything shorter is an ordinary word or number. */
export const SHORTEST_SECRET = 4;
/** For a key that nobody marked as a secret. Local servers take any, and people give them words such as "not-needed". */
export const SHORTEST_KEY = 12;

/** Replaces secrets with `[secret NAME]`, as they are and in the encodings that a service echoes them in. */
export class Masker {
  /** The mask of each spelling. */
  readonly #masks = new Map<string, string>();
  #values: Set<string> | undefined;
  #finder: Finder | undefined;

  /** It also masks whatever `outer` does. */
  constructor(private readonly outer?: Masker) {}

  add(value: string, name: string): void {
    if (value.length < SHORTEST_MASKED || this.#values?.has(value)) return;
    this.#values = (this.#values ?? new Set<string>()).add(value);
    this.#learn(partsOf(value).flatMap(spellingsOf), SHORTEST_MASKED, name);
  }

  /** A value too short for `add`. Since it may also occur by chance, add it only where it has really been used. */
  addShort(value: string, name: string): void {
    if (value.length < SHORTEST_MASKED && !this.#masks.has(value)) this.#learn(spellingsOf(value), value.length, name);
  }

  #learn(spellings: readonly string[], shortest: number, name: string): void {
    this.#finder = undefined;
    for (const spelling of spellings) if (spelling.length >= shortest) this.#masks.set(spelling, `[secret ${name}]`);
  }

  get empty(): boolean {
    return this.#masks.size === 0 && (this.outer?.empty ?? true);
  }

  finds(text: string): boolean {
    return this.#find(text, false).length > 0;
  }

  /** The text, or the part of it from `start` to `end`. A secret that lies across either cut is masked whole. */
  text(text: string, start = 0, end = text.length): string {
    return replaced(text, this.#find(text, false), start, end);
  }

  /** An error's message. It may quote a value that was clipped, so the start of a secret before an ellipsis counts too. */
  message(text: string): string {
    return replaced(text, this.#find(text, true), 0, text.length);
  }

  /** What a schema found wrong, before it is clipped to fit a message. */
  issues(issues: readonly Issue[]): Issue[] {
    return issues.map((issue) => ({
      ...issue,
      trail: issue.trail.map((key) => (typeof key === "string" ? this.text(key) : key)),
      message: this.message(issue.message),
    }));
  }

  #find(text: string, clipped: boolean): Found[] {
    if (text.length < SHORTEST_SECRET) return [];
    const outer = this.outer ? this.outer.#find(text, clipped) : [];
    if (this.#masks.size === 0) return outer;
    this.#finder ??= new Finder(this.#masks);
    const own = this.#finder.find(text, clipped).filter((found) => found.clipped || isWhole(text, found));
    return outer.length === 0 ? own : [...own, ...outer].sort((a, b) => a.start - b.start || b.end - a.end);
  }

  /** Masks strings, keys, and numbers that spell a secret. */
  json(value: Json): Json {
    return this.empty ? value : this.#walk(value);
  }

  #walk(value: Json): Json {
    if (typeof value === "string") return this.text(value);
    if (typeof value === "number") return this.#isSecret(String(value)) ? this.text(String(value)) : value;
    if (isList(value)) return value.map((item) => this.#walk(item));
    if (!isObject(value)) return value;
    const masked: Record<string, Json> = {};
    for (const [key, field] of Object.entries(value)) put(masked, this.text(key), this.#walk(field));
    return masked;
  }

  #isSecret(text: string): boolean {
    return this.#masks.has(text) || (this.outer ? this.outer.#isSecret(text) : false);
  }
}

/** Whether what was found is long enough, or else is no part of a longer word or number. An escape ends a word. */
function isWhole(text: string, { start, end }: Found): boolean {
  if (end - start >= SHORTEST_MASKED) return true;
  const before = text.slice(Math.max(0, start - 6), start).replace(/(%[\da-f]{2}|\\[nrt]|\\u[\da-f]{4})$/i, " ");
  return !/([A-Za-z0-9]|\d\.)$/.test(before) && !/^([A-Za-z0-9]|\.\d)/.test(text.slice(end, end + 2));
}

/** `found` is in order. Secrets that overlap share the first one's mask. */
function replaced(text: string, found: readonly Found[], start: number, end: number): string {
  let masked = "";
  let done = start;
  for (const secret of found) {
    if (secret.end <= done || secret.start >= end) continue;
    if (secret.start >= done || done === start) masked += text.slice(done, secret.start) + secret.mask;
    done = secret.end;
  }
  return masked + text.slice(done, end);
}

/** The value, and the parts of it that get echoed alone: a URL's password, path or key, a header's token, a key's lines. */
function partsOf(value: string): string[] {
  const [, user, password] = /^[\w+]+:\/\/([^:/@]*):([^@]{8,})@/.exec(value) ?? [];
  const token = /^(?:Bearer|Basic|Token) (\S+)$/i.exec(value)?.[1];
  const lines = value.split(/\r?\n/).filter((line) => line.length >= 16 && !line.startsWith("-----"));
  const passwords = password && password !== user ? [password, percentDecoded(password)] : [];
  const url = /^https?:/i.test(value) ? URL.parse(value) : null;
  const keys = url ? [url.pathname, ...url.searchParams.values()].filter((part) => part.length >= 16) : [];
  return [...new Set([value, ...keys, value.trim(), token ?? value, ...passwords, ...lines])];
}

function percentDecoded(text: string): string {
  return process.getBuiltinModule("node:querystring").unescape(text);
}

/** The encodings of a value as a whole. Escapes of single characters are for the `Finder` to see through. */
function spellingsOf(value: string): string[] {
  const bytes = Buffer.from(value);
  const base64 = [bytes.toString("base64"), ...[0, 1, 2].map((offset) => base64Within(bytes, offset))];
  // Percent-encoding escapes the bytes of UTF-8 one by one, and a form has + for a space.
  const texts = [value, bytes.toString("latin1")];
  return [
    ...texts,
    ...texts.map((text) => text.replaceAll(" ", "+")),
    ...base64,
    ...base64.map((text) => text.replaceAll("+", "-").replaceAll("/", "_")),
    bytes.toString("base64url"),
    bytes.toString("hex"),
    bytes.toString("hex").toUpperCase(),
  ];
}

/** The characters that these bytes alone decide, when they lie `offset` bytes into a group of three: `user:secret`. */
function base64Within(bytes: Buffer, offset: number): string {
  const encoded = Buffer.concat([Buffer.alloc(offset), bytes]).toString("base64");
  return encoded.slice(Math.ceil((offset * 4) / 3), Math.floor(((offset + bytes.length) * 4) / 3));
}
