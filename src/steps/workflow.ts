import type { StepRun } from "../engine/frame.js";
import { runWorkflow } from "../engine/program.js";
import { broken } from "../workflow/check.js";
import { textSchema } from "../workflow/definition.js";
import { fillInputs, inputsShape } from "../workflow/inputs.js";
import type { Trail } from "../workflow/json.js";
import type { Plan } from "../workflow/plan.js";
import { suggest } from "../workflow/suggest.js";
import { argumentsSchema, compileArguments } from "./arguments.js";
import { type Check, defineKind } from "./kind.js";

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
