import type { Backlog, QuestionCounts } from "../kernel/backlog.js";
import type { RunQuery } from "../kernel/store.js";
import type { Sql } from "./backend.js";
import { BLOCKED, WAITING } from "./schema/lock-states.js";

interface Row {
  readonly due: number;
  readonly set_aside: number;
  readonly due_since: number | null;
  readonly queued: number;
  readonly throttled: number;
  readonly workers: number;
}

/** The open questions that are past their deadline, or the others. */
interface QuestionsRow {
  readonly expired: number;
  readonly open: number;
  readonly overdue: number;
  readonly unknown: number;
  readonly asked_at: number;
}

const DUE = "FROM main.runs WHERE wake_at IS NOT NULL AND wake_at <= ?";
const QUEUED = `FROM main.locks WHERE state IN (${BLOCKED}, ${WAITING})`;

/** The runs behind one figure of the backlog. Each part takes `values`. */
export interface Waiters {
  /** `FROM … WHERE …`, with at least one row for each run. */
  readonly rows: string;
  /** The key of the run of such a row. */
  readonly key: string;
  /** The condition that a row of `runs` is one of them. */
  readonly test: string;
  readonly values: readonly number[];
}

export function waitersOf({ what, now }: NonNullable<RunQuery["waitsFor"]>): Waiters {
  // No planner makes a join of a subquery that gives a value. That might read all of them for each window of a search.
  const some = (rows: string): string => `(SELECT 1 ${rows} LIMIT 1) = 1`;
  if (what === "worker") return { rows: DUE, key: "key", test: "wake_at + 0 <= ?", values: [Math.floor(now)] };
  if (what === "queue") return { rows: QUEUED, key: "run", test: some(`${QUEUED} AND run = runs.key`), values: [] };
  const rows = "FROM main.throttle_waiters";
  const key = "(SELECT key FROM main.runs WHERE id = run)";
  return { rows, key, test: some(`${rows} WHERE run = runs.id`), values: [] };
}

/** All that waits in a store. It reads nothing of a run that has ended. */
export async function readBacklog(sql: Sql, time: number): Promise<Backlog> {
  const now = Math.floor(time);
  // A message or a backed-off worker leaves no time in wake_at. A run that was parked has then been due for an unknown time.
  const [[row], questions, undelivered] = await Promise.all([
    sql.read<Row>(
      `SELECT * FROM
        (SELECT count(*) AS due, count(*) FILTER (WHERE wake_at < 0) AS set_aside,
           min(CASE WHEN wake_at > 0 THEN wake_at WHEN status = 'running' THEN updated_at END) AS due_since
         ${DUE}) AS due,
        (SELECT count(DISTINCT run) AS queued ${QUEUED}) AS queued,
        (SELECT count(DISTINCT call) AS throttled FROM main.throttle_waiters) AS throttled,
        (SELECT count(*) AS workers FROM main.holders WHERE works = 1 AND expires_at > ${sql.now}) AS workers`,
      [now],
    ),
    sql.read<QuestionsRow>(
      `SELECT CASE WHEN expires_at <= ? THEN 1 ELSE 0 END AS expired, count(*) AS open,
         count(*) FILTER (WHERE overdue_at <= ?) AS overdue,
         count(*) FILTER (WHERE kind = 'unknown-outcome') AS unknown, min(asked_at) AS asked_at
       FROM main.questions WHERE state = 'open' GROUP BY 1`,
      [now, now],
    ),
    sql.read<{ announcer: string; count: number }>(
      "SELECT announcer, count(*) AS count FROM main.outbox GROUP BY announcer ORDER BY announcer",
      [],
    ),
  ]);
  const { due = 0, set_aside = 0, queued = 0, throttled = 0, workers = 0 } = row ?? {};
  const secondsSince = (then: number | null | undefined): number => Math.max(0, now - (then ?? now)) / 1000;
  const countsOf = (rows: readonly QuestionsRow[]): QuestionCounts => {
    const sum = (column: keyof QuestionsRow): number => rows.reduce((total, each) => total + each[column], 0);
    const oldestSeconds = Math.max(0, ...rows.map(({ asked_at }) => secondsSince(asked_at)));
    return { open: sum("open"), overdue: sum("overdue"), unknownOutcomes: sum("unknown"), oldestSeconds };
  };
  return {
    queue: { depth: due, setAside: set_aside, oldestSeconds: secondsSince(row?.due_since) },
    waiting: { inQueues: queued, forPermits: throttled },
    questions: countsOf(questions),
    answerable: countsOf(questions.filter(({ expired }) => !expired)),
    undelivered: Object.fromEntries(undelivered.map(({ announcer, count }) => [announcer, count])),
    workers,
  };
}
