import { statSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { wrongKey } from "../../encryption/keys.js";
import type { Value } from "../../kernel/store.js";
import { HoldfastError, messageOf } from "../../plumbing/errors.js";
import { FORMAT } from "../schema/formats.js";
import { BUSY, type Database, openDatabase, resultCode, type Statement } from "./driver.js";
import { createPrivately, keepPrivate } from "./permissions.js";
import { prepare, upgrade } from "./schema.js";

export const IN_MEMORY = ":memory:";

/** How long SQLite may block the event loop for another process's write. After that, the wait goes on between turns. */
const BLOCKING_WAIT = 20;

/**
 * To sync a file that has grown takes about twice as long. A checkpoint lets the log be written over from its start, and
 * small commits would take too long to reach the size at which SQLite makes one.
 */
const COMMITS_PER_CHECKPOINT = 64;

/** Too big, against a constraint, or of the wrong type: the same write would be refused again. */
const REFUSALS = new Set([18, 19, 20]);

/** What became of a list of writes. Unless it is `committed`, none of them is stored. */
export type Commit<Fault = HoldfastError> =
  /** `milliseconds` is how long it took to make them durable. */
  | { readonly type: "committed"; readonly results: readonly unknown[]; readonly milliseconds: number }
  /** Another connection is writing. */
  | { readonly type: "busy" }
  /** `count` of them have failed, from the one at `first`. The others are to be made again. */
  | { readonly type: "failed"; readonly error: Fault; readonly first: number; readonly count: number };

/** A prepared statement. The driver's `run` takes as long to count the changes as to make a small one. */
interface Prepared extends Pick<Statement, "get" | "all"> {
  run(...values: (Value | Uint8Array)[]): void;
  readonly counted: Statement["run"];
}

const ADVICE = new Map([
  [8, "It is read-only. Make the file and its folder writable."],
  [10, "The disk may be full, over its quota or failing. Fix that, then resume. Committed work is safe."],
  [11, "It is damaged. Restore it from a backup."],
  [13, "The disk is full. Free some space, then resume: all that was committed is safe."],
  [14, "Check that its folder exists and may be written to."],
  [26, "It is not a database. Move it away, or choose another path."],
]);

/** One SQLite file: its prepared statements and its transactions. */
export class Connection {
  /** How many commits have failed. */
  rollbacks = 0;
  readonly extensions = new Set<string>();
  readonly #statements = new Map<string, Prepared>();
  readonly #seen = new Set<string>();
  #commits = 0;

  private constructor(
    private readonly database: Database,
    readonly location: string,
    /** The ids of this process's encryption keys. */
    readonly keys: readonly string[],
    /** Which file it is. Its path may come to name another. */
    readonly file: string | undefined,
  ) {}

  static async open(path: string, keys: readonly string[]): Promise<Connection> {
    let database: Database | undefined;
    try {
      if (path !== IN_MEMORY) createPrivately(path);
      database = openDatabase(path, { timeout: BLOCKING_WAIT, allowExtension: true });
      const connection = new Connection(database, path, keys, fileAt(path));
      await connection.read(() => prepare(connection.database, path));
      if (path !== IN_MEMORY) keepPrivate(path);
      return connection;
    } catch (error) {
      database?.close();
      throw storeError(error, path);
    }
  }

  sql(text: string, asArrays = false): Prepared {
    return this.#statements.get(text) ?? this.#prepare(text, asArrays);
  }

  #prepare(text: string, asArrays: boolean): Prepared {
    // SQLite plans with the value of a bare `LIMIT ?`, and so compiles the statement again each time that it is bound.
    const statement = this.database.prepare(text.replace(/LIMIT \?\d*/g, "$& + 0"));
    statement.setReturnArrays(asArrays);
    const get = statement.get.bind(statement);
    const prepared = { get, run: get, all: statement.all.bind(statement), counted: statement.run.bind(statement) };
    this.#statements.set(text, prepared);
    return prepared;
  }

  /** A query's first row, as an array, which costs much less than an object. */
  tuple<Row>(text: string, ...values: Value[]): Row | undefined {
    return this.sql(text, true).get(...values);
  }

  /** True once for each name in each commit. */
  isFirstInCommit(name: string): boolean {
    return this.#seen.size < this.#seen.add(name).size;
  }

  /** `upgrade` brings the store to today's format, if the query needs what its own lacks. */
  async read<T>(query: () => T, upgrade?: () => Promise<unknown>): Promise<T> {
    for (;;) {
      try {
        return query();
      } catch (error) {
        if (upgrade && messageOf(error).includes("no such ")) return upgrade().then(() => this.read(query));
        if (resultCode(error) !== BUSY) throw storeError(error, this.location);
      }
      await delay(Math.random() * BLOCKING_WAIT);
    }
  }

  /** Makes the writes in one transaction. */
  commit<Write>(writes: readonly Write[], apply: (write: Write) => unknown): Commit {
    let begun = false;
    const results: unknown[] = [];
    try {
      this.sql("BEGIN IMMEDIATE").run();
      begun = true;
      this.#seen.clear();
      // Another process may have upgraded the store since the last commit.
      if (this.tuple<[number]>("PRAGMA user_version")?.[0] !== FORMAT) upgrade(this.database, this.location);
      // Or encrypted it, or moved it to another key.
      const key = this.tuple<[string]>("SELECT key FROM encryption")?.[0];
      if (key !== undefined && !this.keys.includes(key)) throw wrongKey(this.location, key, this.keys);
      while (results.length < writes.length) results.push(apply(writes[results.length] as Write));
      const began = performance.now();
      this.sql("COMMIT").run();
      const milliseconds = performance.now() - began;
      if (++this.#commits % COMMITS_PER_CHECKPOINT === 0) this.#checkpoint("PRAGMA wal_checkpoint(PASSIVE)");
      return { type: "committed", results, milliseconds };
    } catch (thrown) {
      if (!begun && resultCode(thrown) === BUSY) return { type: "busy" };
      this.rollbacks++;
      if (this.database.isOpen && this.database.isTransaction) this.database.exec("ROLLBACK");
      const error = storeError(thrown, this.location);
      const alone = error.final && results.length < writes.length;
      return { type: "failed", error, first: alone ? results.length : 0, count: alone ? 1 : writes.length };
    }
  }

  loadExtension(path: string): void {
    if (this.extensions.has(path)) return;
    this.database.enableLoadExtension(true);
    this.database.loadExtension(path);
    this.database.enableLoadExtension(false);
    this.extensions.add(path);
  }

  /** Statements keep the connection open until they are collected, so SQLite would leave everything in the log. */
  close({ emptyLog = false } = {}): void {
    if (!this.database.isOpen) return;
    if (emptyLog) this.#checkpoint("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)");
    this.database.close();
  }

  #checkpoint(pragma: string): void {
    try {
      this.database.exec(pragma);
    } catch {
      // What stays in the log is as durable as the rest.
    }
  }
}

export function fileAt(path: string): string | undefined {
  const stats = path === IN_MEMORY ? undefined : statSync(path, { bigint: true, throwIfNoEntry: false });
  return stats && `${stats.dev}:${stats.ino}`;
}

export function storeError(
  error: unknown,
  location: string,
  final = REFUSALS.has(resultCode(error) ?? 0),
): HoldfastError {
  if (error instanceof HoldfastError) return error;
  const advice = ADVICE.get(resultCode(error) ?? 0) ?? "";
  return new HoldfastError("store_failed", `The store ${location} failed: ${messageOf(error)}. ${advice}`.trim(), {
    cause: error,
    final,
  });
}
