import { setImmediate as nextTurn } from "node:timers/promises";
import type { Store } from "../../kernel/store.js";

/** How long it takes the store to have readers after it has found some, in milliseconds. */
const READERS_REMEMBERED = 5000;
/** A streamed reply takes about 0.1 ms a token more to read than a whole one, which a worker with a large batch would feel. */
const MOST_UNREAD = 8;

/** Decides which replies to stream for other processes. A model must be asked to stream before anyone can join its reply. */
export class Demand {
  #readers: { found: boolean | Promise<boolean>; until: number } = { found: false, until: 0 };
  #asking: { readonly runs: Set<string>; readonly watched: Promise<Set<string>> } | undefined;
  /** The replies that are being streamed only in case a reader comes. */
  #unread = 0;

  constructor(private readonly store: Store) {}

  /** Gives nothing if the reply is not to be streamed, and otherwise what to call at its end. */
  async claim(run: string, inSession: boolean): Promise<(() => void) | undefined> {
    if (!(await this.#hasReaders())) return undefined;
    if (inSession) return () => {};
    if (this.#unread >= MOST_UNREAD) return (await this.#isWatched(run)) ? () => {} : undefined;
    this.#unread++;
    return () => void this.#unread--;
  }

  /** Calls that begin close together share one look. */
  #hasReaders(): boolean | Promise<boolean> {
    if (performance.now() < this.#readers.until) return this.#readers.found;
    const remember = (found: boolean): boolean => {
      this.#readers = { found, until: performance.now() + (found ? READERS_REMEMBERED : this.store.pollInterval) };
      return found;
    };
    const asked = this.store.replies().then((replies) => replies.hasReaders());
    this.#readers = { found: asked.catch(() => false).then(remember), until: Infinity };
    return this.#readers.found;
  }

  /** The calls of one turn of the event loop share one look. */
  async #isWatched(run: string): Promise<boolean> {
    const ask = async (runs: Set<string>): Promise<Set<string>> => {
      await nextTurn();
      this.#asking = undefined;
      return new Set(await (await this.store.replies()).watched([...runs]));
    };
    const runs = this.#asking?.runs ?? new Set();
    this.#asking ??= { runs, watched: ask(runs).catch(() => new Set()) };
    runs.add(run);
    return (await this.#asking.watched).has(run);
  }
}
