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
    this.#remove(execution.id);
    this.#executions.set(execution.id, execution);
    this.#entries += execution.journal.seq;
    this.#bytes += execution.bytes;
    if (this.#fits()) return;
    for (const id of this.#executions.keys()) {
      if (this.#fits() || id === execution.id) break;
      this.#remove(id);
    }
  }

  /** The run under a new lease, unless another has held it since, or it was pruned and its id is now another run's. */
  take(id: string, { epoch, startedAt }: { epoch: number; startedAt: number }): Execution | undefined {
    const execution = this.#remove(id);
    const current = execution?.epoch === epoch - 1 && Date.parse(execution.journal.started.startedAt) === startedAt;
    return current ? execution : undefined;
  }

  #fits(): boolean {
    return this.#executions.size <= MOST_RUNS && this.#entries <= MOST_ENTRIES && this.#bytes <= MOST_BYTES;
  }

  #remove(id: string): Execution | undefined {
    const execution = this.#executions.get(id);
    if (!execution) return undefined;
    this.#executions.delete(id);
    this.#entries -= execution.journal.seq;
    this.#bytes -= execution.bytes;
    return execution;
  }
}
