import { setTimeout as delay } from "node:timers/promises";
import type { ClientConfig, Pool, PoolConfig } from "pg";
import { wrongKey } from "../../encryption/keys.js";
import type { Value } from "../../kernel/store.js";
import { HoldfastError, messageOf } from "../../plumbing/errors.js";
import { importPeer } from "../../plumbing/peer.js";
import { forDriver, tlsAdvice } from "../../plumbing/postgres-tls.js";
import { FENCED, fenceComment, KEYLESS } from "../schema/fence.js";
import { FORMAT, newerStore } from "../schema/formats.js";
import { readUrl } from "./location.js";

type Driver = typeof import("pg").default;

/** Loads `pg` or `graphile-worker`. */
export function importPostgres<T>(name: string, load: () => Promise<T>): Promise<T> {
  return importPeer(name, load, "A PostgreSQL store", "pg graphile-worker@0.17");
}

const INT8 = 20;
/** Bad data, a constraint or a size limit. A duplicate key is no such thing: it can come of a stale read. */
const REFUSED = /^(22|23(?!505)|54)/;
const READ_ONLY = "25006";
/** A connection that has gone silent for this long is taken to be cut. */
const REPLY_TIMEOUT = 30_000;

const ADVICE = new Map([
  [READ_ONLY, "It is read-only. Connect to the primary, as a role that may write."],
  ["28000", "Check the user in the URL, and pg_hba.conf."],
  ["28P01", "Check the user and the password in the URL."],
  ["3D000", "Create the database, or correct its name in the URL."],
  ["42501", "Grant the role CREATE on the database, or make it the owner of Holdfast's two schemas."],
  ["53100", "Its disk is full. Free some space, then resume: all that was committed is safe."],
  ["53300", "Raise max_connections, or run fewer workers."],
]);

/** The server's own code, if it was the server that refused. Then the statement certainly changed nothing. */
function sqlState(error: unknown): string | undefined {
  return error instanceof Error && "severity" in error && "code" in error ? String(error.code) : undefined;
}

/** The statement names a table, a column or a function that the store lacks. */
export function isUndefined({ cause }: Error): boolean {
  return /^42(P01|703|883)$/.test(sqlState(cause) ?? "");
}

/** One schema on one server: its pools, and statements that outlast a short outage. */
export class Connection {
  /** The URL without its password and options. */
  readonly location: string;
  readonly schema: string;
  readonly config: ClientConfig;
  /** The server has been seen to take writes. If it is read-only after that, a failover is likely to be under way. */
  wasWritable = false;
  readonly #pool: Pool;
  #outage: { readonly since: number; readonly seen: number } | undefined;
  #closed = false;

  /** For as long as `outageTimeout`, a statement that fails for a passing reason is sent again. */
  constructor(
    private readonly driver: Driver,
    given: string,
    readonly outageTimeout: number,
    /** The ids of this process's encryption keys. */
    private readonly keys: readonly string[],
  ) {
    ({ schema: this.schema, location: this.location } = readUrl(given));
    this.config = {
      connectionString: forDriver(given),
      fallback_application_name: "holdfast",
      connectionTimeoutMillis: 10_000,
      keepAlive: true,
    };
    this.#pool = this.pool({ max: 3 });
  }

  pool(config: PoolConfig): Pool {
    const types = new this.driver.TypeOverrides();
    types.setTypeParser(INT8, Number);
    const all = { ...this.config, types, allowExitOnIdle: true, query_timeout: REPLY_TIMEOUT, ...config };
    // A lost connection also fails its statement, if it has one, and that is where it is dealt with.
    const ignore = (): void => {};
    return new this.driver.Pool(all).on("error", ignore).on("connect", (client) => client.on("error", ignore));
  }

  /** `main.` stands for the store's schema, and `queue.` for Graphile Worker's. */
  qualify(text: string): string {
    const schemaFor = (_: string, name: string): string => `"${this.schema}${name === "queue" ? "_queue" : ""}".`;
    return fenceComment(FORMAT, this.keys) + text.replace(/\b(main|queue)\./g, schemaFor);
  }

  /** A statement with `?` for its values, as PostgreSQL takes it. */
  translate(source: string): string {
    let count = 0;
    return this.qualify(source).replace(/\?/g, () => `$${++count}`);
  }

  /**
   * Runs one statement as its own transaction. It is planned each time: a plan that was kept from when a table was
   * small would scan it when it is large.
   */
  async query<Row>(source: string, values: readonly Value[]): Promise<Row[]> {
    const text = this.translate(source);
    try {
      // Several statements in one text give a list of results, which has no rows of its own.
      return (await this.persist(() => this.#pool.query(text, [...values]))).rows ?? [];
    } catch (error) {
      throw this.failure(error);
    }
  }

  /** For a statement that may take hours. It has a connection of its own, and one try. */
  async queryAtLength(source: string): Promise<void> {
    const pool = this.pool({ max: 1, query_timeout: 0 });
    try {
      await pool.query(this.qualify(source));
    } catch (error) {
      throw this.failure(error);
    } finally {
      await pool.end();
    }
  }

  /** A lost connection, a server that is starting, stopping, full or failing over, a deadlock, or a lock that was not free. */
  isTransient(error: unknown): boolean {
    if (error instanceof HoldfastError) return false;
    const state = sqlState(error);
    if (state === READ_ONLY) return this.wasWritable;
    return state === undefined || /^(08|40|57P0|53300|55P03)/.test(state);
  }

  async persist<T>(attempt: () => Promise<T>): Promise<T> {
    let deadline: number | undefined;
    for (let wait = 5; ; wait = Math.min(2 * wait, 500)) {
      try {
        const result = await attempt();
        this.#outage = undefined;
        return result;
      } catch (error) {
        if (!this.isTransient(error) || this.#closed) throw error;
        // Statements share one wait, or each in a sequence would add its own.
        const seen = performance.now();
        const since = this.#outage && seen - this.#outage.seen < this.outageTimeout ? this.#outage.since : seen;
        this.#outage = { since, seen };
        deadline ??= since + this.outageTimeout;
        if (seen > deadline) throw error;
      }
      await delay(wait * (0.5 + Math.random()));
    }
  }

  failure(error: unknown, final = REFUSED.test(sqlState(error) ?? "")): HoldfastError {
    if (error instanceof HoldfastError) return error;
    const state = sqlState(error);
    const detail = error instanceof Error && "detail" in error ? String(error.detail) : "";
    if (state === FENCED) return newerStore(this.location, Number(detail));
    if (state === KEYLESS) return wrongKey(this.location, detail, this.keys);
    const advice =
      tlsAdvice(error) ??
      (state ? (ADVICE.get(state) ?? "") : "Check that the server is up, and that the URL is right.");
    const cause = messageOf(error instanceof AggregateError ? error.errors[0] : error);
    return new HoldfastError("store_failed", `The store ${this.location} failed: ${cause}. ${advice}`.trim(), {
      cause: error,
      final,
    });
  }

  /** From now on each statement gets one try. */
  stopRetrying(): void {
    this.#closed = true;
  }

  close(): Promise<void> {
    return this.#pool.end();
  }
}
