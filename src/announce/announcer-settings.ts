import * as z from "zod";
import { positiveDurationSchema } from "../plumbing/duration.js";
import { isObject } from "../plumbing/json.js";
import { textSchema } from "../schema/basics.js";
import { tagSchema } from "../schema/policy.js";
import { markerSchema } from "../tools/secrets/marker.js";
import type { Filled } from "../tools/secrets/secrets.js";
import type { Deliver } from "./announcer.js";
import {
  type Alert,
  type Announced,
  ENDINGS,
  type Ending,
  type Envelope,
  TRANSITIONS,
  type Transition,
} from "./envelope.js";

const isFunction = (value: unknown): boolean => typeof value === "function";
const isHttpUrl = (text: string): boolean => /^https?:\/\/[^/@]+(\/|$)/i.test(text) && URL.canParse(text);
const isSmtpUrl = (text: string): boolean => /^smtps?:\/\/[^/@]+(\/|$)/i.test(text) && URL.canParse(text);

export const SMTP_URL = "must be a URL that starts with smtp:// or smtps://";

const ABOUT_QUESTIONS = ["tags", "approver", "callback"];

/** They are built on first use, since most projects announce nothing. */
function build() {
  const text = z.union([textSchema, markerSchema]);
  const url = z.union([
    z
      .string()
      .refine(isHttpUrl, 'must be an http or https URL with no password in it\nPut credentials under "headers".'),
    markerSchema,
  ]);
  const aws = {
    region: text.optional().describe("Default: the one in the ARN or the URL, else the AWS SDK's."),
    endpoint: url.optional().describe("Another address for the service, such as that of an emulator."),
    client: z
      .custom<object>((value) => isObject(value) && isFunction(value.send), "must be a client of the AWS SDK")
      .optional()
      .describe("In code: a client of your own."),
  };
  const kind = <Keys extends z.ZodRawShape>(keys: Keys) =>
    z
      .strictObject({
        ...keys,
        name: textSchema
          .optional()
          .describe("Identifies this announcer's undelivered notifications. Default: its kind."),
        tags: z
          .record(textSchema, z.union([tagSchema, z.array(tagSchema).min(1)]))
          .optional()
          .describe(
            "Sends only questions that have all of these tags. Give each tag a value, or a list of allowed values.",
          ),
        approver: textSchema
          .optional()
          .describe("Adds `approval_url`, a link that answers as this person, to the questions that they may answer."),
        callback: z
          .boolean()
          .optional()
          .describe(
            "Adds `callback_url`, or `callback_urls` by action, which answers a question that has a correlation.",
          ),
        only: z
          .array(z.enum(TRANSITIONS))
          .min(1)
          .optional()
          .describe("The question events to send. Default: all, or none if it has `runs`."),
        runs: z
          .array(z.enum(ENDINGS))
          .min(1)
          .optional()
          .describe(
            "Notifies when a run ends with one of these statuses. `failed` includes schedules that cannot start. Default: none.",
          ),
        timeout: positiveDurationSchema
          .refine((milliseconds) => milliseconds <= 600_000, "must be at most 10m")
          .optional()
          .describe("How long one attempt may take. Default: 10s, or 1m for `email`."),
      })
      .check(({ value, issues }) => {
        const given: Readonly<Record<string, unknown>> = value;
        for (const key of given.runs && !given.only
          ? ABOUT_QUESTIONS.filter((name) => given[name] !== undefined)
          : []) {
          const message =
            'is about questions, and with "runs" this announcer sends none\nAdd "only" with the question events to send, or remove this.';
          issues.push({ code: "custom", path: [key], input: value, message });
        }
      });
  const kinds = {
    webhook: kind({
      webhook: url.describe("The URL to post to."),
      secret: text.optional().describe("Signs each request."),
      headers: z.record(textSchema, text).optional().describe("More headers."),
    }),
    slack: kind({
      slack: text.describe("A channel, or with no `token` the URL of an incoming webhook."),
      token: text.optional().describe("A bot token with the scope chat:write."),
      base_url: url.optional().describe("The address of the Web API. Default: https://slack.com/api."),
    }).refine(({ slack, token }) => token !== undefined || typeof slack !== "string" || isHttpUrl(slack), {
      path: ["slack"],
      error: 'is a channel, which needs a token\nAdd "token", or give the URL of an incoming webhook.',
    }),
    email: kind({
      email: z
        .union([
          z.string().refine(isSmtpUrl, `${SMTP_URL}, with no password in it\nPut one that has a password in a secret.`),
          markerSchema,
        ])
        .describe("The URL of an SMTP server."),
      from: textSchema.describe("The sender, as an address or `Name <address>`."),
      to: z
        .array(textSchema)
        .min(1)
        .optional()
        .describe("Users or addresses that get alerts, and every question besides its approvers."),
    })
      .refine(({ runs, to }) => !runs || to, { path: ["runs"], error: 'needs somebody to write to\nAdd "to".' })
      .refine(({ approver, callback }) => approver === undefined && !callback, {
        path: ["email"],
        error: 'makes each person\'s link itself\nRemove "approver" and "callback", and name people in "to".',
      }),
    sns: kind({ sns: text.describe("The ARN of a topic."), ...aws }),
    sqs: kind({
      sqs: url.describe("The URL of a queue."),
      group_id: z
        .union([textSchema, z.custom<(envelope: Envelope) => string>(isFunction)])
        .optional()
        .describe("The message group in a FIFO queue: text, or in code a function of the envelope. Default: the run."),
      ...aws,
    }),
    eventbridge: kind({
      eventbridge: text.describe("The name or the ARN of a bus."),
      source: textSchema.optional().describe("The events' source. Default: agent-wait."),
      ...aws,
    }),
    dynamodb: kind({
      dynamodb: text.describe("The name of a table whose keys are `pk` and `sk`."),
      ttl: positiveDurationSchema.optional().describe("Sets each row's `ttl` attribute this far ahead."),
      ...aws,
    }).refine(({ runs }) => !runs, {
      path: ["runs"],
      error: "has no place in a table of questions\nUse another kind for alerts.",
    }),
    log: kind({ log: z.literal([true, "debug"]).describe("Writes a line to stderr. `debug` adds the question.") }),
    deliver: kind({
      deliver: z
        .union([textSchema, z.custom<Deliver<Announced>>(isFunction)])
        .describe("The name of a function that the project's tools.ts exports. In code: the function."),
    }),
  };
  const answers = z.strictObject({
    sqs: url.describe("The URL of a queue that workers take answer messages from."),
    trust_by: z
      .boolean()
      .optional()
      .describe("Trusts the `by` field of a message. Anyone who can write to the queue can then answer as anyone."),
    ...aws,
  });
  return { kinds, announcer: z.union(Object.values(kinds)), answers };
}

let built: ReturnType<typeof build> | undefined;

export function schemas(): ReturnType<typeof build> {
  built ??= build();
  return built;
}

export type Kinds = ReturnType<typeof build>["kinds"];
export type Kind = keyof Kinds;
export type AnnouncerSettings = z.output<Kinds[Kind]>;
export type SettingsOf<Name extends Kind> = Filled<z.output<Kinds[Name]>>;

/** An announcer as code gives it: a `deliver` function, or the keys that `holdfast.yaml` takes. */
export type AnnouncerSource = Deliver | z.input<Kinds[Exclude<Kind, "deliver">]> | DeliverKeys;

/** A function is given alerts only if it asks for them. */
export type DeliverKeys = Omit<z.input<Kinds["deliver"]>, "deliver" | "runs" | "only"> &
  (
    | { deliver: string | Deliver; runs?: undefined; only?: readonly Transition[] | undefined }
    | { deliver: string | Deliver<Alert>; runs: readonly Ending[]; only?: undefined }
    | { deliver: string | Deliver<Announced>; runs: readonly Ending[]; only: readonly Transition[] }
  );

export const announceKeys = {
  announce: z
    .lazy(() => z.array(schemas().announcer))
    .optional()
    .describe("Where questions and failures are announced."),
  answers: z
    .lazy(() => schemas().answers)
    .optional()
    .describe("A queue that answers come back on."),
};

export type AnswerQueue = z.output<ReturnType<typeof build>["answers"]>;
