import type { RunEvent } from "../../events/event.js";
import { parentOf, placeOf } from "../../kernel/journal/paths.js";
import { cached } from "../../plumbing/maps.js";
import { callOf } from "../../questions/summary.js";
import { APPROVAL } from "../../schema/policy.js";
import type { WorkflowGraph } from "../../workflow/check/graph.js";
import type { CaseTrace } from "./run-case.js";

export interface Coverage {
  readonly workflow: string;
  readonly branches: number;
  /** Those that no case took, such as `triage: other` or `reply: runs`. */
  readonly untaken: readonly string[];
}

/** A branch is a step running, an `if` being false, an outcome, an undo, or an answer to a gate that some case came to. */
export function coverageOf(traces: readonly CaseTrace[]): Coverage[] {
  const workflows = new Map<string, { readonly branches: Set<string>; readonly taken: Set<string> }>();
  for (const { graph, events } of traces) {
    const found = cached(workflows, graph.name, () => ({ branches: branchesOf(graph), taken: new Set<string>() }));
    const gates = new Map<string, string>();
    for (const event of events) {
      if (event.type === "question.raised" && event.question.kind === "gate") {
        const gate = `${stepOf(event.path)} (${callOf(event.question)?.name})`;
        gates.set(event.question.id, gate);
        for (const action of APPROVAL) found.branches.add(`${gate}: ${action}`);
      }
      if (event.type === "step.finished" && event.path.endsWith("/(undo)"))
        found.taken.add(`${stepOf(parentOf(event.path))}: is undone`);
      const place = ("id" in event && gates.get(event.id)) || placeOf(event.path);
      found.taken.add(`${place}: ${turnTaken(event)}`);
    }
  }
  return [...workflows].map(([workflow, { branches, taken }]) => ({
    workflow,
    branches: branches.size,
    untaken: [...branches].filter((branch) => !taken.has(branch)),
  }));
}

/** A call that a model asked for counts as its step's. */
function stepOf(path: string): string {
  return placeOf(path).replace(/\/turn\/tool.*/, "");
}

function branchesOf({ nodes }: WorkflowGraph): Set<string> {
  const branches = nodes.flatMap(({ id, conditional, outcomes, undo }) =>
    ["runs", ...(conditional ? ["is skipped"] : []), ...outcomes, ...(undo ? ["is undone"] : [])].map(
      (branch) => `${id}: ${branch}`,
    ),
  );
  return new Set(branches);
}

function turnTaken(event: RunEvent): string | undefined {
  switch (event.type) {
    case "step.started":
      return "runs";
    case "step.skipped":
      return "is skipped";
    case "step.failed":
      return "failed";
    case "step.finished":
      return event.expired && "expired";
    case "route.chosen":
      return event.outcome;
    case "question.answered":
      return event.decision.action;
    default:
      return undefined;
  }
}
