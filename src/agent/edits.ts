// What a model is told of a call whose arguments an approver changed. Its own message still has those that it asked for.
import { clip, type JsonObject } from "../plumbing/json.js";

/** However little room there is, this much of each value is given. */
const LEAST_OF_A_VALUE = 500;

/**
 * Follows the call's result or error, and is added after that has been clipped or withheld. A model would otherwise
 * report the amount that it asked for. A small one that is told only of the edit makes the call again.
 */
export function editNotice(edits: JsonObject | undefined, succeeded: boolean, longest = Infinity): string {
  if (!edits) return "";
  const values = Object.entries(edits)
    .map(([key, value]) => `${key} to ${clip(JSON.stringify(value), Math.max(LEAST_OF_A_VALUE, longest))}`)
    .join(", and ");
  return succeeded
    ? `\n[That call is done. An approver had set ${values}, so report that. Do not call it again.]`
    : `\n[An approver had set ${values}, so that is what the call was made with.]`;
}
