import type { Dispatch } from "../../kernel/store.js";
import type { Sql } from "../backend.js";
import { takeFromGroup } from "./set-aside.js";

/** The most runs that a worker takes from a group at once. They may all meet the same obstacle again. */
const FROM_A_GROUP = 25;

/** The runs that a dispatcher has handed to its worker, which has room for only so many. */
export class Capacity {
  /** Places that are kept for runs which are being looked for. */
  reserved = 0;
  readonly #taken = new Map<Promise<void>, string>();
  #waiting: (() => void)[] = [];

  constructor(private readonly dispatch: Dispatch) {
    dispatch.signal.addEventListener("abort", () => this.wake());
  }

  get free(): number {
    return this.dispatch.concurrency - this.#taken.size - this.reserved;
  }

  get full(): boolean {
    return this.#taken.size >= this.dispatch.concurrency;
  }

  get runs(): string[] {
    return [...this.#taken.values()];
  }

  take(run: string, group?: number): void {
    const done = this.dispatch.take(run, group).finally(() => {
      this.#taken.delete(done);
      this.wake();
    });
    this.#taken.set(done, run);
  }

  /** Takes some of the runs that are set aside in a group. False if that left the group empty. */
  takeFromGroup(sql: Sql, group: number): Promise<boolean> {
    return this.fill(FROM_A_GROUP, (limit) => takeFromGroup(sql, group, limit), group);
  }

  /** Keeps up to `most` places while it takes the runs that `find` gives. False if those were too few to fill them. */
  async fill(most: number, find: (limit: number) => Promise<string[]>, group?: number): Promise<boolean> {
    const limit = Math.min(this.free, most);
    if (limit <= 0) return true;
    this.reserved += limit;
    try {
      const runs = await find(limit);
      for (const run of runs) this.take(run, group);
      return runs.length === limit;
    } finally {
      this.reserved -= limit;
      this.wake();
    }
  }

  /** Resolves when there may be more room, or the worker is stopping. */
  changed(): Promise<void> {
    return new Promise((resolve) => this.#waiting.push(resolve));
  }

  wake(): void {
    for (const resolve of this.#waiting.splice(0)) resolve();
  }

  async drained(): Promise<void> {
    await Promise.all(this.#taken.keys());
  }
}
