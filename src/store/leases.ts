import type { Sql } from "./backend.js";
import { type Holder, hasDied } from "./holder.js";

/**
 * The statement that enlists a holder or renews it, with its values. One that finds that it missed two beats is wary
 * for two more: see `goneAmong`.
 */
export function renewal({ now }: Pick<Sql, "now">, holder: Holder): { text: string; values: (string | number)[] } {
  const { id, host, pid, lease, beat } = holder;
  return {
    text: `INSERT INTO main.holders AS holder (id, host, pid, expires_at) VALUES (?, ?, ?, ${now} + ?)
           ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at, wary_until =
             CASE WHEN holder.expires_at < excluded.expires_at - ? THEN ${now} + ? ELSE holder.wary_until END`,
    values: [id, host, pid, lease, 3 * beat, 2 * beat],
  };
}

interface HolderRow extends Pick<Holder, "id" | "host" | "pid"> {
  readonly expires_at: number;
  readonly wary_until: number;
  readonly now: number;
  readonly started: number;
}

/**
 * The holders, of those named, whose runs may be taken: they have resigned, died, or let their lease expire.
 *
 * When the database was out of reach, every lease has expired and nobody is dead. So expiry counts only once the others
 * have had two beats to renew, after the server's start and after any gap in the judge's own heartbeat.
 */
export async function goneAmong(sql: Sql, judge: Holder, ids: readonly string[]): Promise<string[]> {
  const others = ids.filter((id) => id !== judge.id);
  if (others.length === 0) return [];
  const rows = await sql.read<HolderRow>(
    `SELECT id, host, pid, expires_at, wary_until, ${sql.now} AS now, ${sql.started} AS started
     FROM main.holders WHERE ${sql.listed("id")}`,
    [JSON.stringify([judge.id, ...others])],
  );
  const byId = new Map(rows.map((row) => [row.id, row]));
  const own = byId.get(judge.id);
  const wary = own !== undefined && (own.now < own.wary_until || own.expires_at - own.now < 2 * judge.beat);
  return others.filter((id) => {
    const row = byId.get(id);
    if (!row || hasDied(row)) return true;
    return row.expires_at <= row.now && !wary && row.now >= row.started + 2 * judge.beat;
  });
}

/** Every holder that has a run. It hops through the index, so it costs the same however many runs each has. */
export const HOLDERS_OF_RUNS = `WITH RECURSIVE held (id) AS (
    SELECT min(holder) FROM main.runs WHERE holder IS NOT NULL
    UNION ALL SELECT (SELECT min(holder) FROM main.runs WHERE holder > held.id) FROM held WHERE held.id IS NOT NULL)
  SELECT id FROM held WHERE id IS NOT NULL`;

/** Runs that need a holder, except those whose id or definition is `shunned`. Those of the gone come first. */
export async function dueRuns(
  sql: Sql,
  judge: Holder,
  { now, limit, shunned }: { now: number; limit: number; shunned: readonly string[] },
): Promise<string[]> {
  const holders = await sql.read<{ id: string }>(HOLDERS_OF_RUNS, []);
  const gone = await goneAmong(
    sql,
    judge,
    holders.map(({ id }) => id),
  );
  const wanted = `NOT ${sql.listed("id")} AND NOT ${sql.listed("hash")}`;
  const list = JSON.stringify(shunned);
  const select = (where: string, value: string | number, order: string): Promise<{ id: string }[]> =>
    sql.read(`SELECT id FROM main.runs WHERE ${where} AND ${wanted} ${order} LIMIT ?`, [value, list, list, limit]);
  const orphans = await Promise.all(gone.map((holder) => select("holder = ?", holder, "")));
  const woken = await select("wake_at <= ?", Math.floor(now), "ORDER BY wake_at, key");
  return [...orphans.flat(), ...woken].slice(0, limit).map(({ id }) => id);
}
