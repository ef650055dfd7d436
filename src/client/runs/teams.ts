import type { AgentDefinition } from "../../agent/definition.js";
import type { DeltaEvent, RunEvent } from "../../events/event.js";
import type { Failure, Run } from "../../kernel/run.js";
import { type Json, type JsonObject, toJson } from "../../plumbing/json.js";
import type { TeamInput } from "../../steps/team/keys.js";
import type { Planned } from "../../steps/team/run.js";
import { escapeValue } from "../../workflow/expression/escape.js";
import type { WorkflowObject } from "../../workflow/syntax/typed.js";
import type { RunOptions } from "../options.js";
import type { EngineParts } from "../wiring/parts.js";
import { launch } from "./launch.js";
import { eventsOf } from "./reading.js";

/** The keys of a `team` step. Agents are named, or given by name. */
export type TeamOptions = Omit<TeamInput, "team" | "tasks" | "agents"> & {
  readonly agents?: readonly string[] | Readonly<Record<string, AgentDefinition>>;
};

export type Tasks = NonNullable<TeamInput["tasks"]>;

export interface TaskResult {
  readonly id: string;
  readonly agent: string;
  readonly prompt: string;
  readonly after: readonly string[];
  /** `pending` has not ended: it may be under way, or the run stopped before it. */
  readonly status: "pending" | "completed" | "failed" | "skipped";
  readonly output: Json;
  readonly error: Failure | null;
}

export interface TeamPlan {
  /** Of the team step. */
  readonly path: string;
  /** Of its newest plan, with those that earlier plans finished. */
  readonly tasks: readonly TaskResult[];
  /** How often the plan was revised after a task failed. */
  readonly replans: number;
  /** The plan as a definition, which can be run, or saved as a file. */
  readonly workflow: JsonObject;
}

/** A run, with every task of its plan. There are none until a plan is approved. */
export type TeamRun = Run & { readonly tasks: readonly TaskResult[] };

/** Runs a workflow of one team step. The goal, the tasks and the variables are data, so `${…}` in them stays text. */
export async function runTeam(
  parts: EngineParts,
  goal: string,
  tasks: Tasks | undefined,
  team: TeamOptions,
  options: RunOptions,
): Promise<TeamRun> {
  const { agents = [], variables, ...keys } = team;
  const inline = Array.isArray(agents) ? undefined : agents;
  const step = {
    team: "${inputs.goal}",
    agents: inline ? Object.keys(inline).filter((name) => name !== keys.coordinator && name !== keys.simple) : agents,
    ...keys,
    ...(variables && { variables: escapeValue(variables) }),
    ...(tasks && { tasks: escapeValue(toJson(tasks, "tasks")) }),
  };
  const workflow = {
    name: "team",
    inputs: { goal: "string" },
    ...(inline && { agents: inline }),
    steps: { team: step },
  };
  const run = await (await launch(parts, workflow as WorkflowObject, { goal }, options)).settled;
  // A workflow that a task goes to may have teams of its own.
  const plan = (await plansOf(parts, run.id)).find(({ path }) => path === "team");
  return { ...run, tasks: plan?.tasks ?? [] };
}

/** The approved plans of a run's team steps, in order. */
export async function plansOf(parts: EngineParts, id: string): Promise<TeamPlan[]> {
  const planning = new Set<string>();
  const ends = new Map<string, RunEvent | DeltaEvent>();
  for await (const event of eventsOf(parts, id, { live: false })) {
    if (event.type === "step.started" && event.kind === "plan") planning.add(event.path);
    if (/^step\.(finished|failed|skipped)$/.test(event.type)) ends.set(event.path, event);
  }
  const plans = new Map<string, TeamPlan>();
  for (const at of planning) {
    const planned = ends.get(at);
    if (planned?.type !== "step.finished") continue;
    const round = at.replace(/\/plan$/, "");
    const [, path = round, replans = 0] = /^(.*)\/replan\[(\d+)\]$/.exec(round) ?? [];
    const before = (replans ? plans.get(path)?.tasks : undefined) ?? [];
    const { tasks, workflow } = planned.output as Planned;
    const results = tasks.map(({ id, agent, prompt, after }): TaskResult => {
      const kept = before.find((task) => task.id === id && task.status === "completed");
      if (kept) return kept;
      const end = ends.get(`${round}/tasks/${id}`);
      const task = { id, agent, prompt, after, output: null, error: null };
      if (end?.type === "step.finished") return { ...task, status: "completed", output: end.output };
      if (end?.type === "step.failed") return { ...task, status: "failed", error: end.error };
      return { ...task, status: end ? "skipped" : "pending" };
    });
    plans.set(path, { path, tasks: results, replans: Number(replans), workflow });
  }
  return [...plans.values()];
}
