import type { SchemaChange } from "./change.js";

/**
 * A row for each browser that is signed in. `id` is a hash of its cookie, and only that cookie decrypts `body`. `person`
 * is a hash of its user's name, by which an erasure finds it.
 */
const statements = `CREATE TABLE main.sign_ins (
  id text PRIMARY KEY, person text NOT NULL, expires_at bigint NOT NULL, body text NOT NULL)`;

export const SIGN_INS: SchemaChange = { sqlite: statements, postgres: statements };
