import type { Database, UseDatabase, Value } from "../kernel/store.js";
import type { EvalReport, RowResult } from "../schema/eval-results.js";
import { columnText } from "./rows.js";

export interface RowFilter {
  readonly only?: "changed" | "failed" | undefined;
  /** The number of the last row that the reader has. */
  readonly after?: number | undefined;
  readonly limit: number;
}

/** Evals' reports and rows, and the model calls that they have paid for. Times are in milliseconds since 1970. */
export class EvalStore {
  constructor(private readonly use: UseDatabase) {}

  /** The response that was saved for a request, at or after `since`. */
  call(key: string, since: number): Promise<string | undefined> {
    return this.use(true, async (sql) => {
      const hash = sql.cipher.hash("eval-call", key);
      const [found] = await sql.read<{ body: string }>("SELECT body FROM main.eval_calls WHERE hash = ? AND at >= ?", [
        hash,
        since,
      ]);
      return found && sql.cipher.open("eval_calls.body", [hash], found.body);
    });
  }

  saveCall(key: string, run: string | undefined, response: string): Promise<unknown> {
    return this.#write((sql) => {
      const hash = sql.cipher.hash("eval-call", key);
      const values = { hash, at: Date.now(), body: sql.cipher.seal("eval_calls.body", [hash], response) };
      return insert(
        sql,
        "eval_calls",
        values,
        run,
        "ON CONFLICT (hash) DO UPDATE SET at = excluded.at, body = excluded.body",
      );
    });
  }

  /** An eval is listed once it has a report. Until then this row is only for pruning to find. */
  begin(id: string, at: number): Promise<unknown> {
    return this.#write((sql) => sql.write("INSERT INTO main.evals (id, at) VALUES (?, ?)", [id, at]));
  }

  addRows(id: string, rows: readonly RowResult[]): Promise<unknown> {
    return this.#write((sql) =>
      Promise.all(
        rows.map((row) => {
          const { number, changed, failed, run } = row;
          const body = sql.cipher.seal("eval_rows.body", [id, number], JSON.stringify(row));
          return insert(
            sql,
            "eval_rows",
            { eval: id, number, changed: Number(changed), failed: Number(failed), body },
            run ?? undefined,
          );
        }),
      ),
    );
  }

  finish(report: EvalReport): Promise<unknown> {
    return this.#write((sql) => {
      const sealed = sql.cipher.seal("evals.report", [report.id], JSON.stringify(report));
      return sql.write("UPDATE main.evals SET report = ? WHERE id = ?", [sealed, report.id]);
    });
  }

  /** Newest first. `after` is the id of the last that the reader has. */
  list(limit: number, after?: string): Promise<EvalReport[]> {
    const older = after === undefined ? "" : "AND (at, id) < (SELECT at, id FROM main.evals WHERE id = ?)";
    return this.#reports(
      `${older} ORDER BY at DESC, id DESC LIMIT ?`,
      after === undefined ? [limit] : [columnText(after), limit],
    );
  }

  async get(id: string): Promise<EvalReport | undefined> {
    return (await this.#reports("AND id = ?", [columnText(id)]))[0];
  }

  rows(id: string, { only, after = 0, limit }: RowFilter): Promise<RowResult[]> {
    return this.use(false, async (sql) => {
      const chosen = { changed: "AND changed = 1", failed: "AND failed = 1", all: "" }[only ?? "all"];
      const text = `SELECT number, body FROM main.eval_rows WHERE eval = ? AND number > CAST(? AS bigint) ${chosen} ORDER BY number LIMIT ?`;
      const found = await sql.read<{ number: number; body: string }>(text, [id, after, limit]);
      return found.map(({ number, body }) => JSON.parse(sql.cipher.open("eval_rows.body", [id, number], body)));
    });
  }

  #reports(clauses: string, values: readonly Value[]): Promise<EvalReport[]> {
    return this.use(false, async (sql) => {
      const found = await sql.read<{ id: string; report: string }>(
        `SELECT id, report FROM main.evals WHERE report IS NOT NULL ${clauses}`,
        values,
      );
      return found.map(({ id, report }) => JSON.parse(sql.cipher.open("evals.report", [id], report)));
    });
  }

  #write(write: (sql: Database) => Promise<unknown>): Promise<unknown> {
    return this.use(true, (sql) => sql.cipher.whenCurrent(() => write(sql)));
  }
}

/** What comes from a run that has been erased meanwhile is not stored. */
function insert(
  sql: Database,
  table: string,
  row: Record<string, Value>,
  run: string | undefined,
  onConflict = "",
): Promise<unknown> {
  const [columns, values] = [Object.keys(row), Object.values(row)];
  const places = columns.map(() => "?").join(", ");
  const source = run === undefined ? `VALUES (${places}, NULL)` : `SELECT ${places}, key FROM main.runs WHERE id = ?`;
  const text = `INSERT INTO main.${table} (${columns.join(", ")}, run) ${source} ${onConflict}`;
  return sql.write(text, run === undefined ? values : [...values, run]);
}

/** Deletes the evals that began before a time, and the calls that were saved before it. */
export async function pruneEvals(sql: Database, before: number): Promise<void> {
  for (const { id } of await sql.read<{ id: string }>("SELECT id FROM main.evals WHERE at < ?", [before])) {
    await sql.write("DELETE FROM main.eval_rows WHERE eval = ?", [id]);
    await sql.write("DELETE FROM main.evals WHERE id = ?", [id]);
  }
  await sql.write("DELETE FROM main.eval_calls WHERE at < ?", [before]);
}
