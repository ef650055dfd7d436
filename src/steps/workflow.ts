import { runWorkflow } from "../engine/program.js";
import { broken } from "../workflow/check.js";
import { textSchema } from "../workflow/definition.js";
import { fillInputs, inputsShape } from "../workflow/inputs.js";
import { suggest } from "../workflow/suggest.js";
import { argumentsSchema, compileArguments } from "./arguments.js";
import { defineKind } from "./kind.js";

export const workflow = defineKind({
  key: "workflow",
  summary: "Runs another workflow as part of this run, and gives its output.",
  keys: {
    workflow: textSchema.describe("Its name, or its file relative to this one."),
    with: argumentsSchema.optional().describe("Its inputs."),
  },
  async compile(step, check) {
    const { checker } = check;
    const { file } = check.workflow.document;
    const document = await checker.library.find("workflow", step.workflow, file);
    if (!document) {
      const hint = suggest(
        step.workflow,
        await checker.library.names("workflow", file),
        "Give a name from workflows/, or a path from this file.",
      );
      check.error("unknown_workflow", ["workflow"], `There is no workflow "${step.workflow}".`, hint);
    }
    const plan = document && (await checker.workflow(document, check, ["workflow"]));
    const args = compileArguments(step.with, plan && inputsShape(plan.inputs), step.workflow, check);
    if (!plan) return { run: broken };
    return {
      run: (frame) => runWorkflow(plan, fillInputs(plan.inputs, args(frame), plan.name), frame),
      shape: plan.block.shape,
    };
  },
});
