import type { Call } from "../models/model.js";
import { withSortedKeys } from "../plumbing/json.js";

const LONGEST_CYCLE = 4;
const TIMES = 3;

/** Notices a model that goes round in circles: A A A, or A B A B A B, up to cycles of four turns. */
export class Repeats {
  /** Newest first. */
  #recent: string[] = [];

  /** Whether these calls would complete a cycle for the third time. */
  closes(calls: readonly Call[]): boolean {
    const signature = signatureOf(calls);
    if (!this.#recent.includes(signature)) return false;
    const turns = [signature, ...this.#recent];
    for (let length = 1; length <= LONGEST_CYCLE && length * TIMES <= turns.length; length++) {
      if (turns.slice(0, length * TIMES).every((turn, index) => turn === turns[index % length])) return true;
    }
    return false;
  }

  /** A model that was `told` starts afresh. */
  add(calls: readonly Call[], told: boolean): void {
    if (told) this.#recent = [];
    else if (this.#recent.unshift(signatureOf(calls)) === LONGEST_CYCLE * TIMES) this.#recent.pop();
  }
}

/** The order of the calls, and of their arguments' keys, makes no difference. */
function signatureOf(calls: readonly Call[]): string {
  return calls
    .map(({ name, input }) => name + JSON.stringify(withSortedKeys(input)))
    .sort()
    .join();
}
