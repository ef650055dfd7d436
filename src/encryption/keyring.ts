import { createHmac } from "node:crypto";
import { HoldfastError } from "../plumbing/errors.js";
import { Aliases } from "./aliases.js";
import type { Binding, Cipher } from "./cipher.js";
import type { HashKind } from "./columns.js";
import { asBuffer, type DataKey, keyIdOf, OVERHEAD } from "./envelope.js";
import { type MasterKey, wrongKey } from "./keys.js";
import { StoreSecrets } from "./secrets.js";

/** What an encrypted store records about itself. */
export interface KeyRecord {
  /** The id of the key that it writes with. */
  readonly key: string;
  readonly secrets: string;
  /** 1 while it still holds clear text from before it was encrypted. */
  readonly unfinished: number;
}

/** A process that has several keys writes with the one that the store named at most this many milliseconds ago. */
export const RECORD_LIFETIME = 500;
const HASH_DIGITS = 32;

interface Unlocked {
  readonly record: KeyRecord;
  readonly master: MasterKey;
  readonly secrets: StoreSecrets;
  readonly aliases: Aliases;
  readonly writing: DataKey;
  readonly reading: ReadonlyMap<string, DataKey>;
}

/** JSON's null says nothing that its length would not, and most runs have one as their error. */
export const needsSealing = (text: string): boolean => text !== "null" && text !== "";

/** The keys of one open store. */
export class Keyring implements Cipher {
  readonly ids: readonly string[];
  #location = "";
  #read = async (): Promise<KeyRecord | undefined> => undefined;
  #unlocked: Unlocked | undefined;
  #readAt = 0;
  #rereading: Promise<void> | undefined;

  constructor(readonly keys: readonly MasterKey[]) {
    this.ids = keys.map(({ id }) => id);
  }

  /** Throws if the store is encrypted with a key that is not among these. */
  attach(location: string, read: () => Promise<KeyRecord | undefined>): Promise<void> {
    [this.#location, this.#read] = [location, read];
    return this.check();
  }

  get encrypts(): boolean {
    return this.#unlocked !== undefined;
  }

  /** The store's record as it was last read, and what that unlocked. */
  get current(): Pick<Unlocked, "record" | "master" | "secrets"> | undefined {
    return this.#unlocked;
  }

  async check(): Promise<void> {
    const asked = Date.now();
    const record = await this.#read();
    if (record) this.#unlocked = this.#unlock(record);
    this.#readAt = asked;
  }

  whenCurrent<T>(write: () => Promise<T>): Promise<T> {
    return this.rereading()?.then(write) ?? write();
  }

  /** What a write has to wait for, if it is not known which key the store writes with by now. */
  rereading(): Promise<void> | undefined {
    // With one key there is nothing to learn: the store either writes with it, or refuses this process.
    if (this.keys.length > 1 && !this.#rereading && Math.abs(Date.now() - this.#readAt) > RECORD_LIFETIME) {
      const done = (): void => {
        this.#rereading = undefined;
      };
      this.#rereading = this.check();
      this.#rereading.then(done, done);
    }
    return this.#rereading;
  }

  seal(column: string, row: Binding, text: string): string {
    if (!this.#unlocked || !needsSealing(text)) return text;
    return this.#unlocked.writing.seal(text, placeOf(column, row)).toString("base64");
  }

  open(column: string, row: Binding, stored: string): string {
    if (this.#unlocked) return needsSealing(stored) ? this.#open(column, row, asBuffer(stored)).toString() : stored;
    // The store has been encrypted since this process opened it.
    const id = keyIdOf(stored);
    if (id !== undefined) throw wrongKey(this.#location, id, this.ids);
    return stored;
  }

  sealBytes(column: string, row: Binding, bytes: Uint8Array): Uint8Array {
    return this.#unlocked?.writing.seal(bytes, placeOf(column, row)) ?? bytes;
  }

  openBytes(column: string, row: Binding, stored: Uint8Array): Uint8Array {
    return this.#unlocked ? this.#open(column, row, asBuffer(stored)) : stored;
  }

  storedSize(bytes: number): number {
    return this.#unlocked ? 4 * Math.ceil((bytes + OVERHEAD) / 3) : bytes;
  }

  hash(kind: HashKind, text: string): string {
    if (!this.#unlocked) return text;
    const { hashKey, hashPrefix } = this.#unlocked.secrets;
    return hashPrefix + createHmac("sha256", hashKey).update(`${kind}\n${text}`).digest("hex").slice(0, HASH_DIGITS);
  }

  alias(hash: string): string {
    return this.#unlocked?.aliases.of(hash) ?? hash;
  }

  resolve(alias: string): string {
    const hash = this.#unlocked ? this.#unlocked.aliases.resolve(alias) : alias;
    if (hash === undefined) throw this.#damaged(`the definition ${alias}`);
    return hash;
  }

  isHash(text: string): boolean {
    return this.#unlocked !== undefined && text.startsWith(this.#unlocked.secrets.hashPrefix);
  }

  #open(column: string, row: Binding, sealed: Buffer): Buffer {
    const id = keyIdOf(sealed);
    const key = id === undefined ? undefined : this.#unlocked?.reading.get(id);
    if (id !== undefined && !key) throw wrongKey(this.#location, id, this.ids);
    const value = key?.open(sealed, placeOf(column, row));
    if (value) return value;
    throw this.#damaged(`${column}${row.length > 0 ? ` of ${row.join(" ")}` : ""}`);
  }

  #unlock(record: KeyRecord): Unlocked {
    if (record.secrets === this.#unlocked?.record.secrets) return { ...this.#unlocked, record };
    const master = this.keys.find(({ id }) => id === record.key);
    if (!master) throw wrongKey(this.#location, record.key, this.ids);
    const secrets = StoreSecrets.open(record.secrets, master);
    if (!secrets) throw this.#damaged("encryption.secrets");
    const all = [...secrets.retired, ...this.keys.map((key) => secrets.dataKey(key))];
    const reading = new Map(all.map((key) => [key.id, key]));
    const aliases = new Aliases(secrets.aliasKey, (hash) => this.hash("definition", hash));
    return { record, master, secrets, aliases, reading, writing: secrets.dataKey(master) };
  }

  #damaged(place: string): HoldfastError {
    const message = `In ${this.#location}, ${place} cannot be decrypted: it is damaged, or was changed by another program. Restore it from a backup.`;
    return new HoldfastError("bad_store", message);
  }
}

function placeOf(column: string, row: Binding): string {
  return JSON.stringify([column, ...row]);
}
