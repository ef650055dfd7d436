import type { Scope } from "../../../kernel/program/scope.js";

/** How often a run that is being held looks whether it should still be. */
const LOOK_INTERVAL = 250;

/**
 * The call in flight at `scope` waits for a person. The timeouts around it stand still, and after `hold` milliseconds its
 * run may park, with the call's start left standing. Gives the way to put the call in flight again.
 */
export function rest({ execution, interceptors }: Scope, hold: number): () => void {
  const until = Date.now() + hold;
  let resting = false;
  const look = (): void => {
    if (!execution.leaving && Date.now() < until) return;
    clearInterval(timer);
    resting = true;
    execution.end();
  };
  const timer = setInterval(look, LOOK_INTERVAL);
  for (const interceptor of interceptors) interceptor.working?.(-1);
  look();
  return () => {
    clearInterval(timer);
    for (const interceptor of interceptors) interceptor.working?.(1);
    if (!resting) return;
    execution.begin();
    // If it is the server that has gone on, the run may be parked.
    execution.committer?.wake();
  };
}
