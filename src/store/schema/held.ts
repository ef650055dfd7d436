import type { SchemaChange } from "./change.js";

/** `runs.held` says, as JSON, why the last holder could not go on with the run. The next claim clears it. */
export const HELD_RUNS: SchemaChange = {
  sqlite: "ALTER TABLE runs ADD COLUMN held TEXT",
  postgres: "ALTER TABLE main.runs ADD COLUMN held text",
};
