import type { SchemaChange } from "./change.js";

/** `run` is the recorded run that a row or a call comes from, if any. They are deleted with it. */
const tables = (ofRun: string): string => `
  CREATE TABLE main.evals (id text PRIMARY KEY, at bigint NOT NULL, report text);
  CREATE TABLE main.eval_rows (eval text NOT NULL, number integer NOT NULL, changed integer NOT NULL,
    failed integer NOT NULL, run bigint ${ofRun}, body text NOT NULL, PRIMARY KEY (eval, number));
  CREATE TABLE main.eval_calls (hash text PRIMARY KEY, at bigint NOT NULL, run bigint ${ofRun}, body text NOT NULL)`;

const indexes = (schema: string): string =>
  ["rows", "calls"]
    .map((of) => `CREATE INDEX eval_${of}_by_run ON ${schema}eval_${of} (run) WHERE run IS NOT NULL`)
    .join(";");

export const EVALS: SchemaChange = {
  sqlite: `${tables("")}; ${indexes("")};
    CREATE TRIGGER forget_evals AFTER DELETE ON runs BEGIN
      DELETE FROM eval_rows WHERE run = old.key; DELETE FROM eval_calls WHERE run = old.key; END`,
  postgres: `${tables("REFERENCES main.runs ON DELETE CASCADE")}; ${indexes("main.")}`,
};
