import * as z from "zod";
import { type HistoryItem, historyOf } from "../../client/inbox/history.js";
import { type InboxItem, inboxOf, SORTS } from "../../client/inbox/inbox.js";
import { CALL_STATUSES } from "../../client/inbox/outcomes.js";
import { durationSchema } from "../../plumbing/duration.js";
import { route } from "../http/route.js";
import { keysOf, questionShape } from "./shapes.js";

const { id, kind, askedAt, expiresAt, quorum, approvalsDue } = questionShape.shape;

const listedKeys = {
  ...{ id, kind, askedAt, expiresAt, quorum, approvalsDue },
  workflow: z.string(),
  title: z.string(),
  amount: z.string().optional().describe("Its call's amount of money, if it has just one: `EUR 41 000.00`."),
  about: z.string().describe("The first of its other arguments, and of what it shows."),
};

const search = z.string().max(200).default("").describe("Words that must all be in it: in its text, values or ids.");
const after = z.string().optional().describe("The `next` of the page before.");
const next = z.string().nullable().describe("The `after` of the next page, if there is one.");
const limit = (least: number, most: number) =>
  z.coerce.number().int().min(least).max(most).default(50).describe("The most items to give.");

export const stateShape = z.enum(["open", "answered", "expired", "withdrawn"]);

export const INBOX_ROUTES = [
  route({
    method: "GET",
    path: "/v1/inbox",
    id: "getInbox",
    summary: "Search, sort and count the open questions that wait for you",
    needs: "token",
    query: z.strictObject({
      everyones: z.stringbool().default(false).describe("All open questions. It needs the role viewer or admin."),
      search,
      kind: kind.optional(),
      workflow: z.string().optional(),
      due: z
        .union([z.literal("overdue"), durationSchema])
        .optional()
        .describe("Only those whose deadline is this near, such as `1d`. `overdue`: those past their first reminder."),
      sort: z.enum(SORTS).default("deadline").describe("By deadline, those that have none come last."),
      limit: limit(0, 1000),
      after,
    }),
    gives: z.object({
      items: z.array(keysOf<InboxItem>({ ...listedKeys, yours: z.boolean().describe("Whether it waits for you.") })),
      next,
      total: z.int().describe("How many match."),
      yours: z.int().describe("How many wait for you, whatever the query."),
      workflows: z.array(z.string()),
    }),
    handle: ({ engine, caller, query }) => inboxOf(engine, caller, query),
  }),
  route({
    method: "GET",
    path: "/v1/inbox/history",
    id: "getInboxHistory",
    summary: "List the questions that you have answered, newest first, with what came of each",
    needs: "token",
    query: z.strictObject({ search, limit: limit(1, 200), after }),
    gives: z.object({
      items: z.array(
        keysOf<HistoryItem>({
          ...listedKeys,
          answer: z.object({ action: z.string().optional(), at: askedAt }).describe("Your last one."),
          editedSince: z.boolean().describe("Whether someone else edited the call after that."),
          state: stateShape,
          outcome: z.enum(CALL_STATUSES).optional().describe("What became of its call."),
        }),
      ),
      next,
    }),
    handle: ({ engine, caller, query }) => historyOf(engine, caller, query),
  }),
];
