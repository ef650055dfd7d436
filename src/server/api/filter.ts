import * as z from "zod";
import type { Caller } from "../../client/access/roles.js";
import { visibleUser } from "../../client/access/rules.js";
import type { RunSelector } from "../../client/runs/filter.js";
import { WAITS_FOR } from "../../kernel/backlog.js";
import { RUN_STATUSES } from "../../kernel/run.js";
import { parseLabels } from "../../schema/labels.js";

export const labelsSchema = z.record(z.string(), z.union([z.string(), z.number(), z.boolean()]));

const filterKeys = {
  status: z.enum(RUN_STATUSES).optional().describe("Only those with this status."),
  workflow: z.string().optional().describe("Only those of this workflow."),
  user: z.string().optional().describe("Only those of this user."),
  session: z.string().optional().describe("Only those of this session."),
  cause: z.string().optional().describe("Only those that failed with this code, or `code@step`."),
  waitsFor: z.enum(WAITS_FOR).optional().describe("Only those that wait for this. `queue` includes sessions."),
  since: z
    .string()
    .optional()
    .describe("Only those started then or later: a time, a date, or how long ago, as in `1d`."),
  until: z.string().optional().describe("Only those started before then."),
};

export const filterQuery = z.strictObject({
  ...filterKeys,
  label: z.array(z.string()).optional().describe("Only those with this label, as `name=value`. It may be repeated."),
});

export const filterBody = z.strictObject({
  ...filterKeys,
  labels: labelsSchema.optional().describe("Only those with these labels."),
});

/** What a query asks for, among the runs that its caller may see. */
export function selectorOf(caller: Caller, { label, user, ...rest }: z.output<typeof filterQuery>): RunSelector {
  return { ...rest, user: visibleUser(caller, user), labels: label && parseLabels(label) };
}
