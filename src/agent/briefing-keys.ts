import * as z from "zod";
import { collectionsKey, retentionKeys } from "../memory/memory-settings.js";
import { mapSchema, textSchema } from "../schema/basics.js";

const memorySchema = z.strictObject({
  recall: z
    .int()
    .min(0)
    .max(100)
    .optional()
    .describe("Adds this many of the most relevant memories to the prompt. Default: 0, or 5 with `collections`."),
  ...collectionsKey,
  ...retentionKeys,
});

/** What an agent is told besides its instructions and its task. */
export const briefingKeys = {
  context_files: z
    .array(textSchema)
    .optional()
    .describe("The `.context.md` files that follow the instructions. A step's come before its agent's."),
  variables: mapSchema
    .optional()
    .describe("The values of `{{name}}` in the instructions. A step's values override its agent's."),
  memory: memorySchema.optional().describe("How its long-term memories are kept and recalled."),
  share: z.boolean().optional().describe("Offers tools for notes and messages among the agents of its team or run."),
};
