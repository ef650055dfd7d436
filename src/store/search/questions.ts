// What a person's inbox and history are made from. All that they search is sealed in an encrypted store, so these reads
// only narrow it down.
import type { StoredQuestion } from "../../kernel/store.js";
import type { Starters } from "../../questions/approvers.js";
import type { Sql } from "../backend.js";
import { parseBatch } from "../batch-text.js";
import { storedPerson } from "../messages.js";
import { type QuestionRow, questionOf } from "../reads.js";
import { columnText } from "../rows.js";

export interface QuestionInRun extends StoredQuestion {
  readonly workflow: string;
  readonly starters: Starters;
}

/** A place in a person's history. */
export interface Answered {
  readonly at: number;
  readonly key: number;
}

export interface QuestionSearch {
  /** Changes whenever a question is asked, voted on or closed. */
  version(): Promise<string>;
  /** Each open question, with the number of its answers so far. */
  open(): Promise<{ readonly id: string; readonly votes: number }[]>;
  /** In no order. One that has gone is left out. */
  read(ids: readonly string[]): Promise<QuestionInRun[]>;
  /** The questions that a person has answered, each at their last answer to it, newest first. */
  answeredBy(person: string, before: Answered | undefined, limit: number): Promise<(Answered & { id: string })[]>;
  /** The generation that asked a question, and when its run began. */
  origin(id: string): Promise<{ readonly generation: number; readonly startedAt: number } | undefined>;
}

export function questionSearchOn(sql: Sql): QuestionSearch {
  return {
    async version() {
      const sums = "count(*) AS open, sum(key) AS keys, sum(votes) AS votes, sum(asked_at % 1000000007) AS times";
      return JSON.stringify(await sql.read(`SELECT ${sums} FROM main.questions WHERE state = 'open'`, []));
    },
    open: () => sql.read("SELECT id, votes FROM main.questions WHERE state = 'open' ORDER BY key", []),
    read: (ids) => readWithRuns(sql, ids),
    answeredBy: (person, { at, key } = { at: Number.MAX_SAFE_INTEGER, key: 0 }, limit) =>
      sql.read(
        `SELECT (SELECT id FROM main.questions WHERE key = own.question) AS id, at, question AS key FROM main.answers AS own
         WHERE person = ? AND (at, question) < (CAST(? AS bigint), CAST(? AS bigint)) AND NOT EXISTS (
           SELECT 1 FROM main.answers WHERE question = own.question AND number > own.number AND person || '' = own.person)
         ORDER BY at DESC, question DESC LIMIT ?`,
        [storedPerson(sql.cipher, person), at, key, limit],
      ),
    async origin(id) {
      const [row] = await sql.lookUp<{ generation: number; startedAt: number }>(
        `SELECT started_at AS "startedAt", coalesce((SELECT max(number) FROM main.generations
           WHERE run = questions.run AND base < questions.seq), 0) AS generation
         FROM main.questions JOIN main.runs ON runs.key = questions.run WHERE questions.id = ?`,
        [columnText(id)],
      );
      return row;
    },
  };
}

async function readWithRuns(sql: Sql, ids: readonly string[]): Promise<QuestionInRun[]> {
  const rows = await sql.read<QuestionRow & { id: string; run: string }>(
    `SELECT id, (SELECT id FROM main.runs WHERE key = questions.run) AS run, state, decisions, question, terms
     FROM main.questions WHERE ${sql.listed("id")}`,
    [JSON.stringify(ids)],
  );
  const runs = await readRuns(sql, [...new Set(rows.map(({ run }) => run))]);
  return rows.flatMap((row) => {
    const run = runs.get(row.run);
    return run ? { ...questionOf(sql.cipher, row.id, row), ...run } : [];
  });
}

async function readRuns(sql: Sql, ids: readonly string[]) {
  const first = "FROM main.journal WHERE run = runs.key ORDER BY seq LIMIT 1";
  const rows = await sql.read<{ id: string; workflow: string; seq: number; entries: string }>(
    `SELECT id, workflow, (SELECT seq ${first}) AS seq, (SELECT entries ${first}) AS entries
     FROM main.runs WHERE ${sql.listed("id")}`,
    [JSON.stringify(ids)],
  );
  return new Map(
    rows.map(({ id, workflow, seq, entries }) => {
      const [started] = parseBatch(sql.cipher.open("journal.entries", [id, seq], entries));
      const { user, startedBy, forkedBy } = started?.type === "run.started" ? started : {};
      return [id, { workflow, starters: { user, startedBy, forkedBy } }];
    }),
  );
}
