import type { Mail } from "../kernel/commits.js";
import type { Sql } from "./backend.js";
import { type MailRow, mailOf } from "./messages.js";
import { columnText } from "./rows.js";

export async function readInbox(sql: Sql, run: string): Promise<Mail[]> {
  const rows = await sql.lookUp<MailRow>(
    "SELECT number, message FROM main.inbox WHERE run = (SELECT key FROM main.runs WHERE id = ?) ORDER BY number",
    [columnText(run)],
  );
  return rows.map((row) => mailOf(sql.cipher, row));
}
