// What an eval finds. The command, the server and the console all read these.
import * as z from "zod";
import { jsonSchema, mapSchema } from "./basics.js";

const bound = z.number().nullable();
const interval = {
  low: bound.describe("The 95% interval. Null for one row of a score that is not 0 or 1."),
  high: bound,
};
const count = z.int().nonnegative();
const byName = <T extends z.ZodType>(member: T) => z.record(z.string(), member);
const spend = {
  usage: z.object({ input: count, output: count, cacheRead: count, cacheWrite: count }),
  cost: z.number().nullable().describe("Null if a model has no price."),
};

const meanSchema = z.object({ mean: z.number(), ...interval });

const differenceSchema = z.object({
  difference: z.number().describe("Its mean, less the baseline's."),
  ...interval,
  p: z.number(),
  better: count.describe("The rows in which it scored more."),
  worse: count,
  verdict: z.enum(["better", "worse", "noise"]),
});

const variantSchema = z.object({
  name: z.string(),
  scores: byName(meanSchema),
  ...spend,
  modelTime: z.number().describe("The milliseconds that the model calls of one run took, on average."),
  failed: count.describe("Its runs that failed. Each scored 0."),
  errors: byName(count).describe("Those runs, by error code."),
  unscored: byName(count).describe("For each score that itself failed, in how many runs. Each counted as 0."),
  missed: z.array(z.string()).describe("The scores that are below their `require`."),
  judges: z.object(spend),
  comparison: z
    .object({
      baseline: z.string(),
      scores: byName(differenceSchema),
      changed: count.describe("The rows in which a score differs."),
    })
    .nullable(),
});

/** It holds no data of any row, so erasing a run leaves it as it is. */
export const evalReportSchema = z.object({
  id: z.string(),
  name: z.string(),
  file: z.string(),
  ok: z.boolean(),
  startedAt: z.string(),
  duration: z.number().describe("In milliseconds."),
  rows: count,
  repeats: count,
  require: byName(z.number()),
  calls: z.object({ made: count, reused: count }),
  spent: z
    .object(spend)
    .describe("Of the calls that were made, judges' included. A variant's own figures count reused calls too."),
  variants: z.array(variantSchema),
});

const scoreSchema = z.object({ value: z.number(), reason: z.string().optional(), error: z.string().optional() });

const trialSchema = z.object({
  output: jsonSchema,
  error: z.object({ code: z.string(), message: z.string(), path: z.string().optional() }).nullable(),
  calls: z.array(z.object({ tool: z.string(), args: jsonSchema })),
  scores: byName(scoreSchema),
});

export const evalRowSchema = z.object({
  number: count.describe("Its place in the data, from 1."),
  run: z.string().nullable().describe("The recorded run that it comes from."),
  row: mapSchema,
  changed: z.boolean().describe("Some score differs between its variants."),
  failed: z.boolean().describe("One of its runs or scores failed."),
  variants: z.array(z.object({ name: z.string(), scores: byName(z.number()), repeats: z.array(trialSchema) })),
});

export type Mean = z.output<typeof meanSchema>;
export type Difference = z.output<typeof differenceSchema>;
export type VariantReport = z.output<typeof variantSchema>;
export type EvalReport = z.output<typeof evalReportSchema>;
export type ScoreResult = z.output<typeof scoreSchema>;
export type TrialResult = z.output<typeof trialSchema>;
export type RowResult = z.output<typeof evalRowSchema>;
