// The writes of the lock by key. postgres/locks.ts has their twins, and one contract suite holds both.

import type { Appended } from "../../kernel/commits.js";
import type { Message } from "../../kernel/journal/entries.js";
import type { LockRow } from "../rows.js";
import { BLOCKED, HELD, SUPERSEDED, WAITING } from "../schema/lock-states.js";
import type { Connection } from "./connection.js";
import { notify } from "./inbox.js";

const ID = "(SELECT id FROM runs WHERE key = run)";

/** The answer to a new run that would rather be refused than wait, if it would have to wait. */
export function refusal(
  connection: Connection,
  id: string,
  locks: readonly LockRow[],
): Exclude<Appended, { type: "appended" }> | undefined {
  for (const [step, { name, concurrency, busy }] of locks.entries()) {
    if (busy !== "refuse") continue;
    const others = connection
      .sql(`SELECT ${ID} AS id FROM locks WHERE name = ? AND state > ${SUPERSEDED} ORDER BY state DESC LIMIT ?`)
      .all(name, concurrency);
    if (others.length < concurrency) continue;
    if (connection.tuple("SELECT 1 FROM runs WHERE id = ?", id)) return { type: "exists" };
    return { type: "busy", lock: step, behind: others[0].id };
  }
  return undefined;
}

/** Cancels the oldest runs of each lock that the new run `by` supersedes. */
export function supersede(connection: Connection, by: string, locks: readonly LockRow[]): void {
  for (const { name, concurrency, busy } of locks) {
    if (busy !== "supersede") continue;
    const older = connection
      .sql(`SELECT run, step, ${ID} AS id FROM locks WHERE name = ? AND state > ${SUPERSEDED}
            ORDER BY run DESC LIMIT -1 OFFSET ?`)
      .all(name, concurrency - 1);
    for (const { run, step, id } of older) {
      connection
        .sql(`UPDATE locks SET state = ${SUPERSEDED} WHERE run = ? AND step = ? AND state < ${HELD}`)
        .run(run, step);
      notify(connection, id, { type: "run.cancelled", by });
    }
  }
}

/** Gives a new or resumed run its places. True if it holds all of its locks at once. */
export function enterLocks(connection: Connection, run: number, locks: readonly LockRow[]): boolean {
  for (const [step, { name, rank, concurrency }] of locks.entries()) {
    connection
      .sql("INSERT INTO locks VALUES (?, ?, ?, ?, ?, ?)")
      .run(run, step, name, step === 0 ? WAITING : BLOCKED, rank, concurrency);
  }
  if (locks[0]) grant(connection, locks[0].name, run);
  return !connection.tuple(`SELECT 1 FROM locks WHERE run = ? AND state < ${HELD}`, run);
}

/** A failed run that is resumed only queues, whatever it did when it was new. */
export function reenterLocks(connection: Connection, run: number): void {
  const [locks] = connection.tuple<[string | null]>("SELECT locks FROM runs WHERE key = ?", run) ?? [];
  if (locks) enterLocks(connection, run, JSON.parse(locks));
}

/** Call in every commit that ends a run which has locks. */
export function leaveLocks(connection: Connection, run: number): void {
  const left = connection.sql("DELETE FROM locks WHERE run = ? RETURNING name, step").all(run);
  // In order, so that the run which gets an earlier lock is in the queue of a later one when that is granted.
  for (const { name } of left.sort((one, other) => one.step - other.step)) grant(connection, name, run);
}

const GRANTED: Message = { type: "lock.granted" };

/** Gives a lock to the runs that are next, while it has room. Each is woken when it has all of its locks, unless it is `awake`. */
function grant(connection: Connection, name: string, awake: number): void {
  for (;;) {
    const next = connection.tuple<[run: number, step: number, id: string, room: number]>(
      `SELECT run, step, ${ID}, concurrency - (SELECT count(*) FROM locks WHERE name = ?1 AND state = ${HELD})
       FROM locks WHERE name = ?1 AND state = ${WAITING} ORDER BY rank, run LIMIT 1`,
      name,
    );
    if (!next || next[3] <= 0) return;
    const [run, step, id] = next;
    connection.sql(`UPDATE locks SET state = ${HELD} WHERE run = ? AND step = ?`).run(run, step);
    const [later] = connection
      .sql(`UPDATE locks SET state = ${WAITING} WHERE run = ? AND step = ? AND state = ${BLOCKED} RETURNING name`)
      .all(run, step + 1);
    if (later) grant(connection, later.name, awake);
    else if (run !== awake) notify(connection, id, GRANTED);
  }
}
