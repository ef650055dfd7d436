// The reads of throttles. A change is written by sqlite/throttles.ts or by postgres/throttles.ts.
import { FRONT_ROWS, HELD, type StoredLine, type ThrottleStore } from "../throttle/store.js";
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
    absent: async (runs, late, now) =>
      (await import("./absent-runs.js")).absentRuns(backend, holder, { runs, late, now }),
    waitOf: (run, most) => readWait(backend, columnText(run), most),
  };
}

/** A line with the waiters at its front, or else one waiter that was asked for. `waiters` is a JSON list of `WaiterTuple`. */
type Row = { name: string; waiters: string | null } & (
  | { version: string; label: string; state: string; sweep_at: number }
  | { version: null }
);

type WaiterTuple = [call: string, run: string, ticket: number, tokens: number, due: number | null, orphaned: number];

/** The parts of `linesQuery` that differ between dialects. */
interface Phrases {
  /** Tables whose column `value` has the calls, and the names of lines, that are asked for. */
  readonly calls: string;
  readonly names: string;
  /** The function that makes a JSON list of its arguments, and the aggregate that makes one of rows. */
  readonly list: string;
  readonly aggregate: string;
  /** What follows FROM, for the rows of `table` whose `column` is a `value` of the query `keys`. It must use the index. */
  among(table: string, column: string, keys: string): string;
}

/** One statement, so that it sees one moment. The drivers take far longer over a row than over the same values in JSON. */
export function linesQuery({ calls, names, list, aggregate, among }: Phrases): string {
  const waiter = `${list}(call, run, ticket, tokens, due, CASE WHEN w.due = ${HELD} AND 0 = (
    SELECT count(*) FROM main.throttle_waiters WHERE call = w.call AND coalesce(due, 0) <> ${HELD}) THEN 1 ELSE 0 END)`;
  const asked = among("main.throttle_waiters AS w", "call", `SELECT value FROM ${calls}`);
  const front = `SELECT * FROM main.throttle_waiters WHERE name = line.name ORDER BY ticket, call LIMIT ${FRONT_ROWS}`;
  return `SELECT name, version, label, state, sweep_at,
      (SELECT CAST(${aggregate}(${waiter}) AS text) FROM (${front}) AS w) AS waiters
    FROM ${among("main.throttles AS line", "name", `SELECT value FROM ${names} UNION SELECT name FROM ${asked}`)}
    UNION ALL SELECT name, NULL, NULL, NULL, NULL, CAST(${list}(${waiter}) AS text) FROM ${asked}`;
}

/** Each `IN` or `UNION` makes a temporary table, and a few of those cost SQLite more than all the rest of a call. */
const LINES_ON_SQLITE = linesQuery({
  calls: "json_each(?1)",
  names: "json_each(?2)",
  list: "json_array",
  aggregate: "json_group_array",
  among: (table, column, keys) => `(${keys}) AS wanted CROSS JOIN ${table} WHERE ${column} = wanted.value`,
});

async function readLines(
  sql: Sql,
  names: readonly string[],
  calls: readonly string[],
): Promise<Map<string, StoredLine>> {
  const query = sql.dialect === "sqlite" ? LINES_ON_SQLITE : "SELECT * FROM main.read_throttles(?, ?)";
  const rows = await sql.read<Row>(query, [JSON.stringify(calls), JSON.stringify(names)]);
  // A waiter that was asked for may be at the front too.
  const found = new Map<string, Map<string, StoredLine["waiters"][number]>>();
  for (const { name, waiters } of rows) {
    const byCall = found.get(name) ?? new Map();
    const tuples: WaiterTuple[] = JSON.parse(waiters ?? "[]");
    for (const [call, run, ticket, tokens, due, orphaned] of tuples)
      byCall.set(call, { call, run, ticket, tokens, due, orphaned: orphaned === 1 });
    found.set(name, byCall);
  }
  const lines = new Map<string, StoredLine>();
  for (const row of rows) {
    if (row.version === null) continue;
    const { name, version, state, sweep_at: sweepAt } = row;
    const label = sql.cipher.open("throttles.label", [name], row.label);
    lines.set(name, { version, label, state, sweepAt, waiters: [...(found.get(name)?.values() ?? [])] });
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
