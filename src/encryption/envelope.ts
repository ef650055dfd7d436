// A sealed value: "HF1", the key's id (6 bytes), a salt (12), a nonce (12), the AES-256-GCM ciphertext and its tag (16).
// docs/reference/encryption.md states this format, and stores hold it, so it never changes under this magic.
import { createCipheriv, createDecipheriv, createSecretKey, type KeyObject, randomFillSync } from "node:crypto";
import { derive, KEY_ID_BYTES } from "./keys.js";

const MAGIC = Buffer.from("HF1");
const NONCE_BYTES = 12;
const TAG_BYTES = 16;
const SALT_AT = MAGIC.length + KEY_ID_BYTES;
const NONCE_AT = SALT_AT + 12;
const TEXT_AT = NONCE_AT + NONCE_BYTES;
/** How many bytes sealing adds. */
export const OVERHEAD = TEXT_AT + TAG_BYTES;

/**
 * AES-GCM allows 2^32 random nonces under one key, which a busy fleet would pass. So values are sealed under a key that
 * is derived from a random salt, and each process draws a new salt after this many. No count need be shared or stored.
 */
const VALUES_PER_SALT = 2 ** 20;
const SALTS_REMEMBERED = 4096;
/** To ask for one nonce costs about as much as to ask for this many. */
const NONCES_AT_ONCE = 64;

/** Seals and opens under one data key. */
export class DataKey {
  readonly #bySalt = new Map<string, KeyObject>();
  readonly #nonces = Buffer.alloc(NONCES_AT_ONCE * NONCE_BYTES);
  #writing: { readonly header: Buffer; readonly key: KeyObject } | undefined;
  #sealed = 0;

  constructor(
    readonly id: string,
    readonly bytes: Uint8Array,
  ) {}

  /** `place` is the associated data: the value opens only with the same. */
  seal(value: string | Uint8Array, place: string): Buffer {
    const count = this.#sealed++;
    if (!this.#writing || count % VALUES_PER_SALT === 0) {
      const header = Buffer.concat([MAGIC, Buffer.from(this.id, "hex")], NONCE_AT);
      this.#writing = { header: randomFillSync(header, SALT_AT), key: this.#keyFor(header) };
    }
    const at = (count % NONCES_AT_ONCE) * NONCE_BYTES;
    if (at === 0) randomFillSync(this.#nonces);
    const nonce = this.#nonces.subarray(at, at + NONCE_BYTES);
    const cipher = createCipheriv("aes-256-gcm", this.#writing.key, nonce).setAAD(Buffer.from(place));
    return Buffer.concat([this.#writing.header, nonce, cipher.update(value), cipher.final(), cipher.getAuthTag()]);
  }

  /** Nothing, if it has been changed or was sealed for another place. */
  open(sealed: Buffer, place: string): Buffer | undefined {
    if (sealed.length < OVERHEAD) return undefined;
    const decipher = createDecipheriv("aes-256-gcm", this.#keyFor(sealed), sealed.subarray(NONCE_AT, TEXT_AT));
    decipher.setAAD(Buffer.from(place)).setAuthTag(sealed.subarray(-TAG_BYTES));
    const value = decipher.update(sealed.subarray(TEXT_AT, -TAG_BYTES));
    try {
      decipher.final();
      return value;
    } catch {
      return undefined;
    }
  }

  #keyFor(header: Buffer): KeyObject {
    const salt = header.toString("latin1", SALT_AT, NONCE_AT);
    const known = this.#bySalt.get(salt);
    if (known) return known;
    if (this.#bySalt.size === SALTS_REMEMBERED) this.#bySalt.clear();
    const key = createSecretKey(derive(this.bytes, "value", header.subarray(SALT_AT, NONCE_AT)));
    this.#bySalt.set(salt, key);
    return key;
  }
}

const MAGIC_AS_TEXT = MAGIC.toString("base64");

/** The id of the key that a value says it is sealed with, if it looks sealed. As text, a sealed value is in base64. */
export function keyIdOf(value: string | Uint8Array): string | undefined {
  if (value.length < OVERHEAD || (typeof value === "string" && !value.startsWith(MAGIC_AS_TEXT))) return undefined;
  const head = typeof value === "string" ? Buffer.from(value.slice(0, (SALT_AT * 4) / 3), "base64") : asBuffer(value);
  return MAGIC.equals(head.subarray(0, MAGIC.length)) ? head.toString("hex", MAGIC.length, SALT_AT) : undefined;
}

/** The bytes of a sealed value, in either form. Bytes are not copied. */
export function asBuffer(sealed: string | Uint8Array): Buffer {
  if (typeof sealed === "string") return Buffer.from(sealed, "base64");
  return Buffer.from(sealed.buffer, sealed.byteOffset, sealed.length);
}
