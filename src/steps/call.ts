import type { Frame } from "../engine/frame.js";
import { callTool } from "../tools/call.js";
import { broken } from "../workflow/check.js";
import { textSchema } from "../workflow/definition.js";
import { waitSchema } from "../workflow/policy.js";
import { ANY } from "../workflow/shape.js";
import { argumentsSchema } from "./arguments.js";
import { defineKind } from "./kind.js";
import { warnIfRetried } from "./retry-warning.js";
import { calledTool } from "./tools.js";

export const call = defineKind({
  key: "call",
  summary: "Calls a function or a tool, and gives what it returns.",
  keys: {
    call: textSchema.describe("The name of the function or tool."),
    with: argumentsSchema.optional().describe("Its arguments."),
    wait: waitSchema.optional(),
  },
  async compile(step, check, resources) {
    const { binding, args } = await calledTool(step, check, resources);
    if (!binding) return { run: broken };
    if (binding.userCode && binding.idempotent === false) warnIfRetried(binding.name, check);
    const detaches = binding.gates.some(({ policy }) => policy.detach);
    const expires =
      !detaches && binding.gates.some(({ policy }) => policy.timeout !== undefined && policy.default === undefined);
    return {
      run: (frame: Frame) => callTool(frame, binding, args(frame)),
      shape: () => (detaches ? ANY : (binding.output?.accepts ?? ANY)),
      ...(expires && { expiry: null }),
    };
  },
});
