import type { Checkpoint } from "../kernel/store.js";
import type { Sql } from "./backend.js";
import { currentGeneration } from "./schema/generations.js";

/** It does not replace a later one, nor go to another run that has taken the id of a pruned one. */
export async function keepCheckpoint(sql: Sql, { run, startedAt, seq, tag, bytes }: Checkpoint): Promise<void> {
  await sql.write(
    `INSERT INTO main.checkpoints AS kept (run, seq, tag, bytes) SELECT key, ?, ?, ? FROM main.runs WHERE id = ? AND started_at = ?
     ON CONFLICT (run) DO UPDATE SET seq = excluded.seq, tag = excluded.tag, bytes = excluded.bytes WHERE kept.seq <= excluded.seq`,
    [
      seq,
      sql.cipher.hash("checkpoint", tag),
      sql.cipher.sealBytes("checkpoints.bytes", [run, seq], bytes),
      run,
      startedAt,
    ],
  );
}

/** That of an earlier generation is none. */
export async function readCheckpoint(sql: Sql, run: string, tag: string): Promise<Uint8Array | undefined> {
  const [row] = await sql.lookUp<{ seq: number; bytes: Uint8Array }>(
    `SELECT seq, bytes FROM main.checkpoints WHERE run = (SELECT key FROM main.runs WHERE id = ?) AND tag = ?
       AND seq > ${currentGeneration("base", "checkpoints.run")}`,
    [run, sql.cipher.hash("checkpoint", tag)],
  );
  return row && sql.cipher.openBytes("checkpoints.bytes", [run, row.seq], row.bytes);
}
