import type { Capacity } from "../../dispatch/capacity.js";

/** Graphile workers in a process. Each only fetches: it hands a run over and is free again. */
export const FETCHERS = 4;

/**
 * Says when a fetcher may fetch: once for each wake-up or poll, and again for as long as that finds jobs. A worker with
 * no room fetches nothing, so it takes no job away from the others.
 */
export class Pace {
  /** Fetches that may begin. */
  #allowed = 1;
  #foundInARow = 0;
  /** The jobs of a backlog are too far apart to be taken together. */
  #scattered = false;
  #underWay = 0;
  #state: "running" | "draining" | "stopped" = "running";
  readonly #timer: NodeJS.Timeout;

  constructor(
    private readonly capacity: Capacity,
    pollInterval: number,
  ) {
    this.#timer = setInterval(() => this.look(), pollInterval);
  }

  /** There may be a job that no fetch so far could see. */
  look(): void {
    this.#allowed ||= 1;
    this.capacity.wake();
  }

  /** Waits for a turn to fetch, and keeps a place for the run until `fetched`. */
  async turn(): Promise<void> {
    const ready = (): boolean => this.#state === "running" && this.#allowed > 0 && this.capacity.free > 0;
    while (this.#state !== "stopped" && !ready()) await this.capacity.changed();
    this.#allowed--;
    this.#underWay++;
    this.capacity.reserved++;
  }

  fetched(found: boolean): void {
    this.#underWay--;
    this.capacity.reserved--;
    this.#foundInARow = found ? this.#foundInARow + 1 : 0;
    this.#scattered &&= found;
    this.capacity.wake();
  }

  /** Takes the run that was just fetched. Two in a row suggest a backlog, so then it also takes those that `find` gives. */
  async take(run: string, find: (limit: number) => Promise<string[]>): Promise<void> {
    if (this.#foundInARow < 2 || this.capacity.free < 2) return this.capacity.take(run);
    await this.capacity.fill(this.capacity.free, async (limit) => {
      const runs = await find(limit - 1);
      this.#scattered = runs.length === 0;
      return [run, ...runs];
    });
  }

  /** A job has been handled, and there may be another. If a backlog's jobs come one by one, one more fetcher joins in. */
  handled(): void {
    this.#allowed = this.#scattered ? Math.min(this.#allowed + 2, FETCHERS) : 1;
    this.capacity.wake();
  }

  /** Gives no more turns, and waits for the fetches that are under way. */
  async drain(): Promise<void> {
    this.#state = "draining";
    clearInterval(this.#timer);
    while (this.#underWay > 0) await this.capacity.changed();
  }

  /** Lets every fetcher through, to find that the queue has stopped. */
  stop(): void {
    this.#state = "stopped";
    this.capacity.wake();
  }
}
