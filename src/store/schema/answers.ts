import type { SchemaChange } from "./change.js";

/** An index takes only so many characters of a name. Whoever reads it compares the whole name in the decision. */
export const LONGEST_PERSON = 200;

/**
 * An index of `questions.decisions` by who gave each, for a person's history. `number` is its place in that list.
 * Those that name nobody have no row.
 */
export const ANSWERS: SchemaChange = {
  sqlite: `CREATE TABLE answers (
      question INTEGER NOT NULL, number INTEGER NOT NULL, person TEXT NOT NULL, at INTEGER NOT NULL,
      PRIMARY KEY (question, number)) WITHOUT ROWID;
    CREATE INDEX answers_by_person ON answers (person, at);
    CREATE TRIGGER forget_answers AFTER DELETE ON questions WHEN old.votes > 0 BEGIN
      DELETE FROM answers WHERE question = old.key;
    END;
    INSERT INTO answers SELECT questions.key, given.key, substr(value ->> 'by', 1, ${LONGEST_PERSON}),
        CAST(round(unixepoch(value ->> 'at', 'subsec') * 1000) AS INTEGER)
      FROM questions, json_each('[' || decisions || ']') AS given WHERE votes > 0 AND value ->> 'by' IS NOT NULL`,
  // PostgreSQL reads no JSON that has a NUL or half a surrogate pair in it.
  postgres: `CREATE TABLE main.answers (
      question bigint REFERENCES main.questions ON DELETE CASCADE, number int, person text NOT NULL, at bigint NOT NULL,
      PRIMARY KEY (question, number));
    CREATE INDEX answers_by_person ON main.answers (person, at, question);
    INSERT INTO main.answers SELECT key, place - 1, left(given ->> 'by', ${LONGEST_PERSON}),
        extract(epoch FROM (given ->> 'at')::timestamptz) * 1000
      FROM main.questions,
        json_array_elements(('[' || regexp_replace(decisions, 'u(0000|d[89a-f]..)', 'ufffd', 'g') || ']')::json)
          WITH ORDINALITY AS list (given, place)
      WHERE votes > 0 AND given ->> 'by' IS NOT NULL`,
};
