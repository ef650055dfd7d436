import * as z from "zod";
import { durationSchema, orExpression, positiveDurationSchema } from "../plumbing/duration.js";
import type { JsonObject } from "../plumbing/json.js";
import { conditionSchema, jsonSchema, mapSchema, textSchema } from "./basics.js";

export const answerSchema = z.strictObject({
  action: z.string().optional().describe("One of the question's actions."),
  text: z.string().optional().describe("A reason, feedback, or the answer to a free-text question."),
  value: jsonSchema.optional().describe("Data, for an `ask` with a schema or an unknown outcome that is `done`."),
  args: mapSchema.optional().describe("Changes to the arguments of a gated call."),
  revision: z
    .int()
    .nonnegative()
    .optional()
    .describe("The question's `revision` that you saw. An approval is refused if someone has edited the call since."),
});

/** An answer that a workflow writes for itself. */
export const defaultSchema = answerSchema.omit({ revision: true });

export type Answer = z.output<typeof answerSchema>;

/** YAML reads `urgent: true` and `tier: 1` as other things than text. */
export const tagSchema = z.union([z.string(), z.number().transform(String), z.boolean().transform(String)]);

export const reminderSchema = durationSchema.refine((milliseconds) => milliseconds >= 1000, "must be at least 1s");

/** Who may answer a question, and until when. `ask` steps and `wait` gates share these keys. */
export const policyKeys = {
  timeout: positiveDurationSchema.optional().describe("How long the question stays open."),
  default: z
    .union([textSchema, defaultSchema])
    .optional()
    .describe("The action, or the whole answer, to assume at the deadline. Without it the outcome is `expired`."),
  approvers: z
    .array(textSchema)
    .min(1)
    .optional()
    .describe("Who may answer: names, roles, `user:NAME`, `role:NAME` or `owner`. Default: anyone."),
  quorum: z
    .int()
    .positive()
    .optional()
    .describe("How many distinct people must approve. Any other action decides at once."),
  answer_ttl: positiveDurationSchema
    .optional()
    .describe(
      "How long an approval stays valid. If it expires before the run acts on it, the question is asked again.",
    ),
  remind: reminderSchema.optional().describe("Announces the question again at this interval."),
  reason: textSchema.optional().describe("Why a person is asked. It is shown with the question."),
  correlation: textSchema.optional().describe("The name under which `engine.signal` answers the question."),
  tags: z
    .record(textSchema, tagSchema)
    .optional()
    .describe("Labels that choose announcers, and are passed on to them."),
};

export type Policy = z.output<z.ZodObject<typeof policyKeys>>;

function inWorkflow(key: z.ZodOptional<z.ZodType<number, string>>) {
  return orExpression(key.unwrap())
    .optional()
    .describe(key.description ?? "");
}

const writtenDurations = {
  timeout: inWorkflow(policyKeys.timeout),
  answer_ttl: inWorkflow(policyKeys.answer_ttl),
  remind: inWorkflow(policyKeys.remind),
};

/** The same keys in a workflow, where a duration may be an expression. */
export const writtenPolicyKeys = { ...policyKeys, ...writtenDurations };

export type WrittenPolicy = z.output<z.ZodObject<typeof writtenPolicyKeys>>;

/** The keys of a gate, which has a call to decide on as well as a question to ask. */
export const gateKeys = {
  ...policyKeys,
  show: jsonSchema
    .optional()
    .describe("What the approver is shown beside the arguments, such as what the call is for."),
  editable: z
    .array(textSchema)
    .optional()
    .describe("The only arguments that an approval may edit. Default: none for `owner`, and all for other approvers."),
  decides: z.boolean().optional().describe("The function runs on any answer, and reads it as `ctx.decision`."),
  detach: z
    .boolean()
    .optional()
    .describe('The caller gets `{status: "pending_approval", question_id}` at once, and the call runs on approval.'),
};

export type GatePolicy = z.output<z.ZodObject<Omit<typeof gateKeys, keyof Policy>>> & WrittenPolicy;

export const APPROVAL = ["approve", "reject"];

/** agent-wait's one action for a question that has none to choose from. */
export const RESUME = "resume";

/** Whether this action must come with a `value`. */
export function needsValue(
  { kind, actions, schema }: { kind: string; actions: readonly string[]; schema?: JsonObject | undefined },
  action: string | undefined,
): boolean {
  return kind === "ask" && schema !== undefined && (action === "approve" || actions.length <= 1);
}

export function defaultAnswer(policy: Pick<Policy, "default">, actions: readonly string[]): Answer | undefined {
  if (typeof policy.default !== "string") return policy.default;
  return actions.length > 0 ? { action: policy.default } : { text: policy.default };
}

export const waitSchema = z
  .union([
    z.boolean(),
    z.strictObject({
      when: conditionSchema.optional().describe("An expression over `args`. Default: always."),
      ...gateKeys,
      ...writtenDurations,
    }),
  ])
  .describe("Makes the call wait for approval: `true`, or a `when` and a policy.");

export type WaitKeys = z.output<typeof waitSchema>;
