// The side of a process that has readers. However many they are, they share one poll of the store.
import type { Store } from "../../kernel/store.js";
import { cached } from "../../plumbing/maps.js";
import { type Piece, READER_LIFETIME, type ReplyStore } from "./pieces.js";

/** How often it polls while a reply is being written, in milliseconds. At other times it does so at the store's own pace. */
const FAST_POLL = 20;
const RENEW_INTERVAL = READER_LIFETIME / 6;

export type WithStore = <T>(use: (store: Store) => Promise<T>) => Promise<T>;

export interface Subscriber {
  /** The key of the last piece that it was given. */
  cursor: number;
  /** Its run has a model call in flight. */
  readonly expecting: boolean;
  receive(piece: Piece): void;
}

export class ReplyReceiver {
  readonly #runs = new Map<string, Set<Subscriber>>();
  /** How many callers want every reply streamed, for readers who come later. */
  #standing = 0;
  #renewer: NodeJS.Timeout | undefined;
  #poller: NodeJS.Timeout | undefined;
  #idleInterval = FAST_POLL;
  #polledAt = 0;
  #polling: Promise<void> = Promise.resolve();
  #nextPoll: Promise<void> | undefined;
  #writing: Promise<void> = Promise.resolve();

  constructor(readonly withStore: WithStore) {}

  /** The result ends it. */
  subscribe(run: string, subscriber: Subscriber): () => void {
    if (!this.#runs.has(run)) this.#write((replies) => replies.subscribe([run], false));
    const subscribers = cached(this.#runs, run, () => new Set()).add(subscriber);
    this.#keepUp();
    return () => {
      if (!subscribers.delete(subscriber) || subscribers.size > 0) return;
      this.#runs.delete(run);
      this.#write((replies) => replies.unsubscribe([run], false).then(replies.sweep));
      this.#keepUp();
    };
  }

  /** Has other processes stream their replies, though nobody here reads one yet. The result ends it. */
  standBy(): () => void {
    this.#standing++;
    this.renew();
    this.#keepUp();
    return () => {
      if (--this.#standing === 0) this.#write((replies) => replies.unsubscribe([], true));
      this.#keepUp();
    };
  }

  renew(): void {
    this.#write(async (replies) => {
      if (this.#standing + this.#runs.size > 0) await replies.subscribe([...this.#runs.keys()], this.#standing > 0);
      await replies.sweep();
    });
  }

  /** Resolves once subscribers have all that was written before this was called. */
  poll(): Promise<void> {
    this.#nextPoll ??= this.#polling.then(() => {
      this.#nextPoll = undefined;
      this.#polling = this.withStore((store) => this.#read(store)).catch(() => {});
      return this.#polling;
    });
    return this.#nextPoll;
  }

  async #read(store: Store): Promise<void> {
    [this.#idleInterval, this.#polledAt] = [store.pollInterval, performance.now()];
    // One that subscribes meanwhile must not be given pieces from the middle.
    const asking = new Map([...this.#runs].map(([run, subscribers]) => [run, [...subscribers]]));
    const lowest = (all: Subscriber[]): number => all.reduce((least, { cursor }) => Math.min(least, cursor), Infinity);
    const cursors = new Map([...asking].map(([run, all]) => [run, lowest(all)]));
    for (const { key, piece } of await (await store.replies()).read(cursors))
      for (const subscriber of asking.get(piece.run) ?? []) {
        if (key <= subscriber.cursor) continue;
        subscriber.cursor = key;
        subscriber.receive(piece);
      }
  }

  #tick(): void {
    const expecting = [...this.#runs.values()].some((all) => [...all].some(({ expecting }) => expecting));
    if (expecting || performance.now() - this.#polledAt >= this.#idleInterval) void this.poll();
  }

  /** Each timer runs only while it has work. */
  #keepUp(): void {
    if (this.#runs.size > 0) this.#poller ??= setInterval(() => this.#tick(), FAST_POLL).unref();
    else this.#poller = void clearInterval(this.#poller);
    if (this.#runs.size + this.#standing > 0) this.#renewer ??= setInterval(() => this.renew(), RENEW_INTERVAL).unref();
    else this.#renewer = void clearInterval(this.#renewer);
  }

  /** They keep their order, and an engine that closes waits for them. A reader's own reads report a store that fails. */
  #write(write: (replies: ReplyStore) => Promise<void>): void {
    const before = this.#writing;
    this.#writing = this.withStore(async (store) => {
      await before;
      await write(await store.replies());
    }).catch(() => {});
  }
}
