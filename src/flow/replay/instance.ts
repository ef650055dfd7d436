import { beginCleanup } from "../../cleanup/boundaries.js";
import type { Execution } from "../../kernel/execution.js";
import { HALTED } from "../../kernel/journal/failure.js";
import { isWithin } from "../../kernel/journal/paths.js";
import type { Scope } from "../../kernel/program/scope.js";
import { Turns } from "../../kernel/program/turns.js";
import { SmallSet } from "../../plumbing/collections.js";
import { hasCode, messageOf } from "../../plumbing/errors.js";
import { CodeChanged } from "./faults.js";
import { History } from "./history.js";
import { Strays } from "./strays.js";

/** A function of the workflow that is under way: its `run`, or that of one item. */
export interface Activity {
  readonly frame: Scope;
  /** It waits for something that is not a flow call. */
  readonly outside: boolean;
  readonly cleaningUp: boolean;
  /** Ends it without settling any of its promises. */
  halt(thrown?: unknown): void;
}

const LOOK_EVERY = 50;
/** How long a replay may stall before the code counts as changed. It is longer if the first run took its time there too. */
const STALL = 500;
const LATE_STALL = 60_000;
/** How long an outside await is given after a cancel, so that the code can come to its clean-up. */
const AFTER_A_CANCEL = 5000;
/** How long an outside await is given beside a deadline. After that, the code is taken to wait for the deadline after all. */
const BESIDE_A_DEADLINE = 5000;
const WARN_AFTER = 30_000;

const failsFirst = (error: unknown): string =>
  `The code now fails before that: ${messageOf(error).replace(/\.?$/, ".")}`;

/**
 * One call of a workflow in code. Its code first replays: it is given the recorded results in their order, and nothing
 * starts. Only when it has come to every step that the journal holds does it go on live.
 */
export class Instance {
  readonly execution: Execution;
  readonly history: History;
  readonly turns: Turns;
  /** The functions that wait for no call. As a rule there is none when a turn is over. */
  readonly unblocked = new SmallSet<Activity>();
  /** The deadlines of races with async functions. The code may have gone on from those, so it is not taken to wait for them. */
  readonly doubted = new SmallSet<{ trust(): void }>();
  /** The failures that the code has seen, and has not yet gone on from, with the function that saw each. */
  readonly seen = new Map<string, Activity>();
  readonly strays = new Strays();
  /** The code has been told of a cancel. */
  cancelled = false;
  /** How many calls it has made since then that could not start. */
  refused = 0;
  /** How often the code has gone as far as it can. */
  pauses = 0;
  /** The turn in progress is part of a clean-up. */
  cleaning = false;
  /** The run is left to another process. Nothing more is handed to the code, or taken from it. */
  abandoned = false;
  root: Activity | undefined;
  /** Set while it replays: what starts afterwards. */
  #deferred: (() => void)[] | undefined;
  /** The first step that the replay has made and the journal lacks. */
  #firstNew: string | undefined;
  /** What the functions that failed during the replay threw, by their paths. */
  #thrown: Map<string, unknown> | undefined;
  #afterTurn: (() => void)[] = [];
  #watch: { readonly timer: NodeJS.Timeout; since: number; cancelled?: number; warned?: true } | undefined;

  /** With `recalled`, it only replays as far as its undos, and then calls that. */
  constructor(
    readonly frame: Scope,
    private readonly recalled?: () => void,
  ) {
    this.execution = frame.execution;
    this.history = new History(frame);
    this.turns = new Turns(this.history.turns, this);
    if (this.history.unreached.size === 0 && !recalled) return;
    this.#deferred = [];
    this.execution.replays++;
  }

  get replaying(): boolean {
    return this.#deferred !== undefined;
  }

  get recalling(): boolean {
    return this.recalled !== undefined;
  }

  /** The journal holds nothing more for the code to come to. */
  get caughtUp(): boolean {
    return this.history.unreached.size === 0 && this.turns.due === undefined;
  }

  /** Does some work now, or once the replay is over. `newStep` is the path of the step, if the journal lacks it. */
  whenLive(work: () => void, newStep?: string): void {
    if (!this.#deferred) work();
    else {
      this.#deferred.push(work);
      this.#firstNew ??= newStep;
    }
  }

  afterTurn(work: () => void): void {
    this.#afterTurn.push(work);
    this.turns.schedule();
  }

  /** Call whenever the code has done something. If no turn gave it cause, the run may have parked meanwhile. */
  stirred(): void {
    if (!this.turns.active && !this.abandoned) this.execution.committer?.wake();
    this.turns.schedule();
  }

  /** The code goes on from the failures that it has seen, so a resume must not try those again. */
  goOn(): void {
    if (this.seen.size === 0) return;
    for (const path of this.seen.keys()) {
      const end = this.execution.journal.steps.get(path)?.end;
      if (end?.type !== "step.failed" || end.handled) continue;
      beginCleanup(this.frame.at(path), end.error);
      this.execution.record({ type: "step.handled", path });
    }
    this.seen.clear();
  }

  /** Fails the workflow, whatever its code would catch. */
  fail(error: unknown): void {
    if (this.caughtUp) this.root?.halt(error);
    else this.changed(this.#missing(failsFirst(error)));
  }

  /** A function has failed. If that keeps the replay from a step, it is the reason to give. */
  threw(path: string, thrown: unknown): void {
    if (this.#deferred && thrown !== HALTED) this.#thrown = (this.#thrown ?? new Map()).set(path, thrown);
  }

  /** Leaves the run as it is, for a process that has the code that it began with. */
  changed(error: CodeChanged): void {
    if (!this.abandoned) this.#abandon(error);
  }

  turnEnded(): void {
    this.pauses++;
    this.cleaning = false;
    if (this.#afterTurn.length > 0) for (const work of this.#afterTurn.splice(0)) work();
  }

  /** The code has gone as far as it can. While it replays or waits for something outside, the run must not park. */
  idle(): void {
    if (this.abandoned) return;
    if (this.recalled && !this.#lacksUndos()) this.#endRecall(this.recalled);
    else if (this.#deferred && this.caughtUp) this.#goLive();
    else if (!this.#deferred && (this.unblocked.size === 0 || this.#outside().length === 0)) this.#stopWatching();
    else if (this.#watch) this.#watch.since = performance.now();
    else {
      this.#watch = { timer: setInterval(() => this.#look(), LOOK_EVERY), since: performance.now() };
      this.execution.begin();
      for (const interceptor of this.frame.interceptors) interceptor.working?.(1);
    }
  }

  #lacksUndos(): boolean {
    const { cleanup } = this.execution.journal;
    return [...this.history.unreached.keys()].some((path) => cleanup?.within.has(path));
  }

  #endRecall(recalled: () => void): void {
    this.abandoned = true;
    this.execution.replays--;
    this.execution.flush();
    recalled();
    this.#stopWatching();
  }

  #goLive(): void {
    const deferred = this.#deferred ?? [];
    this.#deferred = undefined;
    this.execution.replays--;
    this.execution.flush();
    this.turns.schedule();
    for (const work of deferred) work();
  }

  #outside(): Activity[] {
    return [...this.unblocked].filter(({ outside }) => outside);
  }

  #look(): void {
    const { execution, frame } = this;
    const watch = this.#watch;
    if (!watch) return;
    const now = performance.now();
    if (now - watch.since > BESIDE_A_DEADLINE) for (const deadline of [...this.doubted]) deadline.trust();
    const outside = this.#outside();
    if (execution.leaving || hasCode(frame.aborted, "lease_lost")) this.#abandon(undefined);
    // A dry run has no lease that could be given up, so nothing else would end it.
    else if (!execution.committer && outside.length > 0 && now - watch.since > WARN_AFTER) {
      const cause = "The code has waited 30s for something that is not a flow call.";
      this.changed(this.caughtUp ? new CodeChanged(frame.path, cause) : this.#missing(cause));
    } else if (this.#deferred && outside.length === 0) {
      const [next] = this.history.unreached.values();
      if (now - watch.since > (next?.call.late ? LATE_STALL : STALL)) this.changed(this.#missing());
    } else if (!this.#deferred) {
      if (hasCode(frame.aborted, "cancelled")) watch.cancelled ??= now;
      const spared = watch.cancelled !== undefined && now - Math.max(watch.cancelled, watch.since) < AFTER_A_CANCEL;
      for (const activity of spared ? [] : outside) if (activity.frame.stopped && !activity.cleaningUp) activity.halt();
    }
    if (outside[0] && !watch.warned && now - watch.since > WARN_AFTER) {
      watch.warned = true;
      const message =
        "The code has waited 30s for something that is not a flow call. The run cannot be suspended during this wait, and repeats it on every replay. Put that work in flow.step, or wait with flow.sleep.";
      outside[0].frame.warn("outside_await", message);
    }
  }

  /** Says which recorded step the replay has not come to. */
  #missing(cause?: string): CodeChanged {
    const [path] = this.history.unreached.keys();
    const failure = [...(this.#thrown ?? [])].find(([outer]) => path !== undefined && isWithin(path, outer));
    const other = this.#firstNew === undefined ? "" : `It makes the step "${this.#firstNew}" first.`;
    const instead = cause ?? (failure ? failsFirst(failure[1]) : other);
    if (path !== undefined)
      return new CodeChanged(
        path,
        `The run has the step "${path}", which the code does not come to. ${instead}`.trim(),
      );
    const [ended = ""] = [...this.execution.journal.steps].find(([, { endSeq }]) => endSeq === this.turns.due) ?? [];
    return new CodeChanged(
      ended,
      `The step "${ended}" has ended, and the code has more to do in it. ${instead}`.trim(),
    );
  }

  #abandon(obstacle: CodeChanged | undefined): void {
    this.abandoned = true;
    // With an obstacle, the replay stays unfinished, so that nothing of it is stored.
    if (this.#deferred && !obstacle) this.execution.replays--;
    this.frame.handOver(obstacle).catch(() => {});
    this.#stopWatching();
  }

  #stopWatching(): void {
    if (!this.#watch) return;
    clearInterval(this.#watch.timer);
    this.#watch = undefined;
    for (const interceptor of this.frame.interceptors) interceptor.working?.(-1);
    this.execution.end();
  }
}
