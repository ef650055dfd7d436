import { isList, isObject, type Json, put } from "../workflow/json.js";

/** Anything shorter occurs inside ordinary words and numbers, so it is masked only where it stands alone. */
export const SHORTEST_MASKED = 6;
/** Anything shorter is an ordinary word or number. */
export const SHORTEST_SECRET = 4;

/** Replaces secrets with `[secret NAME]`, as they are and in the encodings that a service echoes them in. */
export class Masker {
  /** The mask of each spelling. */
  readonly #masks = new Map<string, string>();
  readonly #values = new Set<string>();
  #pattern: RegExp | undefined;

  /** It also masks whatever `outer` does. */
  constructor(private readonly outer?: Masker) {}

  add(value: string, name: string): void {
    if (value.length < SHORTEST_MASKED || this.#values.has(value)) return;
    this.#values.add(value);
    this.#pattern = undefined;
    for (const spelling of partsOf(value).flatMap(spellingsOf)) {
      if (spelling.length >= SHORTEST_MASKED) this.#masks.set(spelling, `[secret ${name}]`);
    }
  }

  /** A value too short for `add`. Since it may also occur by chance, add it only where it has really been used. */
  addShort(value: string, name: string): void {
    if (value.length >= SHORTEST_MASKED || this.#masks.has(value)) return;
    this.#pattern = undefined;
    for (const spelling of spellingsOf(value))
      if (spelling.length >= value.length) this.#masks.set(spelling, `[secret ${name}]`);
  }

  get empty(): boolean {
    return this.#masks.size === 0 && (this.outer?.empty ?? true);
  }

  text(text: string): string {
    if (text.length < SHORTEST_SECRET) return text;
    const masked = this.#masks.size === 0 ? text : text.replace(this.#any, (found) => this.#masks.get(found) ?? "");
    return this.outer ? this.outer.text(masked) : masked;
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

  /** Longest first, so a secret that begins with another is masked whole. */
  get #any(): RegExp {
    this.#pattern ??= new RegExp(
      [...this.#masks.keys()]
        .sort((a, b) => b.length - a.length)
        .map(patternOf)
        .join("|"),
      "g",
    );
    return this.#pattern;
  }
}

function patternOf(spelling: string): string {
  const literal = spelling.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  if (spelling.length >= SHORTEST_MASKED) return literal;
  return String.raw`(?<![A-Za-z0-9]|\d\.)${literal}(?![A-Za-z0-9]|\.\d)`;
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

const ENTITIES: Readonly<Record<string, string>> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;" };

function spellingsOf(value: string): string[] {
  const bytes = Buffer.from(value);
  const quoted = JSON.stringify(value).slice(1, -1);
  const percent = [
    encodeURIComponent(bytes.toString()),
    encodeURI(bytes.toString()),
    new URLSearchParams({ "": value }).toString().slice(1),
  ];
  const html = value.replace(/[&<>"]/g, (character) => ENTITIES[character] ?? character);
  const base64 = [bytes.toString("base64"), ...[0, 1, 2].map((offset) => base64Within(bytes, offset))];
  return [
    value,
    quoted,
    quoted.replaceAll("/", "\\/"),
    JSON.stringify(quoted).slice(1, -1),
    ...percent,
    ...percent.map((text) => text.replace(/%../g, (code) => code.toLowerCase())),
    ...["'", "&#39;", "&#x27;"].map((apostrophe) => html.replaceAll("'", apostrophe)),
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
