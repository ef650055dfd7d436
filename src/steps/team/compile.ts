import { asText } from "../../plumbing/json.js";
import { isError } from "../../plumbing/problem.js";
import { broken } from "../../workflow/check/check.js";
import type { Behaviour } from "../../workflow/check/plan.js";
import { ANY, TEXT } from "../../workflow/expression/shape.js";
import type { StepRun } from "../../workflow/run/frame.js";
import { stepKeys } from "../../workflow/syntax/definition.js";
import type { Document } from "../../workflow/syntax/document.js";
import { compileAgent } from "../agents/agents.js";
import type { Check, Resources } from "../kind.js";
import { compilePolicy } from "../tools/policy.js";
import type { TeamKeys } from "./keys.js";
import { Roster } from "./roster.js";
import { PLAN_ACTIONS, Team } from "./run.js";

export async function compileTeam(step: TeamKeys, check: Check, resources: Resources): Promise<Behaviour<StepRun>> {
  const { coordinator: lead, model, schema, share, variables, context_files, approve } = step;
  const reported = check.problems.length;
  const goal = check.prose(step.team, ["team"]);
  const roster = new Roster(check, resources);
  await roster.register(step.agents, step.workflows, { share, variables, context_files });

  const leads = !step.tasks || lead !== undefined || schema !== undefined;
  checkUse(step, leads, check);
  const keys = { model, schema, variables, context_files };
  const coordinator = leads
    ? await (lead === undefined ? compileAgent(keys, check, resources) : roster.compile(lead, ["coordinator"], keys))
    : undefined;
  const simple =
    step.simple === undefined
      ? undefined
      : await roster.compile(step.simple, ["simple"], { ...keys, model: undefined });
  const policy = approve ? compilePolicy(approve === true ? {} : approve, PLAN_ACTIONS, ["approve"], check) : undefined;
  const tasks =
    step.tasks &&
    Object.entries(step.tasks).map(([id, { prompt, agent, after = [], retry }]) => ({
      id,
      text: check.prose(prompt, ["tasks", id, "prompt"]),
      agent,
      after: [after].flat(),
      ...(retry !== undefined && { retry }),
    }));
  const values = check.template(variables ?? {}, ["variables"]);
  const shape = schema === undefined ? TEXT : (coordinator?.schema?.gives ?? ANY);
  const behaviour = { shape: () => shape, partial: step.on_task_error === "continue" };
  if (check.problems.slice(reported).some(isError)) return { ...behaviour, run: broken };

  const team = new Team(
    { step, roster, coordinator, simple, tasks, policy, values, workflow: check.workflow },
    resources,
  );
  if (tasks) {
    const given = team.assign(tasks.map(({ text, ...task }) => ({ ...task, prompt: task.id })));
    // The tasks are the plan's steps, so their problems belong under `tasks`. Its other keys only repeat them.
    const locate: Document["locate"] = ({ trail: [key, ...rest], ...spot }) =>
      check.document.locate({ ...spot, trail: [...check.trail, "tasks", ...(key === "steps" ? rest : [])] });
    const problems = await team.problems(given, check.checker.limits, locate);
    check.problems.push(...problems);
  }
  return {
    ...behaviour,
    async run(frame) {
      const result = await team.run(frame, asText(goal.evaluate(frame)));
      return schema === undefined ? asText(result) : result;
    },
  };
}

/** Refuses keys that would do nothing. */
function checkUse(step: TeamKeys, leads: boolean, check: Check): void {
  check.parse(stepKeys.retry, step.task_retry, ["task_retry"]);
  for (const key of step.replan ? (["simple"] as const) : (["simple", "max_tasks"] as const)) {
    if (step.tasks && step[key] !== undefined)
      check.error("bad_value", [key], `"${key}" is for a team that plans, and this one has its tasks.`, "Remove it.");
  }
  if (step.replan && !leads)
    check.error("bad_value", ["replan"], "Only a coordinator can revise a plan.", 'Name one under "coordinator".');
  if (step.model !== undefined && !leads)
    check.error(
      "bad_value",
      ["model"],
      "This is the coordinator's model, and the team needs none.",
      "Set it in the agents.",
    );
}
