import { failedAt } from "../kernel/journal/failure.js";
import type { Failure } from "../kernel/run.js";
import { HoldfastError } from "../plumbing/errors.js";

/** What is kept of an obstacle, for whoever wonders why the run does not move. A failure of the store is not the run's. */
export function heldBy(obstacle: unknown): Failure | undefined {
  return obstacle instanceof HoldfastError && obstacle.code !== "store_failed"
    ? failedAt("", obstacle).error
    : undefined;
}
