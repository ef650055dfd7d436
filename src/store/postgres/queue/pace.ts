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
  /** False during a backlog whose jobs are too scattered to be taken together. */
  #together = true;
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
    this.#together ||= !found;
    this.capacity.wake();
  }

  /**
   * Takes the run that was just fetched, together with those that `find` gives. It asks for only as many as it has found
   * in a row, so a short burst is still spread over the idle workers.
   */
  async take(run: string, find: (limit: number) => Promise<string[]>): Promise<void> {
    if (Math.min(this.#foundInARow, this.capacity.free) <= 1) return this.capacity.take(run);
    await this.capacity.fill(this.#foundInARow, async (limit) => {
      const runs = await find(limit - 1);
      this.#together = runs.length === limit - 1;
      this.#foundInARow = runs.length + (this.#together ? this.#foundInARow : 1);
      return [run, ...runs];
    });
  }

  /** A job has been handled, and there may be another. If a backlog's jobs come one by one, one more fetcher joins in. */
  handled(): void {
    this.#allowed = this.#together ? 1 : Math.min(this.#allowed + 2, FETCHERS);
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
