import type { SchemaChange } from "./change.js";

/** A row for each MCP server that has been signed in to. `refresher` is whoever is using its refresh token. */
const statements = `CREATE TABLE main.mcp_logins (
  id text PRIMARY KEY, revision text NOT NULL, refresher text, refreshing_until bigint NOT NULL, body text NOT NULL)`;

export const MCP_LOGINS: SchemaChange = { sqlite: statements, postgres: statements };
