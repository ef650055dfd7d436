import * as z from "zod";
import { RUN_STATUSES } from "../../kernel/run.js";
import { jsonSchema, mapSchema, modelSchema, textSchema } from "../../schema/basics.js";
import { defaultSchema } from "../../schema/policy.js";
import { caseSchema, toolKeys } from "../../testing/cases/case.js";
import { placementKeys } from "../../testing/placement.js";
import { tableKeys } from "../../tools/table/read.js";

export const MOST_AT_ONCE = 256;
export const MOST_REPEATS = 1000;

// JavaScript would move a name of digits alone to the front, and so make it the baseline.
const nameSchema = z.string().regex(/^(?!\d+$)[^\s_][^\s]*$/, "Use a word with no spaces, such as cheap or v2.");
const namedSchema = <T>(member: z.ZodType<T>) =>
  z.record(nameSchema, member).refine((all) => Object.keys(all).length > 0, "cannot be empty\nAdd one.");

const fileSchema = z.strictObject({
  path: textSchema.describe("A table that `read_table` can read, relative to this file."),
  ...tableKeys,
});

const runsSchema = z.strictObject({
  workflow: textSchema.optional().describe("Default: the eval's workflow."),
  status: z.enum(RUN_STATUSES).default("completed").describe("Only runs with this status."),
  user: textSchema.optional().describe("Only this user's runs."),
  session: textSchema.optional().describe("Only this session's runs."),
  labels: z
    .record(textSchema, z.union([z.string(), z.number(), z.boolean()]))
    .optional()
    .describe("Only runs with all of these labels."),
  since: textSchema.optional().describe("Only runs started then or later: `7d`, a date, or a time with its zone."),
  until: textSchema.optional().describe("Only runs started before then."),
});

const variantSchema = z.strictObject({
  model: modelSchema.optional().describe("The model of every step. A judge keeps its own."),
  models: z
    .record(textSchema, modelSchema)
    .optional()
    .describe("The model of the step at each path, such as `handled/triage`, and of the steps inside it."),
  agents: z
    .record(textSchema, textSchema)
    .optional()
    .describe("For an agent's name, another file to read it from, relative to this one."),
  workflow: textSchema.optional().describe("Another workflow: a name, or a file relative to this one."),
  inputs: mapSchema.optional().describe("Overrides the eval's `inputs`."),
});

const judgeSchema = z.strictObject({
  judge: textSchema.describe("A question for a model about one result. It may hold `${…}`."),
  model: modelSchema.optional().describe("The judge's model. Default: the project's. No variant changes it."),
  show: jsonSchema.optional().describe("What the judge is shown. Default: the inputs, the tool calls and the output."),
  choices: z
    .record(textSchema, z.number().nonnegative())
    .refine((all) => Object.keys(all).length > 1, "needs two or more\nAdd one.")
    .default({ yes: 1, no: 0 })
    .describe("The answers that it may give, each with its score."),
});

const callSchema = z.strictObject({
  call: textSchema.describe(
    "A function: its name in `tools.ts` or `tools.py`, or `file#name` relative to this file. It gives true, false, a number, or `{score, reason}`.",
  ),
});

const answerKeys = z.strictObject({
  ...placementKeys,
  answer: z
    .union([textSchema.transform((action) => ({ action })), defaultSchema])
    .optional()
    .describe("An action, or `{action, text, value, args}`. It may hold `${…}` over `row` and `question`."),
  expire: z.literal(true).optional().describe("Nobody answers, and the question's `timeout` passes."),
});

const answerSchema = answerKeys.refine(
  ({ answer, expire }) => (answer === undefined) !== (expire === undefined),
  "must have one of answer and expire\nGive each its own entry.",
);

export const evalSchema = z.strictObject({
  $schema: z.string().optional().describe("For editors: where the JSON Schema of this file is."),
  workflow: caseSchema.shape.workflow,
  data: z
    .union([
      textSchema.transform((path) => fileSchema.parse({ path })),
      fileSchema,
      z.strictObject({ runs: runsSchema.describe("Takes the store's runs as rows, newest first.") }),
    ])
    .describe("The rows: a table's file, `{path, …}` with the options of `read_table`, or `{runs: {…}}`."),
  where: textSchema.optional().describe("An expression over `row`. Only the rows for which it is true are run."),
  inputs: mapSchema
    .optional()
    .describe(
      "Each run's inputs, with `${…}` over `row`. Default: the columns of the same names, or a recorded run's.",
    ),
  variants: namedSchema(variantSchema)
    .default({ today: {} })
    .describe("What to compare, by name. The first is the baseline."),
  scores: namedSchema(z.union([textSchema, callSchema, judgeSchema])).describe(
    "By name: an expression, `{call}` or `{judge}`. A score is true, false or a number from 0, and more is better.",
  ),
  require: z
    .record(textSchema, z.number())
    .default({})
    .describe("The minimum mean of each score. The command exits 1 if any variant is below one."),
  repeats: z.int().positive().max(MOST_REPEATS).default(1).describe("How often each row is run for each variant."),
  concurrency: z.int().positive().max(MOST_AT_ONCE).default(8).describe("The most runs at once."),
  tools: toolKeys.tools.describe("Stubs for each tool, as in a case. They may hold `${…}` over `row`."),
  allow: toolKeys.allow,
  answers: z
    .union([textSchema.transform((answer) => [answerSchema.parse({ answer })]), z.array(answerSchema)])
    .default([])
    .describe("An action for every question, or a list of entries. A question takes the first that fits."),
  now: caseSchema.shape.now.describe("When each run starts. Default: 2030-01-01, or when a recorded run started."),
});

export type EvalKeys = z.output<typeof evalSchema>;
export type FileKeys = z.output<typeof fileSchema>;
export type RunsKeys = z.output<typeof runsSchema>;
export type VariantKeys = z.output<typeof variantSchema>;
export type JudgeKeys = z.output<typeof judgeSchema>;
export type AnswerKeys = z.output<typeof answerSchema>;
