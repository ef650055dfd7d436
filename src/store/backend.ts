import type { Appended, Claim, Claimed, PendingWrite } from "../kernel/commits.js";
import type { RunStatus } from "../kernel/run.js";
import type { Database, Dispatch } from "../kernel/store.js";
import type { LineChange } from "../throttle/store.js";
import type { Heartbeat } from "./heartbeat.js";
import type { DecideRow, MailRow, NewSignalRow } from "./messages.js";
import type { AppendRow, MoveRow } from "./rows.js";

/** A database, with the phrases that differ between dialects, so that a statement is written once for both. */
export interface Sql extends Database {
  /** An expression for the database's clock, in milliseconds since 1970. */
  readonly now: string;
  /** A condition that `column` is in the JSON list of strings that is its value. */
  listed(column: string): string;
}

/** A result whose mail is still as it is stored. */
export type WithMailRows<Result> = Result extends { mail: unknown }
  ? Omit<Result, "mail"> & { readonly mail: readonly MailRow[] }
  : Result;

export type PendingAppend = PendingWrite<AppendRow, WithMailRows<Appended>>;

export interface ClaimRequest extends Omit<Claim, "decision"> {
  readonly decision: DecideRow | undefined;
}

/**
 * What one kind of database must do in its own way: the writes that share a commit, and waking workers.
 * It is given values as they are stored, and gives them back so.
 */
export interface Backend extends Sql {
  readonly location: string;
  readonly pollInterval: number;
  readonly heartbeat: Heartbeat;
  append(pending: PendingAppend): void;
  /** A run that another holds is taken only if that holder is `gone`. */
  claim(claim: ClaimRequest, gone: string | null): Promise<WithMailRows<Claimed>>;
  release(run: string, status: RunStatus, held: string | undefined): Promise<void>;
  post(run: string, message: string): Promise<boolean>;
  decide(decision: DecideRow): Promise<boolean>;
  migrate(migration: MoveRow): Promise<boolean>;
  keepSignal(signal: NewSignalRow): Promise<boolean>;
  keepContent(run: string, hash: string, bytes: Uint8Array): Promise<void>;
  changeThrottles(plan: () => Promise<readonly LineChange[]>): Promise<boolean>;
  /** Runs statements that delete what no run refers to, while nothing can add a reference. */
  collect(statements: readonly string[]): Promise<void>;
  /** Rewrites the files of the database, so that no old value stays in them. Nothing else can write meanwhile. */
  compact(): Promise<void>;
  /** Removes what the database still holds of deleted rows, as far as that can be done while it is in use. */
  scrub(): Promise<void>;
  /** For a backend that has a queue: these runs are about to be deleted. */
  dropJobs?(runs: readonly string[]): Promise<void>;
  dispatch(dispatch: Dispatch): Promise<void>;
  /** For a backend that has a queue: these runs have been set aside in the group. */
  onSetAside?(runs: readonly string[], group: number): Promise<void>;
  close(): Promise<void>;
}

/** The clauses whose value is given, as one condition. */
export function conditions(clauses: readonly (readonly [string, string | undefined])[]): {
  where: string;
  values: string[];
} {
  const given = clauses.filter((clause): clause is [string, string] => clause[1] !== undefined);
  return { where: given.map(([clause]) => clause).join(" AND ") || "true", values: given.map(([, value]) => value) };
}
