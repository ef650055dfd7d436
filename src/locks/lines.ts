import type { LockKey } from "../kernel/locks.js";
import type { Run } from "../kernel/run.js";
import { HoldfastError } from "../plumbing/errors.js";
import { emitWarning } from "../plumbing/text.js";
import type { Runner } from "../worker/runner.js";

// The store makes a run due when it gets its lock, and any worker then takes it. This file moves a queue where there is
// no worker: a process that waits for a run, or has ended one, drives the runs at the front itself.

type UseRunner = <T>(create: boolean, use: (runner: Runner) => Promise<T>) => Promise<T>;

/** The queues that one engine keeps moving. */
export class Lines {
  readonly #lines = new Map<string, Line>();
  readonly #unattended = new Set<Promise<unknown>>();

  constructor(private readonly use: UseRunner) {}

  /**
   * Given a run as it came to rest, waits until it has had its turn, or until all runs at the front wait for a person or
   * a timer. With `wait: false` it returns at once, and this engine drives the queue for no caller.
   */
  async seeThrough(runner: Runner, rested: Run, { wait = true } = {}): Promise<Run> {
    let run = rested;
    for (let moved = true; moved && run.status === "waiting" && run.questions.length === 0; ) {
      const lock = await runner.store.locks.waitOf(run.id, 0);
      if (lock && !wait) {
        this.attend(lock);
        break;
      }
      moved = lock !== undefined && (await this.#line(runner, lock).waitFor(run.id));
      // If it waits for no lock, it may have got one since it parked.
      run = await runner.drive(run.id);
    }
    return run;
  }

  /** Drives a lock's queue for no caller, until it is empty or its front waits. */
  attend(lock: LockKey): void {
    this.#inBackground(lock, async (runner) => this.#line(runner, lock).drain());
  }

  /** The same, after a run has ended. A workflow's queue may never be empty, so it is left to workers if there are any. */
  passOn(lock: LockKey): void {
    this.#inBackground(lock, async (runner) => {
      if (lock.type === "session" || !(await runner.store.locks.hasWorker())) await this.#line(runner, lock).drain();
    });
  }

  /** Resolves once no queue is being driven for no caller. */
  async settled(): Promise<void> {
    while (this.#unattended.size > 0) await Promise.all(this.#unattended);
  }

  #inBackground({ type, key, scope }: LockKey, work: (runner: Runner) => Promise<void>): void {
    const done = this.use(false, work)
      .catch((error: Error) => emitWarning(`The ${type} ${key || scope} stopped: ${error.message}`))
      .finally(() => this.#unattended.delete(done));
    this.#unattended.add(done);
  }

  #line(runner: Runner, lock: LockKey): Line {
    const name = JSON.stringify([lock.type, lock.scope, lock.key]);
    const drive = async (id: string): Promise<Run> => this.seeThrough(runner, await runner.drive(id));
    const line = this.#lines.get(name) ?? new Line(runner, lock, drive, () => this.#lines.delete(name));
    this.#lines.set(name, line);
    return line;
  }
}

/** One watch over one lock's queue, however many callers wait in it. */
class Line {
  /** Each is told whether its run has left the queue. */
  readonly #callers = new Map<string, ((moved: boolean) => void)[]>();
  readonly #driving = new Set<string>();
  /** Runs at the front that this process can take no further. */
  #resting = new Set<string>();
  #draining = false;
  #changed = false;
  #failure: unknown;
  #wake = (): void => {};
  #watch: Promise<void> | undefined;

  constructor(
    private readonly runner: Runner,
    private readonly lock: LockKey,
    private readonly drive: (id: string) => Promise<Run>,
    private readonly onEnd: () => void,
  ) {}

  waitFor(run: string): Promise<boolean> {
    return new Promise((resolve, reject) => {
      this.#callers.set(run, [...(this.#callers.get(run) ?? []), resolve]);
      this.#look().catch(reject);
    });
  }

  drain(): Promise<void> {
    this.#draining = true;
    return this.#look();
  }

  #look(): Promise<void> {
    this.#changed = true;
    this.#wake();
    this.#watch ??= this.#run();
    return this.#watch;
  }

  async #run(): Promise<void> {
    const { locks, pollInterval } = this.runner.store;
    try {
      for (let polled = Date.now(); this.#draining || this.#callers.size > 0; ) {
        this.#changed = false;
        this.#advance(await locks.front(this.lock, this.runner.dueBy));
        if (this.#failure) throw this.#failure;
        if (!this.#changed && (this.#driving.size === 0 || !(this.#draining || this.#callers.size > 0))) break;
        // A caller's run may be cancelled, or be driven by a worker before this watch sees it at the front.
        const interval = Math.max(pollInterval, this.#callers.size / 10);
        if (this.#callers.size > 0 && Date.now() - polled >= interval) {
          const runs = [...this.#callers.keys()];
          const waiting = new Set(await locks.waiting(this.lock, runs));
          for (const run of runs) if (!waiting.has(run)) this.#tell(run, true);
          polled = Date.now();
        }
        if (!this.#changed) await this.#change(this.#callers.size > 0 ? interval : undefined);
      }
      for (const run of this.#callers.keys()) this.#tell(run, false);
    } finally {
      this.onEnd();
    }
  }

  #advance(front: readonly string[]): void {
    for (const run of front) this.#tell(run, true);
    if (!this.#draining && this.#callers.size === 0) return;
    this.#resting = new Set(front.filter((run) => this.#resting.has(run)));
    for (const run of front) if (!this.#resting.has(run) && !this.#driving.has(run)) void this.#take(run);
  }

  async #take(run: string): Promise<void> {
    this.#driving.add(run);
    await this.drive(run).catch((error: unknown) => {
      // A run ahead that this process cannot drive is no fault of those behind it, which stay queued.
      if (!(error instanceof HoldfastError) || error.code === "store_failed") this.#failure = error;
    });
    this.#driving.delete(run);
    this.#resting.add(run);
    void this.#look().catch(() => {});
  }

  #tell(run: string, moved: boolean): void {
    for (const resolve of this.#callers.get(run) ?? []) resolve(moved);
    this.#callers.delete(run);
  }

  async #change(timeout: number | undefined): Promise<void> {
    const timer = timeout === undefined ? undefined : setTimeout(() => this.#wake(), timeout);
    await new Promise<void>((resolve) => (this.#wake = resolve));
    clearTimeout(timer);
  }
}
