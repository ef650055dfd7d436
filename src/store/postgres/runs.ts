// Appends and claims, as they run in the server. sqlite/writes.ts has their twins.
// Each takes a list of writes to different runs, and gives a result for each. To start a statement costs more than to write
// a row, so the writes share those statements that most of them need.

/** A run's count of recoveries once `me` has claimed it. */
const RECOVERIES = "recoveries + coalesce(holder <> me, false)::int";

export const RUN_FUNCTIONS = `
CREATE FUNCTION main.mail_of(run_key bigint) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
  RETURN coalesce((SELECT jsonb_agg(jsonb_build_array(number, message) ORDER BY number)
    FROM main.inbox WHERE run = run_key), '[]');
END $$;

-- Gives the keys of the runs whose ids were free.
CREATE FUNCTION main.create_runs(me text, writes jsonb[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
  created bigint[];
BEGIN
  WITH made AS (
      INSERT INTO main.runs (id, holder, epoch, status, workflow, hash, session, "user", family, parent, labels, locks,
        started_at, updated_at)
      SELECT writes[i]->>'run', me, 1, 'running', workflow, hash, session, "user", family, parent, labels, locks::text,
        (writes[i]->'at')::bigint, (writes[i]->'at')::bigint
      FROM generate_subscripts(writes, 1) AS i, jsonb_to_record(writes[i]->'create') AS fresh (
        workflow text, hash text, session text, "user" text, family text, parent text, labels text, locks jsonb)
      ON CONFLICT (id) DO NOTHING RETURNING key, labels),
    labelled AS (
      INSERT INTO main.run_labels
      SELECT label.key || '=' || value, made.key FROM made, json_each_text(labels::json) AS label WHERE labels IS NOT NULL)
  SELECT array_agg(key) INTO created FROM made;
  RETURN created;
END $$;

-- The parts that few appends have.
CREATE FUNCTION main.append_extras(run_key bigint, w jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  generation jsonb := w->'generation';
BEGIN
  IF generation IS NOT NULL THEN
    INSERT INTO main.generations VALUES (run_key, (generation->'number')::bigint, (generation->'base')::bigint, (w->'at')::bigint);
    INSERT INTO main.journal SELECT run_key, (w->'last')::bigint + 1, (w->'at')::bigint, generation->>'start' WHERE generation ? 'start';
  END IF;
  IF w ? 'withdrawn' THEN
    UPDATE main.questions SET state = 'withdrawn'
      WHERE id = ANY (ARRAY(SELECT jsonb_array_elements_text(w->'withdrawn'))) AND state IS NOT DISTINCT FROM 'open';
  END IF;
  IF w ? 'notices' THEN
    INSERT INTO main.outbox (announcer, subject, body)
      SELECT n->>'announcer', n->>'subject', n->>'body' FROM jsonb_array_elements(w->'notices') AS n;
  END IF;
  IF w ? 'recoveries' THEN
    UPDATE main.runs SET recoveries = r.count, recovery_limit = r."limit", crashed = r.crashed, isolated = r.isolated
      FROM jsonb_to_record(w->'recoveries') AS r (count int, "limit" bigint, crashed boolean, isolated boolean)
      WHERE key = run_key;
  END IF;
END $$;

-- Either all of the writes create their runs, or none does. One that creates a run with locks comes alone.
CREATE FUNCTION main.append(me text, writes jsonb[], OUT results jsonb[], OUT due text[]) LANGUAGE plpgsql AS $$
DECLARE
  creates boolean := writes[1] ? 'create';
  wanted jsonb := writes[1]->'create'->'locks';
  refused jsonb;
  created bigint[];
  -- A run's key is null if its write is refused.
  keys bigint[];
  posted bigint[];
  has_locks boolean[];
  repeated text;
  raises boolean;
  w jsonb;
  unread jsonb;
  released bigint[] := '{}';
  leaving bigint[] := '{}';
  run_key bigint;
BEGIN
  IF wanted IS NOT NULL THEN refused := main.lock_refusal(writes[1]->>'run', wanted); END IF;
  IF refused IS NOT NULL THEN results := ARRAY[refused]; RETURN; END IF;
  IF creates THEN created := main.create_runs(me, writes); END IF;

  SELECT array_agg(key), array_agg(mail), array_agg(locks IS NOT NULL), bool_or(writes[i] ? 'raised'),
      min(format('the journal already has entry %s of %s', writes[i]->'first', id)) FILTER (WHERE writes[i] ? 'entries'
        AND EXISTS (SELECT FROM main.journal WHERE run = key AND seq >= (writes[i]->'first')::bigint))
    INTO keys, posted, has_locks, raises, repeated
    FROM generate_subscripts(writes, 1) AS i LEFT JOIN LATERAL (
      SELECT key, id, mail, locks FROM main.runs WHERE id = writes[i]->>'run' AND CASE WHEN creates THEN key = ANY (created)
        ELSE holder = me AND epoch = (writes[i]->'epoch')::bigint END OFFSET 0) AS held ON true;
  -- Around a failover, a holder can read the journal from a server that is behind this one. It must not act on that.
  IF repeated IS NOT NULL THEN RAISE unique_violation USING MESSAGE = repeated; END IF;

  INSERT INTO main.journal SELECT keys[i], (writes[i]->'last')::bigint, (writes[i]->'at')::bigint, writes[i]->>'entries'
    FROM generate_subscripts(writes, 1) AS i WHERE keys[i] IS NOT NULL AND writes[i] ? 'entries';
  IF raises THEN
    INSERT INTO main.questions (id, run, correlation, question, terms, seq, kind, asked_at, expires_at, overdue_at)
      SELECT q->>'id', keys[i], q->>'correlation', q->>'question', q->>'terms', (writes[i]->'last')::bigint,
        q->>'kind', (q->>'asked')::bigint, (q->>'expires')::bigint, (q->>'overdue')::bigint
      FROM generate_subscripts(writes, 1) AS i, jsonb_array_elements(writes[i]->'raised') AS q WHERE keys[i] IS NOT NULL;
  END IF;

  FOR i IN 1..cardinality(writes) LOOP
    IF keys[i] IS NULL THEN results[i] := CASE WHEN creates THEN '"exists"' ELSE '"stale"' END; CONTINUE; END IF;
    w := writes[i];
    IF w ?| '{generation, withdrawn, notices, recoveries}' THEN PERFORM main.append_extras(keys[i], w); END IF;
    unread := '[]';
    IF posted[i] > 0 THEN
      DELETE FROM main.inbox WHERE run = keys[i] AND number <= (w->'read')::bigint;
      unread := main.mail_of(keys[i]);
    END IF;
    IF w ? 'release' AND (unread = '[]' OR (w->'release'->'ended')::boolean OR w->'generation' ? 'start') THEN
      results[i] := jsonb_build_array(true, unread);
      released := array_append(released, keys[i]);
      IF w->'release'->>'wakeAt' IS NOT NULL THEN due := array_append(due, w->>'run'); END IF;
      IF has_locks[i] AND (w->'release'->'ended')::boolean THEN leaving := array_append(leaving, keys[i]); END IF;
    ELSE
      results[i] := jsonb_build_array(false, unread);
      IF w->>'usage' IS NOT NULL THEN
        UPDATE main.runs SET usage = w->>'usage', updated_at = (w->'at')::bigint WHERE key = keys[i];
      END IF;
    END IF;
  END LOOP;

  IF released <> '{}' THEN
    UPDATE main.runs SET holder = NULL, (wake_at, status, updated_at, usage, error, output, undo, sources, held) = (
        SELECT ceil((rest->>'wakeAt')::numeric), rest->>'status', (writes[i]->'at')::bigint, coalesce(writes[i]->>'usage', usage),
          rest->>'error', rest->>'output', rest->>'undo', rest->>'sources', rest->>'held'
        FROM array_position(keys, key) AS i, jsonb_extract_path(writes[i], 'release') AS rest)
      WHERE key = ANY (released);
  END IF;
  FOREACH run_key IN ARRAY leaving LOOP PERFORM main.leave_locks(run_key); END LOOP;
  IF wanted IS NOT NULL AND keys[1] IS NOT NULL AND leaving = '{}' THEN
    PERFORM main.supersede(w->>'run', wanted);
    IF main.enter_locks(keys[1], wanted) AND released <> '{}' THEN
      UPDATE main.runs SET status = 'running', wake_at = (w->'at')::bigint WHERE key = keys[1];
      due := ARRAY[w->>'run'];
    END IF;
  END IF;
END $$;

-- A claim that may revive a failed run comes alone.
CREATE FUNCTION main.claim(me text, writes jsonb[]) RETURNS jsonb[] LANGUAGE plpgsql AS $$
DECLARE
  results jsonb[];
  w jsonb;
  r record;
  taken bigint[] := '{}';
  woken text[] := '{}';
  wanted jsonb;
BEGIN
  FOR i IN 1..cardinality(writes) LOOP
    w := writes[i];
    IF w ? 'decide' THEN
      IF main.decide(w->'decide') IS NULL THEN results[i] := '{"type": "lost"}'; CONTINUE; END IF;
    END IF;
    SELECT key, epoch, mail, holder, wake_at, status, hash, started_at, family, locks,
        ${RECOVERIES} AS recoveries, recovery_limit, crashed, isolated INTO r
      FROM main.runs WHERE id = w->>'run' FOR NO KEY UPDATE;
    IF NOT FOUND THEN results[i] := '{"type": "missing"}';
    ELSIF r.holder <> me AND r.holder IS DISTINCT FROM w->>'gone' THEN
      results[i] := jsonb_build_object('type', 'held', 'holder', r.holder);
    ELSIF r.status = 'running' OR (r.status = 'waiting' AND r.wake_at <= (w->'horizon')::numeric)
        OR (r.status = 'failed' AND (w->'revive')::boolean) THEN
      taken := array_append(taken, r.key);
      IF r.wake_at IS NOT NULL THEN woken := array_append(woken, w->>'run'); END IF;
      IF r.status = 'failed' THEN wanted := r.locks; END IF;
      results[i] := jsonb_build_object('type', 'claimed', 'epoch', r.epoch + 1, 'hash', r.hash, 'startedAt', r.started_at,
        'recovered', r.holder IS NOT NULL, 'was', r.status, 'related', r.family IS NOT NULL,
        'recoveries', jsonb_build_object('count', r.recoveries, 'limit', r.recovery_limit, 'crashed', r.crashed, 'isolated', r.isolated),
        'mail', CASE WHEN r.mail > 0 THEN main.mail_of(r.key) ELSE '[]' END);
    ELSE results[i] := '{"type": "idle"}';
    END IF;
  END LOOP;
  IF taken <> '{}' THEN
    UPDATE main.runs SET holder = me, epoch = epoch + 1, status = 'running', wake_at = NULL, held = NULL, recoveries = ${RECOVERIES}
      WHERE key = ANY (taken);
  END IF;
  IF wanted IS NOT NULL THEN PERFORM main.enter_locks(taken[1], wanted); END IF;
  IF woken <> '{}' THEN PERFORM main.drop_jobs(woken); END IF;
  RETURN results;
END $$;`;
