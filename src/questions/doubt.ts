// The console bundles this file for the browser, so it imports nothing of Node's.

import type { Question } from "../kernel/run.js";
import { isObject } from "../plumbing/json.js";
import { sameData } from "../plumbing/same-data.js";

/**
 * What an `unknown-outcome` question is about.
 * - "lost": a call was begun, and nobody knows whether it took effect.
 * - "made": the call was made, here or in a relative, and its result is there to take.
 * - "other": this call has not been made, but a relative made another one in its place.
 */
export type Doubt = "lost" | "made" | "other";

export function doubtOf({ question, show }: Pick<Question, "question" | "show">): Doubt {
  if (!isObject(show) || !isObject(question)) return "lost";
  const sameCall = show.sameCall ?? (show.args === undefined || sameData(show.args, question.args));
  if (!sameCall) return "other";
  return show.result === undefined ? "lost" : "made";
}
