import type { Execution } from "../kernel/execution.js";
import type { WakeUp } from "../kernel/journal/entries.js";
import { type Lock, locksOf, PLACES_COUNTED } from "../kernel/locks.js";
import type { Extension, Scope } from "../kernel/program/scope.js";
import { join } from "../sessions/members.js";
import type { Lines } from "./lines.js";

/** The extension that has a run wait for its session and its queue, if it has either. */
export function waitForTurn(execution: Execution, lines: Lines): Extension[] {
  const locks = locksOf(execution.journal.started);
  return locks.length === 0 ? [] : [new Turn(execution, locks, lines)];
}

/** The store grants a run's locks and takes them back. This only keeps the program from beginning without them. */
class Turn implements Extension {
  #woken = false;
  #wake: (() => void) | undefined;
  /** The program has run here from its first step, and has not waited. */
  #unbroken = false;

  constructor(
    private readonly execution: Execution,
    private readonly locks: readonly Lock[],
    private readonly lines: Lines,
  ) {}

  async beforeProgram(scope: Scope): Promise<void> {
    const { execution } = this;
    const { id, journal } = execution;
    const { session, user, origin } = journal.started;
    for (;;) {
      this.#woken = false;
      const wait = await execution.withStore(async ({ locks, database }) => {
        const wait = await locks.waitOf(id, PLACES_COUNTED);
        if (!wait && session !== undefined && origin === undefined) await join(database, id, { session, user });
        return wait;
      });
      scope.throwIfStopped();
      if (!wait) break;
      if (this.#woken) continue;
      const { type, key, place, behind = "" } = wait;
      execution.record(type === "session" ? { type: "session.queued", behind } : { type: "run.queued" });
      // Whoever resumes a run does not wait in the queue with it.
      if (journal.resumed > 0) this.lines.passOn(wait);
      execution.waitingFor = { type, key, place };
      await scope.wait((wake) => {
        this.#wake = wake;
        return () => {
          this.#wake = undefined;
          execution.waitingFor = undefined;
        };
      });
    }
    this.#unbroken = journal.steps.size === 0;
  }

  wakeUp({ type }: WakeUp): void {
    if (type !== "lock.granted") return;
    this.#woken = true;
    this.#wake?.();
  }

  waiting(): void {
    this.#unbroken = false;
  }

  /** The runs behind this one are driven by their callers, unless those were told to come back later. */
  ended(): void {
    const { steps, started } = this.execution.journal;
    const waited = started.generation !== undefined || (!this.#unbroken && steps.size > 0);
    // It may have held one lock while it waited for the other, or have left runs that it superseded to be cancelled.
    if (waited || this.locks.length > 1 || this.locks[0]?.busy === "supersede")
      for (const lock of this.locks) this.lines.passOn(lock);
  }
}
