// The promise of a flow call. It knows whether anything waits for it, which is how the flow tells a call that is never
// awaited, a race's loser, and code that waits for something other than the flow.
import { isCalledByRace } from "./branch.js";

interface Watcher {
  /** Something has begun (true) to wait for the promise, or nothing does any more (false). */
  awaited(now: boolean): void;
  /** Whether it may be the deadline of an async function that is under way. */
  readonly mayBeDeadline: boolean;
  /** Only races with no other flow call in them wait for it. Their ends cannot be seen. */
  doubt(): void;
}

/** `Promise.race` reads each member's `constructor` twice: to adopt it, and in `then`. */
const READS_OF_A_RACE = 2;

let settlers: [resolve: (value: never) => void, reject: (error: unknown) => void] | undefined;
const keepSettlers = (resolve: (value: never) => void, reject: (error: unknown) => void): void => {
  settlers = [resolve, reject];
};

/** The callback that `then` was last given, with the promises that got it. A race gives all of its members the same one. */
let last: { callback: unknown; members: FlowPromise<unknown>[] } | undefined;

export class FlowPromise<Value> extends Promise<Value> {
  /** Something has waited for it at some time. */
  touched = false;
  settled = false;
  readonly #settlers = settlers;
  #watcher: Watcher | undefined;
  #waiters = 0;
  /** How many of the waiters are races in which it is the only flow call. */
  #doubted = 0;
  #chained = false;
  #races: FlowPromise<unknown>[][] | undefined;

  constructor(watcher: Watcher) {
    super(keepSettlers);
    this.#watcher = watcher;
  }

  static {
    // `await` and `then` both read this. To answer `Promise` keeps them as fast as they are with any other promise.
    Object.defineProperty(FlowPromise.prototype, "constructor", {
      get(this: object) {
        if (#waiters in this) this.#addWaiter();
        return Promise;
      },
    });
  }

  /** Only races have waited for it, and it has lost them. */
  get lost(): boolean {
    return this.touched && this.#waiters === 0 && !this.settled;
  }

  /** An async function is suspended at it. Races and `Promise.all` call `then`, and `await` does not. */
  get holdsUpCode(): boolean {
    return this.touched && !this.#chained;
  }

  // biome-ignore lint/suspicious/noThenProperty: it is a promise.
  override then<Fulfilled = Value, Rejected = never>(
    onFulfilled?: ((value: Value) => Fulfilled | PromiseLike<Fulfilled>) | null,
    onRejected?: ((reason: unknown) => Rejected | PromiseLike<Rejected>) | null,
  ): Promise<Fulfilled | Rejected> {
    this.#chained = true;
    const derived = super.then(onFulfilled, onRejected);
    if (onFulfilled?.name !== "") return derived;
    if (last?.callback === onFulfilled) this.#join(last.members);
    else {
      last = { callback: onFulfilled, members: [this] };
      if (this.#watcher?.mayBeDeadline && isCalledByRace()) this.#doubt();
    }
    return derived;
  }

  fulfil(value: Value): void {
    this.#settle();
    this.#settlers?.[0](value as never);
  }

  fail(error: unknown): void {
    this.#settle();
    if (!this.touched) {
      // The code may await it later. If it never does, the flow says so, and Node must not end the process.
      const watcher = this.#watcher;
      this.#watcher = undefined;
      void super.then(undefined, () => {});
      [this.#watcher, this.#waiters, this.touched] = [watcher, 0, false];
    }
    this.#settlers?.[1](error);
  }

  #addWaiter(): void {
    const first = this.#waiters++ === this.#doubted;
    this.touched = true;
    if (first) this.#watcher?.awaited(true);
  }

  #doubt(): void {
    this.#doubted += READS_OF_A_RACE;
    if (this.#waiters === this.#doubted) this.#watcher?.doubt();
  }

  #join(race: FlowPromise<unknown>[]): void {
    const [first] = race;
    if (race.push(this) === 2 && first && first.#doubted > 0) {
      first.#doubted -= READS_OF_A_RACE;
      first.#watcher?.awaited(true);
    }
    for (const member of race.length === 2 ? race : [this]) {
      member.#races ??= [];
      member.#races.push(race);
    }
    if (this.settled || race[0]?.settled) FlowPromise.#decide(race);
  }

  #settle(): void {
    this.settled = true;
    if (this.#races) for (const race of this.#races) FlowPromise.#decide(race);
  }

  /** Leaves only the winner in the race, so that a member that joins it later has lost too. */
  static #decide(race: FlowPromise<unknown>[]): void {
    const members = race.splice(0);
    for (const member of members) {
      if (member.settled) race[0] ??= member;
      else if (member.#waiters > 0) {
        member.#races = member.#races?.filter((other) => other !== race);
        member.#waiters = Math.max(0, member.#waiters - READS_OF_A_RACE);
        if (member.#waiters === 0) member.#watcher?.awaited(false);
      }
    }
  }
}
