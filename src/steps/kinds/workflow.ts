import type { Trail } from "../../plumbing/json.js";
import { suggest } from "../../plumbing/suggest.js";
import { textSchema } from "../../schema/basics.js";
import { broken } from "../../workflow/check/check.js";
import { fillInputs, inputsShape } from "../../workflow/check/inputs.js";
import type { Plan } from "../../workflow/check/plan.js";
import type { StepRun } from "../../workflow/run/frame.js";
import { runWorkflow } from "../../workflow/run/program.js";
import { type Check, defineKind } from "../kind.js";
import { argumentsSchema, compileArguments } from "../tools/arguments.js";

export const workflow = defineKind({
  key: "workflow",
  summary: "Runs another workflow as part of this run, and gives its output.",
  keys: {
    workflow: textSchema.describe("Its name, or its file relative to this one."),
    with: argumentsSchema.optional().describe("Its inputs."),
  },
  async compile(step, check) {
    const plan = await findWorkflow(step.workflow, ["workflow"], check);
    const args = compileArguments(step.with, plan && inputsShape(plan.inputs), step.workflow, check);
    if (!plan) return { run: broken };
    return {
      run: (frame) => runWorkflow(plan, fillInputs(plan.inputs, args(frame), plan.name), frame),
      shape: plan.block.shape,
      choice: plan.block.choice,
      plan,
    };
  },
});

/** The plan of a workflow that a step names, or undefined once its problems are reported. */
export async function findWorkflow(name: string, at: Trail, check: Check): Promise<Plan<StepRun> | undefined> {
  const { checker } = check;
  const { file } = check.workflow.document;
  const document = await checker.library.find("workflow", name, file);
  if (!document) {
    const hint = suggest(
      name,
      await checker.library.names("workflow", file),
      "Give a name from workflows/, or a path from this file.",
    );
    check.error("unknown_workflow", at, `There is no workflow "${name}".`, hint);
  }
  return document && (await checker.workflow(document, check, at));
}
