// How a filter is searched. SQLite has no statistics here, and PostgreSQL's take values to be independent and evenly
// spread, so either may read a million runs to find none. Each term of a filter has an index in the order of keys. A
// search goes down the keys a window at a time, and reads each window through whichever index is sparsest there.

import { setImmediate as nextTurn } from "node:timers/promises";
import type { RunQuery, Value } from "../../kernel/store.js";
import { labelPairs } from "../../schema/labels.js";
import type { Sql } from "../backend.js";
import { type Waiters, waitersOf } from "../backlog.js";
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

/** A value that runs must have, and the index that lists their keys under it. */
interface Term {
  readonly table: "runs" | "run_labels";
  readonly column: string;
  readonly key: "key" | "run";
  readonly value: string;
  /** Another value that will do. */
  readonly or?: string;
  /** It is read from `runs_failed`, and so lists only failed runs. */
  readonly failed?: boolean;
}

const UNFINISHED: Term = { table: "runs", column: "status", key: "key", value: "running", or: "waiting" };

/** `FROM main.runs WHERE …` for each window of the runs that match, newest first. `after` is a run's id. */
export async function* windowsOf(sql: Sql, query: RunQuery, after?: string): AsyncGenerator<Clause> {
  const upgraded = await isUpgraded(sql);
  const terms = termsOf(query, upgraded);
  const time = spanOf(query);
  // A store of format 1 has no labels, queues or throttles, and reading does not upgrade it.
  const queues = query.waitsFor !== undefined && query.waitsFor.what !== "worker";
  if (!upgraded && (queues || terms.some(({ table }) => table === "run_labels"))) return;
  const waiters = query.waitsFor && waitersOf(query.waitsFor);
  let high = after === undefined ? Number.MAX_SAFE_INTEGER : await keyOf(sql, after);
  let searched = 0;
  for (let size = FIRST_WINDOW; high > 0; size = Math.min(4 * size, LARGEST_WINDOW)) {
    if (upgraded && time.length > 0) high = await skipToSpan(sql, time, high);
    if (high === 0) return;
    searched += size;
    // No index has the waiters in the order of keys. They are listed once that costs no more than the search has so far.
    const few = waiters && (await areFew(sql, waiters, Math.min(searched, 2 * LARGEST_WINDOW)));
    const { floor, clauses } = few ? amongWaiters(sql, waiters, terms, high) : await nextWindow(sql, terms, high, size);
    const waits = waiters && !few ? [{ text: waiters.test, values: waiters.values }] : [];
    const { text, values } = allOf([...clauses, ...time, ...waits]);
    const window = { text: `FROM main.runs ${sql.dialect === "sqlite" ? "NOT INDEXED" : ""} WHERE ${text}`, values };
    yield query.cause === undefined ? window : await withCause(sql, window, query.cause);
    high = floor;
    // SQLite reads on this thread, which a long search must not keep to itself.
    if (size === LARGEST_WINDOW) await nextTurn();
  }
}

/** The conditions that a run has all terms, and a key from `floor` up to where the window begins. */
interface Window {
  readonly floor: number;
  readonly clauses: readonly Clause[];
}

async function nextWindow(sql: Sql, terms: readonly Term[], high: number, size: number): Promise<Window> {
  const { term, floor } = await sparsest(sql, terms, { low: 0, high }, size);
  const others = terms.filter((other) => other !== term);
  const labels = others.filter(({ table }) => table === "run_labels");
  const keys = term
    ? keysIn(sql, listsOf(sql, term, { low: floor, high }), term.key, labels)
    : within({ low: floor, high });
  return { floor, clauses: [keys, ...testsOf(sql, others)] };
}

/** The last window of a search, which reads all waiters. */
function amongWaiters(sql: Sql, { rows, key, values }: Waiters, terms: readonly Term[], high: number): Window {
  const labels = terms.filter(({ table }) => table === "run_labels");
  const keys = keysIn(sql, [{ text: `SELECT ${key} AS key ${rows}`, values }], "key", labels);
  return { floor: 0, clauses: [keys, { text: "key + 0 < ?", values: [high] }, ...testsOf(sql, terms)] };
}

async function areFew(sql: Sql, { rows, values }: Waiters, most: number): Promise<boolean> {
  return (await sql.read(`SELECT 1 AS more ${rows} LIMIT 1 OFFSET ${most}`, values)).length === 0;
}

/** An error may be sealed, so no statement can look inside it. */
async function withCause(sql: Sql, { text, values }: Clause, cause: string): Promise<Clause> {
  const rows = await sql.read<{ id: string; error: string | null }>(`SELECT id, error ${text}`, values);
  const ids = rows.filter((row) => hasCause(failureIn(sql, row), cause)).map(({ id }) => id);
  return { text: `FROM main.runs WHERE ${sql.listed("id")}`, values: [JSON.stringify(ids)] };
}

function termsOf({ status, workflow, session, user, labels = {}, waitsFor }: RunQuery, upgraded: boolean): Term[] {
  const failed = upgraded && status === "failed";
  const columns = Object.entries({ session, '"user"': user, workflow, status });
  return [
    ...columns.flatMap(([column, value]): Term | [] =>
      value === undefined
        ? []
        : { table: "runs", column, key: "key", value: columnText(value), failed: failed && column === "workflow" },
    ),
    ...(waitsFor ? [UNFINISHED] : []),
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
  const lists = terms.length > 0 ? terms.flatMap((term) => listsOf(sql, term, range)) : [all];
  const [row = {}] = await sql.read<Record<string, number | null>>(
    `SELECT ${lists.map(({ text }, index) => `(${text} LIMIT 1 OFFSET ${size - 1}) AS floor${index}`).join(", ")}`,
    lists.flatMap(({ values }) => values),
  );
  const reached = lists.map((_, index) => row[`floor${index}`] ?? range.low);
  const floors =
    terms.length > 0 ? terms.map(({ or }) => Math.max(...reached.splice(0, or === undefined ? 1 : 2))) : reached;
  const floor = Math.min(...floors);
  return { term: terms[floors.indexOf(floor)], floor };
}

function within({ low, high }: KeyRange): Clause {
  return { text: "key >= ? AND key < ?", values: [low, high] };
}

/** The keys under each of a term's values. */
function listsOf(sql: Sql, term: Term, range: KeyRange): Clause[] {
  return [term.value, term.or ?? []].flat().map((value) => entriesOf(sql, { ...term, value }, range));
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

/** The keys in the column `key` of some lists, of those that have these labels too. No run's row is read for that. */
function keysIn(sql: Sql, lists: readonly Clause[], key: string, labels: readonly Term[]): Clause {
  // This keeps either planner from making a join, which might read all of a common label.
  const fence = sql.dialect === "sqlite" ? "LIMIT -1 OFFSET 0" : "OFFSET 0";
  const has = ` AND EXISTS (SELECT 1 FROM main.run_labels WHERE label = ? AND run = found.${key} ${fence})`;
  const keys = lists
    .map(({ text }) => `SELECT ${key} FROM (${text} ${fence}) AS found WHERE true${has.repeat(labels.length)}`)
    .join(" UNION ALL ");
  return {
    text: sql.dialect === "sqlite" ? `key IN (${keys})` : `key = ANY (ARRAY(${keys}))`,
    values: lists.flatMap(({ values }) => [...values, ...labels.map(({ value }) => value)]),
  };
}

/** The conditions that the run in hand has the values of those terms that are columns. PostgreSQL cannot use an index for them. */
function testsOf({ dialect }: Sql, terms: readonly Term[]): Clause[] {
  const equals = dialect === "sqlite" ? "=" : "IS NOT DISTINCT FROM";
  const testOf = ({ column, value, or }: Term): Clause =>
    or === undefined
      ? { text: `${column} ${equals} ?`, values: [value] }
      : { text: `(${column} ${equals} ? OR ${column} ${equals} ?)`, values: [value, or] };
  return terms.filter(({ table }) => table === "runs").map(testOf);
}
