import { Queue } from "../../plumbing/collections.js";
import { HALTED } from "../journal/failure.js";
import { hasItemEnded, type Progress } from "../journal/progress.js";
import type { Interceptor, Scope } from "./scope.js";

/** An item that waits keeps about 7 kB in memory, however little it has stored. */
const MOST_UNFINISHED = 25_000;

/**
 * Does `work` for each item in a scope of its own, `[0]`, `[1]` and so on, with at most `concurrency` of them active. An
 * item that waits is not active, unless `concurrency` is 1. The first failure stops the others, and is thrown once all
 * have ended. With `progress`, it passes over the items that have ended before.
 */
export async function forEach<Where extends Scope, Item>(
  within: Where,
  items: readonly Item[],
  concurrency: number,
  work: (scope: Where, item: Item, index: number) => Promise<unknown>,
  progress?: Progress,
): Promise<void> {
  const group = new Group(within.child(""));
  const slots = concurrency > 1 && concurrency < items.length ? new Slots(concurrency) : undefined;
  const most = within.execution.journal.started.bounded ? Math.max(concurrency, MOST_UNFINISHED) : Infinity;
  let warned = false;
  for (let index = 0; index < items.length; index++) {
    if (progress && hasItemEnded(progress, index)) continue;
    if (group.size >= most) {
      const message = `${most} items are in progress. The rest start as those finish. A higher "concurrency" allows more.`;
      if (!warned) group.scope.warn("items_deferred", message);
      warned = true;
      await group.nextEnd();
    }
    while (within.execution.batcher.full) await within.execution.yieldToCommit();
    const slot = slots && (slots.take() ?? (await slots.next()));
    if (group.failed) {
      slot?.release();
      break;
    }
    const scope = concurrency > 1 ? group.scope.branch(`[${index}]`) : group.scope.child(`[${index}]`);
    if (slot) scope.interceptors = scope.interceptors.concat(slot);
    const done = group.add(work(scope, items[index] as Item, index), slot);
    if (concurrency === 1) await done;
  }
  await group.join();
}

/** Work that ends together. The first failure stops the scope, and with it the rest. */
export class Group<Where extends Scope> {
  #running = 0;
  #failure: { readonly thrown: unknown } | undefined;
  #onEnd: (() => void) | undefined;

  constructor(readonly scope: Where) {}

  get size(): number {
    return this.#running;
  }

  get failed(): boolean {
    return this.#failure !== undefined;
  }

  /** The result never rejects. */
  add(work: Promise<unknown>, slot?: Slot): Promise<void> {
    this.#running++;
    const end = (): void => {
      slot?.release();
      this.#running--;
      this.#onEnd?.();
    };
    return work.then(end, (thrown: unknown) => {
      this.fail(thrown);
      end();
    });
  }

  fail(thrown: unknown): void {
    if (!this.#failure || this.#failure.thrown === HALTED) this.#failure = { thrown };
    if (!this.scope.stopped) this.scope.stop();
  }

  nextEnd(): Promise<void> {
    return new Promise((resolve) => (this.#onEnd = resolve));
  }

  /** Waits until all of it has ended, and throws the first failure. */
  async join(): Promise<void> {
    while (this.#running > 0) await this.nextEnd();
    if (this.#failure) throw this.#failure.thrown;
  }
}

/** Caps how many pieces of work are active at once. One that only waits gives up its slot, and queues to go on. */
export class Slots {
  #free: number;
  /** Work that has begun goes before work that has not. */
  readonly #resuming = new Queue<() => void>();
  readonly #starting = new Queue<() => void>();

  constructor(size: number) {
    this.#free = size;
  }

  /** Does `work` once a slot is free. */
  async run<Where extends Scope, Output>(scope: Where, work: (scope: Where) => Promise<Output>): Promise<Output> {
    const slot = this.take() ?? (await this.next());
    try {
      return await work(scope.intercepted(slot));
    } finally {
      slot.release();
    }
  }

  /** A slot for new work, if one is free. */
  take(): Slot | undefined {
    return this.takeFree() ? new Slot(this) : undefined;
  }

  /** A slot for work that has already begun. It queues for its place when it next has an effect to start. */
  queued(): Slot {
    return new Slot(this, false);
  }

  /** The next slot that comes free and that no begun work wants. */
  next(): Promise<Slot> {
    return new Promise((resolve) => this.#starting.add(() => resolve(new Slot(this))));
  }

  takeFree(): boolean {
    return this.#free > 0 && this.#free-- > 0;
  }

  resume(grant: () => void): void {
    this.#resuming.add(grant);
  }

  give(): void {
    const grant = this.#resuming.shift() ?? this.#starting.shift();
    if (grant) grant();
    else this.#free++;
  }
}

export class Slot implements Interceptor {
  #held: boolean;
  #active = 0;
  #waits = 0;
  #granted: Promise<undefined> | undefined;

  constructor(
    private readonly slots: Slots,
    held = true,
  ) {
    this.#held = held;
  }

  enter(): Promise<undefined> | undefined {
    this.#active++;
    if (this.#held || this.#granted) return this.#granted;
    this.#held = this.slots.takeFree();
    if (this.#held) return undefined;
    this.#granted = new Promise((resolve) =>
      this.slots.resume(() => {
        this.#held = true;
        this.#granted = undefined;
        resolve(undefined);
      }),
    );
    return this.#granted;
  }

  leave(): void {
    this.#active--;
    this.waiting(0);
  }

  waiting(change: number): void {
    this.#waits += change;
    if (this.#active === 0 && this.#waits > 0) this.release();
  }

  release(): void {
    if (!this.#held) return;
    this.#held = false;
    this.slots.give();
  }
}
