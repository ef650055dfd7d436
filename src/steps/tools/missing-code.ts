import { HoldfastError } from "../../plumbing/errors.js";
import type { Place } from "../../plumbing/problem.js";

/** The problems that mean a stored run cannot go on in this process. It passed the other checks when it began. */
export const MISSING_CODE: ReadonlySet<string> = new Set([
  "bad_code",
  "unknown_function",
  "unknown_tool",
  "unknown_schema",
  "bad_tool",
  "unbound_import",
  "scripts_disabled",
]);

/** A module that is there and does not load. The fault is at its `place`, and not in the workflows that use it. */
export class BrokenModule extends HoldfastError {
  constructor(
    message: string,
    readonly place: Place,
    cause: unknown,
  ) {
    super("bad_code", message, { cause });
  }
}
