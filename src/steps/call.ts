import type { Frame } from "../engine/frame.js";
import { callTool } from "../tools/call.js";
import { broken } from "../workflow/check.js";
import { textSchema } from "../workflow/definition.js";
import { waitSchema } from "../workflow/policy.js";
import { ANY } from "../workflow/shape.js";
import { argumentsSchema, compileArguments } from "./arguments.js";
import { defineKind } from "./kind.js";
import { findTool, withGate } from "./user-code.js";

export const call = defineKind({
  key: "call",
  summary: "Calls a function or a tool, and gives what it returns.",
  keys: {
    call: textSchema.describe("The name of the function or tool."),
    with: argumentsSchema.optional().describe("Its arguments."),
    wait: waitSchema.optional(),
  },
  async compile(step, check, resources) {
    const binding = withGate(
      await findTool(step.call, "function", ["call"], check, resources),
      step.wait,
      ["wait"],
      check,
    );
    const args = compileArguments(step.with, binding?.input?.accepts, step.call, check);
    if (!binding) return { run: broken };
    const expires = binding.gates.some(({ policy }) => policy.timeout !== undefined && policy.default === undefined);
    return {
      run: (frame: Frame) => callTool(frame, binding, args(frame)),
      shape: () => binding.output?.accepts ?? ANY,
      ...(expires && { expiry: null }),
    };
  },
});
