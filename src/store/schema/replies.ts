import type { SchemaChange } from "./change.js";

const READERS =
  "reply_readers (run bigint NOT NULL, reader text NOT NULL, expires_at bigint NOT NULL, PRIMARY KEY (run, reader))";
const PIECE = "run bigint NOT NULL, seq bigint NOT NULL, writer text NOT NULL, at bigint NOT NULL, body text NOT NULL";

/**
 * Replies on their way from one process to another: who reads which run's, and their pieces. `seq` numbers the entry that
 * started the call. No run depends on these rows, so PostgreSQL keeps them out of its log. A foreign key would lock the
 * run's row, which is logged.
 */
export const REPLIES: SchemaChange = {
  sqlite: `CREATE TABLE ${READERS} WITHOUT ROWID;
    CREATE TABLE reply_pieces (key INTEGER PRIMARY KEY AUTOINCREMENT, ${PIECE});
    CREATE INDEX reply_pieces_by_run ON reply_pieces (run, key);
    CREATE TRIGGER forget_replies AFTER DELETE ON runs BEGIN DELETE FROM reply_pieces WHERE run = old.key; END`,
  postgres: `CREATE UNLOGGED TABLE main.${READERS};
    CREATE UNLOGGED TABLE main.reply_pieces (key bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, ${PIECE});
    CREATE INDEX reply_pieces_by_run ON main.reply_pieces (run, key);
    CREATE FUNCTION main.forget_replies() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
      DELETE FROM main.reply_pieces WHERE run IN (SELECT key FROM gone);
      RETURN NULL;
    END $$;
    CREATE TRIGGER forget_replies AFTER DELETE ON main.runs REFERENCING OLD TABLE AS gone
      EXECUTE FUNCTION main.forget_replies()`,
};
