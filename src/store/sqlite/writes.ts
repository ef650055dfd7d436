// The writes that share a commit. postgres/functions.ts has their twins, and one contract suite holds both.

import type { Appended, Claimed } from "../../kernel/commits.js";
import type { RunStatus } from "../../kernel/run.js";
import { hasEnded } from "../../kernel/store.js";
import type { ClaimRequest, WithMailRows } from "../backend.js";
import type { DecideRow, NewSignalRow } from "../messages.js";
import type { AppendRow, MoveRow } from "../rows.js";
import { currentGeneration } from "../schema/generations.js";
import type { Connection } from "./connection.js";
import { deliver, readInbox } from "./inbox.js";
import { enterLocks, leaveLocks, reenterLocks, refusal, supersede } from "./locks.js";

type Head = readonly [key: number, mail: number, hasLocks: number];

export function append(connection: Connection, holder: string, row: AppendRow): WithMailRows<Appended> {
  const { at, entries, usage, release, generation } = row;
  const locks = row.create?.locks;
  const refused = locks && refusal(connection, row.run, locks);
  if (refused) return refused;
  const head = row.create
    ? create(connection, holder, row, row.create)
    : connection.tuple<Head>(
        "SELECT key, mail, locks IS NOT NULL FROM runs WHERE id = ? AND holder = ? AND epoch = ?",
        row.run,
        holder,
        row.epoch,
      );
  if (!head) return { type: row.create ? "exists" : "stale" };
  const { 0: key, 1: posted, 2: hasLocks } = head;

  if (entries) connection.sql("INSERT INTO journal VALUES (?, ?, ?, ?)").run(key, row.last, at, entries);
  if (generation) {
    const { number, base, start } = generation;
    connection.sql("INSERT INTO generations VALUES (?, ?, ?, ?)").run(key, number, base, at);
    if (start) connection.sql("INSERT INTO journal VALUES (?, ?, ?, ?)").run(key, base + 1, at, start);
  }
  if (row.raised || row.withdrawn || row.notices) updateQuestions(connection, key, row);
  if (row.recoveries) {
    const { count, limit, crashed, isolated } = row.recoveries;
    connection
      .sql("UPDATE runs SET recoveries = ?, recovery_limit = ?, crashed = ?, isolated = ? WHERE key = ?")
      .run(count, limit, Number(crashed), Number(isolated), key);
  }
  if (row.read > 0) connection.sql("DELETE FROM inbox WHERE run = ? AND number <= ?").run(key, row.read);
  const mail = posted > row.read ? readInbox(connection, key) : [];

  const released = release !== undefined && (mail.length === 0 || release.ended || generation?.start !== undefined);
  if (released) {
    connection
      .sql(`UPDATE runs SET holder = NULL, wake_at = ?, status = ?, updated_at = ?, usage = coalesce(?, usage),
            error = ?, output = ?, undo = ? WHERE key = ?`)
      .run(release.wakeAt, release.status, at, usage, release.error, release.output, release.undo ?? null, key);
    if (release.sources) connection.sql("UPDATE runs SET sources = ? WHERE key = ?").run(release.sources, key);
    if (release.held) connection.sql("UPDATE runs SET held = ? WHERE key = ?").run(release.held, key);
  } else if (usage !== null)
    connection.sql("UPDATE runs SET usage = ?, updated_at = ? WHERE key = ?").run(usage, at, key);
  if (hasLocks && release?.ended) leaveLocks(connection, key);
  else if (locks) {
    supersede(connection, row.run, locks);
    if (enterLocks(connection, key, locks) && released)
      connection.sql("UPDATE runs SET status = 'running', wake_at = ? WHERE key = ?").run(at, key);
  }
  return { type: "appended", released, bytes: row.bytes, mail };
}

function updateQuestions(connection: Connection, run: number, { last, raised, withdrawn, notices }: AppendRow): void {
  for (const { id, correlation, question, terms, kind, asked, expires, overdue } of raised ?? []) {
    connection
      .sql(`INSERT INTO questions (id, run, correlation, question, terms, seq, kind, asked_at, expires_at, overdue_at)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`)
      .run(id, run, correlation, question, terms, last, kind, asked, expires, overdue);
  }
  for (const id of withdrawn ?? [])
    connection.sql("UPDATE questions SET state = 'withdrawn' WHERE id = ? AND state = 'open'").run(id);
  for (const { announcer, subject, body } of notices ?? [])
    connection.sql("INSERT INTO outbox (announcer, subject, body) VALUES (?, ?, ?)").run(announcer, subject, body);
}

function create(
  connection: Connection,
  holder: string,
  { run, at }: AppendRow,
  { workflow, hash, definition, session, user, family, parent, labels, locks }: NonNullable<AppendRow["create"]>,
): Head | undefined {
  const { changes, lastInsertRowid } = connection
    .sql(`INSERT OR IGNORE INTO runs (id, holder, epoch, status, workflow, hash, session, user, family, parent, labels, locks,
            started_at, updated_at) VALUES (?, ?, 1, 'running', ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`)
    .counted(
      run,
      holder,
      workflow,
      hash,
      session,
      user,
      family,
      parent ?? null,
      labels ?? null,
      locks ? JSON.stringify(locks) : null,
      at,
      at,
    );
  if (changes === 0) return undefined;
  if (labels)
    connection
      .sql("INSERT INTO run_labels SELECT key || '=' || value, ? FROM json_each(?)")
      .run(Number(lastInsertRowid), labels);
  keepDefinition(connection, hash, definition);
  return [Number(lastInsertRowid), 0, locks ? 1 : 0];
}

function keepDefinition(connection: Connection, hash: string, definition: string | (() => string)): void {
  if (!connection.isFirstInCommit(hash) || connection.tuple("SELECT 1 FROM definitions WHERE hash = ?", hash)) return;
  const body = typeof definition === "string" ? definition : definition();
  connection.sql("INSERT INTO definitions VALUES (?, ?)").run(hash, body);
}

type ClaimRow = readonly [
  key: number,
  epoch: number,
  mail: number,
  holder: string | null,
  wakeAt: number | null,
  status: RunStatus,
  hash: string,
  startedAt: number,
  family: string | null,
  recoveries: number,
  limit: number | null,
  crashed: number,
  isolated: number,
];

export function claim(
  connection: Connection,
  me: string,
  request: ClaimRequest,
  gone: string | null,
): WithMailRows<Claimed> {
  if (request.decision && !decide(connection, request.decision)) return { type: "lost" };
  const row = connection.tuple<ClaimRow>(
    `SELECT key, epoch + 1, mail, holder, wake_at, status, hash, started_at, family,
       recoveries, recovery_limit, crashed, isolated FROM runs WHERE id = ?`,
    request.run,
  );
  if (!row) return { type: "missing" };
  const [key, epoch, posted, holder, wakeAt, was, hash, startedAt, family, before, limit, crashed, isolated] = row;
  if (holder !== null && holder !== me && holder !== gone) return { type: "held", holder };
  const due = was === "running" || (was === "waiting" && wakeAt !== null && wakeAt <= request.horizon);
  if (!due && !(request.revive && was === "failed")) return { type: "idle" };
  const count = holder === null || holder === me ? before : before + 1;
  connection
    .sql(
      "UPDATE runs SET holder = ?, epoch = ?, status = 'running', wake_at = NULL, held = NULL, recoveries = ? WHERE key = ?",
    )
    .run(me, epoch, count, key);
  const recoveries = { count, limit, crashed: crashed === 1, isolated: isolated === 1 };
  if (was === "failed") reenterLocks(connection, key);
  const mail = posted > 0 ? readInbox(connection, key) : [];
  return {
    type: "claimed",
    epoch,
    hash,
    startedAt,
    recovered: holder !== null,
    recoveries,
    was,
    related: family !== null,
    mail,
  };
}

export interface ReleaseRow {
  readonly run: string;
  readonly status: RunStatus;
  readonly held: string | undefined;
}

export function release(connection: Connection, holder: string, { run, status, held }: ReleaseRow): void {
  const [row] = connection
    .sql("UPDATE runs SET holder = NULL, wake_at = ?, status = ?, held = ? WHERE id = ? AND holder = ? RETURNING key")
    .all(status === "failed" ? null : 0, status, held ?? null, run, holder);
  if (row && hasEnded(status)) leaveLocks(connection, row.key);
}

export function migrate(connection: Connection, holder: string, row: MoveRow): boolean {
  const taken = connection
    .sql(`UPDATE runs SET holder = ?, epoch = epoch + 1, held = NULL, hash = ?
          WHERE id = ? AND status = 'waiting' AND NOT EXISTS (SELECT 1 FROM inbox WHERE run = key)
            AND (SELECT max(seq) FROM journal WHERE run = key) = ? RETURNING epoch`)
    .all(holder, row.hash, row.run, row.after)[0];
  if (!taken) return false;
  keepDefinition(connection, row.hash, row.definition);
  append(connection, holder, { ...row, epoch: taken.epoch });
  return true;
}

export function decide(
  connection: Connection,
  { id, seen, state, decision, answer, message, signal }: DecideRow,
): boolean {
  const row = connection.tuple<[run: number, mail: number, question: number, votes: number, status: RunStatus]>(
    `SELECT runs.key, mail + 1, questions.key, votes, status FROM questions JOIN runs ON runs.key = run
     WHERE questions.id = ? AND state = 'open'`,
    id,
  );
  if (!row) return false;
  const [run, number, key, votes, status] = row;
  if (hasEnded(status)) {
    // Whoever loses reads the question again, and must not find it open for ever.
    connection.sql("UPDATE questions SET state = 'withdrawn' WHERE key = ?").run(key);
    return false;
  }
  if (seen !== undefined && seen !== votes) return false;
  const use = "UPDATE signals SET body = NULL WHERE id = ? AND body IS NOT NULL";
  if (signal !== undefined && connection.sql(use).counted(signal).changes === 0) return false;
  const added = decision ? `${votes > 0 ? "," : ""}${decision}` : "";
  connection
    .sql("UPDATE questions SET state = ?, votes = ?, decisions = decisions || ? WHERE key = ?")
    .run(state, decision ? votes + 1 : votes, added, key);
  if (answer) connection.sql("INSERT INTO answers VALUES (?, ?, ?, ?)").run(key, votes, answer.person, answer.at);
  deliver(connection, [run, number], message);
  return true;
}

export function keepSignal(connection: Connection, { id, correlation, body, erasedAs }: NewSignalRow): boolean {
  const { changes } = connection
    .sql(`INSERT OR IGNORE INTO signals (id, correlation, kept_at, body)
          SELECT ?, ?, ?, ? WHERE NOT EXISTS (SELECT 1 FROM erased_ids WHERE hash IN (?, ?))`)
    .counted(id, correlation, Date.now(), body, ...erasedAs);
  return changes > 0;
}

export function keepContent(connection: Connection, run: string, hash: string, bytes: Uint8Array): void {
  const generation = currentGeneration("number", "(SELECT key FROM runs WHERE id = ?1)");
  connection.sql(`INSERT OR REPLACE INTO content_uses VALUES (?1, ?2, ${generation})`).run(run, hash);
  // The driver binds an empty array as null.
  connection.sql("INSERT OR IGNORE INTO contents VALUES (?, coalesce(?, x''))").run(hash, bytes);
}
