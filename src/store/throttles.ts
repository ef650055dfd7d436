// The reads of throttles. A change is written by sqlite/throttles.ts or by postgres/throttles.ts.
import { FRONT_ROWS, HELD, type StoredLine, type ThrottleStore, type Waiter } from "../throttle/store.js";
import { absentRuns } from "./absent-runs.js";
import type { Backend, Sql } from "./backend.js";
import type { Holder } from "./holder.js";
import { goneAmong } from "./leases.js";
import { columnText } from "./rows.js";

const SWEPT_AT_ONCE = 200;

export function throttlesOn(backend: Backend, holder: Holder): ThrottleStore {
  const { cipher } = backend;
  const names = async (where: string, ...values: number[]): Promise<string[]> =>
    (await backend.read<{ name: string }>(`SELECT name FROM main.throttles ${where}`, values)).map(({ name }) => name);
  return {
    holder: holder.id,
    lease: holder.lease,
    storedName: (name) => cipher.hash("throttle", name),
    read: (lines, calls) => readLines(backend, lines, calls),
    change: (plan) =>
      cipher.whenCurrent(() =>
        backend.changeThrottles(async () =>
          (await plan()).map(({ row, ...change }) => ({
            ...change,
            row: row && { ...row, label: cipher.seal("throttles.label", [change.name], columnText(row.label)) },
          })),
        ),
      ),
    due: (now) => names(`WHERE sweep_at <= ? ORDER BY sweep_at LIMIT ${SWEPT_AT_ONCE}`, Math.floor(now)),
    paused: () => names("WHERE paused = 1"),
    gone: (holders) => goneAmong(backend, holder, holders),
    absent: (runs, late, now) => absentRuns(backend, holder, { runs, late, now }),
    waitOf: (run, most) => readWait(backend, columnText(run), most),
  };
}

/** A line's `due` is the time of its sweep. */
type Row = Omit<StoredLine, "waiters" | "sweepAt"> & { name: string } & (
    | { call: null; due: number }
    | (Waiter & { orphaned: number })
  );

/**
 * One statement, so that it sees one moment. It gives a row for each line, and one for each waiter. `calls` and `names` are
 * conditions, and `front` joins each of `lines` to the waiters `w` that its argument selects.
 */
export function linesQuery(calls: string, names: string, front: (selection: string) => string): string {
  const waiter = `w.name, NULL, NULL, NULL, w.call, w.run, w.ticket, w.tokens, w.due, CASE WHEN w.due = ${HELD} AND 0 = (
    SELECT count(*) FROM main.throttle_waiters WHERE call = w.call AND coalesce(due, 0) <> ${HELD}) THEN 1 ELSE 0 END`;
  return `WITH asked AS (SELECT * FROM main.throttle_waiters WHERE ${calls}),
      lines AS (
        SELECT name, version, label, state, sweep_at FROM main.throttles WHERE ${names}
        UNION SELECT name, version, label, state, sweep_at FROM main.throttles WHERE name IN (SELECT name FROM asked))
    SELECT name, version, label, state, NULL AS call, NULL AS run, CAST(NULL AS bigint) AS ticket,
      CAST(NULL AS bigint) AS tokens, sweep_at AS due, 0 AS orphaned FROM lines
    UNION SELECT ${waiter} FROM asked AS w
    UNION SELECT ${waiter}
      FROM ${front(`FROM main.throttle_waiters WHERE name = lines.name ORDER BY ticket, call LIMIT ${FRONT_ROWS}`)}`;
}

const frontOnSqlite = (selection: string): string =>
  `lines CROSS JOIN main.throttle_waiters AS w WHERE w.rowid IN (SELECT rowid ${selection})`;

async function readLines(
  sql: Sql,
  names: readonly string[],
  calls: readonly string[],
): Promise<Map<string, StoredLine>> {
  const query =
    sql.dialect === "sqlite"
      ? linesQuery(sql.listed("call"), sql.listed("name"), frontOnSqlite)
      : "SELECT * FROM main.read_throttles(?, ?)";
  const rows = await sql.read<Row>(query, [JSON.stringify(calls), JSON.stringify(names)]);
  const lines = new Map<string, StoredLine>();
  for (const row of rows) {
    if (row.call !== null) continue;
    const { name, version, state, due: sweepAt } = row;
    const label = sql.cipher.open("throttles.label", [name], row.label);
    lines.set(name, { version, label, state, sweepAt, waiters: [] });
  }
  for (const row of rows) {
    if (row.call === null) continue;
    const { name, call, run, ticket, tokens, due, orphaned } = row;
    lines.get(name)?.waiters.push({ call, run, ticket, tokens, due, orphaned: orphaned === 1 });
  }
  return lines;
}

async function readWait(sql: Sql, run: string, most: number): ReturnType<ThrottleStore["waitOf"]> {
  const [row] = await sql.lookUp<{ name: string; key: string; ahead: number }>(
    `SELECT name, (SELECT label FROM main.throttles WHERE name = own.name) AS key,
       (SELECT count(*) FROM (
          SELECT 1 FROM main.throttle_waiters WHERE name = own.name AND (ticket, call) < (own.ticket, own.call)
          ORDER BY ticket, call LIMIT ?) AS earlier) AS ahead
     FROM (SELECT * FROM main.throttle_waiters WHERE run = ? AND coalesce(due, 0) <> ${HELD} ORDER BY ticket LIMIT 1) AS own`,
    [most, run],
  );
  return (
    row && {
      key: sql.cipher.open("throttles.label", [row.name], row.key),
      place: row.ahead < most ? row.ahead + 1 : null,
    }
  );
}
