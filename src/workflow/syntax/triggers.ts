import * as z from "zod";
import { conditionSchema, mapSchema, textSchema } from "../../schema/basics.js";

const runKeys = {
  user: textSchema.optional().describe("Whose run it is. Default: `trigger:WORKFLOW/NAME`."),
  session: textSchema.optional().describe("The session that the run belongs to."),
  labels: mapSchema.default({}).describe("Labels that override the workflow's own."),
};

export const cronTriggerSchema = z.strictObject({
  cron: textSchema.describe("When to start: five cron fields, six with seconds first, or a name such as `@daily`."),
  timezone: textSchema.default("UTC").describe("The IANA time zone that the fields are read in."),
  missed: z
    .enum(["last", "all", "skip"])
    .default("last")
    .describe("Which missed times get a run after the server was down."),
  with: mapSchema.default({}).describe("The run's inputs. Its expressions see `time`, the scheduled instant."),
  ...runKeys,
});

export const webhookTriggerSchema = z.strictObject({
  webhook: z
    .enum(["standard", "github", "stripe", "agent-wait", "bearer"])
    .describe("How the sender proves who it is."),
  secret: z
    .strictObject(
      { $secret: textSchema.describe("The name of a secret.") },
      { error: ({ code }) => (code === "invalid_type" ? "must name a secret\nWrite {$secret: NAME}." : undefined) },
    )
    .describe("What the sender signs with, as `{$secret: NAME}`."),
  if: conditionSchema.optional().describe("An expression over `body` and `headers`. When false, no run starts."),
  id: textSchema
    .optional()
    .describe(
      "The idempotency key. Deliveries with the same key start one run. Default: the sender's id for the event.",
    ),
  with: mapSchema.default({}).describe("The run's inputs. Its expressions see `body` and `headers`."),
  ...runKeys,
});

export type CronKeys = z.output<typeof cronTriggerSchema>;

export type WebhookKeys = z.output<typeof webhookTriggerSchema>;
