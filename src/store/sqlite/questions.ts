import type { Entry } from "../../engine/entries.js";
import type { Question } from "../../engine/run.js";
import type { Decide, QuestionFilter, StoredQuestion } from "../../engine/store.js";
import { type Connection, conditions } from "./connection.js";

export function trackQuestions(connection: Connection, run: number, entries: readonly Entry[]): void {
  for (const entry of entries) {
    if (entry.type === "question.raised") {
      const { question, terms = {} } = entry;
      connection
        .sql("INSERT INTO questions (id, run, state, correlation, question, terms) VALUES (?, ?, 'open', ?, ?, ?)")
        .run(question.id, run, question.correlation ?? null, JSON.stringify(question), JSON.stringify(terms));
    } else if (entry.type === "question.withdrawn") {
      connection.sql("UPDATE questions SET state = 'withdrawn' WHERE id = ? AND state = 'open'").run(entry.id);
    }
  }
}

/** Gives the id of the question's run if the change won. */
export function changeQuestion(
  connection: Connection,
  { id, seen, state, decision, signal }: Decide,
): string | undefined {
  const row = connection
    .sql(
      "SELECT key, decisions, (SELECT id FROM runs WHERE key = run) AS run FROM questions WHERE id = ? AND state = 'open'",
    )
    .get(id);
  if (!row) return undefined;
  const decisions: unknown[] = JSON.parse(row.decisions);
  if (seen !== undefined && seen !== decisions.length) return undefined;
  if (signal !== undefined && connection.sql("DELETE FROM signals WHERE id = ?").run(signal).changes === 0)
    return undefined;
  if (decision) decisions.push(decision);
  connection
    .sql("UPDATE questions SET state = ?, decisions = ? WHERE key = ?")
    .run(state, JSON.stringify(decisions), row.key);
  return row.run;
}

export function readQuestion(connection: Connection, id: string): StoredQuestion | undefined {
  const row = connection.sql("SELECT state, decisions, question, terms FROM questions WHERE id = ?").get(id);
  return (
    row && {
      state: row.state,
      decisions: JSON.parse(row.decisions),
      question: JSON.parse(row.question),
      terms: JSON.parse(row.terms),
    }
  );
}

export function openQuestions(connection: Connection, filter: QuestionFilter): Question[] {
  const { where, values } = conditions([
    ["run = (SELECT key FROM runs WHERE id = ?)", filter.run],
    ["correlation = ?", filter.correlation],
    ["key > (SELECT key FROM questions WHERE id = ?)", filter.after],
  ]);
  const rows = connection
    .sql(`SELECT question FROM questions WHERE state = 'open' AND ${where} ORDER BY key LIMIT ?`)
    .all(...values, filter.limit ?? -1);
  return rows.map(({ question }) => JSON.parse(question));
}
