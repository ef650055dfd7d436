import type { Json, JsonObject } from "../../plumbing/json.js";
import { escapeText, escapeValue } from "../../workflow/expression/escape.js";
import type { WorkflowKeys } from "../../workflow/syntax/definition.js";
import type { TeamKeys } from "./keys.js";
import type { Task } from "./plan.js";

interface Settled {
  readonly goal: string;
  readonly tasks: readonly Task[];
  readonly variables: Json;
}

/**
 * A plan as a file that runs beside its workflow. It is the same team with its tasks given, so that every rule of the
 * team, such as its concurrency, still holds.
 */
export function keptPlan({ goal, tasks, variables }: Settled, step: TeamKeys, workflow: WorkflowKeys): JsonObject {
  const { agents, workflows, model, schema, concurrency, task_retry, on_task_error, share, context_files } = step;
  // Given tasks have their results written up only by a coordinator that is named, so a bare model needs a name.
  const bare = step.tasks || step.coordinator !== undefined ? undefined : unusedName(agents, workflow);
  const written = tasks.map(({ id, prompt, agent, after, retry }) => [
    id,
    { agent, after: after.length > 0 ? after : undefined, prompt: escapeText(prompt), retry },
  ]);
  const team = {
    team: "${inputs.goal}",
    agents: agents.length > 0 ? agents : undefined,
    workflows: workflows.length > 0 ? workflows : undefined,
    coordinator: step.coordinator ?? bare,
    model,
    schema,
    concurrency,
    task_retry,
    on_task_error,
    replan: step.replan,
    ...(step.replan && { max_tasks: step.max_tasks, assign: step.assign }),
    share,
    context_files,
    variables: step.variables && escapeValue(variables),
    tasks: Object.fromEntries(written),
  };
  const { functions, imports, limits } = workflow;
  const file = {
    name: "plan",
    functions,
    imports,
    model: workflow.model,
    limits,
    agents: bare === undefined ? workflow.agents : { ...workflow.agents, [bare]: {} },
    inputs: { goal: { type: "string", default: goal } },
    steps: { team },
  };
  // This drops the keys that are undefined.
  return JSON.parse(JSON.stringify(file));
}

function unusedName(members: readonly string[], { agents = {} }: WorkflowKeys): string {
  let name = "coordinator";
  while (members.includes(name) || Object.hasOwn(agents, name)) name += "_";
  return name;
}
