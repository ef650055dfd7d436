import type { UndoReport } from "../kernel/run.js";
import type { Prune, Pruned, Value } from "../kernel/store.js";
import type { Backend } from "./backend.js";
import { rememberIds } from "./erasure/ids.js";
import { pruneGenerations } from "./generations.js";
import { isUpgraded } from "./schema/current.js";
import { keyAbove, windowsOf } from "./search/windows.js";

/** Runs deleted in one commit, so that other writers never wait long. */
const AT_ONCE = 200;

/** An unfinished run rebuilds its conversation from the earlier runs of its session whenever it is replayed. */
const isOld = (run: string): string => `${run}.status IN ('completed', 'failed', 'cancelled') AND ${run}.updated_at < ?
  AND NOT EXISTS (
    SELECT 1 FROM main.runs AS later WHERE later.session = ${run}.session AND later.status IN ('running', 'waiting')
      AND coalesce(later."user", '') = coalesce(${run}."user", ''))`;

/** A run that can go on, or be forked, must know what its sibling forks have done, so a fork group goes together. */
const OLD = `${isOld("runs")} AND NOT EXISTS (
  SELECT 1 FROM main.runs AS sibling WHERE sibling.family = runs.family AND NOT (${isOld("sibling")}))`;

type Status = "completed" | "failed" | "cancelled";

interface OldRun {
  readonly key: number;
  readonly id: string;
  readonly status: Status;
  readonly family: string | null;
  readonly undo: string | null;
}

/** A trigger deletes what belongs to each run. */
export async function prune(backend: Backend, { before, dryRun, remember, signal }: Prune): Promise<Pruned> {
  const pruned = { completed: 0, failed: 0, cancelled: 0 };
  const kept: string[] = [];
  const end = await keyAbove(backend, { until: before });
  const columns = `key, id, status, family, ${(await isUpgraded(backend)) ? "undo" : "NULL AS undo"}`;
  for (let cursor = 0; !signal?.aborted; ) {
    const old = await backend.read<OldRun>(
      `SELECT ${columns} FROM main.runs WHERE key > ? AND key < ? AND ${OLD} ORDER BY key LIMIT ${AT_ONCE}`,
      [cursor, end, before, before],
    );
    const last = old.at(-1)?.key;
    if (last === undefined) break;
    const owing = new Set(old.filter((run) => owesUndo(backend, run)));
    const groups = await groupsThatOwe(backend, columns, old);
    const found = old.filter((run) => !owing.has(run) && !groups.has(run.family));
    for (const { id } of owing) kept.push(id);
    const ids = found.map(({ id }) => id);
    if (remember && !dryRun) await rememberIds(backend, "run", ids);
    // The condition is tested again, since a failed run may have been resumed by now.
    const statement = `DELETE FROM main.runs WHERE key > ? AND key <= ? AND ${backend.listed("id || ''")} AND ${OLD} RETURNING status`;
    const values = [cursor, last, JSON.stringify(ids), before, before];
    for (const { status } of dryRun ? found : await backend.write<{ status: Status }>(statement, values))
      pruned[status]++;
    cursor = last;
  }
  const result = { ...pruned, ...(kept.length > 0 && { kept }) };
  if (dryRun || signal?.aborted) return result;
  await pruneGenerations(backend, before);
  // A signal that nothing has used may be meant for a question that an old, unfinished run has yet to ask.
  await backend.write(
    `DELETE FROM main.signals WHERE kept_at < ? AND (body IS NULL OR NOT EXISTS (
       SELECT 1 FROM main.runs WHERE status IN ('running', 'waiting') AND started_at < ?))`,
    [before, before],
  );
  await forgetUnstarted(backend);
  await collectUnused(backend);
  await (await import("./evals.js")).pruneEvals(backend, before);
  return result;
}

/**
 * A message's files are stored just before its run, so a crash in between leaves them to a run that does not exist. So
 * does a start that is under way. One prune therefore marks them, with the generation -1, and the next deletes them.
 */
async function forgetUnstarted(backend: Backend): Promise<void> {
  const unstarted = "NOT EXISTS (SELECT 1 FROM main.runs WHERE id = content_uses.run)";
  if ((await backend.read(`SELECT 1 FROM main.content_uses WHERE ${unstarted} LIMIT 1`, [])).length === 0) return;
  await backend.write(`DELETE FROM main.content_uses WHERE generation = -1 AND ${unstarted}`, []);
  await backend.write(`UPDATE main.content_uses SET generation = -1 WHERE ${unstarted}`, []);
}

/** Such a run is the only record of what still stands. The report may be encrypted, so SQL cannot tell. */
function owesUndo({ cipher }: Backend, { id, status, undo }: OldRun): boolean {
  if (status !== "failed" || undo === null) return false;
  const report: UndoReport = JSON.parse(cipher.open("runs.undo", [id], undo));
  return report.owed === true;
}

/** The fork groups of these runs in which any run owes an undo. That undo looks at what its siblings rely on. */
async function groupsThatOwe(backend: Backend, columns: string, runs: readonly OldRun[]): Promise<Set<string | null>> {
  const groups = runs.flatMap(({ family }) => family ?? []);
  if (groups.length === 0) return new Set();
  const query = `SELECT ${columns} FROM main.runs WHERE ${backend.listed("family")}`;
  const siblings = await backend.read<OldRun>(query, [JSON.stringify(groups)]);
  return new Set(siblings.filter((run) => owesUndo(backend, run)).map(({ family }) => family));
}

const UNUSED_CONTENT =
  "FROM main.contents WHERE NOT EXISTS (SELECT 1 FROM main.content_uses AS uses WHERE uses.hash = contents.hash)";

/** Deletes the definitions and the content that no run uses. No run can start meanwhile, so it looks first whether there are any. */
export async function collectUnused(backend: Backend): Promise<void> {
  const definitions = await hasUnusedDefinition(backend);
  const content = (await backend.read(`SELECT 1 ${UNUSED_CONTENT} LIMIT 1`, [])).length > 0;
  await backend.collect([
    ...(definitions ? ["DELETE FROM main.definitions WHERE hash NOT IN (SELECT DISTINCT hash FROM main.runs)"] : []),
    ...(content ? [`DELETE ${UNUSED_CONTENT}`] : []),
  ]);
}

async function hasUnusedDefinition(backend: Backend): Promise<boolean> {
  const hashes = async (text: string, values: readonly Value[]): Promise<string[]> =>
    (await backend.read<{ hash: string }>(text, values)).map(({ hash }) => hash);
  const unseen = new Set(await hashes("SELECT hash FROM main.definitions", []));
  for await (const { text, values } of windowsOf(backend, {})) {
    if (unseen.size === 0) break;
    for (const hash of await hashes(`SELECT DISTINCT hash ${text}`, values)) unseen.delete(hash);
  }
  return unseen.size > 0;
}
