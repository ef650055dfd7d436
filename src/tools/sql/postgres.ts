import type pg from "pg";
import { CutOff } from "../../kernel/program/attempt.js";
import { LONGEST_TIMER } from "../../plumbing/duration.js";
import { HoldfastError, messageOf } from "../../plumbing/errors.js";
import { isList } from "../../plumbing/json.js";
import { importPeer } from "../../plumbing/peer.js";
import { forDriver, tlsAdvice } from "../../plumbing/postgres-tls.js";
import { deliveryOf } from "../outcome/delivery.js";
import { refused } from "../refused.js";
import { typesOf } from "./postgres-types.js";
import { type Answer, type Query, READ_ONLY, REPEATED_COLUMN, TOO_LARGE } from "./query.js";

type Driver = typeof pg;

/** Conflicts, a lack of resources and a server that is stopping may pass. */
const PASSING = /^(40|53|55P03|57|08)/;

/**
 * What the session's role, or any that it can become, reaches beyond the application's own data. It is known by its
 * rights and not by the URL, since one database has many spellings, and not by the statement, which a function can hide.
 */
const OVERREACH = `
  WITH roles AS (SELECT oid, rolname, rolsuper FROM pg_roles WHERE pg_has_role(session_user, oid, 'MEMBER')),
  stores AS (
    SELECT nspname FROM pg_namespace JOIN pg_class ON relnamespace = pg_namespace.oid
    WHERE relname IN ('holdfast', 'journal') GROUP BY nspname HAVING count(*) = 2)
  SELECT session_user AS role, 'the files and programs of its server' AS reach FROM roles
  WHERE rolsuper OR rolname IN ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program')
  UNION ALL
  SELECT session_user, format('Holdfast''s store, in the schema %s', stores.nspname)
  FROM roles, stores JOIN pg_namespace space ON space.nspname IN (stores.nspname, stores.nspname || '_queue')
    JOIN pg_class tables ON relnamespace = space.oid AND relkind = 'r'
  WHERE relowner = roles.oid OR has_any_column_privilege(roles.oid, tables.oid, 'SELECT, INSERT, UPDATE')
    OR has_table_privilege(roles.oid, tables.oid, 'DELETE, TRUNCATE, TRIGGER')
  LIMIT 1`;

async function checkRole(client: pg.Client): Promise<void> {
  const [found] = (await client.query<{ role: string; reach: string }>(OVERREACH)).rows;
  if (!found) return;
  const cause = `A statement from a model or from data does not run as "${found.role}", which can reach ${found.reach}.`;
  const fix = "Connect as a role that has only the tables it needs: CREATE ROLE, then GRANT SELECT on them.";
  throw refused("unsafe_role", `${cause} ${fix}`);
}

/**
 * One statement in a transaction of its own, on a connection of its own, so no setting outlasts it. It is `trusted` if
 * the workflow's author wrote it.
 */
export async function queryPostgres(query: Query, trusted: boolean): Promise<Answer> {
  const { default: driver } = await importPeer("pg", () => import("pg"), "sql on PostgreSQL");
  const timeout = Math.min(query.timeout, LONGEST_TIMER);
  const client = clientFor(driver, query.database, timeout);
  // The statement that is under way fails with the same error.
  client.on("error", () => {});
  const end = (): void => void client.end().catch(() => {});
  // The server enforces the timeout. This is for a server that has stopped answering.
  const timer = setTimeout(end, Math.min(2 * timeout + 1000, LONGEST_TIMER));
  query.signal.addEventListener("abort", end);
  let committing = false;
  try {
    await client.connect().catch((error: unknown) => {
      throw withTlsAdvice(error);
    });
    // In any other style of date, the driver reads a timestamptz as null.
    const settings = `SET LOCAL statement_timeout = ${timeout}; SET LOCAL DateStyle = ISO`;
    // After a first query, PostgreSQL no longer lets a transaction be made writable.
    await client.query(`BEGIN ${query.write ? "" : "READ ONLY"}; ${settings}; SELECT 1`);
    if (!trusted) await checkRole(client);
    const answer = await collect(driver, client, query);
    committing = query.write;
    if (committing) await client.query("COMMIT");
    return answer;
  } catch (error) {
    const code = error instanceof driver.DatabaseError ? (error.code ?? "") : undefined;
    if (error instanceof HoldfastError) throw error;
    if (committing && (code === undefined || deliveryOf(error) === "unknown"))
      throw new CutOff("cut_off", `The connection was lost during the commit: ${messageOf(error)}.`);
    if (code === "25006" && !query.write) throw refused("read_only", READ_ONLY);
    const message = `The statement failed: ${messageOf(error)}.`;
    throw new HoldfastError(code === "57014" ? "timeout" : "sql_failed", message, {
      final: !PASSING.test(code ?? "08"),
    });
  } finally {
    clearTimeout(timer);
    query.signal.removeEventListener("abort", end);
    end();
  }
}

function clientFor(driver: Driver, url: string, timeout: number): pg.Client {
  try {
    // This already reads the certificates that the URL names.
    return new driver.Client({
      connectionString: forDriver(url),
      connectionTimeoutMillis: timeout,
      types: typesOf(driver),
    });
  } catch (error) {
    throw withTlsAdvice(error);
  }
}

function withTlsAdvice(error: unknown): unknown {
  const advice = tlsAdvice(error);
  return advice ? refused("sql_failed", `The connection failed: ${messageOf(error)}. ${advice}`) : error;
}

/** Takes rows as they come, so memory is bounded whatever the statement selects. */
function collect(
  driver: Driver,
  client: pg.Client,
  { text, params, write, rows: most, bytes }: Query,
): Promise<Answer> {
  return new Promise((resolve, reject) => {
    const refuse = (message: string): void => reject(refused("sql_failed", `${message}.`));
    if (!isList(params)) return refuse("PostgreSQL takes params as a list, for $1, $2 and so on");
    // The extended protocol takes one statement only, so none can end the transaction and go on.
    const config = { text, values: [...params], rowMode: "array", queryMode: "extended" };
    const rows: unknown[][] = [];
    let room = bytes;
    const finish = ({ fields, command, rowCount }: Pick<pg.QueryResult, "fields" | "command" | "rowCount">): void => {
      const columns = fields.map(({ name }) => name);
      if (new Set(columns).size < columns.length) refuse(REPEATED_COLUMN);
      resolve({ columns, rows, changed: /^(INSERT|UPDATE|DELETE|MERGE)$/.test(command ?? "") ? (rowCount ?? 0) : 0 });
    };
    client
      .query(new driver.Query<unknown[]>(config))
      .on("row", (row, result) => {
        if (room >= 0 && rows.length < most) room -= JSON.stringify(rows[rows.push(row) - 1]).length;
        else if (!write && result) finish(result);
        if (room < 0) refuse(TOO_LARGE);
      })
      .on("error", reject)
      .on("end", finish);
  });
}
