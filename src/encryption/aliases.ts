// The hash of a definition is compared in SQL, so it cannot be sealed, and is read back, so it cannot only be hashed.
// Its alias is its keyed hash, followed by itself in AES-CTR with that keyed hash as the counter: the construction of SIV.

import { createCipheriv, type KeyObject } from "node:crypto";
import { LRUCache } from "lru-cache";
import { cached } from "../plumbing/maps.js";

const COUNTER_DIGITS = 32;

export class Aliases {
  readonly #byText = new LRUCache<string, string>({ max: 1000 });
  readonly #byAlias = new LRUCache<string, string>({ max: 1000 });

  /** `hash` gives text that has no dot, and ends in at least 32 hex digits. */
  constructor(
    private readonly key: KeyObject,
    private readonly hash: (text: string) => string,
  ) {}

  of(text: string): string {
    return cached<string, string>(this.#byText, text, () => {
      const hash = this.hash(text);
      return `${hash}.${this.#flip(hash, Buffer.from(text)).toString("base64url")}`;
    });
  }

  /** Nothing, if it is no alias of this store's. */
  resolve(alias: string): string | undefined {
    const known = this.#byAlias.get(alias);
    if (known !== undefined) return known;
    const [, hash, hidden = ""] = /^(\w*[\da-f]{32})\.(.*)$/.exec(alias) ?? [];
    const text = hash && this.#flip(hash, Buffer.from(hidden, "base64url")).toString();
    if (text === undefined || this.hash(text) !== hash) return undefined;
    this.#byAlias.set(alias, text);
    return text;
  }

  /** In CTR, to encrypt and to decrypt are the same. */
  #flip(hash: string, bytes: Buffer): Buffer {
    return createCipheriv("aes-256-ctr", this.key, Buffer.from(hash.slice(-COUNTER_DIGITS), "hex")).update(bytes);
  }
}
