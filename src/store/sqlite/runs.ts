import type { Batch, Message } from "../../engine/entries.js";
import { NO_USAGE } from "../../engine/run.js";
import {
  type Append,
  type Appended,
  type Claim,
  type Claimed,
  hasEnded,
  type Mail,
  type NewRun,
  type RunFilter,
  type StoredRun,
} from "../../engine/store.js";
import { type Connection, conditions } from "./connection.js";
import type { Leases } from "./leases.js";
import { addNotices } from "./outbox.js";
import { trackQuestions } from "./questions.js";

interface Head {
  readonly key: number;
  readonly epoch: number;
  readonly mail: number;
  readonly holder: string | null;
}

export function append(connection: Connection, leases: Leases, write: Append): Appended {
  const { run, seq, at, entries, summary, release } = write;
  const head: Head | undefined = write.create
    ? create(connection, leases, write, write.create)
    : connection.sql("SELECT key, epoch, mail, holder FROM runs WHERE id = ?").get(run);
  if (write.create && !head) return { type: "exists" };
  if (head?.epoch !== write.epoch || head.holder === null) return { type: "stale" };

  const body = entries.length > 0 ? JSON.stringify(entries) : "";
  if (body !== "")
    connection.sql("INSERT INTO journal VALUES (?, ?, ?, ?)").run(head.key, seq + entries.length - 1, at, body);
  trackQuestions(connection, head.key, entries);
  addNotices(connection, write.notices);
  if (write.read > 0) connection.sql("DELETE FROM inbox WHERE run = ? AND number <= ?").run(head.key, write.read);
  const mail = head.mail > write.read ? readInbox(connection, head.key) : [];

  const usage = !summary || summary.usage === NO_USAGE ? null : JSON.stringify(summary.usage);
  const released = release !== undefined && summary !== undefined && (mail.length === 0 || hasEnded(summary.status));
  if (released) {
    connection
      .sql(
        "UPDATE runs SET holder = NULL, wake_at = ?, status = ?, updated_at = ?, usage = ?, error = ?, output = ? WHERE key = ?",
      )
      .run(
        release.wakeAt,
        summary.status,
        at,
        usage,
        JSON.stringify(summary.error),
        JSON.stringify(summary.output),
        head.key,
      );
  } else if (usage !== null)
    connection.sql("UPDATE runs SET usage = ?, updated_at = ? WHERE key = ?").run(usage, at, head.key);
  return { type: "appended", released, bytes: body.length, mail };
}

function create(connection: Connection, leases: Leases, { run, at }: Append, created: NewRun): Head | undefined {
  const { workflow, hash, definition, session = null, user = null } = created;
  const holder = leases.enlist();
  const { changes, lastInsertRowid } = connection
    .sql(`INSERT OR IGNORE INTO runs (id, holder, epoch, status, workflow, hash, session, user, started_at, updated_at)
          VALUES (?, ?, 1, 'running', ?, ?, ?, ?, ?, ?)`)
    .run(run, holder, workflow, hash, session, user, at, at);
  if (changes === 0) return undefined;
  if (!connection.sql("SELECT 1 FROM definitions WHERE hash = ?").get(hash)) {
    connection.sql("INSERT INTO definitions VALUES (?, ?)").run(hash, JSON.stringify(definition));
  }
  return { key: Number(lastInsertRowid), epoch: 1, mail: 0, holder };
}

export function claim(connection: Connection, leases: Leases, { run, after, horizon, revive }: Claim): Claimed {
  const row = connection.sql("SELECT key, epoch, mail, holder, wake_at, status, hash FROM runs WHERE id = ?").get(run);
  if (!row) return { type: "missing" };
  const { key, holder, status, hash } = row;
  if (holder !== null && holder !== leases.holder.id && leases.isAlive(holder)) return { type: "held" };
  const due = status === "running" || (status === "waiting" && row.wake_at !== null && row.wake_at <= horizon);
  if (!due && !(revive && status === "failed")) return { type: "idle" };
  const epoch = row.epoch + 1;
  connection
    .sql("UPDATE runs SET holder = ?, epoch = ?, status = 'running', wake_at = NULL WHERE key = ?")
    .run(leases.enlist(), epoch, key);
  const mail = row.mail > 0 ? readInbox(connection, key) : [];
  return {
    type: "claimed",
    epoch,
    hash,
    recovered: holder !== null,
    was: status,
    batches: readJournal(connection, run, after),
    mail,
  };
}

export function release(connection: Connection, run: string, epoch: number, status: string): void {
  const wakeAt = status === "failed" ? null : 0;
  connection
    .sql("UPDATE runs SET holder = NULL, wake_at = ?, status = ? WHERE id = ? AND epoch = ? AND holder IS NOT NULL")
    .run(wakeAt, status, run, epoch);
}

/** A run with no holder falls due at once. */
export function post(connection: Connection, run: string, message: Message): boolean {
  const row = connection
    .sql(`UPDATE runs SET mail = mail + 1, wake_at = iif(holder IS NULL, 0, NULL)
          WHERE id = ? AND status IN ('running', 'waiting') RETURNING key, mail`)
    .all(run)[0];
  if (row) connection.sql("INSERT INTO inbox VALUES (?, ?, ?)").run(row.key, row.mail, JSON.stringify(message));
  return row !== undefined;
}

function readInbox(connection: Connection, key: number): Mail[] {
  const rows = connection.sql("SELECT number, message FROM inbox WHERE run = ? ORDER BY number").all(key);
  return rows.map(({ number, message }) => ({ number, message: JSON.parse(message) }));
}

export function readJournal(connection: Connection, run: string, after: number, limit = -1): Batch[] {
  const rows = connection
    .sql(
      "SELECT seq, at, entries FROM journal WHERE run = (SELECT key FROM runs WHERE id = ?) AND seq > ? ORDER BY seq LIMIT ?",
    )
    .all(run, after, limit);
  return rows.map((row) => {
    const entries = JSON.parse(row.entries);
    return { seq: row.seq - entries.length + 1, at: row.at, entries, bytes: row.entries.length };
  });
}

export function listRuns(connection: Connection, filter: RunFilter & { readonly id?: string }): StoredRun[] {
  const { where, values } = conditions([
    ["id = ?", filter.id],
    ["status = ?", filter.status],
    ["workflow = ?", filter.workflow],
    ["key < (SELECT key FROM runs WHERE id = ?)", filter.after],
  ]);
  const rows = connection
    .sql(`SELECT * FROM runs WHERE ${where} ORDER BY key DESC LIMIT ?`)
    .all(...values, filter.limit ?? -1);
  return rows.map(
    ({ id, workflow, hash, status, output, error, usage, started_at: startedAt, updated_at: updatedAt }) => ({
      id,
      workflow,
      hash,
      status,
      output: JSON.parse(output),
      error: status === "running" ? null : JSON.parse(error),
      usage: JSON.parse(usage) ?? NO_USAGE,
      startedAt,
      updatedAt,
    }),
  );
}

export function dueRuns(connection: Connection, leases: Leases, now: number, limit: number): string[] {
  const holders = connection.sql("SELECT DISTINCT holder FROM runs WHERE holder IS NOT NULL").all();
  const dead = holders
    .map(({ holder }) => holder)
    .filter((holder) => holder !== leases.holder.id && !leases.isAlive(holder));
  const orphans = dead.flatMap((holder) =>
    connection.sql("SELECT id FROM runs WHERE holder = ? LIMIT ?").all(holder, limit),
  );
  const woken = connection.sql("SELECT id FROM runs WHERE wake_at <= ? ORDER BY wake_at LIMIT ?").all(now, limit);
  return [...orphans, ...woken].slice(0, limit).map(({ id }) => id);
}
