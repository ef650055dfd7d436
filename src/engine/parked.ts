import type { Execution } from "./execution.js";

const MOST_RUNS = 1000;
const MOST_ENTRIES = 200_000;
const MOST_BYTES = 8_000_000;

/** Recently parked runs, kept so that the next answer need not replay a journal. The newest stays whatever its size. */
export class Parked {
  readonly #executions = new Map<string, Execution>();
  #entries = 0;
  #bytes = 0;

  put(execution: Execution): void {
    this.#executions.set(execution.id, execution);
    this.#entries += execution.journal.seq;
    this.#bytes += execution.bytes;
    for (const id of this.#executions.keys()) {
      const fits = this.#executions.size <= MOST_RUNS && this.#entries <= MOST_ENTRIES && this.#bytes <= MOST_BYTES;
      if (fits || id === execution.id) break;
      this.take(id);
    }
  }

  take(id: string): Execution | undefined {
    const execution = this.#executions.get(id);
    this.#executions.delete(id);
    this.#entries -= execution?.journal.seq ?? 0;
    this.#bytes -= execution?.bytes ?? 0;
    return execution;
  }
}
