// The console bundles this file for the browser, so it imports nothing of Node's.
import { isCleanupStep } from "../kernel/journal/paths.js";
import type { RunEvent } from "./event.js";

/**
 * Gives a test, for events in their order, of whether one is about the step of a `flow.finally`. That step only plans the
 * clean-up, so a view that listed it as finished would mislead.
 */
export function planningSteps(): (event: RunEvent) => boolean {
  const open = new Set<string>();
  return (event) => {
    const key = `${event.run} ${event.path}`;
    if (event.type === "step.finished") return open.delete(key);
    const plans = event.type === "step.started" && event.kind === "finally" && !isCleanupStep(event.path);
    if (plans) open.add(key);
    return plans;
  };
}
