import type { Notice } from "../kernel/commits.js";
import type { StoredNotice, TakeNotices } from "../kernel/store.js";
import type { Sql } from "./backend.js";
import { noticeRow } from "./rows.js";

export async function addNotice(sql: Sql, notice: Notice): Promise<void> {
  const { announcer, subject, body } = noticeRow(sql.cipher, notice);
  await sql.write(
    `INSERT INTO main.outbox (announcer, subject, body) SELECT ?, ?, ?
     WHERE NOT EXISTS (SELECT 1 FROM main.outbox WHERE subject = ? AND announcer = ?)`,
    [announcer, subject, body, subject, announcer],
  );
}

export async function takeNotices(sql: Sql, { announcers, now, until, limit }: TakeNotices): Promise<StoredNotice[]> {
  // The outer test of due_at is made again on a row that another taker had locked, so only one of them gets it.
  const rows = await sql.write<Omit<StoredNotice, "body"> & { body: string }>(
    `UPDATE main.outbox SET due_at = ?, attempts = attempts + 1 WHERE due_at <= ? AND id IN (
       SELECT id FROM main.outbox AS notice WHERE due_at <= ? AND ${sql.listed("announcer")} AND NOT EXISTS (
         SELECT 1 FROM main.outbox WHERE subject = notice.subject AND announcer = notice.announcer AND id < notice.id)
       ORDER BY due_at, id LIMIT ?)
     RETURNING id, announcer, subject, attempts, body`,
    [Math.ceil(until), Math.floor(now), Math.floor(now), JSON.stringify(announcers), limit],
  );
  return rows
    .map((row) => ({
      ...row,
      body: JSON.parse(sql.cipher.open("outbox.body", [row.announcer, row.subject], row.body)),
    }))
    .sort((a, b) => a.id - b.id);
}

export async function settleNotice(sql: Sql, id: number, retryAt: number | undefined): Promise<void> {
  if (retryAt === undefined) await sql.write("DELETE FROM main.outbox WHERE id = ?", [id]);
  else await sql.write("UPDATE main.outbox SET due_at = ? WHERE id = ?", [Math.ceil(retryAt), id]);
}
