// Finds a user's sessions. They have no table of their own, so pruning and erasing runs is all that it takes to forget one.
import { isoTime } from "../kernel/clock.js";
import type { RunStatus } from "../kernel/run.js";
import type { Database, Page, Store, Value } from "../kernel/store.js";
import { HoldfastError } from "../plumbing/errors.js";
import { clip } from "../plumbing/json.js";
import { startOf } from "../questions/approvers.js";
import { messageIn } from "./history.js";
import type { Session } from "./members.js";

const LONGEST_TITLE = 80;

export interface SessionFilter extends Page {
  readonly user?: string | undefined;
  /** Counts only the messages to this agent or workflow. */
  readonly workflow?: string | undefined;
  /** @internal The input that takes a message. */
  readonly input?: string | undefined;
}

export interface SessionSummary {
  readonly session: string;
  /** The start of its first message, or else the name of that message's file. */
  readonly title: string;
  /** How many messages it has. */
  readonly messages: number;
  /** The workflow and the status of its newest run. */
  readonly workflow: string;
  readonly status: RunStatus;
  readonly startedAt: string;
  readonly updatedAt: string;
}

interface Row extends Pick<SessionSummary, "session" | "messages" | "workflow" | "status"> {
  readonly first: string;
  readonly started_at: number;
  readonly updated_at: number;
}

/** The condition on `runs`. With `|| ''`, no planner reads all of a workflow's runs to find one user's. */
function whose(user: string | undefined, workflow: string | undefined): { text: string; values: Value[] } {
  return {
    text: `${user === undefined ? '"user" IS NULL' : '"user" = ?'}${workflow === undefined ? "" : " AND workflow || '' = ?"}`,
    values: [user, workflow].filter((value) => value !== undefined),
  };
}

export async function sessionsOf(store: Store, filter: SessionFilter): Promise<SessionSummary[]> {
  const { user, workflow, input, limit = 100, after } = filter;
  if (!Number.isSafeInteger(limit) || limit < 1)
    throw new HoldfastError("bad_usage", `"limit" must be a whole number from 1, not ${limit}.`);
  const { text, values } = whose(user, workflow);
  const inSession = user === undefined ? "session IS NOT NULL" : "session || '' IS NOT NULL";
  const rows = await store.database.read<Row>(
    `WITH used AS (
       SELECT session || '' AS name, min(key) AS oldest, max(key) AS newest, count(*) AS messages
       FROM main.runs WHERE ${text} AND ${inSession} GROUP BY 1)
     SELECT name AS session, messages, b.workflow, b.status, a.id AS first, a.started_at, b.updated_at
     FROM (SELECT * FROM used ${after === undefined ? "" : "WHERE newest < (SELECT newest FROM used WHERE name = ?)"}
           ORDER BY newest DESC LIMIT ?) AS page
     JOIN main.runs AS a ON a.key = oldest JOIN main.runs AS b ON b.key = newest ORDER BY newest DESC`,
    [...values, ...(after === undefined ? [] : [after.replaceAll("\0", "")]), limit],
  );
  return Promise.all(
    rows.map(async ({ session, first, messages, workflow, status, started_at, updated_at }) => ({
      session,
      title: await titleOf(store, first, input),
      messages,
      workflow,
      status,
      startedAt: isoTime(started_at),
      updatedAt: isoTime(updated_at),
    })),
  );
}

async function titleOf(store: Store, run: string, input: string | undefined): Promise<string> {
  const { inputs, files } = (await startOf(store, run)) ?? {};
  const start = (inputs ? messageIn(inputs, input) : "").trimStart().slice(0, 10 * LONGEST_TITLE);
  return clip(start.replace(/\s+/g, " ").trim() || (files?.[0]?.name ?? ""), LONGEST_TITLE);
}

/** The ids of a session's runs that have not ended, newest first. */
export async function unfinishedIn(
  database: Database,
  { session, user }: Session,
  workflow: string | undefined,
): Promise<string[]> {
  const { text, values } = whose(user, workflow);
  const rows = await database.read<{ id: string }>(
    `SELECT id FROM main.runs WHERE session = ? AND ${text} AND status || '' IN ('running', 'waiting') ORDER BY key DESC`,
    [session, ...values],
  );
  return rows.map(({ id }) => id);
}
