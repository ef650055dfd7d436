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

/** A commit takes no more writes once it holds this much of their journals. */
const MOST_BYTES = 16_000_000;

/** Too big, against a constraint, or of the wrong type: the same write would be refused again. */
const REFUSALS = new Set([18, 19, 20]);

interface Write {
  take: (() => unknown) | undefined;
  taken: unknown;
  apply: (taken: never) => unknown;
  readonly resolve: (result: never) => void;
  readonly reject: (error: unknown) => void;
}

/** A prepared statement. The driver's `run` takes as long to count the changes as to make a small one. */
interface Prepared extends Pick<Statement, "get" | "all"> {
  run(...values: (Value | Uint8Array)[]): void;
  readonly counted: Statement["run"];
}

const ADVICE = new Map([
  [8, "It is read-only. Make the file and its folder writable."],
  [10, "The disk may be full, over its quota or failing. Put that right, then resume: all that was committed is safe."],
  [11, "It is damaged. Restore it from a backup."],
  [13, "The disk is full. Free some space, then resume: all that was committed is safe."],
  [14, "Check that its folder exists and may be written to."],
  [26, "It is not a database. Move it away, or choose another path."],
]);

/** One SQLite file: prepared statements, and a group commit for all the writes of one turn of the event loop. */
export class Connection {
  /** How many commits have failed. */
  rollbacks = 0;
  /** The size of the commit that is being made. A large write adds to it. */
  bytes = 0;
  readonly #statements = new Map<string, Prepared>();
  readonly #seen = new Set<string>();
  #writes: Write[] = [];
  #commits = 0;

  private constructor(
    private readonly database: Database,
    readonly location: string,
    /** The ids of this process's encryption keys. */
    private readonly keys: readonly string[],
  ) {}

  static async open(path: string, keys: readonly string[]): Promise<Connection> {
    let database: Database | undefined;
    try {
      if (path !== IN_MEMORY) createPrivately(path);
      database = openDatabase(path, { timeout: BLOCKING_WAIT, allowExtension: true });
      const connection = new Connection(database, path, keys);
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
    const statement = this.database.prepare(text);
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

  /** A read leaves the store in its format, unless it needs what that format lacks. */
  async read<T>(query: () => T, upgraded = false): Promise<T> {
    for (;;) {
      try {
        return query();
      } catch (error) {
        if (!upgraded && messageOf(error).includes("no such "))
          return this.write(() => {}).then(() => this.read(query, true));
        if (resultCode(error) !== BUSY) throw storeError(error, this.location);
      }
      await delay(Math.random() * BLOCKING_WAIT);
    }
  }

  /**
   * Runs `apply` inside the next commit, and gives its result once that is durable. `take` gives what is to be written, at
   * the last moment. If that throws, or the database refuses the write, only this write fails.
   */
  write<T, Taken>(apply: (taken: Taken) => T, take?: () => Taken): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.#writes.push({ take, taken: undefined, apply, resolve, reject }) === 1)
        setImmediate(() => this.#commit());
    });
  }

  #commit(): void {
    let begun = false;
    const results: unknown[] = [];
    try {
      this.sql("BEGIN IMMEDIATE").run();
      begun = true;
      this.#seen.clear();
      this.bytes = 0;
      // Another process may have upgraded the store since the last commit.
      if (this.tuple<[number]>("PRAGMA user_version")?.[0] !== FORMAT) upgrade(this.database, this.location);
      // Or encrypted it, or moved it to another key.
      const [key] = this.tuple<[string]>("SELECT key FROM encryption") ?? [];
      if (key !== undefined && !this.keys.includes(key)) throw wrongKey(this.location, key, this.keys);
      for (const count = this.#writes.length; results.length < count && this.bytes <= MOST_BYTES; )
        results.push(this.#apply(this.#writes[results.length] as Write));
      this.sql("COMMIT").run();
      if (++this.#commits % COMMITS_PER_CHECKPOINT === 0) this.#checkpoint("PRAGMA wal_checkpoint(PASSIVE)");
      this.#writes.splice(0, results.length).forEach(({ resolve }, index) => void resolve(results[index] as never));
    } catch (thrown) {
      if (!begun && resultCode(thrown) === BUSY) {
        setTimeout(() => this.#commit(), 1);
        return;
      }
      this.rollbacks++;
      if (this.database.isOpen && this.database.isTransaction) this.database.exec("ROLLBACK");
      const error = storeError(thrown, this.location);
      // After a refusal the other writes are made again.
      const alone = error.final && results.length < this.#writes.length;
      for (const { reject } of alone ? this.#writes.splice(results.length, 1) : this.#writes.splice(0)) reject(error);
    }
    if (this.#writes.length > 0) setImmediate(() => this.#commit());
  }

  #apply(write: Write): unknown {
    if (write.take) {
      try {
        write.taken = write.take();
      } catch (error) {
        write.apply = () => write.reject(storeError(error, this.location, true));
      }
      write.take = undefined;
    }
    return write.apply(write.taken as never);
  }

  loadExtension(path: string): void {
    this.database.enableLoadExtension(true);
    this.database.loadExtension(path);
    this.database.enableLoadExtension(false);
  }

  close(): void {
    if (!this.database.isOpen) return;
    // Statements keep the connection open until they are collected, so SQLite would leave everything in the log.
    if (this.#commits > 0) this.#checkpoint("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)");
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

function storeError(error: unknown, location: string, final = REFUSALS.has(resultCode(error) ?? 0)): HoldfastError {
  if (error instanceof HoldfastError) return error;
  const advice = ADVICE.get(resultCode(error) ?? 0) ?? "";
  return new HoldfastError("store_failed", `The store ${location} failed: ${messageOf(error)}. ${advice}`.trim(), {
    cause: error,
    final,
  });
}
