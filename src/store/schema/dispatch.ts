import { BY_INDEX } from "./by-index.js";
import type { SchemaChange } from "./change.js";

/** How many jobs a worker looks through for those that it can take together. */
const NEARBY_JOBS = 1000;

/** Wake-ups for one worker at a time, and jobs for the runs that are set aside. SQLite's workers poll, and need neither. */
export const DISPATCH: SchemaChange = {
  sqlite: "",
  postgres: `
    ALTER TABLE main.holders ADD idle boolean NOT NULL DEFAULT false;
    CREATE INDEX holders_idle ON main.holders (id) WHERE idle;
    CREATE INDEX holders_by_host ON main.holders (host);
    -- Format 1 had a job for each holder.
    SELECT queue.complete_jobs(ARRAY(SELECT id FROM queue.jobs WHERE task_identifier = 'lease'))`,
  functions: `
CREATE FUNCTION main.wake(workers bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  PERFORM pg_notify('holdfast ' || id, '') FROM (
    SELECT id FROM main.holders WHERE idle AND expires_at > main.now() ORDER BY random() LIMIT workers) AS chosen;
END $$;

-- Deletes one worker's share of the due jobs that were added just after one that it has fetched, and gives their runs. It
-- passes by a run that is locked, so it never waits for a commit or another worker. If it is lost, its jobs only come again.
CREATE FUNCTION main.take_jobs(after bigint, most int, forbidden json) RETURNS SETOF text LANGUAGE plpgsql ${BY_INDEX} AS $$
DECLARE
  workers bigint := greatest(1, (SELECT count(*) FROM main.holders WHERE works = 1 AND expires_at > main.now()));
  jobs bigint[] := ARRAY(
    WITH due AS (
      SELECT id, key FROM queue.jobs WHERE id > after AND id <= after + ${NEARBY_JOBS} AND left(key, 4) = 'run '
        AND attempts = 0 AND run_at <= now() AND NOT flags ?| ARRAY(SELECT json_array_elements_text(forbidden))
      ORDER BY id LIMIT most * workers)
    SELECT id FROM due, LATERAL (SELECT FROM main.runs WHERE id = substr(due.key, 5) FOR NO KEY UPDATE SKIP LOCKED) AS run
    LIMIT (SELECT ceil(count(*)::numeric / workers) FROM due));
BEGIN
  PERFORM set_config('synchronous_commit', 'off', true);
  RETURN QUERY SELECT payload #>> '{}' FROM queue.complete_jobs(jobs) ORDER BY id;
END $$;

-- Its runs have already waited their turn. Its flag lets a worker that has backed off from the group pass it by.
CREATE FUNCTION main.enqueue_group(group_id bigint) RETURNS void LANGUAGE plpgsql
  SET enable_seqscan = off SET jit = off AS $$
BEGIN
  IF EXISTS (SELECT FROM queue.jobs AS job WHERE job.key = 'group ' || group_id AND attempts = 0 AND run_at <= now()) THEN
    RETURN;
  END IF;
  PERFORM queue.add_job('group', to_json(group_id), max_attempts => 1, job_key => 'group ' || group_id, priority => -1,
    flags => ARRAY[group_id::text]);
END $$;

-- A job that a worker has locked stays. The worker deletes it, or else pruning does.
CREATE FUNCTION main.drop_jobs(ids text[]) RETURNS void LANGUAGE plpgsql ${BY_INDEX} AS $$
BEGIN
  PERFORM queue.complete_jobs(ARRAY(
    SELECT (SELECT id FROM queue.jobs WHERE key = 'run ' || run COLLATE "default") FROM unnest(ids) AS run));
END $$;

-- The group's one job stands for those of its runs, so that no fetch has to read past them.
CREATE FUNCTION main.join_group(ids jsonb, group_id bigint) RETURNS void LANGUAGE plpgsql
  SET enable_seqscan = off SET jit = off AS $$
BEGIN
  PERFORM main.drop_jobs(ARRAY(
    SELECT id FROM main.runs WHERE id = ANY (ARRAY(SELECT jsonb_array_elements_text(ids))) AND sign(wake_at) < 0));
  PERFORM main.enqueue_group(group_id);
END $$`,
};
