// The clean-up that comes before code goes on: from a failed call or item, and from a function that has a `finally`.
import { finishWithin } from "../../cleanup/boundaries.js";
import { dueWithin, owesFinally } from "../../cleanup/pending.js";
import type { Scope } from "../../kernel/program/scope.js";

/** The failed calls and items of one function, for as long as their work may have to be undone. */
export class Failures {
  #scopes: Scope[] = [];

  add(scope: Scope): void {
    if (scope.execution.journal.cleanup?.within.has(scope.path)) this.#scopes.push(scope);
  }

  /** Whether the code has gone on from one whose clean-up has not ended. */
  get due(): boolean {
    if (this.#scopes.length === 0) return false;
    this.#scopes = this.#scopes.filter(
      (scope) => !isHandled(scope) || dueWithin(scope.execution.journal, scope.path).length > 0,
    );
    return this.#scopes.some(isHandled);
  }

  /** A clean-up that fails stops the run, so this never rejects. */
  undo(): Promise<unknown> {
    return Promise.allSettled(this.#scopes.filter(isHandled).map(finishWithin));
  }
}

/** Whether a function that has returned has a `finally` to run now. After a cancel, those take their turn among the undos. */
export function hasFinally({ execution: { journal }, path }: Scope): boolean {
  return journal.cleanup !== undefined && !journal.cancelling && owesFinally(journal, path);
}

function isHandled({ execution, path }: Scope): boolean {
  const end = execution.journal.steps.get(path)?.end;
  return end?.type === "step.failed" && end.handled === true;
}
