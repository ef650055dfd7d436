import type { SchemaChange } from "./change.js";

const indexes = (table: string): string => `
  CREATE INDEX memories_sketched ON ${table} (scope, embedder, key, sketch) WHERE sketch IS NOT NULL;
  CREATE INDEX memories_unsketched ON ${table} (scope, embedder) WHERE embedder IS NOT NULL AND sketch IS NULL`;

/** Each vector's sketch, which a search reads from the index alone. The vectors of format 1 have none. */
export const SKETCHES: SchemaChange = {
  sqlite: `ALTER TABLE memories ADD COLUMN sketch BLOB;${indexes("memories")}`,
  postgres: `ALTER TABLE main.memories ADD COLUMN sketch bit(512);${indexes("main.memories")}`,
};
