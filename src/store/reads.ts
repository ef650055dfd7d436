import type { Cipher } from "../encryption/cipher.js";
import type { Definition, QuestionState } from "../kernel/commits.js";
import type { Question } from "../kernel/run.js";
import type { CorrelatedFilter, Signal, Store, StoredQuestion } from "../kernel/store.js";
import { conditions, type Sql } from "./backend.js";
import { ENTRY_BYTES } from "./batch-text.js";
import { type SignalRow, signalOf } from "./messages.js";
import { columnText, storedCorrelation } from "./rows.js";
import { currentGeneration } from "./schema/generations.js";

const ALL = Number.MAX_SAFE_INTEGER;

export async function readJournalSize(sql: Sql, run: string): Promise<{ seq: number; bytes: number }> {
  const key = "(SELECT key FROM main.runs WHERE id = ?)";
  const base = currentGeneration("base", key);
  const [row] = await sql.read<{ seq: number | null; bytes: number | null }>(
    `SELECT max(seq) AS seq, sum(octet_length(entries)) + (max(seq) - ${base}) * ${ENTRY_BYTES} AS bytes FROM main.journal
     WHERE run = ${key} AND seq > ${base}`,
    Array(3).fill(columnText(run)),
  );
  return { seq: row?.seq ?? 0, bytes: row?.bytes ?? 0 };
}

export async function readDefinition(sql: Sql, hash: string): Promise<Definition | undefined> {
  const stored = sql.cipher.alias(columnText(hash));
  const [row] = await sql.lookUp<{ body: string }>("SELECT body FROM main.definitions WHERE hash = ?", [stored]);
  return row && JSON.parse(sql.cipher.open("definitions.body", [stored], row.body));
}

export async function readContent(sql: Sql, hash: string): Promise<Uint8Array | undefined> {
  const stored = sql.cipher.hash("content", columnText(hash));
  const [row] = await sql.lookUp<{ bytes: Uint8Array }>("SELECT bytes FROM main.contents WHERE hash = ?", [stored]);
  return row && sql.cipher.openBytes("contents.bytes", [stored], row.bytes);
}

export interface QuestionRow {
  readonly state: QuestionState;
  readonly decisions: string;
  readonly question: string;
  readonly terms: string;
}

export async function readQuestion(sql: Sql, id: string): Promise<StoredQuestion | undefined> {
  const [row] = await sql.lookUp<QuestionRow>(
    "SELECT state, decisions, question, terms FROM main.questions WHERE id = ?",
    [columnText(id)],
  );
  return row && questionOf(sql.cipher, id, row);
}

export function questionOf(cipher: Cipher, id: string, row: QuestionRow): StoredQuestion {
  // The database adds each decision after a comma, so each is sealed by itself.
  const decisions = cipher.encrypts ? row.decisions.split(",") : [row.decisions];
  return {
    state: row.state,
    decisions: JSON.parse(`[${decisions.map((decision) => cipher.open("questions.decisions", [id], decision))}]`),
    question: JSON.parse(cipher.open("questions.question", [id], row.question)),
    terms: JSON.parse(cipher.open("questions.terms", [id], row.terms)),
  };
}

export async function readOpenQuestions(sql: Sql, filter: Parameters<Store["questions"]>[0]): Promise<Question[]> {
  const { where, values } = conditions([
    ["run = (SELECT key FROM main.runs WHERE id = ?)", filter.run],
    [`run IN (SELECT key FROM main.runs WHERE ${sql.listed("id")})`, filter.runs && JSON.stringify(filter.runs)],
    ["correlation = ?", filter.correlation && storedCorrelation(sql.cipher, filter.correlation)],
    ["key > (SELECT key FROM main.questions WHERE id = ?)", filter.after],
  ]);
  const [query, given] = [
    `SELECT id, question FROM main.questions WHERE state = 'open' AND ${where} ORDER BY key`,
    values.map(columnText),
  ];
  const rows: { id: string; question: string }[] = await (filter.run !== undefined && filter.limit === undefined
    ? sql.lookUp(query, given)
    : sql.read(`${query} LIMIT ?`, [...given, filter.limit ?? ALL]));
  return rows.map(({ id, question }) => JSON.parse(sql.cipher.open("questions.question", [id], question)));
}

export async function readCorrelated(
  sql: Sql,
  filter: CorrelatedFilter,
): Promise<{ id: string; user: string } | undefined> {
  const user = `coalesce((SELECT "user" FROM main.runs WHERE runs.key = questions.run), '')`;
  const { where, values } = conditions([
    ["correlation = ?", storedCorrelation(sql.cipher, filter.correlation)],
    [`${user} = ?`, filter.user],
    [`${user} <> ?`, filter.notUser],
    ["key > (SELECT key FROM main.questions WHERE id = ?)", filter.after],
  ]);
  const [row] = await sql.lookUp<{ id: string; user: string }>(
    `SELECT id, ${user} AS "user" FROM main.questions WHERE state = 'open' AND ${where} ORDER BY key LIMIT 1`,
    values.map(columnText),
  );
  return row;
}

export async function readSignals(sql: Sql, correlation: string, limit = ALL): Promise<Signal[]> {
  const rows = await sql.lookUp<SignalRow>(
    "SELECT id, correlation, body FROM main.signals WHERE correlation = ? AND body IS NOT NULL ORDER BY key LIMIT ?",
    [storedCorrelation(sql.cipher, correlation), limit],
  );
  return rows.map((row) => signalOf(sql.cipher, row, correlation));
}

export async function readUnread(sql: Sql, holder: string): Promise<string[]> {
  const rows = await sql.read<{ id: string }>(
    "SELECT id FROM main.runs WHERE holder = ? AND mail > 0 AND EXISTS (SELECT 1 FROM main.inbox WHERE run = key)",
    [holder],
  );
  return rows.map(({ id }) => id);
}
