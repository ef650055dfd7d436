import type { Append, Recoveries } from "../../kernel/commits.js";
import type { Journal } from "../../kernel/journal/journal.js";

export const NO_RECOVERIES: Recoveries = { count: 0, limit: null, crashed: false, isolated: false };

/**
 * An uncaught error may come from a call that has already returned, so finished calls prove nothing after one. The
 * process must also stay up for this long.
 */
const AFTER_A_CRASH = 10_000;

/** The paths of the calls that were in flight when the run was last driven, and that nobody has been asked about. */
export function interruptedCalls(journal: Journal, after = 0): string[] {
  const asked = new Set(Array.from(journal.open, ({ question }) => question.path));
  return [...journal.effects]
    .filter(([path, { seq, entry }]) => entry.type === "effect.started" && seq > after && !asked.has(path))
    .map(([path]) => path);
}

/**
 * Keeps a run's stored `Recoveries` up to date. The count goes back to 0 when the run ends or waits, or has got past the
 * point at which it was interrupted: every call that was in flight then has ended, and at least one call has.
 */
export class Progress {
  readonly #interrupted: Set<string>;
  #moved = false;
  #timer: NodeJS.Timeout | undefined;

  /** `limit` is the workflow's own. */
  constructor(
    private stored: Recoveries,
    private readonly limit: number | null,
    interrupted: readonly string[],
    /** `onCleared` is told when a count of 0 has been committed. */
    private readonly hooks: { flush(): void; onCleared(): void },
  ) {
    this.#interrupted = new Set(interrupted);
    if (!stored.crashed) return;
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      hooks.flush();
    }, AFTER_A_CRASH).unref();
  }

  /** What a commit of these entries is to store, if that has changed. */
  after({ entries, summary }: Pick<Append, "entries" | "summary">): Recoveries | undefined {
    const { stored, limit } = this;
    if (stored.count === 0 && stored.limit === limit) return undefined;
    for (const entry of entries) {
      const ended = entry.type === "effect.finished" || entry.type === "effect.failed" || entry.type === "timer.fired";
      if (ended || entry.type === "question.raised") this.#interrupted.delete(entry.path);
      this.#moved ||= ended || entry.type === "run.continued";
    }
    const passed = this.#moved && this.#interrupted.size === 0 && !this.#timer;
    if (passed || (summary && summary.status !== "running")) return { ...NO_RECOVERIES, limit };
    return stored.limit === limit ? undefined : { ...stored, limit };
  }

  committed(recoveries: Recoveries): void {
    this.stored = recoveries;
    if (recoveries.count > 0) return;
    clearTimeout(this.#timer);
    this.hooks.onCleared();
  }
}
