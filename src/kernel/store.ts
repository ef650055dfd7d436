import type { Json } from "../plumbing/json.js";
import type { Labels } from "../schema/labels.js";
import type { Backlog, WaitsFor } from "./backlog.js";
import type {
  Append,
  Appended,
  Claim,
  Claimed,
  Decide,
  Definition,
  Mail,
  Move,
  Notice,
  PendingWrite,
  QuestionState,
  Summary,
} from "./commits.js";
import type { Batch, Entry, Message, QuestionContext } from "./journal/entries.js";
import type { Locks } from "./locks.js";
import type { Decision, Failure, Question, RunCounts, RunStatus, RunTags } from "./run.js";

/**
 * Where runs live. An open store is also a lease holder: it keeps its own leases alive until it is closed.
 *
 * Each write is atomic, and durable when its promise resolves. Writes are applied in the order of their calls, and those
 * made in one turn of the event loop share a commit. The outbox, content and pruning keep no such order. A write that
 * fails with `store_failed` may or may not have been applied, if the database went out of reach under it. If the error
 * is `final`, it was not, and the same write would be refused again.
 */
export interface Store {
  /** Where it is, for messages. It holds no password. */
  readonly location: string;
  /** How often it is worth asking whether another process has written, in milliseconds. */
  readonly pollInterval: number;
  /** For adapters that keep tables of their own beside the runs. */
  readonly database: Database;
  readonly locks: Locks;

  /**
   * Adds to a run's journal, if the lease is still this store's. `take` is called once, at the last moment before the
   * commit and from a fresh turn of the event loop, so it holds all that the run had to say.
   */
  queueAppend(pending: PendingWrite<Append, Appended>): void;
  /** The same, as a promise. */
  append(take: () => Append): Promise<Appended>;
  /** Takes a run's lease, unless a live holder has it or the run has nothing to do. */
  claim(claim: Claim): Promise<Claimed>;
  /**
   * Gives up the lease, if this store has it, and leaves the run in `status` and due: for one that cannot go on with it.
   * `held` is why, and is shown until the run is next claimed.
   */
  release(run: string, status: RunStatus, held?: Failure): Promise<void>;
  /** Changes an open question by compare-and-set, and posts the message to its run. False if it lost. */
  decide(decision: Decide): Promise<boolean>;
  /** Posts a message to a run that has not ended. False if it has. */
  post(run: string, message: Message): Promise<boolean>;
  /** Moves a waiting run to another definition, and makes it due. False if it has gone on, or has unread messages. */
  migrate(migration: Move): Promise<boolean>;

  /**
   * Puts a run in a fork group, unless it has one, and gives the group's id, or nothing if there is no such run. The run's
   * holder is sent `family.joined`, and any later one is told by its claim.
   */
  joinForkGroup(run: string): Promise<string | undefined>;
  /** The runs of this one's fork group, itself included, oldest first. */
  forkGroup(run: string): Promise<Sibling[]>;

  run(id: string): Promise<StoredRun | undefined>;
  idState(id: string): Promise<IdState>;
  /** Newest first. */
  runs(page: RunPage): Promise<StoredRun[]>;
  countRuns(query?: RunQuery): Promise<RunCounts>;
  /** The greatest of the ids of runs from `from` up to, and not including, `to`. */
  lastId(from: string, to: string): Promise<string | undefined>;
  /** The batches that hold entries numbered above `after`: the first `limit`, or all. Default: of the current generation. */
  journal(run: string, after: number, limit?: number, generation?: Generation): Promise<Batch[]>;
  /** The number of its last entry, and the stored size of its current generation. It reads no entry. */
  journalSize(run: string): Promise<{ readonly seq: number; readonly bytes: number }>;
  definition(hash: string): Promise<Definition | undefined>;
  question(id: string): Promise<StoredQuestion | undefined>;
  /** Open questions, oldest first. With `runs`, only those of these runs. */
  questions(filter: QuestionFilter & { readonly runs?: readonly string[] }): Promise<Question[]>;
  /** The oldest open question that a signal could answer, with the user of its run. */
  correlated(filter: CorrelatedFilter): Promise<{ readonly id: string; readonly user: string } | undefined>;
  /** The messages that a run has not read, oldest first. */
  inbox(run: string): Promise<Mail[]>;
  /** The runs held by this store that have unread messages. */
  unread(): Promise<string[]>;
  /** Runs that need a holder: theirs has died, a message waits, or a timer falls due by `now`. Longest due first. */
  due(now: number, limit: number): Promise<string[]>;
  /** Hands a worker runs as they fall due. It ends once the signal has aborted, and all that it handed over has settled. */
  dispatch(dispatch: Dispatch): Promise<void>;
  /** Puts runs that are due by `now` in a group, which a worker can back off from. A claim or a message takes a run out. */
  setAside(request: SetAside, now: number): Promise<void>;

  backlog(now: number): Promise<Backlog>;

  keepCheckpoint(checkpoint: Checkpoint): Promise<void>;
  /** The bytes of a run's newest checkpoint, if that has this tag. */
  checkpoint(run: string, tag: string): Promise<Uint8Array | undefined>;

  /** Keeps bytes under their hash, once, for as long as any run that uses them is kept. */
  keepContent(run: string, hash: string, bytes: Uint8Array): Promise<void>;
  content(hash: string): Promise<Uint8Array | undefined>;

  /** Keeps a signal that came before its question. False if its id has been kept before, used or not, or erased. */
  keepSignal(signal: Signal): Promise<boolean>;
  /** The unused signals of a correlation, oldest first: the first `limit` of them, or all. */
  signals(correlation: string, limit?: number): Promise<Signal[]>;

  /** Adds a notice that belongs to no commit of a run, unless its announcer has one waiting on the same subject. */
  addNotice(notice: Notice): Promise<void>;
  /** Takes notices that are due by `now`, oldest first, and makes them due again at `until` in case the taker dies. */
  takeNotices(take: TakeNotices): Promise<StoredNotice[]>;
  /** Removes a notice, or makes it due again at `retryAt`. */
  settleNotice(id: number, retryAt: number | undefined): Promise<void>;

  /** Deletes runs that ended before a time, with all that only they use. A fork group goes together. */
  prune(prune: Prune): Promise<Pruned>;
  close(): Promise<void>;
}

/** Stands for a run's entries up to `seq`, to a reader who knows its `tag`. */
export interface Checkpoint {
  readonly run: string;
  readonly startedAt: number;
  readonly seq: number;
  readonly tag: string;
  readonly bytes: Uint8Array;
}

/** One generation of a run by its number, or all that have not been pruned. */
export type Generation = number | "all";

/** A run of a fork group. */
export interface Sibling {
  readonly id: string;
  /** The number of its last entry. */
  readonly seq: number;
  /** The generation that it began with, and the one that it is in. */
  readonly first: number;
  readonly generation: number;
}

export type Value = string | number | Uint8Array | null;

/** Runs single statements, which mark values with `?` and name tables as `main.runs`. One may be sent twice. */
export interface Database {
  readonly dialect: "sqlite" | "postgres";
  read<Row>(text: string, values: readonly Value[]): Promise<Row[]>;
  /**
   * A read of a few rows by key. Those with the same text that are made together share a round trip. Its numbers are whole,
   * and it has no `OFFSET`.
   */
  lookUp<Row>(text: string, values: readonly (string | number)[]): Promise<Row[]>;
  write<Row>(text: string, values: readonly Value[]): Promise<Row[]>;
  /** SQLite only. */
  loadExtension?(path: string): void;
}

/** Lends the database. With `creates`, the store is made if there is none. */
export type UseDatabase = <T>(creates: boolean, work: (database: Database) => Promise<T>) => Promise<T>;

export interface Dispatch {
  /** The most calls of `take` that may be unsettled at once. */
  readonly concurrency: number;
  readonly signal: AbortSignal;
  now(): number;
  backedOff(): BackedOff;
  /** The run may turn out to need nothing. `group` is where it was set aside, if it was. It never rejects. */
  take(run: string, group?: number): Promise<void>;
  /** Dispatch goes on after it. */
  onError(error: unknown): void;
}

/** What a worker leaves to other workers for now. Definitions are named by their hashes. */
export interface BackedOff {
  readonly definitions: readonly string[];
  readonly groups: readonly number[];
}

/** A group is a positive whole number. */
export type SetAside = { readonly group: number } & ({ readonly run: string } | { readonly definition: string });

export interface Prune {
  readonly before: number;
  /** Only counts them. */
  readonly dryRun: boolean;
  /** Their ids count as erased from then on. */
  readonly remember?: boolean | undefined;
  /** Stops it between commits. */
  readonly signal?: AbortSignal | undefined;
}

/** A run has the id, or one that had it has been erased, or neither. */
export type IdState = "taken" | "erased" | "free";

/** Numbers of runs, by their status. */
export interface Pruned {
  readonly completed: number;
  readonly failed: number;
  readonly cancelled: number;
  /** The ids of the failed runs that are old enough, and were kept because they owe an undo. Absent if there are none. */
  readonly kept?: readonly string[];
}

export interface StoredQuestion {
  readonly question: Question;
  readonly terms: QuestionContext;
  readonly state: QuestionState;
  /** Every accepted answer, in order. The last one decided it, if it is `answered`. */
  readonly decisions: readonly Decision[];
}

export interface Signal {
  readonly id: string;
  readonly correlation: string;
  readonly body: Json;
}

export interface StoredNotice extends Notice {
  readonly id: number;
  /** How often it has been taken, this time included. */
  readonly attempts: number;
}

export interface TakeNotices {
  readonly announcers: readonly string[];
  readonly now: number;
  readonly until: number;
  readonly limit: number;
}

export interface StoredRun extends Summary, RunTags {
  readonly id: string;
  readonly workflow: string;
  readonly hash: string;
  readonly startedAt: number;
  readonly updatedAt: number;
  /** False if it is in no queue for a lock or a throttle. */
  readonly mayBeQueued: boolean;
  readonly held?: Failure;
  /** A list has left its output out, and gives null in its place. */
  readonly outputOmitted?: true;
}

export interface Page {
  /** Default: all. */
  readonly limit?: number | undefined;
  /** The id of the last item of the page before. */
  readonly after?: string | undefined;
}

/** The runs that match all of its keys. */
export interface RunQuery {
  readonly status?: RunStatus | undefined;
  readonly workflow?: string | undefined;
  readonly session?: string | undefined;
  readonly user?: string | undefined;
  readonly labels?: Labels | undefined;
  /** The code of its error, or `code@step`. */
  readonly cause?: string | undefined;
  /** Those that a figure of the backlog counts at the time `now`. */
  readonly waitsFor?: { readonly what: WaitsFor; readonly now: number } | undefined;
  /** Started at this time or later, and before that one. */
  readonly since?: number | undefined;
  readonly until?: number | undefined;
}

export interface RunPage extends RunQuery, Page {
  /** False leaves out every output. Otherwise only some large ones are left out. */
  readonly outputs?: boolean | undefined;
}

export interface QuestionFilter extends Page {
  readonly run?: string | undefined;
  readonly correlation?: string | undefined;
}

/** Here a run that has no user has the user `""`. */
export interface CorrelatedFilter extends Pick<Page, "after"> {
  readonly correlation: string;
  readonly user?: string | undefined;
  readonly notUser?: string | undefined;
}

export function hasEnded(status: RunStatus): boolean {
  return status !== "running" && status !== "waiting";
}

/** A page of a journal. Reads of up to this many batches are look-ups. */
export const BATCHES_PER_READ = 200;

/** How many journals to have in memory, for work on many runs. */
export const JOURNALS_AT_ONCE = 20;

/** All of `store.journal`, for work on many runs. A short journal takes only a look-up. */
export async function journalOf(
  store: Pick<Store, "journal">,
  run: string,
  after = 0,
  generation?: number,
): Promise<Batch[]> {
  const page = await store.journal(run, after, BATCHES_PER_READ, generation);
  const [first, last] = [page[0]?.entries[0], page[BATCHES_PER_READ - 1]];
  if (!last) return page;
  // The run may have continued since the first page.
  const same = generation ?? (first?.type === "run.started" ? (first.generation ?? 0) : undefined);
  return page.concat(await store.journal(run, last.seq + last.entries.length - 1, undefined, same));
}

/** The whole journal of a run's generation. One that does not exist has no entries. */
export async function entriesOf(store: Pick<Store, "journal">, run: string, generation?: number): Promise<Entry[]> {
  return (await journalOf(store, run, 0, generation)).flatMap(({ entries }) => entries);
}
