// The writes that share a commit, as they run in the server. Appends and claims are in runs.ts. sqlite/writes.ts has their
// twins, and one contract suite holds both. An upgrade installs them in place of the old ones, so to change one after a
// release takes a new format.
import { BY_INDEX } from "../schema/by-index.js";
import { currentGeneration } from "../schema/generations.js";

/** Shared by whatever adds a reference to a definition or to content, and held alone to delete those that have none. */
const REFERENCES = "'main.definitions'::regclass::oid::bigint";

export const FUNCTIONS = `
CREATE FUNCTION main.now() RETURNS bigint LANGUAGE sql STABLE AS
  'SELECT (extract(epoch FROM statement_timestamp()) * 1000)::bigint';

-- A server may be set to acknowledge commits before they are on its disk, or on its standby's. Ours never are.
CREATE FUNCTION main.be_durable() RETURNS void LANGUAGE sql AS
  $$SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') <> ALL ('{on, remote_apply}')$$;

-- Each run that needs a holder has one job, due when the run is. Its flag lets a worker pass a definition by.
CREATE FUNCTION main.enqueue(ids text[], due_by bigint) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  jobs queue.job_spec[] := ARRAY(
    SELECT ROW('drive', to_json(id), NULL,
      CASE WHEN holder IS NOT NULL THEN to_timestamp(0)
           WHEN status = 'running' OR wake_at <= due_by THEN now()
           ELSE greatest(now(), to_timestamp(wake_at / 1000.0)) END,
      1, 'run ' || id, 0, ARRAY[hash])::queue.job_spec
    FROM main.runs WHERE id = ANY (ids) AND (wake_at IS NOT NULL OR holder IS NOT NULL) ORDER BY key);
BEGIN
  IF cardinality(jobs) = 0 THEN RETURN; END IF;
  PERFORM main.wake(count(*)) FROM queue.add_jobs(jobs) WHERE run_at <= now();
END $$;

CREATE FUNCTION main.register(me jsonb) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO main.holders (id, host, pid, lease, grace, keys, expires_at)
    VALUES (me->>'id', me->>'host', (me->'pid')::int, (me->'lease')::int, (me->'grace')::int,
      array_to_string(ARRAY(SELECT jsonb_array_elements_text(me->'keys')), ' '), main.now() + (me->'lease')::bigint)
    ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at, suspected_at = NULL;
END $$;

CREATE FUNCTION main.release(me text, w jsonb) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  run_key bigint;
BEGIN
  UPDATE main.runs SET holder = NULL, status = w->>'status', held = w->>'held',
      wake_at = CASE WHEN w->>'status' <> 'failed' THEN 0 END
    WHERE id = w->>'run' AND holder IS NOT DISTINCT FROM me RETURNING key INTO run_key;
  IF w->>'status' = 'failed' THEN PERFORM main.leave_locks(run_key); END IF;
  RETURN run_key IS NOT NULL;
END $$;

CREATE FUNCTION main.migrate(me text, w jsonb) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
  taken bigint;
BEGIN
  UPDATE main.runs SET holder = me, epoch = epoch + 1, held = NULL, hash = w->>'hash'
    WHERE id = w->>'run' AND status IS NOT DISTINCT FROM 'waiting' AND NOT EXISTS (SELECT FROM main.inbox WHERE run = key)
      AND (SELECT max(seq) FROM main.journal WHERE run = key) = (w->'after')::bigint
    RETURNING epoch INTO taken;
  IF NOT FOUND THEN RETURN false; END IF;
  PERFORM main.append(me, ARRAY[w || jsonb_build_object('epoch', taken)]);
  RETURN true;
END $$;

CREATE FUNCTION main.post(run_id text, message text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  WITH posted AS (
    UPDATE main.runs SET mail = mail + 1, wake_at = CASE WHEN holder IS NULL THEN 0 END
    WHERE id = run_id AND status NOT IN ('completed', 'failed', 'cancelled') RETURNING key, mail)
  INSERT INTO main.inbox SELECT key, mail, message FROM posted;
  RETURN FOUND;
END $$;

-- Gives the id of the question's run, if the change won.
CREATE FUNCTION main.decide(w jsonb) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  run_id text;
  q record;
BEGIN
  SELECT id INTO run_id FROM main.runs WHERE key = (SELECT run FROM main.questions WHERE id = w->>'id')
    AND status NOT IN ('completed', 'failed', 'cancelled') FOR NO KEY UPDATE;
  SELECT key, state, votes INTO q FROM main.questions WHERE id = w->>'id';
  IF run_id IS NULL AND q.state = 'open' THEN UPDATE main.questions SET state = 'withdrawn' WHERE key = q.key; END IF;
  IF run_id IS NULL OR q.state <> 'open' OR q.votes <> (w->'seen')::int THEN RETURN NULL; END IF;
  IF w ? 'signal' THEN
    UPDATE main.signals SET body = NULL WHERE id = w->>'signal' AND num_nulls(body) = 0;
    IF NOT FOUND THEN RETURN NULL; END IF;
  END IF;
  UPDATE main.questions SET state = w->>'state', votes = votes + (w ? 'decision')::int,
    decisions = concat_ws(',', nullif(decisions, ''), w->>'decision') WHERE key = q.key;
  IF w ? 'answer' THEN
    INSERT INTO main.answers VALUES (q.key, q.votes, w->'answer'->>'person', (w->'answer'->>'at')::bigint);
  END IF;
  PERFORM main.post(run_id, w->>'message');
  RETURN run_id;
END $$;

CREATE FUNCTION main.commit(me text, serial bigint, registering jsonb, definitions jsonb, writes jsonb) RETURNS jsonb
LANGUAGE plpgsql ${BY_INDEX} AS $$
DECLARE
  previous record;
  w jsonb;
  together jsonb[] := '{}';
  appended record;
  result jsonb;
  outcomes jsonb[] := '{}';
  run_id text;
  touched text[] := '{}';
  reached text[];
BEGIN
  PERFORM main.be_durable();
  -- This lock makes a commit that was sent again wait for the first sending, should that still be running.
  -- To take it is a write, so the repeat waits for a synchronous standby too, even if the primary has restarted since.
  INSERT INTO main.writers (id) VALUES (me) ON CONFLICT (id) DO UPDATE SET id = me WHERE false;
  SELECT number, results INTO previous FROM main.writers WHERE id = me;
  IF previous.number >= serial THEN RETURN previous.results; END IF;

  IF definitions <> '{}' THEN
    PERFORM pg_advisory_xact_lock_shared(${REFERENCES});
    INSERT INTO main.definitions SELECT key, value FROM jsonb_each_text(definitions) ORDER BY key ON CONFLICT DO NOTHING;
  END IF;
  -- Runs are locked in one order, after their locks' keys and before all that belongs to them, so commits do not deadlock.
  reached := main.lock_keys(writes);
  reached := reached || main.lock_throttles(writes);
  PERFORM FROM main.runs WHERE id = ANY (reached || ARRAY(
    SELECT coalesce(e->>'run', (SELECT id FROM main.runs WHERE key = (SELECT run FROM main.questions WHERE id = e->>'id')))
    FROM jsonb_array_elements(writes) AS e WHERE NOT e ? 'create')) ORDER BY id FOR NO KEY UPDATE;

  FOR w IN SELECT jsonb_array_elements(writes) LOOP
    IF w->>'op' IN ('append', 'claim') THEN
      together := array_append(together, w);
      CONTINUE WHEN w ? 'more';
      IF w->>'op' = 'claim' THEN outcomes := outcomes || main.claim(me, together);
      ELSE
        appended := main.append(me, together);
        outcomes := outcomes || appended.results;
        touched := touched || appended.due;
      END IF;
      together := '{}';
      CONTINUE;
    END IF;
    run_id := w->>'run';
    CASE w->>'op'
      WHEN 'release' THEN result := to_jsonb(main.release(me, w));
      WHEN 'migrate' THEN result := to_jsonb(main.migrate(me, w));
      WHEN 'post' THEN result := to_jsonb(main.post(run_id, w->>'message'));
      WHEN 'decide' THEN run_id := main.decide(w); result := to_jsonb(run_id IS NOT NULL);
      WHEN 'throttles' THEN result := to_jsonb(main.change_throttles(w->'lines'));
      WHEN 'signal' THEN
        INSERT INTO main.signals (id, correlation, kept_at, body)
          SELECT w->>'signal', w->>'correlation', main.now(), w->>'body' WHERE NOT EXISTS (
            SELECT FROM main.erased_ids WHERE hash IN (w->'erasedAs'->>0, w->'erasedAs'->>1)) ON CONFLICT DO NOTHING;
        result := to_jsonb(FOUND);
    END CASE;
    outcomes := array_append(outcomes, result);
    IF run_id IS NOT NULL THEN touched := array_append(touched, run_id); END IF;
  END LOOP;

  IF touched <> '{}' THEN
    PERFORM main.enqueue(ARRAY(SELECT id FROM main.runs WHERE id = ANY (touched) AND holder IS NULL), 0);
  END IF;
  IF registering IS NOT NULL THEN PERFORM main.register(registering); END IF;
  result := to_jsonb(outcomes);
  UPDATE main.writers SET number = serial, results = result, at = main.now() WHERE id = me;
  RETURN result;
END $$;

CREATE FUNCTION main.keep_content(run_id text, content_hash text, content bytea) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM main.be_durable(), pg_advisory_xact_lock_shared(${REFERENCES});
  INSERT INTO main.contents VALUES (content_hash, content) ON CONFLICT DO NOTHING;
  INSERT INTO main.content_uses
    VALUES (run_id, content_hash, ${currentGeneration("number", "(SELECT key FROM main.runs WHERE id = run_id)")})
    ON CONFLICT (run, hash) DO UPDATE SET generation = excluded.generation;
END $$;

CREATE FUNCTION main.forget_run() RETURNS trigger LANGUAGE plpgsql ${BY_INDEX} AS $$
BEGIN
  DELETE FROM main.outbox WHERE subject = ANY (ARRAY(SELECT id FROM main.questions WHERE run = old.key));
  DELETE FROM main.questions WHERE run = old.key;
  DELETE FROM main.inbox WHERE run = old.key;
  DELETE FROM main.journal WHERE run = old.key;
  DELETE FROM main.content_uses WHERE run = old.id;
  RETURN NULL;
END $$;
CREATE TRIGGER forget_run AFTER DELETE ON main.runs FOR EACH ROW EXECUTE FUNCTION main.forget_run();

CREATE FUNCTION main.leave_session() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
  DELETE FROM main.session_runs WHERE run = old.id;
  RETURN NULL;
END $$;
CREATE TRIGGER leave_session AFTER DELETE ON main.runs FOR EACH ROW WHEN (old.session IS NOT NULL)
  EXECUTE FUNCTION main.leave_session();

-- For a common word the planner would scan the table from its start, through every other scope's rows.
CREATE FUNCTION main.count_memories(scopes text[], word text, most int) RETURNS bigint LANGUAGE plpgsql STABLE
  SET enable_seqscan = off SET plan_cache_mode = force_custom_plan AS $$
BEGIN
  RETURN (SELECT count(*) FROM (
    SELECT FROM main.memories WHERE scope = ANY (scopes) AND terms @@ to_tsquery('english', word) LIMIT most) AS found);
END $$;`;

/** Statements that are sent together share a transaction, and each sees what was committed before it began. */
export function withoutNewReferences(statements: readonly string[]): string {
  return [`SELECT pg_advisory_xact_lock(${REFERENCES})`, ...statements].join(";\n");
}
