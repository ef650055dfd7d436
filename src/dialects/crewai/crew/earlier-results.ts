import { cached } from "../../../plumbing/maps.js";
import type { Cel, Part } from "../../writing.js";

const HEADING = "Result of an earlier task:\n";
/** A prompt names no more tasks than this. */
const MOST_NAMED = 32;
/** A step joins that many tasks, or this many of the steps that join them. */
const MOST_JOINED = 16;

/** Some results, each under its heading. */
export function headed(reads: readonly Cel[]): Part[] {
  return reads.flatMap((cel, index) => [index > 0 ? `\n\n${HEADING}` : HEADING, { cel }]);
}

const narrower = (width: number): number => (width > MOST_NAMED ? width / MOST_JOINED : 1);

/**
 * Reads the results of all tasks so far in a few expressions. If each prompt named them all, the translation would be
 * quadratic. So would the journal, if each step that joins some held all those before them.
 */
export class EarlierResults {
  /** The steps that join results, by the tasks that each stands for. */
  readonly #joins = new Map<string, Cel>();

  /** `read` gives a task's result by its position. `join` adds a step that joins some parts, and gives the read of that. */
  constructor(
    private readonly read: (position: number) => Cel,
    private readonly join: (parts: readonly Part[], last: number) => Cel,
  ) {}

  /** What `headed` would give for the first so many tasks. */
  first(count: number): Part[] {
    if (count === 0) return [];
    let width = MOST_NAMED;
    while (width < count) width *= MOST_JOINED;
    const parts: Part[] = [HEADING];
    for (let start = 0; start < count - 1; start += width) {
      while (start + width >= count) width = narrower(width);
      parts.push(...this.#partsOf(start, width));
    }
    return [...parts, { cel: this.read(count - 1) }];
  }

  /** The results of some tasks, each followed by the heading of the next. */
  #partsOf(start: number, width: number): Part[] {
    if (width === 1) return [{ cel: this.read(start) }, `\n\n${HEADING}`];
    const cel = cached(this.#joins, `${start}+${width}`, () => {
      const each = narrower(width);
      const parts = Array.from({ length: width / each }, (_, index) => this.#partsOf(start + index * each, each));
      return this.join(parts.flat(), start + width - 1);
    });
    return [{ cel }];
  }
}
