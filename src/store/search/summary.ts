// What the runs of a period came to. The console reads these types too.
import type { RunCounts } from "../../kernel/run.js";

/** Sums over some runs. */
export interface Totals {
  readonly runs: RunCounts;
  /** Input and output together. */
  readonly tokens: number;
  /** Of the runs whose cost is known. */
  readonly cost: number;
  /** The runs that used a model with no price, and so are missing from `cost`. */
  readonly unpriced: number;
  /** The milliseconds from start to end of the runs that completed, waits included. Null if none did. */
  readonly duration: { readonly median: number; readonly p95: number; readonly longest: number } | null;
}

export interface Span {
  readonly since: string;
  readonly until: string;
}

export interface Cause {
  readonly workflow: string;
  /** The value of the filter `cause` that finds these runs. */
  readonly cause: string;
  readonly count: number;
  /** That of the newest. */
  readonly message: string;
}

export interface Outlier {
  readonly id: string;
  readonly workflow: string;
  readonly duration: number;
  readonly tokens: number;
  readonly cost: number | null;
}

/** A run counts at the time that it started, with the status that it has now. */
export interface Overview extends Span, Totals {
  /** False if the period has too many runs. Only the newest are then counted, and `since` is the start of the oldest of those. */
  readonly whole: boolean;
  /** Equal parts of the period, oldest first. The last may be shorter. */
  readonly buckets: readonly (Span & Totals)[];
  /** The busiest first. */
  readonly workflows: readonly (Totals & { readonly workflow: string })[];
  /** The commonest causes of failure. */
  readonly causes: readonly Cause[];
  /** Of the runs that completed. */
  readonly slowest: readonly Outlier[];
  /** The runs that used the most tokens. */
  readonly heaviest: readonly Outlier[];
}
