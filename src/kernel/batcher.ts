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
  #pending: Entry[] = [];
  #bytes = 0;
  #committed: Promise<void> | undefined;
  #confirm: (() => void) | undefined;

  /** `requestCommit` is called whenever there is a reason to commit. */
  constructor(private readonly requestCommit: () => void) {}

  get size(): number {
    return this.#pending.length;
  }

  get full(): boolean {
    return this.#bytes >= MOST_BYTES;
  }

  add(entry: Entry): void {
    this.#pending.push(entry);
    const data = dataOf(entry);
    this.#bytes += data === undefined ? ENTRY_BYTES : ENTRY_BYTES + sizeOf(data);
    this.requestCommit();
  }

  /** Resolves once all that has been added is durable. If that can never be, it never resolves. */
  committed(): Promise<void> {
    this.#committed ??= new Promise((resolve) => (this.#confirm = resolve));
    this.requestCommit();
    return this.#committed;
  }

  take(): Taken {
    const taken = { entries: this.#pending, confirm: this.#confirm };
    this.#pending = [];
    this.#bytes = 0;
    this.#committed = undefined;
    this.#confirm = undefined;
    return taken;
  }
}

/** The part of an entry that can be large. The commonest entries have little or none, and are not walked whole. */
function dataOf(entry: Entry): unknown {
  if (entry.type === "step.started") return undefined;
  if (entry.type === "effect.started") return entry.input;
  const isResult = entry.type === "effect.finished" || entry.type === "step.finished";
  return isResult && !entry.set && !("text" in entry && entry.text) ? entry.output : entry;
}
