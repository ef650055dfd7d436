import * as z from "zod";
import { BUSY } from "../../kernel/locks.js";
import { durationSchema, orExpression, positiveDurationSchema } from "../../plumbing/duration.js";
import { conditionSchema, jsonSchema, mapSchema, modelSchema, textSchema } from "../../schema/basics.js";
import { limitsSchema } from "../../schema/limits.js";
import { importSchema } from "./imports.js";

const IDENTIFIER_HELP =
  "Use letters, digits and _, and do not start with a digit: expressions must be able to name it.";
const RESERVED = "true false null in __proto__ constructor prototype".split(" ");

export function nameFault(name: string): string | undefined {
  if (!/^[A-Za-z_]\w*$/.test(name)) return IDENTIFIER_HELP;
  return RESERVED.includes(name) ? "Expressions reserve this word. Choose another." : undefined;
}

export type After = string | readonly After[] | { readonly any: readonly After[] };

const afterSchema: z.ZodType<After> = z.lazy(() =>
  z.union([textSchema, z.array(afterSchema).min(1), z.strictObject({ any: z.array(afterSchema).min(1) })]),
);

const retrySchema = z.strictObject({
  times: z.int().nonnegative().describe("The maximum number of retries."),
  delay: durationSchema.prefault("1s").describe("The delay before the first retry."),
  backoff: z.number().min(1).default(2).describe("What each later wait is multiplied by."),
  max_delay: durationSchema.optional().describe("The longest that a wait may grow to. Default: no limit."),
  jitter: z
    .union([z.boolean().transform(Number), z.number().min(0).max(1)])
    .optional()
    .describe("Shortens each wait at random, by up to this share of it: from 0 to 1, and `true` is 1. Default: 0."),
});

export type Retry = z.output<typeof retrySchema>;

/** The checker reads it as a step. */
export const undoSchema = mapSchema.describe("A step of any kind.");

/** The keys that every kind of step has. */
export const stepKeys = {
  description: z.string().optional().describe("What the step is for."),
  after: afterSchema.optional().describe("Runs only if this holds: `x`, `x.outcome`, a list (all) or `{any: […]}`."),
  needs: z
    .array(textSchema)
    .optional()
    .describe(
      "Waits for these steps to end, with any outcome. With no `after`, the step runs even if they were all skipped.",
    ),
  if: conditionSchema.optional().describe("An expression. The step is skipped when it is false."),
  again: z
    .union([textSchema, z.array(textSchema).min(1)])
    .optional()
    .describe("Reruns this step and the steps that depend on it when `x.outcome` (or `x`, or one of a list) happens."),
  set: mapSchema.optional().describe("State keys to write when the step ends. Its expressions see `result`."),
  retry: z
    .union([
      z
        .int()
        .nonnegative()
        .transform((times) => retrySchema.parse({ times })),
      retrySchema,
    ])
    .optional()
    .describe("More attempts after a thrown error: a count, or `{times, delay, backoff, max_delay, jitter}`."),
  timeout: orExpression(positiveDurationSchema)
    .optional()
    .describe("The time limit for one attempt. Time spent waiting does not count."),
  idempotent: z
    .boolean()
    .optional()
    .describe("Its code may run again, with the same key, when its outcome is unknown."),
  undo: z
    .union([z.literal(true), undoSchema])
    .optional()
    .describe(
      "A compensating step, which runs after a later failure or a cancel. It can read `result`. `true` uses the `undo` of the step's tools.",
    ),
  on_error: z.enum(["fail", "continue"]).optional().describe("`continue` lets the block go on if this step fails."),
};

export type StepKeys = z.output<z.ZodObject<typeof stepKeys>>;

export const finallySchema = mapSchema.describe("Steps, by name.");

/** The keys of a step that holds a block. */
export const blockKeys = {
  steps: mapSchema.describe("The steps of the block, by name."),
  output: jsonSchema.optional().describe("The block's result. Default: that of its last step that ran."),
  finally: finallySchema
    .optional()
    .describe("Cleanup steps that always run when the block ends, after any undo. They can read `error`."),
};

export const queueSchema = z.strictObject({
  key: z
    .union([textSchema, z.number()])
    .optional()
    .describe("Runs with the same key share the limit. Its expressions see `inputs`, `run.user` and `run.session`."),
  concurrency: z
    .int()
    .positive()
    .max(1_000_000)
    .default(1)
    .describe("The most runs for a key that are under way at once."),
  busy: z.enum(BUSY).default("queue").describe("What a new run does when its key has that many unfinished runs."),
  priority: z.union([z.int(), textSchema]).default(0).describe("A whole number, or an expression. Higher goes first."),
});

export type QueueKeys = z.output<typeof queueSchema>;

export const workflowSchema = z.strictObject({
  $schema: z.string().optional().describe("For editors: where the JSON Schema of this file is."),
  name: textSchema.optional().describe("What `holdfast run` and `workflow` steps call it. Default: the file's name."),
  description: z.string().optional().describe("What the workflow is for."),
  inputs: mapSchema.optional().describe("Each input's type name or JSON Schema. One with no default is required."),
  state: z
    .union([textSchema, mapSchema])
    .optional()
    .describe("The initial values of state keys, or one expression that gives them. They may read `inputs`."),
  functions: textSchema
    .optional()
    .describe("The module of user code, relative to this file. Default: tools.ts, then tools.py."),
  imports: z
    .record(z.string(), importSchema)
    .optional()
    .describe("More user code, by the name that steps use: `./module.ts#name`, `./module.py#Class.method` or `a.b`."),
  agents: mapSchema.optional().describe("Agents, by name."),
  model: modelSchema.optional(),
  limits: limitsSchema.omit({ definition: true }).optional().describe("Limits for this workflow."),
  queue: queueSchema.optional().describe("Limits how many runs with the same key are in progress at once."),
  labels: mapSchema
    .optional()
    .describe(
      "Labels to search its runs by, as names and values. Its expressions see `inputs`, `run.user` and `run.session`.",
    ),
  triggers: mapSchema.optional().describe("Schedules and webhooks that start it under `holdfast serve`, by name."),
  ...blockKeys,
});

export type WorkflowKeys = z.output<typeof workflowSchema>;
