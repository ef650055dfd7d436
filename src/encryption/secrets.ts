// A store's own secrets, which it keeps sealed under the operator's key. docs/reference/encryption.md states their format.
import { createSecretKey, type KeyObject, randomBytes } from "node:crypto";
import { asBuffer, DataKey } from "./envelope.js";
import { derive, KEY_BYTES, type MasterKey } from "./keys.js";

interface Written {
  /** Random, and kept for the life of the store. In base64, like the keys. */
  readonly secret: string;
  /** The data keys of the keys that the store has been moved from, by their ids. */
  readonly retired: Readonly<Record<string, string>>;
}

const PLACE = JSON.stringify(["encryption.secrets"]);

const wrapping = ({ id, bytes }: MasterKey): DataKey => new DataKey(id, derive(bytes, "secrets"));

export class StoreSecrets {
  readonly hashKey: KeyObject;
  readonly aliasKey: KeyObject;
  /** Begins every keyed hash, so that a conversion which was cut short can tell what it has done. */
  readonly hashPrefix: string;
  readonly #secret: Buffer;

  private constructor(private readonly written: Written) {
    this.#secret = Buffer.from(written.secret, "base64");
    this.hashKey = createSecretKey(derive(this.#secret, "hashes"));
    this.aliasKey = createSecretKey(derive(this.#secret, "aliases"));
    this.hashPrefix = `h${derive(this.#secret, "hash prefix", "", 6).toString("hex")}`;
  }

  static create(): StoreSecrets {
    return new StoreSecrets({ secret: randomBytes(KEY_BYTES).toString("base64"), retired: {} });
  }

  /** Nothing, if they are damaged. */
  static open(sealed: string, key: MasterKey): StoreSecrets | undefined {
    const text = wrapping(key).open(asBuffer(sealed), PLACE);
    return text && new StoreSecrets(JSON.parse(text.toString()));
  }

  sealedWith(key: MasterKey): string {
    return wrapping(key).seal(JSON.stringify(this.written), PLACE).toString("base64");
  }

  /** A process can derive this before the store is moved to the key, so it can read whatever it meets afterwards. */
  dataKey({ id, bytes }: MasterKey): DataKey {
    return new DataKey(id, derive(bytes, "data", this.#secret));
  }

  get retired(): DataKey[] {
    return Object.entries(this.written.retired).map(([id, key]) => new DataKey(id, Buffer.from(key, "base64")));
  }

  /** With a key's data key among them, what was sealed under that key can be read without it. */
  retiring(key: MasterKey): StoreSecrets {
    const { secret, retired } = this.written;
    const dataKey = Buffer.from(this.dataKey(key).bytes).toString("base64");
    return new StoreSecrets({ secret, retired: { ...retired, [key.id]: dataKey } });
  }
}
