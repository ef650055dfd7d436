import * as z from "zod";
import { mapSchema, modelSchema, schemaSchema, textSchema } from "../workflow/definition.js";
import { waitSchema } from "../workflow/policy.js";

const toolUseSchema = z.strictObject({
  name: textSchema.describe("The tool."),
  with: mapSchema.optional().describe("Arguments that are fixed, and hidden from the model."),
  wait: waitSchema.optional(),
});

export type ToolUse = string | z.output<typeof toolUseSchema>;

/** The keys that a `prompt` step may set over its agent's. */
export const sharedAgentKeys = {
  model: modelSchema.optional(),
  tools: z
    .array(z.union([textSchema, toolUseSchema]))
    .optional()
    .describe("The tools that the model may call. No list means none."),
  schema: schemaSchema.optional().describe("The result's JSON Schema, or the name of a schema that user code exports."),
};

export const agentSchema = z.strictObject({
  $schema: z.string().optional().describe("For editors: where the JSON Schema of this file is."),
  name: textSchema.optional().describe("What steps call it. Default: the file's name."),
  description: z.string().optional().describe("What the agent is for."),
  instructions: z.string().optional().describe("The system prompt. In a `.prompt.md` file, this is the body."),
  ...sharedAgentKeys,
});

export type AgentDefinition = z.input<typeof agentSchema>;
