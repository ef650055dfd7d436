// A process checks the store's format when it opens it, and the store may be upgraded after that. Format 1's processes
// never look again. So the database itself refuses their writes, by triggers, including a write that waited for the upgrade.
import { hasCode } from "../../plumbing/errors.js";

/** The store will take no more writes from this process: it has a newer format, or a key that the process lacks. */
export function isFenced(error: unknown): boolean {
  return hasCode(error, "newer_store") || hasCode(error, "wrong_encryption_key");
}

/** Later connections define this function. SQLite names it in the error that it gives to a connection that does not. */
export const SQLITE_PASS = "this store has a newer format, so upgrade Holdfast";

/** The triggers for one table of a store that had format 1. They never fire: it is the statement that does not compile. */
export function sqliteFence(table: string): string {
  const trigger = (event: string): string =>
    `CREATE TRIGGER "fence ${event} ${table}" BEFORE ${event} ON "${table}" WHEN 0 BEGIN SELECT "${SQLITE_PASS}"(); END;`;
  return ["INSERT", "UPDATE", "DELETE"].map(trigger).join("\n");
}

/** The SQLSTATE of a refused write. The error's detail is the store's format. */
export const FENCED = "HF001";

/** The SQLSTATE of a write by a process that lacks the store's encryption key. The error's detail is that key's id. */
export const KEYLESS = "HF002";

/**
 * Begins each statement that is sent to PostgreSQL, with the ids of the process's encryption keys. A setting of the
 * session would not get through a pooler.
 */
export function fenceComment(format: number, keys: readonly string[]): string {
  return `/* ${["holdfast format", format, ...keys].join(" ")} */ `;
}

/**
 * Refuses a statement that was written for an older format, or without the store's encryption key. Those of format 1 have
 * no comment, and are known by the quotes around their schema, so `psql` can still write. Every commit writes to
 * `writers`, which spares the busiest tables a trigger. Every other table has one.
 */
export function postgresFence(format: number): string {
  return `
CREATE FUNCTION main.fence() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = on AS $$
DECLARE
  stored int := greatest(${format}, (SELECT format FROM main.holdfast));
  needed text := (SELECT key FROM main.encryption);
  written_for int := coalesce(substring(current_query() FROM '^/[*] holdfast format ([0-9]+)')::int,
    CASE WHEN current_query() ~ ('"' || TG_TABLE_SCHEMA || '"[.][a-z]') THEN 1 END);
BEGIN
  IF written_for < stored THEN
    RAISE 'this store has a newer format, so upgrade Holdfast' USING ERRCODE = '${FENCED}', DETAIL = stored;
  END IF;
  IF needed IS NOT NULL AND written_for IS NOT NULL AND strpos(split_part(current_query(), '*/', 1), needed) = 0 THEN
    RAISE 'this store is encrypted with another key' USING ERRCODE = '${KEYLESS}', DETAIL = needed;
  END IF;
  RETURN NULL;
END $$;

CREATE TRIGGER fence BEFORE DELETE OR UPDATE OF family ON main.runs EXECUTE FUNCTION main.fence();
DO $$
DECLARE
  name text;
BEGIN
  FOR name IN SELECT relname FROM pg_class WHERE relnamespace = rtrim('main.', '.')::regnamespace AND relkind = 'r'
    AND relname <> ALL ('{runs, run_labels, journal, generations, inbox, questions, answers, locks, throttles, throttle_waiters}') LOOP
    EXECUTE 'CREATE TRIGGER fence BEFORE INSERT OR UPDATE OR DELETE ON main.' || name || ' EXECUTE FUNCTION main.fence()';
  END LOOP;
END $$`;
}
