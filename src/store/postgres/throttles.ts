// The write of throttles, as it runs in the server. sqlite/throttles.ts has its twin.
import { BY_INDEX } from "../schema/by-index.js";
import { linesQuery } from "../throttles.js";

/** Lines share this many advisory locks, so that a commit of any size fits the server's lock table. */
const BUCKETS = 256;

const LINES = linesQuery({
  calls: "json_array_elements_text(calls)",
  names: "json_array_elements_text(names)",
  list: "json_build_array",
  aggregate: "json_agg",
  among: (table, column, keys) => `${table} WHERE ${column} = ANY (ARRAY(${keys}))`,
});

export const THROTTLE_FUNCTIONS = `
-- A backlog builds up faster than statistics do, so the planner is held to the indexes.
CREATE FUNCTION main.read_throttles(calls json, names json) RETURNS TABLE (name text, version text, label text, state text,
  sweep_at bigint, waiters text) LANGUAGE plpgsql STABLE ${BY_INDEX} AS $$
#variable_conflict use_column
BEGIN
  RETURN QUERY ${LINES};
END $$;

-- Makes this commit the only one that changes its lines, and gives the runs that it may wake. A commit calls it after
-- lock_keys and before it locks any run, so commits do not deadlock.
CREATE FUNCTION main.lock_throttles(writes jsonb) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
  lines jsonb := jsonb_path_query_array(writes, '$[*].lines[*]');
  bucket int;
BEGIN
  IF lines = '[]' THEN RETURN '{}'; END IF;
  FOR bucket IN SELECT DISTINCT hashtext(l->>'name') & ${BUCKETS - 1} FROM jsonb_array_elements(lines) AS l ORDER BY 1 LOOP
    PERFORM pg_advisory_xact_lock('main.throttles'::regclass::oid::int, bucket);
  END LOOP;
  RETURN ARRAY(SELECT jsonb_array_elements_text(jsonb_path_query_array(lines, '$[*].woken[*].run')));
END $$;

CREATE FUNCTION main.change_throttles(lines jsonb) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  l jsonb;
  r jsonb;
BEGIN
  IF EXISTS (SELECT FROM jsonb_array_elements(lines) AS e
    WHERE e->>'read' IS DISTINCT FROM (SELECT version FROM main.throttles WHERE name = e->>'name')) THEN RETURN false;
  END IF;
  FOR l IN SELECT jsonb_array_elements(lines) LOOP
    r := l->'row';
    IF r = 'null' THEN DELETE FROM main.throttles WHERE name = l->>'name';
    ELSE
      INSERT INTO main.throttles
        VALUES (l->>'name', r->>'version', r->>'label', r->>'state', (r->'paused')::boolean::int, (r->'sweepAt')::bigint)
        ON CONFLICT (name) DO UPDATE
        SET version = excluded.version, state = excluded.state, paused = excluded.paused, sweep_at = excluded.sweep_at;
    END IF;
    -- IS NOT DISTINCT FROM keeps the planner from going through the whole line.
    DELETE FROM main.throttle_waiters
      WHERE call = ANY (ARRAY(SELECT jsonb_array_elements_text(l->'removed'))) AND name IS NOT DISTINCT FROM l->>'name';
    INSERT INTO main.throttle_waiters
      SELECT call, l->>'name', run, ticket, tokens, due
      FROM jsonb_to_recordset(l->'put') AS w (call text, run text, ticket bigint, tokens bigint, due bigint)
      ON CONFLICT (call, name) DO UPDATE SET ticket = excluded.ticket, tokens = excluded.tokens, due = excluded.due;
    PERFORM main.wake_run((SELECT key FROM main.runs WHERE id = w->>'run'),
      json_build_object('type', 'throttle.turn', 'call', w->>'call')::text) FROM jsonb_array_elements(l->'woken') AS w;
  END LOOP;
  RETURN true;
END $$;`;
