import * as z from "zod";
import { conditionSchema, jsonSchema, modelSchema, textSchema } from "../../schema/basics.js";
import type { StepKeys } from "../../workflow/syntax/definition.js";
import { blockKeys } from "../../workflow/syntax/definition.js";
import { argumentsSchema } from "../tools/arguments.js";

export const untilSchema = z.union([
  conditionSchema,
  z.strictObject({
    call: textSchema.describe(
      "A function. It gives true to stop; to go on, false, a reason, or `{done: false, reason}`.",
    ),
    with: argumentsSchema.optional().describe("Its arguments. Default: `{result, index, feedback}`."),
  }),
  z.strictObject({
    judge: textSchema.describe("A condition in English, for a model to judge each pass's result by."),
    of: jsonSchema.optional().describe("What to judge. Default: the pass's result."),
    model: modelSchema.optional(),
  }),
]);

export const loopKeys = {
  loop: z
    .union([z.int().positive(), textSchema])
    .describe("The maximum number of iterations: a number, or an expression that gives one."),
  until: untilSchema.optional().describe("Ends the loop: an expression, `{call: name}` or `{judge: English}`."),
  on_max: z.enum(["fail", "continue"]).optional().describe("`continue` gives the last result when `until` never held."),
  ...blockKeys,
};

export type LoopStep = z.output<z.ZodObject<typeof loopKeys>> & StepKeys;
