import * as z from "zod";
import { RUN_STATUSES } from "../../kernel/run.js";
import { parseInstant } from "../../plumbing/duration.js";
import { jsonSchema, mapSchema, textSchema } from "../../schema/basics.js";
import { answerSchema } from "../../schema/policy.js";
import { ADVANCE_HELP, START_OF_TESTS, targetOf } from "../manual-clock.js";
import { errorSchema, placementKeys } from "../placement.js";
import { replySchema } from "../scripted-model.js";
import { exchangeSchema } from "./history.js";

const listOf = <T>(item: z.ZodType<T>) => z.union([z.array(item), item.transform((only) => [only])]);

const stubSchema = z.strictObject({
  args: mapSchema.optional().describe("It answers only calls that have these arguments, and perhaps others."),
  ...placementKeys,
  result: jsonSchema.optional().describe("What the tool returns. Default: null."),
  text: z.string().optional().describe("What a model is told of the result, if not just the result."),
  state: mapSchema.optional().describe("What the tool writes to `ctx.state`."),
  error: errorSchema.optional().describe("The tool throws this."),
  reconcile: z
    .union([z.strictObject({ done: jsonSchema.describe("The call's result.") }), z.literal("unknown")])
    .optional()
    .describe("The call's outcome is lost, and a look-up finds this. With `error`, its step fails first."),
});

export type Stub = z.output<typeof stubSchema> & {
  /** It answers only a call that has its `args` and no others. */
  readonly exact?: boolean;
};

export const toolKeys = {
  tools: z.record(textSchema, listOf(stubSchema)).optional().describe("A stub, or a list of them, for each tool."),
  allow: z.array(textSchema).optional().describe("The tools that really run. `server.*` is all of an MCP server's."),
};

const expectSchema = listOf(textSchema).describe("CEL expressions that must all be true.");

const moveSchema = z.strictObject({
  answer: z
    .union([textSchema.transform((action) => ({ action })), answerSchema])
    .optional()
    .describe("Answers an open question: an action, or `{action, text, value, args}`."),
  at: textSchema.optional().describe("The path of that question, if more than one is open."),
  signal: z.union([textSchema, z.number()]).optional().describe("Sends the answer as a signal with this correlation."),
  as: textSchema.optional().describe("Who answers, as a user or a role."),
  roles: z.array(textSchema).optional().describe("Their roles, beyond those in holdfast.yaml."),
  refused: textSchema.optional().describe("The answer must be refused, with this error code."),
  cancel: z.literal(true).optional().describe("Cancels the run."),
  advance: textSchema
    .refine((text) => targetOf(text, 0) !== undefined, `must be ${ADVANCE_HELP}\nWrite 2d, or ${START_OF_TESTS}.`)
    .optional()
    .describe("Moves the clock on by a duration, or to a time."),
  expect: expectSchema.optional(),
});

export type Move = z.output<typeof moveSchema>;

export const caseSchema = z.strictObject({
  name: textSchema.optional().describe("What the case shows. Default: the file's name."),
  workflow: textSchema.optional().describe("A name, or a file relative to this one. Default: this file's name."),
  inputs: mapSchema.optional().describe("The run's inputs."),
  id: textSchema.optional().describe("The run's id. Default: `test`."),
  session: textSchema.optional().describe("The run's session. Default: none, or `test` if there is a `history`."),
  user: textSchema.optional().describe("The run's user."),
  history: z.array(exchangeSchema).optional().describe("What has been said in the session so far, oldest first."),
  now: textSchema
    .refine((text) => parseInstant(text) !== undefined, `must be a time with its zone\nWrite it as ${START_OF_TESTS}.`)
    .optional()
    .describe(`When the run starts. Default: ${START_OF_TESTS}.`),
  replies: z
    .union([z.array(replySchema), textSchema])
    .optional()
    .describe("What models say: a list, or the file of one, relative to this one or to the project."),
  ...toolKeys,
  when_waiting: z.array(moveSchema).optional().describe("What happens to the run, in order: answers, time and checks."),
  status: z.enum(RUN_STATUSES).optional().describe("The status that the run must end with. Default: completed."),
  output: jsonSchema.optional().describe("The output that the run must give, exactly."),
  expect: expectSchema.optional(),
});

export type CaseKeys = z.output<typeof caseSchema>;

export const caseFileSchema = caseSchema.extend({
  $schema: z.string().optional().describe("For editors: where the JSON Schema of this file is."),
  cases: z.array(caseSchema).min(1).optional().describe("Several cases. The keys beside this one are their defaults."),
});
