import type { Execution } from "./execution.js";
import type { Journal } from "./journal.js";

/** A run is a suspect once this many processes in a row have died under it. */
const SUSPICIOUS = 2;

export function isSuspect({ recoveries }: Journal): boolean {
  return recoveries >= SUSPICIOUS;
}

/**
 * A run that kills its process takes its neighbours with it, and they would all reach `limits.recoveries` together. So a
 * process drives one suspect at a time, until that finishes an effect or comes to rest.
 */
export class Probation {
  #suspect: Execution | undefined;

  /** False if it must wait for another. */
  admit(execution: Execution): boolean {
    if (this.#suspect && isSuspect(this.#suspect.journal)) return false;
    this.#suspect = execution;
    return true;
  }

  end(execution: Execution): void {
    if (this.#suspect === execution) this.#suspect = undefined;
  }
}
