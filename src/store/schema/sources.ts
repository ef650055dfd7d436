import type { SchemaChange } from "./change.js";

/** `runs.sources` lists, as JSON, the places in documents that a completed run answered from. It is null for most runs. */
export const SOURCES: SchemaChange = {
  sqlite: "ALTER TABLE runs ADD COLUMN sources TEXT",
  postgres: "ALTER TABLE main.runs ADD COLUMN sources text",
};
