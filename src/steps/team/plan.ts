import { type Json, type JsonObject, put } from "../../plumbing/json.js";
import { escapeText } from "../../workflow/expression/escape.js";

/** One piece of a team's work. Its text is data: it may come from a model, and no part of it is ever an expression. */
export type Task = {
  readonly id: string;
  readonly prompt: string;
  /** An agent or a workflow of the team. */
  readonly agent: string;
  readonly after: readonly string[];
  readonly retry?: Json;
};

/** What a team's own keys say of any plan. */
export interface Terms {
  /** The input that takes the task, for each of the team's workflows. */
  readonly workflows: ReadonlyMap<string, string>;
  readonly carryOn: boolean;
  readonly retry: Json | undefined;
  /** A last step writes the result from those of the tasks. */
  readonly synthesis: boolean;
  /** If a task fails, the others run on, and no result is written: another plan follows. */
  readonly revisable?: boolean;
}

/** What earlier plans leave to a revised one. */
export interface Progress {
  /** The results of finished tasks, by their ids. Those tasks are not run again. */
  readonly results: ReadonlyMap<string, string>;
  /** The calls that tasks made before they failed, a line for each. */
  readonly calls: readonly string[];
}

export const NOTHING_YET: Progress = { results: new Map(), calls: [] };

export function callsNotice({ calls }: Progress): string[] {
  return calls.length > 0
    ? [`Tasks that failed had already made these calls. Do not repeat them.\n${calls.join("\n")}`]
    : [];
}

/** The name of the step that writes the result. */
export function synthesisName(tasks: readonly Task[]): string {
  let name = "result";
  while (tasks.some(({ id }) => id === name)) name += "_";
  return name;
}

/** The tasks as an ordinary workflow, whose one input is the goal, if there is one. */
export function planDefinition(tasks: readonly Task[], goal: string, terms: Terms, earlier = NOTHING_YET): JsonObject {
  const ids = new Set(tasks.map(({ id }) => id));
  const heading = goal === "" ? [] : ["The team's goal: ${inputs.goal}"];
  const steps: Record<string, Json> = {};
  const open = tasks.filter(({ id }) => !earlier.results.has(id));
  const resultOf = (id: string, expression = `steps.${id}`): string => {
    const kept = earlier.results.get(id);
    return kept === undefined ? `\${${expression}}` : escapeText(kept);
  };
  const made = callsNotice(earlier).map(escapeText);
  for (const { id, prompt, agent, after: needs, retry = terms.retry } of open) {
    const results = needs.filter((need) => ids.has(need)).map((need) => `## Result of ${need}\n${resultOf(need)}`);
    const after = needs.filter((need) => !earlier.results.has(need));
    const input = terms.workflows.get(agent);
    // A workflow may take its input for a name or an address, so it gets no more than its task needs.
    const work =
      input === undefined
        ? { agent, prompt: [...heading, ...results, ...made, `Your task: ${escapeText(prompt)}`].join("\n\n") }
        : { workflow: agent, with: { [input]: [escapeText(prompt), ...results].join("\n\n") } };
    put<Json>(steps, id, {
      ...(after.length > 0 && { after }),
      ...work,
      ...(retry !== undefined && { retry }),
      ...((terms.carryOn || terms.revisable) && { on_error: "continue" }),
    });
  }

  const section = ({ id, agent }: Task): string =>
    `## ${id} (${escapeText(agent)})\n${resultOf(id, terms.carryOn ? outcome(id) : undefined)}`;
  const needed = new Set(tasks.flatMap(({ after }) => after));
  const [last, ...others] = tasks.filter(({ id }) => terms.carryOn || !needed.has(id));
  let output =
    last && others.length === 0 && !terms.carryOn
      ? resultOf(last.id)
      : [last ?? [], others].flat().map(section).join("\n\n");
  if (terms.synthesis) {
    const name = synthesisName(tasks);
    const task = "Write the team's final answer from these results. If a task failed or was skipped, say so.";
    const prompt = [...heading, ...tasks.map(section), task].join("\n\n");
    steps[name] = {
      prompt,
      ...(terms.revisable && { after: open.map(({ id }) => id) }),
      ...(terms.retry !== undefined && { retry: terms.retry }),
    };
    output = `\${steps.${name}}`;
  }
  const readsGoal = goal !== "" && (terms.synthesis || open.some(({ agent }) => !terms.workflows.has(agent)));
  return { name: "plan", ...(readsGoal && { inputs: { goal: { type: "string", default: goal } } }), steps, output };
}

function outcome(id: string): string {
  const skipped = `steps.${id} == null ? dyn("SKIPPED: a task that it needs did not succeed.") : dyn(steps.${id})`;
  return `errors.${id} != null ? dyn("FAILED: " + errors.${id}.message) : ${skipped}`;
}
