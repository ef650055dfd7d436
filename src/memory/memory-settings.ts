import * as z from "zod";
import { SESSION_BUSY } from "../kernel/locks.js";
import { positiveDurationSchema } from "../plumbing/duration.js";
import { textSchema } from "../schema/basics.js";

export const DEFAULT_HISTORY = 100;
export const DEFAULT_ENTRIES = 1000;
export const DEFAULT_HITS = 5;

/** The keys of holdfast.yaml about what outlasts a run. */
export const memorySettingKeys = {
  sessions: z
    .strictObject({
      busy: z.enum(SESSION_BUSY).optional().describe("What a message to a busy session does. Default: `queue`."),
      history: z
        .int()
        .positive()
        .optional()
        .describe("The most earlier exchanges that `history: session` sends. Default: 100."),
    })
    .optional()
    .describe("How sessions behave."),
  memory: z
    .strictObject({
      embedding: textSchema
        .optional()
        .describe(
          "An embedding model, as provider/name. It adds search by meaning. `transformers/NAME` runs one in this process.",
        ),
      folder: textSchema.optional().describe("Keeps memories as Markdown files in this folder, and not in the store."),
    })
    .optional()
    .describe("Where long-term memories are kept, and how they are searched."),
  artifacts: textSchema
    .optional()
    .describe("Where artifacts are kept: a folder, or `s3://bucket/prefix`. Default: in the store."),
};

export type MemorySettings = z.output<z.ZodObject<typeof memorySettingKeys>>;

export const collectionSchema = z
  .string()
  .regex(/^[a-z0-9][a-z0-9_-]{0,63}$/, "must be a collection's name: up to 64 lower-case letters, digits, _ and -");

export const collectionsKey = {
  collections: z
    .array(collectionSchema)
    .max(32)
    .optional()
    .describe("The collections of documents that it searches, beside its own memories."),
};

/** How long an agent's memories are kept, and how many. */
export const retentionKeys = {
  retention: z
    .union([z.enum(["permanent", "session"]), positiveDurationSchema])
    .optional()
    .describe("`permanent` (the default), `session` (only the same session recalls it), or a duration."),
  max_entries: z
    .int()
    .positive()
    .optional()
    .describe("The most memories that it keeps for one user. The oldest go first. Default: 1,000."),
};

export type Retention = z.output<z.ZodObject<typeof retentionKeys>>;
