// What throttles need of a store. The store knows nothing of limits: it reads lines, and changes them by compare-and-set.

/** The most waiters that are read from the front of a line. */
export const FRONT_ROWS = 128;
/** The `due` of a call that has its turn in this line, and keeps it while it waits in another. */
export const HELD = -1;

/** A call in a line. The order is by `ticket`, then by `call`. */
export interface Waiter {
  /** Stands for its run and its path. */
  readonly call: string;
  readonly run: string;
  readonly ticket: number;
  readonly tokens: number;
  /** The time that it has been given, if any. */
  readonly due: number | null;
}

export interface LineRow {
  /** It is new with every change. */
  readonly version: string;
  /** The throttle and its key, for people. */
  readonly label: string;
  /** JSON. */
  readonly state: string;
  readonly paused: boolean;
  /** When a sweep should look at it. */
  readonly sweepAt: number;
}

export interface StoredLine extends Omit<LineRow, "paused"> {
  /** The front of the line, and the calls that were asked for. `orphaned` ones are `HELD`, and wait in no line. */
  readonly waiters: (Waiter & { readonly orphaned: boolean })[];
}

export interface LineChange {
  readonly name: string;
  /** The version that was read, or null if there was no such line. */
  readonly read: string | null;
  /** Null deletes the line. */
  readonly row: LineRow | null;
  /** Calls. */
  readonly removed: readonly string[];
  readonly put: readonly Waiter[];
  /** Each one's run is sent `throttle.turn`. */
  readonly woken: readonly Pick<Waiter, "call" | "run">[];
}

export interface ThrottleStore {
  /** The id under which this store holds leases and permits. */
  readonly holder: string;
  /** It may be taken for dead once it has been silent for this many milliseconds. */
  readonly lease: number;
  /** The name of a throttle's line. All other methods take and give names of lines. */
  storedName(name: string): string;
  /** These lines and all that hold these calls, by name, as they were at one moment. */
  read(names: readonly string[], calls: readonly string[]): Promise<Map<string, StoredLine>>;
  /**
   * Makes all of the changes that `plan` gives, or none if a line has changed since it was read. The next commit waits
   * for `plan`, so that the changes share it with what the runs have recorded.
   */
  change(plan: () => Promise<readonly LineChange[]>): Promise<boolean>;
  /** The names of some of the lines that are due for a sweep. */
  due(now: number): Promise<string[]>;
  /** The names of the lines that have a pause. */
  paused(): Promise<string[]>;
  /** Those of these holders that have died. */
  gone(holders: readonly string[]): Promise<string[]>;
  /**
   * Those of these runs that are known to be unable to take a turn: they have ended, their holder has died, they wait in
   * quarantine, or workers lack a key or code for them. One that is `late` for a turn is absent too if it sleeps through it.
   */
  absent(runs: readonly string[], late: readonly string[], now: number): Promise<string[]>;
  /** The line of a run's oldest waiting call. Its place is counted up to `most`. */
  waitOf(run: string, most: number): Promise<{ readonly key: string; readonly place: number | null } | undefined>;
}

declare module "../kernel/store.js" {
  interface Store {
    readonly throttles: ThrottleStore;
  }
}
