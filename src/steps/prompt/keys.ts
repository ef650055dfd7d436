import * as z from "zod";
import { sharedAgentKeys } from "../../agent/definition.js";
import { jsonSchema, mapSchema, textSchema } from "../../schema/basics.js";
import type { StepKeys } from "../../workflow/syntax/definition.js";

const linkSchema = z.strictObject({
  run: textSchema.describe("The id of a run of the same user."),
  step: textSchema.describe("The path of its `prompt` step."),
});

export const promptKeys = {
  prompt: textSchema.describe("What the model is told."),
  agent: z.union([textSchema, mapSchema]).optional().describe("An agent's name, or its keys. Default: a bare model."),
  attach: jsonSchema.optional().describe("Images and PDFs to send with the prompt: paths, or `data:` URLs."),
  show: jsonSchema.optional().describe("What whoever approves one of its tool calls is shown. No model sees it."),
  history: z
    .union([
      z.string().regex(/^(session$|\$\{)/, "must be session, {run, step}, or an expression that gives that"),
      linkSchema,
    ])
    .optional()
    .describe("The conversation that this one continues: `session`, or `{run, step}`. Null starts a new one."),
  ...sharedAgentKeys,
};

export type PromptStep = z.output<z.ZodObject<typeof promptKeys>> & StepKeys;
