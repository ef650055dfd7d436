import * as z from "zod";
import { orExpression, positiveDurationSchema } from "../plumbing/duration.js";
import { mapSchema, modelSchema, schemaSchema, textSchema } from "../schema/basics.js";
import { waitSchema } from "../schema/policy.js";
import { toolFromSchema } from "../workflow/syntax/imports.js";
import { briefingKeys } from "./briefing-keys.js";

const toolUseSchema = z.strictObject({
  name: textSchema.describe("The tool."),
  from: toolFromSchema.optional(),
  with: mapSchema.optional().describe("Arguments that are fixed, and hidden from the model."),
  wait: waitSchema.optional(),
});

export type ToolUse = string | z.output<typeof toolUseSchema>;

export const LONGEST_RESULT = 50_000;

const contextSchema = z.strictObject({
  tokens: z
    .int()
    .positive()
    .optional()
    .describe("The size at which the conversation is compacted. Default: when the model refuses it as too long."),
  result: z
    .int()
    .min(200)
    .optional()
    .describe("The most characters of one tool result that the model is sent. Default: 50,000, or `tokens` if less."),
  compact: z
    .enum(["trim", "summary"])
    .optional()
    .describe("What becomes of old turns. `summary` has the agent's model summarise them. Default: `trim`."),
});

/** The keys that a `prompt` step may set over its agent's. */
export const sharedAgentKeys = {
  model: modelSchema.optional(),
  fallback: z
    .union([modelSchema, z.array(modelSchema)])
    .optional()
    .describe("The models to ask, in order, when the one before cannot answer."),
  temperature: z.number().min(0).optional().describe("Sent under each vendor's name for it. Default: none is sent."),
  max_tokens: z.int().positive().optional().describe("The longest reply, sent under each vendor's name for it."),
  params: mapSchema
    .optional()
    .describe("Merged into the request's body as they are. A step's values override its agent's."),
  tools: z
    .array(z.union([textSchema, toolUseSchema]))
    .optional()
    .describe("The tools that the model may call. No list means none."),
  agents: z.array(textSchema).optional().describe("The agents that the model may hand a task to, as tools."),
  schema: schemaSchema.optional().describe("The result's JSON Schema, or the name of a schema that user code exports."),
  turns: z.int().positive().optional().describe("The most model calls for one task. Default: `limits.turns`."),
  finish: z.boolean().optional().describe("Offers a `finish` tool, whose argument is the result."),
  context: contextSchema.optional().describe("How much the model is sent."),
  on_repeat: z
    .enum(["warn", "fail", "ignore"])
    .optional()
    .describe("What happens when the model makes the same calls a third time. Default: `warn`, which also tells it."),
  ...briefingKeys,
};

export const agentSchema = z.strictObject({
  $schema: z.string().optional().describe("For editors: where the JSON Schema of this file is."),
  name: textSchema.optional().describe("What steps call it. Default: the file's name."),
  description: z.string().optional().describe("What the agent is for. An agent that may call it is told this."),
  instructions: z.string().optional().describe("The system prompt. In a `.prompt.md` file, this is the body."),
  ...sharedAgentKeys,
  timeout: orExpression(positiveDurationSchema)
    .optional()
    .describe("The time limit for one task. Time spent waiting does not count."),
  before_run: textSchema.optional().describe("A function that sees the prompt first, and may change it or throw."),
  after_run: textSchema.optional().describe("A function that sees the result last, and may change it or throw."),
  connection: z
    .union([textSchema, z.strictObject({ base_url: textSchema.describe("The address of its model's API.") })])
    .optional()
    .describe("An export of user code that holds `baseURL`, `apiKey` or `model`; or `{base_url}`."),
});

export type AgentDefinition = z.input<typeof agentSchema>;
