import type { Notice, StoredNotice, TakeNotices } from "../../engine/store.js";
import type { Connection } from "./connection.js";

export function addNotices(connection: Connection, notices: readonly Notice[]): void {
  for (const { announcer, subject, body } of notices) {
    connection
      .sql("INSERT INTO outbox (announcer, subject, body) VALUES (?, ?, ?)")
      .run(announcer, subject, JSON.stringify(body));
  }
}

export function takeNotices(connection: Connection, { announcers, now, until, limit }: TakeNotices): StoredNotice[] {
  const rows = connection
    .sql(`UPDATE outbox SET due_at = ?, attempts = attempts + 1 WHERE id IN (
            SELECT id FROM outbox AS notice WHERE due_at <= ? AND announcer IN (SELECT value FROM json_each(?))
              AND NOT EXISTS (SELECT 1 FROM outbox WHERE subject = notice.subject AND announcer = notice.announcer AND id < notice.id)
            ORDER BY due_at, id LIMIT ?)
          RETURNING id, announcer, subject, attempts, body`)
    .all(until, now, JSON.stringify(announcers), limit);
  return rows.map((row) => ({ ...row, body: JSON.parse(row.body) })).sort((a, b) => a.id - b.id);
}

export function settleNotice(connection: Connection, id: number, retryAt: number | undefined): void {
  if (retryAt === undefined) connection.sql("DELETE FROM outbox WHERE id = ?").run(id);
  else connection.sql("UPDATE outbox SET due_at = ? WHERE id = ?").run(retryAt, id);
}
