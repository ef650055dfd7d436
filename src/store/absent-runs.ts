import type { RunStatus } from "../kernel/run.js";
import { hasEnded } from "../kernel/store.js";
import { groupLackingCode } from "../worker/recovery/back-off.js";
import type { Sql } from "./backend.js";
import { GROUPS } from "./dispatch/set-aside.js";
import type { Holder } from "./holder.js";
import { goneAmong } from "./leases.js";

interface Row {
  readonly id: string;
  readonly status: RunStatus;
  readonly hash: string;
  readonly holder: string | null;
  readonly wake_at: number | null;
  readonly recoveries: number;
}

/** See `ThrottleStore.absent`. */
export async function absentRuns(
  sql: Sql,
  judge: Holder,
  { runs, late, now }: { runs: readonly string[]; late: readonly string[]; now: number },
): Promise<string[]> {
  const [rows, groups] = await Promise.all([
    sql.read<Row>(`SELECT id, status, hash, holder, wake_at, recoveries FROM main.runs WHERE ${sql.listed("id")}`, [
      JSON.stringify(runs),
    ]),
    sql.read<{ id: number }>(GROUPS, []),
  ]);
  const holders = rows.flatMap(({ holder }) => holder ?? []);
  const gone = await goneAmong(sql, judge, holders);
  const isAbsent = ({ id, status, hash, holder, wake_at, recoveries }: Row): boolean => {
    if (hasEnded(status)) return true;
    // A recovered run that has a holder may be running, or may be waiting to make its last attempt alone.
    if (holder !== null) return gone.includes(holder) || (recoveries > 0 && late.includes(id));
    if (recoveries > 0 || (wake_at ?? 0) < 0) return true;
    if ((wake_at ?? Infinity) > now && late.includes(id)) return true;
    // A worker that lacks the code of one run does not try the others of its definition, so they are never set aside.
    const lacking = groupLackingCode(sql.cipher.resolve(hash));
    return groups.some((group) => group.id === lacking);
  };
  return rows.filter(isAbsent).map(({ id }) => id);
}
