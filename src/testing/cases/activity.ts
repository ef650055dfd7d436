import type { RunEvent } from "../../events/event.js";
import { withoutVisits } from "../../events/paths.js";
import { stateWrites } from "../../events/state-writes.js";
import { type Json, put } from "../../plumbing/json.js";

/** What a run did, as expectations and scores read it. Each of `tools` has a list of calls, even if it is empty. */
export function activityOf(events: readonly RunEvent[], tools: readonly string[]) {
  const steps: Record<string, Json> = {};
  const state: Record<string, Json> = {};
  const calls: Record<string, Json[]> = Object.fromEntries(tools.map((name) => [name, []]));
  const ran: string[] = [];
  // `steps` and `state` are those of the current generation. `ran` and `calls` go through all of them.
  const start = events.findLastIndex(({ type }) => type === "run.started");
  for (const [index, event] of events.entries()) {
    const { path } = event;
    if (event.type === "step.started") ran.push(path);
    if (
      index > start &&
      (event.type === "step.finished" || event.type === "step.skipped" || event.type === "step.failed")
    ) {
      // A step that ran again is found under its plain name, as `steps` finds it in a workflow.
      for (const name of [path, withoutVisits(path)]) put(steps, name, "output" in event ? event.output : null);
    }
    if (event.type === "tool.started") {
      if (!Object.hasOwn(calls, event.name)) put(calls, event.name, []);
      calls[event.name]?.push(event.input ?? null);
    }
  }
  for (const { scope, values } of stateWrites(events.slice(start)))
    if (scope === "") for (const [key, value] of Object.entries(values)) put(state, key, value);
  return { steps, ran, state, calls };
}
