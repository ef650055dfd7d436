import { sizeOf } from "../plumbing/json.js";
import type { Entry } from "./journal/entries.js";

/** Once about this many bytes are pending, work waits for a commit before it records more. */
const MOST_BYTES = 4_000_000;
/** An entry without its data. */
const ENTRY_BYTES = 200;

/** The entries of one commit. */
export interface Taken {
  readonly entries: readonly Entry[];
  /** Call once they are durable. */
  readonly confirm: (() => void) | undefined;
}

/** Collects a run's new entries until the store takes them. All that is recorded in between shares one commit. */
export class Batcher {
  /** Work that would record more waits for a commit. */
  full = false;
  #pending: Entry[] = [];
  #bytes = 0;
  #committed: Promise<void> | undefined;
  #confirm: (() => void) | undefined;

  /** `owner` is told when a batch begins, with an entry or with a wait for its commit. */
  constructor(private readonly owner: { flush(): void }) {}

  get size(): number {
    return this.#pending.length;
  }

  add(entry: Entry): void {
    const data = dataOf(entry);
    this.#bytes += data === undefined ? ENTRY_BYTES : ENTRY_BYTES + sizeOf(data);
    this.full = this.#bytes >= MOST_BYTES;
    if (this.#pending.push(entry) === 1) this.owner.flush();
  }

  /** Resolves once all that has been added is durable. If that can never be, it never resolves. */
  committed(): Promise<void> {
    this.#committed ??= new Promise((resolve) => (this.#confirm = resolve));
    if (this.#pending.length === 0) this.owner.flush();
    return this.#committed;
  }

  take(): Taken {
    const taken = { entries: this.#pending, confirm: this.#confirm };
    this.#pending = [];
    this.#bytes = 0;
    this.full = false;
    this.#committed = undefined;
    this.#confirm = undefined;
    return taken;
  }
}

/** The part of an entry that can be large. The commonest entries have little or none, and are not walked whole. */
function dataOf(entry: Entry): unknown {
  switch (entry.type) {
    case "step.started":
      return undefined;
    case "effect.started":
      return entry.input;
    case "step.finished":
      return entry.set ? entry : entry.output;
    case "effect.finished":
      return entry.set || entry.text ? entry : entry.output;
    case "value.noted":
      return entry.value;
    default:
      return entry;
  }
}
