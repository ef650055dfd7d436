import type { Batch } from "../kernel/journal/entries.js";
import { BATCHES_PER_READ, type Generation } from "../kernel/store.js";
import type { Sql } from "./backend.js";
import { ENTRY_BYTES, parseBatch } from "./batch-text.js";
import { columnText } from "./rows.js";
import { isUpgraded } from "./schema/current.js";
import { currentGeneration } from "./schema/generations.js";

const ALL = Number.MAX_SAFE_INTEGER;
/** Batches deleted in one commit, so that other writers never wait long. */
const AT_ONCE = 5000;

export async function readJournal(
  sql: Sql,
  run: string,
  after: number,
  limit = ALL,
  generation?: Generation,
): Promise<Batch[]> {
  const [from, to] = generation === "all" || !(await isUpgraded(sql)) ? ["0", ALL] : boundsOf(generation);
  const key = "(SELECT key FROM own)";
  const rows = await sql[limit <= BATCHES_PER_READ ? "lookUp" : "read"]<{ seq: number; at: number; entries: string }>(
    `WITH own AS (SELECT key, CAST(? AS bigint) AS wanted FROM main.runs WHERE id = ?)
     SELECT seq, at, entries FROM main.journal
     WHERE run = ${key} AND seq > (SELECT ${sql.dialect === "sqlite" ? "max" : "greatest"}(CAST(? AS bigint), ${from}) FROM own)
       AND seq <= (SELECT ${to} FROM own) ORDER BY seq LIMIT ?`,
    [typeof generation === "number" ? generation : 0, columnText(run), after, limit],
  );
  return rows.map((row) => {
    const text = sql.cipher.open("journal.entries", [run, row.seq], row.entries);
    const entries = parseBatch(text);
    return {
      seq: row.seq - entries.length + 1,
      at: row.at,
      entries,
      bytes: text.length + entries.length * ENTRY_BYTES,
    };
  });
}

/** Expressions over `own` for the last entry before a generation, and for its own last entry. */
function boundsOf(generation: number | undefined): [from: string, to: string | number] {
  if (generation === undefined) return [currentGeneration("base", "own.key"), ALL];
  const base = (where: string): string =>
    `coalesce((SELECT base FROM main.generations WHERE run = own.key AND ${where} ORDER BY number LIMIT 1), ${ALL})`;
  return [generation === 0 ? "0" : base("number = own.wanted"), base("number > own.wanted")];
}

/**
 * Deletes the generations that ended before a time, with their questions, notices, checkpoints and uses of content. A run's first batch
 * stays, since it says who started the run, and with what.
 */
export async function pruneGenerations(sql: Sql, before: number): Promise<void> {
  const kept = await sql.read<{ run: number; number: number }>(
    "SELECT run, max(number) AS number FROM main.generations WHERE at < ? AND base > 0 GROUP BY run",
    [before],
  );
  for (const { run, number } of kept) {
    // Each statement checks that the key is still this run's: SQLite gives a deleted run's key to the next run.
    const base = "(SELECT base FROM main.generations WHERE run = ? AND number = ? AND at < ?)";
    const values = [run, run, number, before];
    const first = "(SELECT min(seq) FROM main.journal WHERE run = ?)";
    const asked = `SELECT id FROM main.questions WHERE run = ? AND seq <= ${base}`;
    await sql.write(`DELETE FROM main.outbox WHERE subject IN (${asked})`, values);
    for (const table of ["questions", "checkpoints"])
      await sql.write(`DELETE FROM main.${table} WHERE run = ? AND seq <= ${base}`, values);
    await sql.write(
      `DELETE FROM main.content_uses WHERE run = (SELECT id FROM main.runs WHERE key = ?) AND ${base} > 0 AND generation < ?`,
      [...values, number],
    );
    // A generation's row goes before its entries, so that no reader finds part of one.
    await sql.write(`DELETE FROM main.generations WHERE run = ? AND base > 0 AND base < ${base}`, values);
    const oldest = `SELECT seq FROM main.journal WHERE run = ? AND seq <= ${base} AND seq > ${first} ORDER BY seq LIMIT ${AT_ONCE}`;
    const statement = `DELETE FROM main.journal WHERE run = ? AND seq IN (${oldest}) RETURNING 1`;
    while ((await sql.write(statement, [run, ...values, run])).length === AT_ONCE);
  }
}
