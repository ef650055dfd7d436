import * as z from "zod";
import { positiveDurationSchema } from "../../plumbing/duration.js";
import { callbackUrl, checkSite } from "../../questions/links.js";
import { signalName } from "../../questions/signals.js";
import { builtin } from "./builtin.js";

export const callback = builtin({
  name: "callback_url",
  description: "Makes a signed URL. A POST to it answers the question that waits under a correlation.",
  input: z.strictObject({
    correlation: z.union([z.string(), z.number()]).describe("The correlation of the question."),
    action: z
      .string()
      .optional()
      .describe("The action that a POST to the URL answers with. Without one, the request's body is the value."),
    expires: positiveDurationSchema.optional().describe("How long it works. Default: 30d."),
  }),
  output: z.string(),
  idempotent: true,
  fault: ({ use }) =>
    use.by === "model"
      ? ["Whoever can make these URLs can answer questions, so a model may not.", "Call it from a step."]
      : undefined,
  preflight: ({ toolbox }) => checkSite(toolbox.project),
  run: ({ correlation, action, expires }, { toolbox, frame }) =>
    callbackUrl(
      toolbox.project,
      {
        correlation: signalName(correlation, "The correlation"),
        user: frame.execution.journal.started.user,
        action,
        life: expires,
      },
      frame.execution.clock.now(),
    ),
});
