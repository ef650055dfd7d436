import * as z from "zod";
import { conditionSchema, jsonSchema, modelSchema, textSchema } from "../../schema/basics.js";
import type { StepKeys } from "../../workflow/syntax/definition.js";

/** YAML reads the labels in `to: [true, false]` and `to: [200, 404]` as other things than text. */
const labelSchema = z.union([textSchema, z.boolean().transform(String), z.number().transform(String)]);

export const routeKeys = {
  route: jsonSchema.describe("The value to route."),
  to: z
    .union([z.array(labelSchema).min(1), z.record(textSchema, textSchema)])
    .describe("The outcomes: a list, or a map to descriptions that let a model choose."),
  rules: z
    .array(z.strictObject({ if: conditionSchema.describe("An expression."), to: labelSchema.describe("An outcome.") }))
    .optional()
    .describe("Tried in order. The first whose `if` is true wins."),
  default: labelSchema.optional().describe("The outcome when nothing else gives one."),
  model: modelSchema.optional(),
  instructions: textSchema.optional().describe("What the model that chooses is told before the outcomes."),
  history: z
    .literal("session")
    .optional()
    .describe("The model also sees a short form of the session's recent messages."),
};

export type RouteStep = z.output<z.ZodObject<typeof routeKeys>> & StepKeys;
