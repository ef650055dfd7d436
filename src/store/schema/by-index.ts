/**
 * Settings for a PostgreSQL function whose lookups are all by key. They keep a plan that was made for an empty
 * table right for a full one.
 */
export const BY_INDEX = `SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_bitmapscan = off
  SET enable_hashjoin = off SET enable_mergejoin = off SET jit = off`;
