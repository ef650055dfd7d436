import * as z from "zod";
import type { Agent } from "../../agent/agent.js";
import { decide } from "../../agent/decide.js";
import { beforeRun } from "../../agent/hooks.js";
import { runAgent } from "../../agent/loop.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { hashOf } from "../../plumbing/hash.js";
import { clip, type Json } from "../../plumbing/json.js";
import type { Problem } from "../../plumbing/problem.js";
import { compileSchema, type Schema } from "../../schema/schema.js";
import type { Frame } from "../../workflow/run/frame.js";
import type { Candidate, OpenTask } from "./assign.js";
import { callsNotice, type Task } from "./plan.js";
import type { Setback } from "./setback.js";

const replySchema = z.object({
  tasks: z
    .array(
      z.object({
        id: z.string().min(1).max(80).describe("A short name in snake_case."),
        prompt: z
          .string()
          .min(1)
          .describe("The whole task. Its agent sees only this, the goal and the results under after."),
        agent: z.string().nullish().describe("Who does it, by name."),
        after: z.array(z.string()).nullish().describe("The ids of the tasks whose results it needs."),
      }),
    )
    .min(1),
});

/** Without it, a small model leaves "after" out, and a task runs without the results that it needs. */
const AFTER_EXAMPLE =
  'Give every task "after". If task "b" uses the result of task "a", then "a" has "after": [] and "b" has "after": ["a"].';

export interface Planning {
  readonly coordinator: Agent;
  readonly candidates: readonly Candidate[];
  readonly most: number;
  readonly setback: Setback;
  assign(tasks: readonly OpenTask[]): Task[];
  /** What the checker refuses in a plan. */
  problems(tasks: readonly Task[]): Promise<readonly Problem[]>;
}

/** A plan that a person sent back, and why. */
export interface Revision {
  readonly tasks: readonly Task[];
  readonly feedback: string;
}

const listed = (candidates: readonly Candidate[]): string =>
  candidates.map(({ name, abilities }) => `- ${name}${abilities && `: ${abilities}`}`).join("\n");

/**
 * Has the coordinator plan. The checker is its reply's schema, so problems go back as any misfit does, once, and a plan
 * that is still wrong fails the model's own call, which a resume makes again.
 */
export async function coordinate(
  frame: Frame,
  goal: string,
  planning: Planning,
  revisions: readonly Revision[],
): Promise<Task[]> {
  const { coordinator, candidates, most, setback } = planning;
  const prompt = [
    `Plan this goal as tasks for the team below. Use as few as will do, and at most ${most}. Tasks that do not need each other run at the same time.`,
    AFTER_EXAMPLE,
    `The team:\n${listed(candidates)}`,
    `The goal: ${goal}`,
    ...(setback.failed.length > 0 ? setbackText(setback) : []),
    ...revisions.map(
      ({ tasks, feedback }) => `This plan was sent back: ${JSON.stringify({ tasks })}\nThe reviewer said: ${feedback}`,
    ),
  ].join("\n\n");
  const schema: Schema = { ...compileSchema(replySchema), validate: (value = null) => validate(value, planning) };
  return (await runAgent(frame, { ...coordinator, schema, afterRun: undefined }, { prompt })) as Task[];
}

/** The most of a result or an error that the coordinator is sent. A task is sent the whole of each result that it needs. */
const GIST = 1000;

function setbackText(setback: Setback): string[] {
  const { finished, failed, skipped, results } = setback;
  const part = <Listed extends Task>(
    title: string,
    tasks: readonly Listed[],
    end: (task: Listed) => string,
  ): string[] =>
    tasks.length > 0
      ? [[title, ...tasks.map((task) => `- ${task.id} (${task.agent}): ${task.prompt}${end(task)}`)].join("\n")]
      : [];
  const quoted = (text = ""): string => JSON.stringify(clip(text, GIST));
  return [
    ...part(
      'These tasks are finished. Name one under "after" to use its result.',
      finished,
      ({ id }) => `\n  Result: ${quoted(results.get(id))}`,
    ),
    ...part("These tasks failed.", failed, ({ error }) => `\n  Error: ${quoted(error)}`),
    ...part("These tasks did not run, because they needed one that failed.", skipped, () => ""),
    ...callsNotice(setback),
    "Revise the plan: list all the tasks that are still to do, and no finished one. Find another way to do what failed.",
  ];
}

/** Gives the whole plan: the tasks that have finished, and then the new ones. */
async function validate(
  value: Json,
  { most, assign, problems, setback: { finished, results } }: Planning,
): Promise<Awaited<ReturnType<Schema["validate"]>>> {
  const { data } = replySchema.safeParse(value);
  if (!data) return compileSchema(replySchema).validate(value);
  const refused = (messages: string[]) => ({ issues: messages.map((message) => ({ trail: [], message })) });
  if (data.tasks.length > most) return refused([`it has ${data.tasks.length} tasks, and the most is ${most}`]);
  const added = data.tasks
    .map(({ id, prompt, agent, after }) => ({
      id: stepName(id),
      prompt,
      agent: agent || undefined,
      after: [...new Set(after?.map(stepName))],
    }))
    // Models often write the whole plan again.
    .filter(({ id, prompt }) => !finished.some((task) => task.id === id && task.prompt === prompt));
  if (added.length === 0) return refused(["all of its tasks are finished. List the tasks that are still to do"]);
  const redone = added.find(({ id }) => results.has(id));
  if (redone) return refused([`the task "${redone.id}" is finished. Leave it out, and give any new task a new id`]);
  const tasks = [...finished, ...assign(added)];
  const twice = tasks.find(({ id }, index) => tasks.findIndex((other) => other.id === id) !== index);
  if (twice) return refused([`two tasks have the id "${twice.id}"`]);
  const found = await problems(tasks);
  return found.length > 0 ? refused(found.map(complaintOf)) : { value: tasks };
}

/** The checker's hint lists every step. A small model reads "after" as what comes next, and picks one of those. */
function complaintOf({ code, message, hint }: Problem): string {
  const fix = 'Under "after", list only the ids of earlier tasks. A task that comes first has an empty list';
  return `${message} ${code === "unknown_step" ? fix : hint}`.replace(/\.$/, "");
}

/** Models write ids such as "Task 1" and "find-facts", and in the language of the goal. */
function stepName(id: string): string {
  const plain = id
    .normalize("NFKD")
    .replace(/(?<=[a-z])\p{M}+/giu, "")
    .toLowerCase();
  // A step's name cannot hold other scripts, and ids that differ only in those must stay apart.
  const name = plain
    .replace(/(?:(?![a-z0-9])[\p{L}\p{M}\p{N}])+/gu, (word) => hashOf(word, 6))
    .replace(/[^a-z0-9]+/g, "_")
    .replace(/^_|_$/g, "");
  return /^[a-z]/.test(name) ? name : `task_${name}`;
}

/** Whether one agent can meet the goal alone. If the model cannot say, that is an error and no guess. */
export async function isSimple(
  frame: Frame,
  goal: string,
  coordinator: Agent,
  alone: Candidate,
  team: readonly Candidate[],
): Promise<boolean> {
  const classify = frame.child("/classify");
  const { effects } = frame.execution.journal;
  // The hook may hide part of the goal from the model. A run that was classified without it does not call it now.
  const hook =
    effects.has(`${classify.path}/before_run`) || !effects.has(`${classify.path}/turn[0]`)
      ? coordinator.beforeRun
      : undefined;
  const evidence = hook ? await beforeRun(classify, coordinator, hook, { prompt: goal }) : goal;
  const verdict = await decide(classify, coordinator.model, {
    task: `Decide whether the user's request needs a plan. These could take part in one:\n${listed(team)}`,
    choices: new Map([
      ["simple", `One assistant can do it in one go. ${alone.abilities}`.trim()],
      ["complex", "It has several stages, or needs the work of those listed."],
    ]),
    evidence,
    otherwise: new HoldfastError("no_route", 'The model called the goal neither "simple" nor "complex".'),
  });
  const { choice = "complex", reason } = verdict ?? {};
  const { execution, path } = frame;
  // On a replay the work that followed has begun, and the choice is in the journal.
  if (!execution.journal.steps.has(`${path}/${choice === "simple" ? "simple" : "plan"}`))
    execution.record({ type: "route.chosen", path, outcome: choice, by: "model", reason: reason || undefined });
  return choice === "simple";
}
