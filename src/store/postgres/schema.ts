import type { Pool, PoolClient } from "pg";
import type { Value } from "../../kernel/store.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { postgresFence } from "../schema/fence.js";
import { changesSince, checkFormat, FORMAT } from "../schema/formats.js";
import { POSTGRES_1_FUNCTIONS } from "../schema/postgres-1.js";
import { type Connection, importPostgres, isUndefined } from "./connection.js";
import { FUNCTIONS } from "./functions.js";
import { LOCK_FUNCTIONS } from "./locks.js";
import { RUN_FUNCTIONS } from "./runs.js";
import { THROTTLE_FUNCTIONS } from "./throttles.js";

/** The format of an open store. An older one stays as it is until the first write, or a read that it cannot serve. */
export class Schema {
  #upgraded: Promise<void> | undefined;

  private constructor(private readonly connection: Connection) {}

  /** Makes the tables of an empty store. */
  static async open(connection: Connection): Promise<Schema> {
    const schema = new Schema(connection);
    const format = await upgrade(connection, (found) => found === 0).catch((error: unknown) => {
      throw connection.failure(error);
    });
    if (format === FORMAT) schema.#upgraded = Promise.resolve();
    return schema;
  }

  /** Resolves once the store has today's format. */
  current(): Promise<void> {
    this.#upgraded ??= this.upgrade({ queue: false }).catch((error: unknown) => {
      this.#upgraded = undefined;
      throw error;
    });
    return this.#upgraded;
  }

  /** With `queue`, Graphile Worker's schema is upgraded too, even if ours is current. */
  async upgrade({ queue }: { queue: boolean }): Promise<void> {
    const { connection } = this;
    try {
      await connection.persist(() => upgrade(connection, (found) => queue || found < FORMAT));
    } catch (error) {
      throw connection.failure(error);
    }
  }

  /** If a statement names what the store lacks, the store is older and is upgraded, or is newer and is refused. */
  query<Row>(text: string, values: readonly Value[]): Promise<Row[]> {
    return this.connection.query<Row>(text, values).catch(async (error: Error) => {
      if (!isUndefined(error)) throw error;
      await this.upgrade({ queue: false });
      return this.connection.query(text, values);
    });
  }
}

/**
 * Brings a schema to today's format in one transaction, if that is `needed`, and gives the format that it then has. It
 * changes nothing in one that is newer, or that is not a Holdfast store. Processes that start together take turns.
 */
async function upgrade(connection: Connection, needed: (format: number) => boolean): Promise<number> {
  const pool = connection.pool({ max: 1, query_timeout: 0 });
  let client: PoolClient | undefined;
  try {
    const found = await formatOf(pool, connection);
    if (!needed(found)) return found;
    const { runMigrations } = await importPostgres("graphile-worker", () => import("graphile-worker"));
    // Graphile Worker takes turns by itself. Under our lock it would need a second connection, which a pooler may not have.
    await runMigrations({ pgPool: pool, schema: `${connection.schema}_queue` });
    client = await pool.connect();
    // The timeout frees the lock of a process that is stopped while it migrates.
    await client.query("BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '60s'");
    await client.query("SELECT pg_advisory_xact_lock(hashtext('holdfast'), hashtext($1))", [connection.schema]);
    const format = await formatOf(client, connection);
    await client.query(connection.qualify(CYCLE_SEQUENCES));
    if (format === 0) await prepare(client, connection);
    if (format < FORMAT) await client.query(connection.qualify(migrationFrom(format)));
    await client.query("COMMIT");
    return FORMAT;
  } finally {
    client?.release();
    await pool.end();
  }
}

/**
 * Graphile Worker 0.17 draws a number from a 32-bit sequence each time that jobs are added, and throws it away. A busy
 * store would use them up in weeks, so each sequence of that size in its schema is told to start again at its end.
 */
const CYCLE_SEQUENCES = `DO $$
DECLARE
  sequence regclass;
BEGIN
  FOR sequence IN SELECT seqrelid FROM pg_sequence JOIN pg_class ON oid = seqrelid
    WHERE relnamespace = rtrim('queue.', '.')::regnamespace AND seqtypid = 'int'::regtype AND NOT seqcycle LOOP
    EXECUTE format('ALTER SEQUENCE %s CYCLE', sequence);
  END LOOP;
END $$`;

/** Tables are data, and change step by step. Functions are code: the old ones go, and today's are installed. */
function migrationFrom(format: number): string {
  return [
    // While this waits for a lock, such as a backup's, all that comes after waits too. So it gives way, and tries again.
    "SET LOCAL lock_timeout = '2s'",
    // Commits that are under way end first, and later ones meet the fence.
    format > 0 ? "LOCK TABLE main.writers" : "",
    ...POSTGRES_1_FUNCTIONS.map((name) => `DROP FUNCTION IF EXISTS main.${name} CASCADE`),
    ...changesSince(format).map(({ postgres }) => postgres),
    FUNCTIONS,
    RUN_FUNCTIONS,
    ...changesSince(0).map(({ functions = "" }) => functions),
    LOCK_FUNCTIONS,
    THROTTLE_FUNCTIONS,
    postgresFence(FORMAT),
    `UPDATE main.holdfast SET format = ${FORMAT}`,
  ].join(";\n");
}

async function prepare(client: PoolClient, { schema, location }: Connection): Promise<void> {
  const { rows } = await client.query(
    "SELECT getdatabaseencoding() AS encoding, EXISTS (SELECT FROM pg_namespace WHERE nspname = $1) AS made",
    [schema],
  );
  const { encoding, made } = rows[0];
  if (encoding !== "UTF8" && encoding !== "SQL_ASCII")
    throw new HoldfastError("bad_store", `${location} is encoded in ${encoding}. Use a database in UTF8.`);
  if (!made) await client.query(`CREATE SCHEMA "${schema}"`);
}

async function formatOf(client: Pool | PoolClient, connection: Connection): Promise<number> {
  const { rows } = await client.query(
    `SELECT count(*) AS objects, bool_or(relname = 'holdfast') AS ours,
       current_setting('transaction_read_only') = 'off' AS writable
     FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace WHERE nspname = $1`,
    [connection.schema],
  );
  connection.wasWritable ||= rows[0].writable;
  if (rows[0].objects === 0) return 0;
  const stored = rows[0].ours ? await client.query(connection.qualify("SELECT format FROM main.holdfast")) : undefined;
  const elsewhere = `Its schema "${connection.schema}" is in use: add ?schema=NAME to the URL to choose another.`;
  return checkFormat(connection.location, stored?.rows[0].format, elsewhere);
}
