import type { Problem } from "../../plumbing/problem.js";
import type { ExplainedGraph } from "../../workflow/check/explain.js";
import type { WorkflowGraph } from "../../workflow/check/graph.js";

// What the API gives beyond the engine's own types. The console reads these too.

export type TriggerView = { readonly name: string } & (
  | {
      readonly kind: "cron";
      readonly cron: string;
      readonly timezone: string;
      readonly next: string | null;
      readonly fault: string | null;
    }
  | { readonly kind: "webhook"; readonly scheme: string; readonly path: string }
);

export interface WorkflowView extends WorkflowGraph {
  readonly file: string;
  readonly runnable: boolean;
  readonly problems: readonly Problem[];
  /** Why this server would refuse to start it though its files are sound, such as a model with no key. */
  readonly blocked: string | null;
  readonly triggers: readonly TriggerView[];
}

export interface AgentView extends Pick<WorkflowView, "name" | "file" | "runnable" | "problems"> {}

export interface RunSteps extends ExplainedGraph {
  readonly outdated: boolean;
}
