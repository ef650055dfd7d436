import type { Sql } from "../backend.js";

/**
 * The results of each writer's last commit hold the messages that it was handed, and a dead writer's stay for a day.
 * A writer that is given its results again without them loses nothing: each commit gives all that is unread.
 */
export async function scrubResults(sql: Sql): Promise<void> {
  await sql.write(
    `UPDATE main.writers SET results = (
       SELECT jsonb_agg(CASE WHEN jsonb_typeof(result) = 'array' THEN jsonb_set(result, '{1}', '[]')
           WHEN result -> 'mail' IS NOT NULL THEN jsonb_set(result, '{mail}', '[]')
           WHEN result -> 'behind' IS NOT NULL THEN jsonb_set(result, '{behind}', '""') ELSE result END ORDER BY place)
       FROM jsonb_array_elements(results) WITH ORDINALITY AS each (result, place))
     WHERE jsonb_array_length(results) > 0`,
    [],
  );
}
