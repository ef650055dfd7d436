// The ids of what has been erased. Each is remembered before its row goes, so no moment finds it free.
import type { IdState } from "../../kernel/store.js";
import type { Sql } from "../backend.js";
import { columnText } from "../rows.js";
import { isUpgraded } from "../schema/current.js";
import { erasedHash, type IdKind } from "./hash.js";

export async function rememberIds(sql: Sql, kind: IdKind, ids: readonly string[]): Promise<void> {
  if (ids.length === 0) return;
  const hashes = sql.dialect === "sqlite" ? "json_each(?)" : "json_array_elements_text(?)";
  await sql.write(`INSERT INTO main.erased_ids SELECT value FROM ${hashes} WHERE true ON CONFLICT DO NOTHING`, [
    JSON.stringify(ids.map((id) => erasedHash(kind, id)).sort()),
  ]);
}

export async function readIdState(sql: Sql, run: string): Promise<IdState> {
  const id = columnText(run);
  const [erased, ...values] = (await isUpgraded(sql))
    ? ["(SELECT 'erased' FROM main.erased_ids WHERE hash = ?)", erasedHash("run", id)]
    : ["NULL"];
  const [row] = await sql.lookUp<{ state: IdState }>(
    `SELECT coalesce((SELECT 'taken' FROM main.runs WHERE id = ?), ${erased}, 'free') AS state`,
    [id, ...values],
  );
  return row?.state ?? "free";
}
