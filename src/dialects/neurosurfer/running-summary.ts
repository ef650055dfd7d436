import type { Cel } from "../writing.js";

/** Reads the first so many items of a list in a few expressions. If each reader named them all, a file would be quadratic. */
export class RunningSummary<Item> {
  /** Each stands for `most` items more than the one before it. */
  readonly #summaries: Cel[] = [];

  /** `sumUp` adds a step that stands for some reads, and gives the read of that step. The list may grow at its end. */
  constructor(
    private readonly items: readonly Item[],
    private readonly most: number,
    private readonly read: (item: Item) => Cel,
    private readonly sumUp: (reads: readonly Cel[], last: Item) => Cel,
  ) {}

  /** In the order of the items. */
  first(count: number): Cel[] {
    const whole = Math.floor(Math.max(0, count - 1) / this.most);
    for (let made = this.#summaries.length; made < whole; made++) {
      const end = (made + 1) * this.most;
      this.#summaries.push(this.sumUp(this.#reads(made, end), this.items[end - 1] as Item));
    }
    return this.#reads(whole, count);
  }

  #reads(summaries: number, end: number): Cel[] {
    const rest = this.items.slice(summaries * this.most, end).map(this.read);
    return summaries > 0 ? [...this.#summaries.slice(summaries - 1, summaries), ...rest] : rest;
  }
}
