// Nothing is undone on a guess: the outcome of a call that was cut off is settled first.
import type { Owed } from "../kernel/journal/cleanups.js";
import { HALTED } from "../kernel/journal/failure.js";
import { effect } from "../kernel/program/effect.js";
import type { Scope } from "../kernel/program/scope.js";
import { HoldfastError } from "../plumbing/errors.js";
import { isObject } from "../plumbing/json.js";
import type { CallAgain } from "./code.js";

/**
 * Finds out whether the call at this scope's path took effect. One that was idempotent, and still is, is made once more under
 * its key. Any other, and one that fails again, is put to its tool's `reconcile` and then to a person.
 *
 * A `"retry"` from `reconcile` has the call made too. It promises only that the call will not take effect twice: the lost
 * request may still arrive, and with no second one to take its key, it would never be undone.
 */
export async function settle(scope: Scope, owed: Owed, callAgain: CallAgain | undefined): Promise<void> {
  const { name = "", input, digest, idempotent } = owed.start?.entry ?? {};
  const perform = (): never => {
    throw new HoldfastError("not_made", `${name} was cut off, and cannot be made again here.`);
  };
  const attempt = async (asIdempotent: boolean | undefined): Promise<unknown> => {
    const call = scope.child("");
    call.idempotent = asIdempotent;
    // Its recorded failure is what is being looked into.
    call.since = call.execution.journal.effects.get(call.path)?.seq ?? 0;
    if (callAgain) return callAgain(call, owed.plan.input ?? (isObject(input) ? input : {}));
    return effect(call, { kind: "tool", name, input, digest, idempotent: false, perform });
  };
  if (idempotent && callAgain)
    await attempt(owed.plan.idempotent).catch((thrown: unknown) => {
      if (thrown === HALTED) throw thrown;
    });
  if (owed.state === "unknown")
    await attempt(false).catch((thrown: unknown) => {
      if (thrown === HALTED || owed.state === "unknown") throw thrown;
    });
}
