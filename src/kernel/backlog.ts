export interface QuestionCounts {
  readonly open: number;
  /** Those whose first reminder or deadline has passed. */
  readonly overdue: number;
  readonly unknownOutcomes: number;
  readonly oldestSeconds: number;
}

/** All that waits in a store, at one moment. */
export interface Backlog {
  /** The runs that need a worker now. Those that are `setAside` need a key or code that a worker lacked. */
  readonly queue: { readonly depth: number; readonly setAside: number; readonly oldestSeconds: number };
  /** The runs that wait for a session or a workflow's `queue`, and the calls that wait in a throttle's line. */
  readonly waiting: { readonly inQueues: number; readonly forPermits: number };
  /** A question that is past its deadline stays open until a worker closes it. */
  readonly questions: QuestionCounts;
  /** The open questions that are not past their deadline, which are those that the inbox lists. */
  readonly answerable: QuestionCounts;
  /** The announcements in the outbox, by announcer. */
  readonly undelivered: Readonly<Record<string, number>>;
  /** The workers and servers that are alive. */
  readonly workers: number;
}

/** What the runs of a backlog wait for: a worker, their turn in a queue or a session, or a throttle's permit. */
export const WAITS_FOR = ["worker", "queue", "throttle"] as const;
export type WaitsFor = (typeof WAITS_FOR)[number];
