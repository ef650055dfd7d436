import { type Busy, isLockKey, SESSION_BUSY } from "../kernel/locks.js";
import type { Attachment, Run } from "../kernel/run.js";
import type { Lines } from "../locks/lines.js";
import { HoldfastError } from "../plumbing/errors.js";
import { checkOptions, type OptionKeys } from "../plumbing/options.js";
import { suggest } from "../plumbing/suggest.js";
import type { Exchange } from "../sessions/history.js";
import type { SessionFilter, SessionSummary } from "../sessions/list.js";
import type { Session } from "../sessions/members.js";
import type { Runner } from "../worker/runner.js";
import type { RunOptions } from "./options.js";
import { cancelRun } from "./runs/cancel.js";

export type UseRunner = <T>(create: boolean, use: (runner: Runner) => Promise<T>) => Promise<T>;

/** A run that is on its way. */
export interface Launch {
  readonly id: string;
  /** It has a session or a queue. */
  readonly hasLocks: boolean;
  /** Its start is durable. */
  readonly begun: Promise<unknown>;
  /** It has ended or waits. */
  readonly settled: Promise<Run>;
}

export interface HistoryOptions {
  readonly user?: string | undefined;
  readonly limit?: number;
}

export interface StopOptions {
  readonly user?: string | undefined;
  /** Stops only the messages to this agent or workflow. */
  readonly workflow?: string | undefined;
}

const LIST_KEYS: OptionKeys<SessionFilter> = { user: true, workflow: true, input: true, limit: true, after: true };
const STOP_KEYS: OptionKeys<StopOptions> = { user: true, workflow: true };
const HISTORY_KEYS: OptionKeys<HistoryOptions> = { user: true, limit: true };

/** An engine's sessions. */
export class Sessions {
  /** For each session: settles when its newest message has a run, or was refused. */
  readonly #newest = new Map<string, Promise<unknown>>();

  constructor(
    private readonly use: UseRunner,
    private readonly lines: Lines,
  ) {}

  /** One user's sessions, with the most recently used first. `after` is a session's name. Default: the first 100. */
  async list(filter: SessionFilter = {}): Promise<SessionSummary[]> {
    checkOptions("engine.sessions.list", filter, LIST_KEYS);
    if (filter.user !== undefined) checkName(filter.user, "user");
    return this.use(false, async ({ store }) => (await import("../sessions/list.js")).sessionsOf(store, filter));
  }

  /** Cancels the unfinished runs of one user's session, and gives them. What a reply had written stays in the conversation. */
  async stop(session: string, options: StopOptions = {}): Promise<Run[]> {
    checkOptions("engine.sessions.stop", options, STOP_KEYS);
    const { user, workflow } = options;
    const key = checked(session, user);
    // A message that was sent before this call is stopped too, though it may have no run yet.
    await this.#newest.get(JSON.stringify(key));
    return this.use(false, async (runner) => {
      const { unfinishedIn } = await import("../sessions/list.js");
      const stopped: Run[] = [];
      // The newest goes first, so that none gets its turn when the one ahead of it ends.
      for (const id of await unfinishedIn(runner.store.database, key, workflow))
        stopped.unshift(await cancelRun(runner, id, { by: user }));
      return stopped;
    });
  }

  /** The bytes of a file that was attached to a run's message, by its position from 0, with its name and type. */
  async file(run: string, index: number): Promise<Attachment & { readonly data: Uint8Array }> {
    return this.use(false, async (runner) => (await import("./runs/files.js")).fileOf(runner, run, index));
  }

  /** The last `limit` messages of one user's session, oldest first, with their replies. */
  async history(session: string, options: HistoryOptions = {}): Promise<Exchange[]> {
    checkOptions("engine.sessions.history", options, HISTORY_KEYS);
    const { user, limit = 100 } = options;
    return this.use(false, async ({ store }) =>
      (await import("../sessions/history.js")).exchanges(store, checked(session, user), limit),
    );
  }

  /** Resolves once the runs that were queued behind one that this engine ended have had their turn, or wait again. */
  settled(): Promise<void> {
    return this.lines.settled();
  }

  /** @internal Launches a session's runs in the order of the calls. */
  async send(
    options: RunOptions & { readonly session: string; readonly busy: Busy },
    launch: () => Promise<Launch>,
  ): Promise<Launch> {
    const { busy } = options;
    const key = JSON.stringify(checked(options.session, options.user));
    if (!SESSION_BUSY.includes(busy))
      throw new HoldfastError("bad_usage", `"busy" cannot be "${busy}". ${suggest(String(busy), SESSION_BUSY)}`);
    const launched = Promise.resolve(this.#newest.get(key)).then(launch);
    const created: Promise<unknown> = launched
      .then(({ begun, settled }) => Promise.race([begun, settled]))
      .catch(() => {})
      .finally(() => this.#newest.get(key) === created && this.#newest.delete(key));
    this.#newest.set(key, created);
    return launched;
  }
}

function checked(session: string, user: string | undefined): Session {
  checkName(session, "session");
  if (user !== undefined) checkName(user, "user");
  return { session, user };
}

function checkName(name: unknown, what: string): void {
  if (isLockKey(name)) return;
  const message = `${JSON.stringify(name)} cannot name a ${what}. Use 1 to 300 characters on one line.`;
  throw new HoldfastError("bad_usage", message);
}
