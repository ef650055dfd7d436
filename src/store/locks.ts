import type { Locks, LockWait } from "../kernel/locks.js";
import type { Sql } from "./backend.js";
import { type Holder, hasDied } from "./holder.js";
import { renewal } from "./leases.js";
import { type LockRow, lockKeyOf, lockName } from "./rows.js";
import { isUpgraded } from "./schema/current.js";
import { HELD, SUPERSEDED, WAITING } from "./schema/lock-states.js";

const CAN_MOVE = `(status = 'running' OR wake_at <= ?
  OR EXISTS (SELECT 1 FROM main.locks WHERE run = own.run AND state = ${WAITING}))`;

export function locksOn(sql: Sql): Locks {
  const ids = async (text: string, ...values: (string | number)[]): Promise<string[]> =>
    (await sql.read<{ id: string }>(text, values)).map(({ id }) => id);
  return {
    waitOf: (run, most) => readWait(sql, run, most),
    front: (lock, horizon) =>
      ids(
        `SELECT id FROM main.locks AS own JOIN main.runs ON key = run
         WHERE name = ? AND state IN (${SUPERSEDED}, ${HELD}) ${horizon === undefined ? "" : `AND ${CAN_MOVE}`}`,
        lockName(sql.cipher, lock),
        ...(horizon === undefined ? [] : [Math.floor(horizon)]),
      ),
    waiting: (lock, runs) =>
      ids(
        `SELECT id FROM main.runs WHERE ${sql.listed("id")} AND ? = (
           SELECT max(name) FROM main.locks WHERE run = key AND state = ${WAITING})`,
        JSON.stringify(runs),
        lockName(sql.cipher, lock),
      ),
    async hasWorker() {
      const query = `SELECT id, host, pid FROM main.holders WHERE works = 1 AND expires_at > ${sql.now}`;
      return (await sql.read<Holder>(query, [])).some((worker) => !hasDied(worker));
    },
  };
}

/** Tells other processes that they may leave a queue to this one. */
export async function markAsWorker(sql: Sql, holder: Holder): Promise<void> {
  const { text, values } = renewal(sql, holder);
  await sql.write(text, values);
  await sql.write("UPDATE main.holders SET works = 1 WHERE id = ?", [holder.id]);
}

/** `run + 0` keeps PostgreSQL from looking for the oldest holder through the rows of all locks, in order of run. */
async function readWait(sql: Sql, run: string, most: number): Promise<LockWait | undefined> {
  if (!(await isUpgraded(sql))) return undefined;
  const [row] = await sql.lookUp<{ name: string; state: number; ahead: number; behind: string | null; locks: string }>(
    `SELECT name, state, (SELECT locks FROM main.runs WHERE key = own.run) AS locks,
       (SELECT count(*) FROM (
          SELECT 1 FROM main.locks WHERE name = own.name AND state = ${WAITING} AND (rank, run) < (own.rank, own.run)
          ORDER BY rank, run LIMIT ?) AS earlier) AS ahead,
       (SELECT id FROM main.runs WHERE key = (
          SELECT min(run + 0) FROM main.locks WHERE name = own.name AND state = ${HELD})) AS behind
     FROM main.locks AS own WHERE run = (SELECT key FROM main.runs WHERE id = ?) AND state <> ${HELD}
     ORDER BY step LIMIT 1`,
    [most, run],
  );
  if (!row) return undefined;
  const place = row.state === WAITING && row.ahead < most ? row.ahead + 1 : null;
  const locks: LockRow[] = JSON.parse(row.locks);
  const sealed = locks.find(({ name }) => name === row.name)?.key;
  const named = sealed && { key: JSON.parse(sql.cipher.open("runs.locks", [row.name], sealed)) };
  return { ...lockKeyOf(row.name), ...named, place, behind: row.behind ?? undefined };
}
