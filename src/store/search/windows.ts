// How a filter is searched. SQLite has no statistics here, and PostgreSQL's take values to be independent and evenly
// spread, so either may read a million runs to find none. Each term of a filter has an index in the order of keys. A
// search goes down the keys a window at a time, and reads each window through whichever index is sparsest there.

import { setImmediate as nextTurn } from "node:timers/promises";
import type { RunQuery, Value } from "../../kernel/store.js";
import { labelPairs } from "../../schema/labels.js";
import type { Sql } from "../backend.js";
import { inBacklog } from "../backlog.js";
import { columnText } from "../rows.js";
import { isUpgraded } from "../schema/current.js";
import { BLOCK } from "../schema/labels.js";
import { failureIn, hasCause } from "./causes.js";

/** The index entries of the first window. Each later one has four times as many, up to the most. */
const FIRST_WINDOW = 400;
const LARGEST_WINDOW = 25_600;

/** A part of a statement, with its values. */
export interface Clause {
  readonly text: string;
  readonly values: readonly Value[];
}

/** The keys from `low` up to, and not including, `high`. */
interface KeyRange {
  readonly low: number;
  readonly high: number;
}

/** One value that runs must have, and the index that lists their keys under it. */
interface Term {
  readonly table: "runs" | "run_labels";
  readonly column: string;
  readonly key: "key" | "run";
  readonly value: string;
  /** It is read from `runs_failed`, and so lists only failed runs. */
  readonly failed?: boolean;
}

/** `FROM main.runs WHERE …` for each window of the runs that match, newest first. `after` is a run's id. */
export async function* windowsOf(sql: Sql, query: RunQuery, after?: string): AsyncGenerator<Clause> {
  const upgraded = await isUpgraded(sql);
  const terms = termsOf(query, upgraded);
  const time = spanOf(query);
  // A store of format 1 has no labels, queues or throttles, and reading does not upgrade it.
  const queues = query.waitsFor !== undefined && query.waitsFor.what !== "worker";
  if (!upgraded && (queues || terms.some(({ table }) => table === "run_labels"))) return;
  const backlog = query.waitsFor ? [inBacklog(query.waitsFor)] : [];
  let high = after === undefined ? Number.MAX_SAFE_INTEGER : await keyOf(sql, after);
  for (let size = FIRST_WINDOW; high > 0; size = Math.min(4 * size, LARGEST_WINDOW)) {
    if (upgraded && time.length > 0) high = await skipToSpan(sql, time, high);
    if (high === 0) return;
    const { term, floor } = await sparsest(sql, terms, { low: 0, high }, size);
    const others = terms.filter((other) => other !== term);
    const labels = others.filter(({ table }) => table === "run_labels");
    const keys = term ? keysIn(sql, term, labels, { low: floor, high }) : within({ low: floor, high });
    const tests = others.filter(({ table }) => table === "runs").map((other) => testOf(sql, other));
    const { text, values } = allOf([keys, ...tests, ...time, ...backlog]);
    const window = { text: `FROM main.runs ${sql.dialect === "sqlite" ? "NOT INDEXED" : ""} WHERE ${text}`, values };
    yield query.cause === undefined ? window : await withCause(sql, window, query.cause);
    high = floor;
    // SQLite reads on this thread, which a long search must not keep to itself.
    if (size === LARGEST_WINDOW) await nextTurn();
  }
}

/** An error may be sealed, so no statement can look inside it. */
async function withCause(sql: Sql, { text, values }: Clause, cause: string): Promise<Clause> {
  const rows = await sql.read<{ id: string; error: string | null }>(`SELECT id, error ${text}`, values);
  const ids = rows.filter((row) => hasCause(failureIn(sql, row), cause)).map(({ id }) => id);
  return { text: `FROM main.runs WHERE ${sql.listed("id")}`, values: [JSON.stringify(ids)] };
}

function termsOf({ status, workflow, session, user, labels = {} }: RunQuery, upgraded: boolean): Term[] {
  const failed = upgraded && status === "failed";
  const columns = Object.entries({ session, '"user"': user, workflow, status });
  return [
    ...columns.flatMap(([column, value]): Term | [] =>
      value === undefined
        ? []
        : { table: "runs", column, key: "key", value: columnText(value), failed: failed && column === "workflow" },
    ),
    ...labelPairs(labels).map((value): Term => ({ table: "run_labels", column: "label", key: "run", value })),
  ];
}

function spanOf({ since, until }: RunQuery): Clause[] {
  return [
    ...(since === undefined ? [] : [{ text: "started_at >= ?", values: [since] }]),
    ...(until === undefined ? [] : [{ text: "started_at < ?", values: [until] }]),
  ];
}

/** A key that is above those of all runs which started in a span of time. */
export async function keyAbove(sql: Sql, span: Pick<RunQuery, "since" | "until">): Promise<number> {
  return (await isUpgraded(sql)) ? skipToSpan(sql, spanOf(span), Number.MAX_SAFE_INTEGER) : Number.MAX_SAFE_INTEGER;
}

async function keyOf(sql: Sql, id: string): Promise<number> {
  return (await sql.read<{ key: number }>("SELECT key FROM main.runs WHERE id = ?", [columnText(id)]))[0]?.key ?? 0;
}

/**
 * Lowers `high` to just above the next run that started in a span of time, or to 0. Keys rise with time, but not strictly:
 * the clocks of a fleet differ. So it probes `runs_by_time` for each block of keys that pruning has not emptied.
 */
async function skipToSpan(sql: Sql, span: readonly Clause[], high: number): Promise<number> {
  const { text, values } = allOf([...span, { text: "key + 0 < ?", values: [high] }]);
  // With `+ 0`, no planner prefers the primary key.
  const [row] = await sql.read<{ key: number | null }>(
    `WITH RECURSIVE walk (block, found) AS (
       SELECT max(key) / ${BLOCK}, CAST(NULL AS bigint) FROM main.runs WHERE key < ?
       UNION ALL
       SELECT (SELECT max(key) FROM main.runs WHERE key < block * ${BLOCK}) / ${BLOCK},
         (SELECT max(key + 0) FROM main.runs WHERE key / ${BLOCK} = block AND ${text})
       FROM walk WHERE block IS NOT NULL AND found IS NULL)
     SELECT max(found) + 1 AS key FROM walk`,
    [high, ...values],
  );
  return row?.key ?? 0;
}

function allOf(clauses: readonly Clause[]): Clause {
  return { text: clauses.map(({ text }) => text).join(" AND "), values: clauses.flatMap(({ values }) => values) };
}

/** The term whose next `size` entries reach furthest down, and the key that they reach. */
async function sparsest(
  sql: Sql,
  terms: readonly Term[],
  range: KeyRange,
  size: number,
): Promise<{ term: Term | undefined; floor: number }> {
  const all = {
    text: `SELECT key FROM main.runs WHERE ${within(range).text} ORDER BY key DESC`,
    values: [range.low, range.high],
  };
  const lists = terms.length > 0 ? terms.map((term) => entriesOf(sql, term, range)) : [all];
  const [row = {}] = await sql.read<Record<string, number | null>>(
    `SELECT ${lists.map(({ text }, index) => `(${text} LIMIT 1 OFFSET ${size - 1}) AS floor${index}`).join(", ")}`,
    lists.flatMap(({ values }) => values),
  );
  const floors = lists.map((_, index) => row[`floor${index}`] ?? range.low);
  const floor = Math.min(...floors);
  return { term: terms[floors.indexOf(floor)], floor };
}

function within({ low, high }: KeyRange): Clause {
  return { text: "key >= ? AND key < ?", values: [low, high] };
}

/** A term's keys, highest first. For PostgreSQL it is put so that no other index could give that order. */
function entriesOf(sql: Sql, { table, column, key, value, failed }: Term, { low, high }: KeyRange): Clause {
  const partial = `${sql.dialect === "sqlite" ? "INDEXED BY runs_failed" : ""} WHERE status = 'failed' AND`;
  const select = `SELECT ${key} FROM main.${table} ${failed ? partial : "WHERE"}`;
  return sql.dialect === "sqlite"
    ? {
        text: `${select} ${column} = ? AND ${key} >= ? AND ${key} < ? ORDER BY ${key} DESC`,
        values: [value, low, high],
      }
    : {
        text: `${select} ${column} = ANY (ARRAY(SELECT CAST(? AS text))) AND ${key} >= (SELECT CAST(? AS bigint))
          AND ${key} < (SELECT CAST(? AS bigint)) ORDER BY ${column} DESC, ${key} DESC`,
        values: [value, low, high],
      };
}

/** A term's keys in a range, of those that have these labels too. No run's row is read for that. */
function keysIn(sql: Sql, term: Term, labels: readonly Term[], range: KeyRange): Clause {
  const entries = entriesOf(sql, term, range);
  // This keeps either planner from making a join, which might read all of a common label.
  const fence = sql.dialect === "sqlite" ? "LIMIT -1 OFFSET 0" : "OFFSET 0";
  const has = ` AND EXISTS (SELECT 1 FROM main.run_labels WHERE label = ? AND run = found.${term.key} ${fence})`;
  const keys = `SELECT ${term.key} FROM (${entries.text} ${fence}) AS found WHERE true${has.repeat(labels.length)}`;
  return {
    text: sql.dialect === "sqlite" ? `key IN (${keys})` : `key = ANY (ARRAY(${keys}))`,
    values: [...entries.values, ...labels.map(({ value }) => value)],
  };
}

/** The condition that the run in hand has a value. PostgreSQL cannot use an index for it. */
function testOf({ dialect }: Sql, { column, value }: Term): Clause {
  return { text: `${column} ${dialect === "sqlite" ? "=" : "IS NOT DISTINCT FROM"} ?`, values: [value] };
}
