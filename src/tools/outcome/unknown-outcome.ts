// User code may load its own copy of this package, so the error is known by a registered symbol and not by its class.
const UNKNOWN_OUTCOME: unique symbol = Symbol.for("holdfast.unknownOutcome");

/** Thrown by a tool that cannot tell whether it took effect. Unless the tool is idempotent, nothing repeats it without asking. */
export class UnknownOutcome extends Error {
  override readonly name = "UnknownOutcome";
  readonly [UNKNOWN_OUTCOME] = true;
}

export function isUnknownOutcome(thrown: unknown): boolean {
  return typeof thrown === "object" && thrown !== null && UNKNOWN_OUTCOME in thrown;
}
