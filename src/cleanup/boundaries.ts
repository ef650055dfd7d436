// Clean-up runs where a failure comes to stand: at the step or item that the run goes on from, or at the run's end. Until
// then a `retry` may still mend it, and would need what has been done.
import { errorOf, failedAt, HALTED } from "../kernel/journal/failure.js";
import type { Scope } from "../kernel/program/scope.js";
import type { Failure } from "../kernel/run.js";
import type { Json } from "../plumbing/json.js";
import type { CleanupRegistry } from "./code.js";
import { cancelCode } from "./lookup.js";
import { isPending } from "./pending.js";
import { type Fault, faultError, Unwinding } from "./unwind.js";

/**
 * Faults of a limit, of the code or of the store. Once they are mended, a resume goes on from what the run has done. No resume
 * comes back to a failure that the run has gone on from, so that is undone whatever its code.
 */
const UNDOES_NOTHING =
  /^((limit|code|store)_.*|bad_(call|continue)|cannot_continue|duplicate_step|not_awaited|nested_call)$/;

const CANCELLED: Failure = { code: "cancelled", message: "The run was cancelled." };

interface Context {
  root: Scope | undefined;
  registry: CleanupRegistry | undefined;
  /** A clean-up inside the run has failed, and has stopped the run. */
  fault: Fault | undefined;
  /** `withdraw` stops the work beneath a path that no step waits for, and resolves when that has ended. */
  detached: { withdraw(path: string): Promise<unknown> } | undefined;
}

export const cleanupContext = (): Context => ({
  root: undefined,
  registry: undefined,
  fault: undefined,
  detached: undefined,
});

/** Runs a whole program, and then the clean-up that its ending calls for. */
export async function withCleanup(root: Scope, registry: CleanupRegistry, work: () => Promise<Json>): Promise<Json> {
  const { journal } = root.execution;
  const context = root.execution.local(cleanupContext);
  context.root = root;
  context.registry = registry;
  if (!journal.cleanup?.active.has("")) {
    let failure: unknown = HALTED;
    try {
      const output = await work();
      if (journal.cleanup && !journal.cancelling) await finishWithin(root);
      if (!journal.cleanup || !journal.cancelling) return output;
    } catch (thrown) {
      failure = thrown;
    }
    if (journal.cancelling) await cancelCode(root, registry);
    beginLastCleanup(root, context, failure);
  }
  context.fault = undefined;
  try {
    await finishWithin(root);
  } catch (thrown) {
    throw context.fault ? faultError(context.fault, root.execution) : thrown;
  }
  throw causeAt(root);
}

/** Throws the failure of the program, unless that calls for a clean-up. */
function beginLastCleanup(root: Scope, { fault }: Context, failure: unknown): void {
  const { execution } = root;
  const { cancelling } = execution.journal;
  if (failure === HALTED && !cancelling) throw fault ? faultError(fault, execution) : HALTED;
  const error = cancelling ? CANCELLED : failedAt("", failure).error;
  if (UNDOES_NOTHING.test(error.code) || !beginCleanup(root, error)) throw failure;
  execution.withdrawUnawaited();
}

/** Does work whose failure the run goes on from. If it fails, all that it has done is cleaned up before this throws. */
export async function undoIfFails<Output>(scope: Scope, work: () => Output | Promise<Output>): Promise<Output> {
  const { execution, path } = scope;
  if (!execution.journal.cleanup?.active.has(path)) {
    try {
      return await work();
    } catch (thrown) {
      const { error, final } = failedAt(path, thrown);
      if (thrown === HALTED || !beginCleanup(scope, error, final)) throw thrown;
    }
  }
  await execution.local(cleanupContext).detached?.withdraw(path);
  await finishWithin(scope);
  throw causeAt(scope);
}

/**
 * Runs the `finally` blocks that are owed within a path, and the undos that have been called for. If one fails, the whole
 * run stops: no `retry` or `on_error` may go on from that.
 */
export async function finishWithin(scope: Scope): Promise<void> {
  const { execution } = scope;
  const { cleanup } = execution.journal;
  const context = execution.local(cleanupContext);
  if (!cleanup?.within.has(scope.path) || !context.registry) return;
  const fault = await new Unwinding(scope, cleanup, context.registry).run();
  if (!fault) return;
  context.fault ??= fault;
  context.root?.stop();
  throw HALTED;
}

/** Records that a clean-up begins, unless there is nothing to clean up. From then on, the failed work is not tried again. */
export function beginCleanup({ execution, path }: Scope, error: Failure, final?: true): boolean {
  const owes = [...(execution.journal.cleanup?.within.get(path) ?? [])].some(
    // A detached call that still waits would otherwise be made for work that has failed.
    (one) => isPending(one) || (path !== "" && one.callPath !== undefined && one.callPath !== one.plan.path),
  );
  if (owes) execution.record({ type: "cleanup.started", path, error, final });
  return owes;
}

function causeAt({ execution, path }: Scope): unknown {
  const started = execution.journal.cleanup?.active.get(path);
  return started ? errorOf(started) : HALTED;
}
