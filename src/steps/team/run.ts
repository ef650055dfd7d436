import type { Agent } from "../../agent/agent.js";
import { runAgent } from "../../agent/loop.js";
import type { Asking } from "../../kernel/program/question.js";
import { step as runStep } from "../../kernel/program/step.js";
import type { Decision } from "../../kernel/run.js";
import { setTeam } from "../../memory/current-agent.js";
import { HoldfastError, refusal } from "../../plumbing/errors.js";
import { asText, type Json, type JsonObject } from "../../plumbing/json.js";
import { isError, type Problem } from "../../plumbing/problem.js";
import { usableAnswer } from "../../questions/ask-again.js";
import type { Limits } from "../../schema/limits.js";
import type { Policy } from "../../schema/policy.js";
import type { WorkflowDraft } from "../../workflow/check/draft.js";
import { fillInputs } from "../../workflow/check/inputs.js";
import type { Template } from "../../workflow/expression/template.js";
import type { Frame } from "../../workflow/run/frame.js";
import { runWorkflow } from "../../workflow/run/program.js";
import { type Document, dataDocument } from "../../workflow/syntax/document.js";
import type { Resources } from "../kind.js";
import { assign, type OpenTask } from "./assign.js";
import { coordinate, isSimple, type Revision } from "./coordinator.js";
import { keptPlan } from "./kept.js";
import type { TeamKeys } from "./keys.js";
import { type Crew, checkPlan, workFor } from "./language.js";
import { planDefinition, synthesisName, type Task, type Terms } from "./plan.js";
import type { Roster } from "./roster.js";
import { NO_SETBACK, type Setback, setbackOf } from "./setback.js";

export const PLAN_ACTIONS = ["approve", "revise", "reject"];
const DEFAULT_MOST_TASKS = 20;

/** What the step at `TEAM/plan` gives. `workflow` is the plan as a file to keep. */
export type Planned = { readonly tasks: readonly Task[]; readonly workflow: JsonObject };

interface Compiled {
  readonly step: TeamKeys;
  readonly roster: Roster;
  readonly coordinator: Agent | undefined;
  readonly simple: Agent | undefined;
  readonly tasks: readonly (Omit<OpenTask, "prompt"> & { readonly text: Template })[] | undefined;
  readonly policy: ((frame: Frame) => Policy) | undefined;
  readonly values: Template;
  readonly workflow: WorkflowDraft;
}

/** A team step. It plans at `/plan`, and the scheduler runs the plan at `/tasks`. A revised plan has both under `/replan[n]`. */
export class Team {
  readonly #terms: Terms;

  constructor(
    private readonly compiled: Compiled,
    private readonly resources: Resources,
  ) {
    const { step, roster, coordinator } = compiled;
    this.#terms = {
      workflows: new Map([...roster.workflows].map(([name, { input }]) => [name, input])),
      carryOn: step.on_task_error === "continue",
      retry: step.task_retry,
      synthesis: coordinator !== undefined,
    };
  }

  async run(within: Frame, goal: string): Promise<Json> {
    const { step, roster, coordinator, simple } = this.compiled;
    const frame = within.child("");
    setTeam(frame, step.agents);
    const alone = { name: step.simple ?? "", abilities: simple?.description ?? "" };
    if (simple && coordinator && (await isSimple(frame, goal, coordinator, alone, roster.candidates)))
      return runStep(frame.child("/simple"), { kind: "prompt" }, (inner) => runAgent(inner, simple, { prompt: goal }));

    const work = workFor(frame, step.concurrency);
    for (let [number, round, setback] = [0, frame, NO_SETBACK]; ; ) {
      const planning = (inner: Frame): Promise<Planned> => this.#plan(inner, goal, setback);
      const { tasks } = await runStep(round.child("/plan"), { kind: "plan" }, planning);
      const revisable = number < (step.replan ?? 0);
      const document = dataDocument("plan", planDefinition(tasks, goal, { ...this.#terms, revisable }, setback));
      const checking = checkPlan(document, { ...this.#crew(tasks), work }, this.resources, frame.limits);
      const { plan, problems } = await frame.load(checking);
      if (!plan || problems.some(isError)) throw refusal("bad_definition", problems);
      const [ran, next] = [round.child("/tasks"), frame.child(`/replan[${++number}]`)];
      const result = await runWorkflow(plan, fillInputs(plan.inputs, {}, plan.name), ran);
      const failed = revisable && (await setbackOf(tasks, setback, ran, next));
      if (!failed) {
        within.errors = failuresOf(tasks, round);
        if (within.errors) frame.warn("tasks_failed", asText(within.errors.message ?? null));
        return result;
      }
      [round, setback] = [next, failed];
    }
  }

  assign(tasks: readonly OpenTask[]): Task[] {
    return assign(tasks, this.compiled.roster.candidates, this.compiled.step.assign);
  }

  /** The errors that the checker finds in a plan. */
  async problems(tasks: readonly Task[], limits: Limits, locate?: Document["locate"]): Promise<Problem[]> {
    const document = dataDocument("plan", planDefinition(tasks, "", this.#terms));
    const checked = await checkPlan(
      { ...document, ...(locate && { locate }) },
      this.#crew(tasks),
      this.resources,
      limits,
    );
    const errors = checked.problems.filter(isError);
    // A name that no step can have also spoils each expression that the plan makes of it.
    return errors.some(({ code }) => code === "bad_name") ? errors.filter(({ code }) => code === "bad_name") : errors;
  }

  #crew(tasks: readonly Task[]): Crew {
    const { roster, coordinator } = this.compiled;
    return { roster, synthesis: coordinator && { step: synthesisName(tasks), agent: coordinator } };
  }

  async #plan(frame: Frame, goal: string, setback: Setback): Promise<Planned> {
    const { step, policy, values, workflow } = this.compiled;
    const { failed, finished, results, calls } = setback;
    const revised = failed.length > 0;
    const fixed = step.tasks !== undefined && !revised;
    for (const revisions: Revision[] = []; revisions.length < frame.limits.visits; ) {
      const round = frame.child(revisions.length === 0 ? "" : `/revision[${revisions.length}]`);
      const tasks = fixed ? this.#given(round) : await this.#propose(round, goal, setback, revisions);
      const asking = (filled: Policy): Asking => ({
        kind: "ask",
        question: revised ? "A task failed. Run this revised plan?" : "Run this plan?",
        show: revised
          ? {
              goal,
              finished: finished.map(({ id }) => id),
              failed: failed.map(({ id, error }) => ({ id, error })),
              ...(calls.length > 0 && { calls }),
              tasks: tasks.filter(({ id }) => !results.has(id)),
            }
          : { goal, tasks },
        actions: PLAN_ACTIONS.filter((action) => !fixed || action !== "revise"),
        policy: filled,
      });
      const decision = policy && (await verdictOn(round, () => asking(policy(frame))));
      const { action, by, text = "" } = decision ?? { action: "approve", by: null };
      if (action === "approve")
        return { tasks, workflow: keptPlan({ goal, tasks, variables: values.evaluate(frame) }, step, workflow.keys) };
      if (action !== "revise" || fixed)
        throw new HoldfastError("rejected", `${by ?? "A person"} rejected the plan${text ? `: ${text}` : "."}`, {
          final: true,
        });
      revisions.push({ tasks, feedback: text });
    }
    const message = `The plan was sent back more often than limits.visits (${frame.limits.visits}).`;
    throw new HoldfastError("limit_visits", message, { final: true });
  }

  #given(frame: Frame): Task[] {
    const { tasks = [] } = this.compiled;
    return this.assign(tasks.map(({ text, ...task }) => ({ ...task, prompt: asText(text.evaluate(frame)) })));
  }

  async #propose(frame: Frame, goal: string, setback: Setback, revisions: readonly Revision[]): Promise<Task[]> {
    const { step, roster, coordinator } = this.compiled;
    if (!coordinator) return this.#given(frame);
    const planning = {
      coordinator,
      setback,
      candidates: roster.candidates,
      most: step.max_tasks ?? DEFAULT_MOST_TASKS,
      assign: (open: readonly OpenTask[]) => this.assign(open),
      problems: (plan: readonly Task[]) => this.problems(plan, frame.limits),
    };
    return coordinate(frame, goal, planning, revisions);
  }
}

function verdictOn(frame: Frame, asking: () => Asking): Promise<Decision> {
  return usableAnswer(frame, {
    keyOf: (round) => `plan@${round}`,
    asking,
    lapses: ({ action }) => action === "approve",
  });
}

/** What `errors` holds for a team that went on past a failure. */
function failuresOf(tasks: readonly Task[], { execution, path }: Frame): JsonObject | undefined {
  const items = tasks.flatMap(({ id }, index) => {
    const end = execution.journal.steps.get(`${path}/tasks/${id}`)?.end;
    if (end?.type === "step.failed") return { index, code: end.error.code, message: `${id}: ${end.error.message}` };
    return end?.type === "step.skipped"
      ? { index, code: "skipped", message: `${id}: a task that it needs did not succeed.` }
      : [];
  });
  const message = `${items.length} of ${tasks.length} tasks did not succeed. ${items[0]?.message}`;
  return items.length > 0 ? { code: "tasks_failed", message, items } : undefined;
}
