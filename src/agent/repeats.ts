import type { Call } from "../models/model.js";
import { isObject } from "../workflow/json.js";

const LONGEST_CYCLE = 4;
const TIMES = 3;

/** Notices a model that goes round in circles: A A A, or A B A B A B, up to cycles of four turns. */
export class Repeats {
  #recent: string[] = [];

  /** Whether these calls would complete a cycle for the third time. */
  closes(calls: readonly Call[]): boolean {
    const turns = [...this.#recent, signatureOf(calls)];
    for (let length = 1; length <= LONGEST_CYCLE && length * TIMES <= turns.length; length++) {
      const span = turns.slice(-length * TIMES);
      if (span.every((signature, index) => signature === span[index % length])) return true;
    }
    return false;
  }

  /** A model that was `told` starts afresh. */
  add(calls: readonly Call[], told: boolean): void {
    this.#recent = told ? [] : [...this.#recent.slice(1 - LONGEST_CYCLE * TIMES), signatureOf(calls)];
  }
}

/** The order of the calls, and of their arguments' keys, makes no difference. */
function signatureOf(calls: readonly Call[]): string {
  const sorted = (_key: string, value: unknown): unknown =>
    isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  return calls
    .map(({ name, input }) => name + JSON.stringify(input, sorted))
    .sort()
    .join();
}
