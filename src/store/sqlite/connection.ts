import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { HoldfastError, messageOf } from "../../workflow/errors.js";
import { BUSY, type Database, openDatabase, resultCode, type Statement } from "./driver.js";
import { migrate } from "./schema.js";

export const IN_MEMORY = ":memory:";

/** How long SQLite may block the event loop for another process's write. After that, the wait goes on between turns. */
const BLOCKING_WAIT = 20;

interface Write {
  readonly apply: () => unknown;
  readonly resolve: (result: never) => void;
  readonly reject: (error: unknown) => void;
}

const ADVICE = new Map([
  [8, "It is read-only. Make the file and its folder writable."],
  [11, "It is damaged. Restore it from a backup."],
  [13, "The disk is full. Free some space, then resume: all that was committed is safe."],
  [14, "Check that its folder exists and may be written to."],
  [26, "It is not a database. Move it away, or choose another path."],
]);

/** One SQLite file: prepared statements, and a group commit for all the writes of one turn of the event loop. */
export class Connection {
  readonly #statements = new Map<string, Statement>();
  #writes: Write[] = [];

  private constructor(
    private readonly database: Database,
    readonly location: string,
  ) {}

  static async open(path: string): Promise<Connection> {
    let database: Database | undefined;
    try {
      if (path !== IN_MEMORY) mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
      database = openDatabase(path, { timeout: BLOCKING_WAIT });
      const connection = new Connection(database, path);
      await connection.read(() => migrate(connection.database, path));
      return connection;
    } catch (error) {
      database?.close();
      throw storeError(error, path);
    }
  }

  sql(text: string): Statement {
    let statement = this.#statements.get(text);
    if (!statement) {
      statement = this.database.prepare(text);
      this.#statements.set(text, statement);
    }
    return statement;
  }

  async read<T>(query: () => T): Promise<T> {
    for (;;) {
      try {
        return query();
      } catch (error) {
        if (resultCode(error) !== BUSY) throw storeError(error, this.location);
      }
      await delay(Math.random() * BLOCKING_WAIT);
    }
  }

  /** Runs `apply` inside the next commit, and gives its result once that is durable. */
  write<T>(apply: () => T): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.#writes.push({ apply, resolve, reject }) === 1) setImmediate(() => this.#commit());
    });
  }

  #commit(): void {
    let writes: Write[] | undefined;
    try {
      this.sql("BEGIN IMMEDIATE").run();
      writes = this.#writes;
      this.#writes = [];
      const results = writes.map(({ apply }) => apply());
      this.sql("COMMIT").run();
      for (const [index, { resolve }] of writes.entries()) resolve(results[index] as never);
    } catch (error) {
      if (!writes && resultCode(error) === BUSY) {
        setTimeout(() => this.#commit(), 1);
        return;
      }
      if (this.database.isOpen && this.database.isTransaction) this.database.exec("ROLLBACK");
      for (const { reject } of writes ?? this.#writes.splice(0)) reject(storeError(error, this.location));
    }
  }

  close(): void {
    if (this.database.isOpen) this.database.close();
  }
}

function storeError(error: unknown, location: string): HoldfastError {
  if (error instanceof HoldfastError) return error;
  const advice = ADVICE.get(resultCode(error) ?? 0) ?? "";
  return new HoldfastError("store_failed", `The store ${location} failed: ${messageOf(error)}. ${advice}`.trim(), {
    cause: error,
  });
}

/** The clauses whose value is given, as one condition. */
export function conditions(clauses: readonly (readonly [string, string | undefined])[]): {
  where: string;
  values: string[];
} {
  const given = clauses.filter((clause): clause is [string, string] => clause[1] !== undefined);
  return { where: given.map(([clause]) => clause).join(" AND ") || "1", values: given.map(([, value]) => value) };
}
