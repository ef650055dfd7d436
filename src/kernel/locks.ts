/** What a new run does when its lock has no room for it. */
export const BUSY = ["queue", "refuse", "supersede"] as const;
/** A session's run that is to `steer` queues, and its message is also offered to the run before it. */
export const SESSION_BUSY = [...BUSY, "steer"] as const;
export type Busy = (typeof SESSION_BUSY)[number];

/** Names a lock. */
export interface LockKey {
  readonly type: "session" | "queue";
  /** Whose key it is: a session's user, or a queue's workflow. */
  readonly scope: string;
  /** It has no line break. */
  readonly key: string;
}

/**
 * A lock that a run needs before its first step. The store keeps it for the run: the run has its place from the commit
 * that creates or resumes it, and the commit that ends it gives the lock to the next run and wakes that one.
 *
 * A run gets its locks one at a time, in the order of its list. All runs list them by type in one order, so none deadlock.
 */
export interface Lock extends LockKey {
  /** The run gets the lock when it is next, and fewer than this many runs hold it. */
  readonly concurrency: number;
  /** Higher goes first. Within one priority, the run that was created first goes first. */
  readonly priority: number;
  /** It applies only when the run is created. `supersede` cancels the oldest runs, to leave room for this one. */
  readonly busy: (typeof BUSY)[number];
}

/** The lock that a run waits for. */
export interface LockWait extends LockKey {
  /** From 1, for the run that is next. Null if it is further back than was counted, or has been superseded. */
  readonly place: number | null;
  /** The oldest run that holds the lock. */
  readonly behind: string | undefined;
}

/** What a store can say about locks. */
export interface Locks {
  /** Nothing, if the run holds all of its locks or has ended. Its place is counted up to `most`. */
  waitOf(run: string, most: number): Promise<LockWait | undefined>;
  /**
   * The runs that must end for a lock's queue to move: those that hold it, and those that have been superseded. Given a
   * `horizon`, it leaves out those that are parked until later than that, unless they wait for another lock.
   */
  front(lock: LockKey, horizon?: number): Promise<string[]>;
  /** Those of these runs that are in a lock's queue. */
  waiting(lock: LockKey, runs: readonly string[]): Promise<string[]>;
  /** Whether some process is taking due runs from this store. */
  hasWorker(): Promise<boolean>;
}

/** To find a run's place costs as much as the runs before it, so lists and results stop counting here. */
export const PLACES_COUNTED = 1000;

/** What a run is queued for. */
export interface WaitingFor {
  readonly type: LockKey["type"] | "throttle";
  /** The name of the session, or the key of the queue or the throttle. */
  readonly key: string;
  /** From 1, for the run that is next. Only `engine.get` counts past 1,000. Elsewhere such a place is null. */
  readonly place: number | null;
}

export function isLockKey(text: unknown): text is string {
  return typeof text === "string" && /^[^\p{Cc}\p{Cs}]{1,300}$/u.test(text);
}

/** The part of a run's start that says which locks it needs. */
export interface LocksWanted {
  readonly session?: string | undefined;
  /** What it does if its session has an unfinished run. */
  readonly busy?: Busy | undefined;
  readonly user?: string | undefined;
  /** Its workflow's queue, with the key and the priority of this run. */
  readonly queue?: Lock | undefined;
  /** For a fork: the first run of its fork group. */
  readonly origin?: string | undefined;
}

/** A run's locks, in the order in which it gets them. A fork reads its parent's session, but takes no turn in it. */
export function locksOf({ session, busy = "queue", user = "", queue, origin }: LocksWanted): Lock[] {
  const locks = queue ? [queue] : [];
  if (session === undefined || origin !== undefined) return locks;
  const policy = busy === "steer" ? "queue" : busy;
  return [{ type: "session", scope: user, key: session, concurrency: 1, priority: 0, busy: policy }, ...locks];
}
