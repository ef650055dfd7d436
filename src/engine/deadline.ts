import { formatDuration } from "../workflow/duration.js";
import { HoldfastError } from "../workflow/errors.js";
import type { Scope, Stop, Watcher } from "./scope.js";

/** A step's `timeout`. Its clock runs only while an effect beneath the step is in flight. */
export class Deadline implements Watcher {
  #spent: number;
  #active = 0;
  #running: { readonly since: number; readonly cancel: () => void } | undefined;
  #stop: Stop | undefined;

  constructor(
    private readonly scope: Scope,
    private readonly allowed: number,
  ) {
    const clocked = scope.execution.journal.steps.get(scope.path)?.clocked;
    this.#spent = clocked && clocked.seq > scope.since ? clocked.spent : 0;
  }

  /** The step's failure, once time has run out. A call that may have happened is not for `retry` to repeat. */
  get error(): HoldfastError | undefined {
    if (!this.#stop) return undefined;
    const unsure = this.#stop.uncertain
      ? " A call was cut off and may have taken effect, so it is not repeated without asking."
      : "";
    return new HoldfastError("timeout", this.#message + unsure, { final: unsure !== "", path: this.scope.path });
  }

  get #message(): string {
    return `The step ran past its timeout of ${formatDuration(this.allowed)}.`;
  }

  enter(): undefined {
    if (this.#active++ > 0) return;
    const { clock } = this.scope.execution;
    const since = clock.now();
    const expire = (): void => {
      this.#stop = { abort: new HoldfastError("timeout", this.#message) };
      this.scope.stop(this.#stop);
    };
    this.#running = { since, cancel: clock.at(since + this.allowed - this.#spent, expire) };
    // Code that never yields gives the timer no turn.
    if (this.#spent >= this.allowed) expire();
  }

  leave(): void {
    if (--this.#active > 0 || !this.#running) return;
    const { execution, path } = this.scope;
    this.#running.cancel();
    this.#spent += execution.clock.now() - this.#running.since;
    execution.record({ type: "step.clocked", path, spent: this.#spent });
  }

  wait(): void {}
}
