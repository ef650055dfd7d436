// Every write to a SQLite store. Each takes plain data, so that it can be made on another thread.
import type { Value } from "../../kernel/store.js";
import type { LineChange } from "../../throttle/store.js";
import type { ClaimRequest } from "../backend.js";
import type { Statement } from "../heartbeat.js";
import type { DecideRow, NewSignalRow } from "../messages.js";
import { type AppendRow, type MoveRow, takesLease } from "../rows.js";
import type { Connection } from "./connection.js";
import { post } from "./inbox.js";
import { changeThrottles } from "./throttles.js";
import { append, claim, decide, keepContent, keepSignal, migrate, type ReleaseRow, release } from "./writes.js";

/** The process that writes. `renewal` makes it a holder. */
export interface Author {
  readonly id: string;
  readonly renewal: Statement;
}

export function operationsOn(connection: Connection, { id, renewal }: Author) {
  let registeredIn: number | undefined;
  const sql = ({ text, values }: { text: string; values: readonly Value[] }): unknown[] =>
    connection.sql(text).all(...values);
  /** Call in the transaction that takes a lease. A store that only reads never becomes a holder. */
  const register = (): void => {
    // It is registered for good unless that transaction was rolled back.
    if (registeredIn === connection.rollbacks) return;
    registeredIn = connection.rollbacks;
    sql(renewal);
  };
  return {
    sql,
    script(statements: readonly string[]): void {
      for (const text of statements) sql({ text, values: [] });
    },
    register,
    append(row: AppendRow) {
      if (takesLease(row)) register();
      return append(connection, id, row);
    },
    claim({ request, gone }: { request: ClaimRequest; gone: string | null }) {
      const attempt = claim(connection, id, request, gone);
      if (attempt.type === "claimed") register();
      return attempt;
    },
    release: (row: ReleaseRow) => release(connection, id, row),
    post: ({ run, message }: { run: string; message: string }) => post(connection, run, message),
    decide: (decision: DecideRow) => decide(connection, decision),
    migrate: (row: MoveRow) => migrate(connection, id, row),
    keepSignal: (signal: NewSignalRow) => keepSignal(connection, signal),
    keepContent: ({ run, hash, bytes }: { run: string; hash: string; bytes: Uint8Array }) =>
      keepContent(connection, run, hash, bytes),
    changeThrottles: (changes: readonly LineChange[]) => changeThrottles(connection, changes),
  };
}

export type Operations = ReturnType<typeof operationsOn>;

export type Write = {
  [Name in keyof Operations]: { readonly operation: Name; readonly given: Parameters<Operations[Name]>[0] };
}[keyof Operations];

export function perform(operations: Operations, { operation, given }: Write): unknown {
  return operations[operation](given as never);
}
