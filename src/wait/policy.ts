import type { StandardSchemaV1 } from "@standard-schema/spec";
import * as z from "zod";
import type { Announce } from "../announce/announcers.js";
import { type Envelope, isoDuration } from "../announce/envelope.js";
import { DURATION_HELP, parseDuration } from "../plumbing/duration.js";
import { type Json, toJson } from "../plumbing/json.js";
import { textSchema } from "../schema/basics.js";
import { isStandardSchema } from "../schema/schema.js";
import { parseOrRefuse } from "../workflow/check/reporter.js";
import { dataDocument } from "../workflow/syntax/document.js";

/** Seconds, ISO 8601 such as `PT2H`, or `2h`. */
export type Duration = number | string;

/** What is published with a question. Nothing here enforces it: that is for whoever takes the answer. */
export interface WaitPolicy {
  readonly timeout?: Duration | null;
  /** The answer to assume at the deadline. */
  readonly default?: Json;
  readonly answer_ttl?: Duration | null;
  /** Default: approve and reject. */
  readonly allowed_actions?: readonly string[];
  readonly tags?: Envelope["tags"];
  readonly correlation?: Envelope["correlation"];
}

export interface WaitOptions<Args> extends WaitPolicy {
  /** What the question calls the function. Default: its own name. */
  readonly name?: string;
  /** Default: always. If it throws, the call waits. */
  when?(args: Args): boolean | Promise<boolean>;
  /** The function runs on any answer, and gets it as its third parameter. */
  readonly decides?: boolean;
  /** Edited arguments must fit this. Without it, an edit may only change a shown argument to a value of the same type. */
  readonly input?: StandardSchemaV1<unknown, Args>;
  /** The only arguments that an approval may edit. Give `[]` where a customer confirms. Default: all. */
  readonly editable?: readonly string[];
  /** `async` publishes the question at once, never runs the function, and parks nothing. */
  readonly mode?: "interrupt" | "async";
  /** Where async mode publishes. */
  readonly announce?: Announce;
}

/** Milliseconds, or undefined if it is no positive duration. */
export function millisecondsOf(duration: Duration): number | undefined {
  return parseDuration(typeof duration === "number" ? `${duration.toFixed(3)}s` : duration) || undefined;
}

/** Consumers read seconds and ISO 8601, so the short form is rewritten. */
const durationSchema = z
  .union([z.number(), z.string()])
  .refine(millisecondsOf, `must be a number of seconds above zero, or ${DURATION_HELP}`)
  .transform((given) =>
    typeof given === "number" || /^\s*p/i.test(given) ? given : isoDuration(millisecondsOf(given) ?? 0),
  )
  .nullable()
  .default(null);

/** agent-wait's six fields, as they travel in a parked value. */
export const policySchema = z.object({
  timeout: durationSchema,
  default: z
    .unknown()
    .transform((value) => toJson(value, "default"))
    .default(null),
  answer_ttl: durationSchema,
  allowed_actions: z.array(textSchema).min(1).default(["approve", "reject"]),
  tags: z.record(z.string(), z.string()).default({}),
  correlation: z.strictObject({ provider: textSchema, id: textSchema }).nullable().default(null),
});

export type Policy = z.output<typeof policySchema>;

const optionsSchema = z
  .strictObject({
    ...policySchema.shape,
    name: z.string().min(1, 'is needed, as the function has none of its own\nName the function, or give "name".'),
    when: z.custom((value) => typeof value === "function", "must be a function").optional(),
    decides: z.boolean().optional(),
    input: z.custom(isStandardSchema, "must be a Standard Schema, such as one of Zod's").optional(),
    editable: z.array(textSchema).optional(),
    mode: z.enum(["interrupt", "async"]).optional(),
    announce: z.unknown().optional(),
  })
  .refine(({ mode, announce }) => (mode === "async") === (announce !== undefined), {
    path: ["announce"],
    error: 'is required with mode "async", and only allowed there\nOtherwise, give it to publishInterrupts.',
  })
  .refine(({ decides, editable }) => !(decides && editable), {
    path: ["editable"],
    error: 'does nothing with "decides", which applies no edits\nRemove it.',
  })
  .refine(({ mode, decides, input, editable }) => mode !== "async" || !(decides || input || editable), {
    path: ["mode"],
    error: 'is "async", which never runs the function\nRemove "decides", "input" and "editable".',
  });

/** A misspelt key must not let a payment through, so it is refused when the function is wrapped. */
export function parsePolicy(options: object): Policy {
  return policySchema.parse(parseOrRefuse(optionsSchema, dataDocument("wait", null), "bad_policy", options));
}
