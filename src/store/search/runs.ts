import { NO_USAGE, RUN_STATUSES, type RunCounts, type RunStatus } from "../../kernel/run.js";
import type { RunPage, RunQuery, StoredRun } from "../../kernel/store.js";
import { onFirstUse } from "../../plumbing/first-use.js";
import type { Sql } from "../backend.js";
import { columnText } from "../rows.js";
import { isUpgraded } from "../schema/current.js";
import { PARENT_IN_FORMAT_1 } from "../schema/labels.js";
import { HELD } from "../schema/lock-states.js";
import type { Clause } from "./windows.js";

/** Only a list or a count needs it. */
const loadWindows = onFirstUse(() => import("./windows.js"));

const ALL = Number.MAX_SAFE_INTEGER;
/** A list has every output of up to this many bytes. */
const SMALL_OUTPUT = 64_000;
/** It has larger ones, newest first, up to this many bytes in all. */
const LARGE_OUTPUTS = 8_000_000;

const QUEUED = `CASE WHEN status NOT IN ('running', 'waiting') THEN 0
  WHEN (SELECT min(state) FROM main.locks WHERE run = runs.key) < ${HELD} THEN 1
  ELSE coalesce((SELECT 1 FROM main.throttle_waiters WHERE run = runs.id LIMIT 1), 0) END`;

interface RunRow {
  readonly id: string;
  readonly workflow: string;
  readonly hash: string;
  readonly status: RunStatus;
  readonly user: string | null;
  readonly session: string | null;
  readonly labels: string | null;
  readonly parent: string | null;
  readonly queued: number;
  output: string | null;
  readonly bytes: number | null;
  readonly error: string | null;
  readonly usage: string | null;
  readonly undo: string | null;
  readonly sources: string | null;
  readonly held: string | null;
  readonly started_at: number;
  readonly updated_at: number;
}

export async function readRun(sql: Sql, id: string): Promise<StoredRun | undefined> {
  const row = await selectRun(sql, id);
  return row && storedRun(sql, row);
}

export async function readRuns(sql: Sql, page: RunPage): Promise<StoredRun[]> {
  const { outputs = true, limit = ALL } = page;
  const small = sql.cipher.storedSize(SMALL_OUTPUT);
  let rows: RunRow[] = [];
  const { windowsOf } = await loadWindows();
  for await (const window of windowsOf(sql, page, page.after)) {
    rows = rows.concat(await selectRuns(sql, window, outputs ? small : 0, limit - rows.length));
    if (rows.length >= limit) break;
  }
  let room = outputs ? sql.cipher.storedSize(LARGE_OUTPUTS) : 0;
  const fitting: RunRow[] = [];
  for (const row of rows) {
    if (row.bytes === null || row.bytes <= small || row.bytes > room) continue;
    room -= row.bytes;
    fitting.push(row);
  }
  await Promise.all(fitting.map(async (row) => (row.output = (await selectRun(sql, row.id))?.output ?? null)));
  return rows.map((row) => storedRun(sql, row));
}

export async function countRuns(sql: Sql, query: RunQuery): Promise<RunCounts> {
  const counts = { running: 0, waiting: 0, completed: 0, failed: 0, cancelled: 0 };
  const { status, labels = {}, ...rest } = query;
  if (Object.keys(labels).length === 0 && Object.values(rest).every((value) => value === undefined)) {
    // The index of statuses has all that this needs.
    const each = (status ? [status] : RUN_STATUSES).map(
      (name) => `(SELECT count(*) FROM main.runs WHERE status = '${name}') AS ${name}`,
    );
    return { ...counts, ...(await sql.read<Partial<RunCounts>>(`SELECT ${each.join(", ")}`, []))[0] };
  }
  const { windowsOf } = await loadWindows();
  for await (const { text, values } of windowsOf(sql, query)) {
    const grouped = `SELECT status, count(*) AS count ${text} GROUP BY status`;
    for (const row of await sql.read<{ status: RunStatus; count: number }>(grouped, values))
      counts[row.status] += row.count;
  }
  return counts;
}

/** The greatest of the ids from `from` up to, and not including, `to`. */
export async function readLastId(sql: Sql, from: string, to: string): Promise<string | undefined> {
  const query = "SELECT id FROM main.runs WHERE id >= ? AND id < ? ORDER BY id DESC LIMIT 1";
  return (await sql.read<{ id: string }>(query, [from, to]))[0]?.id;
}

async function selectRun(sql: Sql, id: string): Promise<RunRow | undefined> {
  const text = `SELECT ${await columnsOf(sql, ALL)} FROM main.runs WHERE id = ?`;
  return (await sql.lookUp<RunRow>(text, [columnText(id)]))[0];
}

/** It reads no output of more than `most` bytes. Both databases know the length of a value without reading it. */
async function selectRuns(sql: Sql, { text, values }: Clause, most: number, limit: number): Promise<RunRow[]> {
  return sql.read(`SELECT ${await columnsOf(sql, most)} ${text} ORDER BY key DESC LIMIT ?`, [...values, limit]);
}

/** An output of over `most` bytes is left out. */
async function columnsOf(sql: Sql, most: number): Promise<string> {
  const newer = (await isUpgraded(sql))
    ? `undo, sources, held, labels, parent, ${QUEUED} AS queued`
    : `NULL AS undo, NULL AS sources, NULL AS held, NULL AS labels, ${PARENT_IN_FORMAT_1[sql.dialect]} AS parent, 0 AS queued`;
  return `id, workflow, hash, status, "user", session, error, usage, ${newer}, started_at, updated_at,
    octet_length(output) AS bytes, CASE WHEN octet_length(output) <= ${most} THEN output END AS output`;
}

function storedRun({ cipher }: Sql, row: RunRow): StoredRun {
  const { id, workflow, hash, status, user, session, labels, parent, output, error, usage, undo, sources, held } = row;
  const ending = status === "running" ? null : JSON.parse(cipher.open("runs.error", [id], error ?? "null"));
  return {
    id,
    workflow,
    hash: cipher.resolve(hash),
    status,
    user,
    session,
    labels: labels === null ? {} : JSON.parse(labels),
    parent,
    mayBeQueued: row.queued === 1,
    output: JSON.parse(cipher.open("runs.output", [id], output ?? "null")),
    error: status === "completed" ? null : ending,
    ...(status === "completed" && ending && { failedItems: ending }),
    usage: usage === null ? NO_USAGE : JSON.parse(usage),
    ...(undo !== null && { undo: JSON.parse(cipher.open("runs.undo", [id], undo)) }),
    ...(sources !== null && { sources: JSON.parse(cipher.open("runs.sources", [id], sources)) }),
    ...(held !== null && { held: JSON.parse(cipher.open("runs.held", [id], held)) }),
    startedAt: row.started_at,
    updatedAt: row.updated_at,
    ...(status === "completed" && output === null && { outputOmitted: true }),
  };
}
