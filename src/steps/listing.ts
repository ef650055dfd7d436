import type { Scope } from "../kernel/program/scope.js";
import { asText, clip, type Json } from "../plumbing/json.js";

/** A list's previews share about this many characters, within the bounds for each. */
const PREVIEWS = 100_000;
const SHORTEST = 80;
const LONGEST = 500;

/**
 * Records, once, how many items an `each` has, for whoever watches the run. Nothing else stores a list that an expression
 * made, so it keeps the start of each of the `shown`.
 */
export function recordListing({ execution, path }: Scope, count: number, shown?: readonly Json[]): void {
  if (execution.journal.steps.get(path)?.listed) return;
  const length = Math.max(SHORTEST, Math.min(LONGEST, Math.floor(PREVIEWS / count)));
  execution.record({ type: "items.listed", path, count, previews: shown?.map((item) => clip(asText(item), length)) });
}
