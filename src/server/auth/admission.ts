import { type Caller, has } from "../../client/access/roles.js";
import type { Engine } from "../../client/engine.js";
import type { Run } from "../../kernel/run.js";
import { HoldfastError, ignoring } from "../../plumbing/errors.js";
import { cached } from "../../plumbing/maps.js";

const DEFAULT_RUNS_PER_USER = 100;

/** One user's runs. Nobody watches those that are queued, so some of them may have had their turn. */
interface Share {
  going: number;
  readonly queued: Set<string>;
}

/**
 * Keeps each user to their share of this process, which drives whatever it is asked to start. A run counts until it ends,
 * or waits for an answer or a timer. One that waits for its turn in a session or a queue goes on counting, since it starts unasked.
 */
class Admission {
  readonly #shares = new Map<string, Share>();
  readonly #most: number;

  constructor(private readonly engine: Engine) {
    this.#most = engine.project.settings.server?.runs_per_user ?? DEFAULT_RUNS_PER_USER;
  }

  /** Starts, resumes or forks a run, unless the caller has their share. */
  async start(caller: Caller, work: () => Promise<Run>): Promise<Run> {
    if (has(caller, "manage")) return work();
    const queued = (): number => this.#shares.get(caller.name)?.queued.size ?? 0;
    if (queued() > 0 && this.going(caller.name) + queued() >= this.#most) await this.#review(caller.name);
    return this.#admit(caller.name, queued(), work);
  }

  /** Sets a caller's own run going again with an answer. What is queued may be behind that run, so it is left out. */
  answer(caller: Caller, work: () => Promise<Run>): Promise<Run> {
    return this.#admit(caller.name, 0, work);
  }

  /** How many runs this process is starting or driving for a user. */
  going(user: string): number {
    return this.#shares.get(user)?.going ?? 0;
  }

  async #admit(user: string, queued: number, work: () => Promise<Run>): Promise<Run> {
    if (this.going(user) + queued >= this.#most) {
      const message = `You have ${this.#most} running or queued runs, which is the limit in server.runs_per_user. Try again when one has ended.`;
      throw new HoldfastError("limit_runs", message);
    }
    const share = cached(this.#shares, user, () => ({ going: 0, queued: new Set<string>() }));
    share.going++;
    const release = (): void => {
      share.going--;
      this.#tidy(user);
    };
    let settled: Promise<unknown> | undefined;
    try {
      const run = await work();
      // The run exists by now, so its caller hears of it whatever becomes of the count.
      if (run.status !== "running") await this.#keepIfQueued(share, run).catch(() => {});
      else settled = this.engine.resume(run.id, { failed: false }).then((latest) => this.#keepIfQueued(share, latest));
      return run;
    } finally {
      if (settled) settled.then(release, release);
      else release();
    }
  }

  async #keepIfQueued(share: Share, run: Run): Promise<void> {
    if (!run.waitingFor) return;
    // So that users who never come back are not remembered for ever, each run that is queued has two others looked at.
    const [longestQuiet = ""] = this.#shares.keys();
    await this.#review(longestQuiet, 2);
    share.queued.add(run.id);
  }

  /** Forgets those of a user's queued runs, or of the oldest few, that no longer count. */
  async #review(user: string, most?: number): Promise<void> {
    const queued = this.#shares.get(user)?.queued ?? new Set<string>();
    const review = async (id: string): Promise<void> => {
      const run = await this.engine.get(id).catch(ignoring("unknown_run", "erased"));
      if (!run || (run.status !== "running" && !run.waitingFor)) queued.delete(id);
    };
    await Promise.all([...queued].slice(0, most).map(review));
    this.#tidy(user);
  }

  /** Drops a share that is empty, and puts any other last. */
  #tidy(user: string): void {
    const share = this.#shares.get(user);
    this.#shares.delete(user);
    if (share && share.going + share.queued.size > 0) this.#shares.set(user, share);
  }
}

const admissions = new WeakMap<Engine, Admission>();

export function admissionOf(engine: Engine): Admission {
  return cached(admissions, engine, () => new Admission(engine));
}
