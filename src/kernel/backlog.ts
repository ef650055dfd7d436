/** All that waits in a store, at one moment. */
export interface Backlog {
  /** The runs that need a worker now. Those that are `setAside` need a key or code that a worker lacked. */
  readonly queue: { readonly depth: number; readonly setAside: number; readonly oldestSeconds: number };
  /** The runs that wait for a session or a workflow's `queue`, and the calls that wait in a throttle's line. */
  readonly waiting: { readonly inQueues: number; readonly forPermits: number };
  /** A question is `overdue` once its first reminder or its deadline has passed. */
  readonly questions: {
    readonly open: number;
    readonly overdue: number;
    readonly unknownOutcomes: number;
    readonly oldestSeconds: number;
  };
  /** The announcements in the outbox, by announcer. */
  readonly undelivered: Readonly<Record<string, number>>;
  /** The workers and servers that are alive. */
  readonly workers: number;
}

/** What the runs of a backlog wait for: a worker, their turn in a queue or a session, or a throttle's permit. */
export const WAITS_FOR = ["worker", "queue", "throttle"] as const;
export type WaitsFor = (typeof WAITS_FOR)[number];
