import { AsyncResource } from "node:async_hooks";
import { looksBack, undoReport } from "../cleanup/pending.js";
import {
  type Append,
  type Appended,
  emptyAppend,
  type Mail,
  type NewRun,
  type PendingWrite,
  type Summary,
} from "../kernel/commits.js";
import type { Committer, Execution } from "../kernel/execution.js";
import type { Journal } from "../kernel/journal/journal.js";
import { Lifecycle } from "../kernel/lifecycle.js";
import type { Usage } from "../kernel/run.js";
import { hasEnded } from "../kernel/store.js";
import { HoldfastError } from "../plumbing/errors.js";
import { askAboutUnknownOutcomes } from "../questions/unknown-outcome.js";
import type { Limits } from "../schema/limits.js";
import { mainOf, type Program } from "../workflow/run/program.js";
import { busyError } from "./beginning.js";
import { heldBy } from "./held.js";
import { liveDriver } from "./live-driver.js";
import { isCheckpointDue, noSizes, type Sizes } from "./loading/checkpoint.js";
import { checkMail } from "./mail.js";
import type { Progress } from "./recovery/real-progress.js";
import type { WorkerServices } from "./services.js";

/** A limit of a run as a whole. */
export function limitOf(name: keyof Limits, { limits, plan }: Program, { raised }: Journal): number {
  return raised?.[plan.file]?.[name] ?? plan.limits[name] ?? limits[name];
}

/** Why the worker no longer holds a run. */
export type ReleaseOutcome =
  /** The lease was given up. A run that is `parked` can go on from memory. */
  | { readonly type: "released"; readonly summary: Summary; readonly at: number; readonly parked: boolean }
  /** The run is not this process's: another took its lease, or had its id first. */
  | { readonly type: "stale" | "exists" }
  /** This process could not go on with it. The run is as it was last committed. */
  | { readonly type: "dropped"; readonly error: unknown };

/**
 * Drives one run while this process holds it. It commits the run's entries, hands the run its inbox, and gives the lease
 * up in the commit that finds nothing in flight. A parked run keeps this object, and is held through it again.
 */
export class Lease implements Committer, PendingWrite<Append, Appended> {
  readonly lifecycle: Lifecycle;
  epoch = 0;
  /** The run stays in memory for a timer that is at most this many milliseconds off. */
  horizon = 0;
  /** True while a commit that would release the lease is under way. */
  releasing = false;
  /** Called when the run has work to do, and has parked or is parking. */
  onWake: ((id: string) => void) | undefined;
  /** It has committed entries, so the run is no longer as it was found. */
  wrote = false;
  /** Set if what is stored of the run's recoveries may have to change. */
  recoveries: Pick<Progress, "after" | "committed"> | undefined;
  /** It has started the run's next generation, which takes another lease. */
  continued = false;
  #create: NewRun | undefined;
  /** For a new run, until its first commit: those who wait for that. */
  #onCreated: (() => void)[] | undefined;
  #storedUsage: Usage | undefined;
  #mostBytes: number | undefined;
  /** That of the call that drives the run. Runs share a commit, and their listeners must not see each other's context. */
  #context: AsyncResource | undefined;
  /** Set while the lease is held. */
  #onRelease: ((outcome: ReleaseOutcome) => void) | undefined;
  #committing = false;
  /** What the store has taken for the commit that is under way, and what to call when that is durable. */
  #taken: Append | undefined;
  #confirm: (() => void) | undefined;
  /** There has been a reason to commit since the last batch was taken. */
  #dirty = false;

  constructor(
    readonly execution: Execution,
    /** Missing only for a run that is to end without taking another step. */
    readonly program: Program | undefined,
    private readonly services: WorkerServices,
    readonly sizes: Sizes = noSizes(),
  ) {
    this.lifecycle = new Lifecycle(execution, [askAboutUnknownOutcomes, ...services.extensions(execution)]);
    execution.committer = this;
  }

  /** Drives the run under a lease that the caller has just taken, or that `create` will take. */
  hold(epoch: number, mail: readonly Mail[], onRelease: (outcome: ReleaseOutcome) => void, create?: NewRun): void {
    const { execution, lifecycle, program } = this;
    this.epoch = epoch;
    this.#onRelease = onRelease;
    this.#create = create;
    this.#onCreated = create && [];
    this.#context = new AsyncResource("Holdfast");
    execution.alarms.turn(true);
    lifecycle.receive(mail);
    if (!program || hasEnded(execution.journal.status)) lifecycle.end();
    if (program && !lifecycle.begun)
      void lifecycle.run(mainOf(program), liveDriver(program.validators), program.limits);
    this.flush();
  }

  /** Whether the run's start is durable. */
  get stored(): boolean {
    return this.sizes.stored > 0;
  }

  /** While a new run's first commit is to come: settles with that, whether or not it created the run. */
  get creating(): Promise<void> | undefined {
    return this.#onCreated && new Promise((resolve) => this.#onCreated?.push(resolve));
  }

  /** Commits what is pending and reads the inbox. */
  flush(): void {
    this.#dirty = true;
    const obstacle = this.execution.handedOver?.obstacle;
    if (obstacle && this.#withholding) this.fail(obstacle);
    if (this.#committing || !this.#onRelease) return;
    this.#committing = true;
    this.services.store.queueAppend(this);
  }

  fail(error: unknown): void {
    this.#drop({ type: "dropped", error });
  }

  wake(): void {
    if (this.releasing || (!this.#onRelease && this.epoch > 0)) this.onWake?.(this.execution.id);
  }

  /** Until code has replayed, this may be a process that must leave the run exactly as it is. Commits only read the inbox. */
  get #withholding(): boolean {
    return this.execution.replays > 0 && !this.wrote && !this.#create;
  }

  /** For the store: what is to be appended, at the last moment before the commit. `resolve` or `reject` follows. */
  take(): Append {
    // First, because an alarm that rings as the batch is taken asks for the commit after this one.
    this.#dirty = false;
    this.#taken = this.#withholding ? this.#emptyAppend() : this.#takeBatch();
    return this.#taken;
  }

  resolve(result: Appended): void {
    this.#context?.runInAsyncScope(this.#appended, this, result);
  }

  reject(error: unknown): void {
    this.#context?.runInAsyncScope(this.fail, this, error);
    this.#tellOfFirstCommit();
  }

  #appended(result: Appended): void {
    const appended = result.type === "appended";
    if (appended) this.sizes.stored += result.bytes;
    if (appended && result.released && !this.continued && isCheckpointDue(this.sizes))
      this.#checkpoint().then(this.#afterCommit.bind(this, result), this.reject.bind(this));
    else this.#afterCommit(result);
  }

  #tellOfFirstCommit(): void {
    const callbacks = this.#onCreated;
    this.#onCreated = undefined;
    if (callbacks) for (const callback of callbacks) callback();
  }

  #afterCommit(result: Appended): void {
    const append = this.#taken;
    const confirm = this.#confirm;
    this.#taken = undefined;
    this.#confirm = undefined;
    this.#committing = false;
    try {
      if (append) this.#settle(append, result);
      if (this.#onRelease) confirm?.();
    } catch (error) {
      this.fail(error);
    }
    this.#tellOfFirstCommit();
  }

  /** Code is replayed from its first call, so a run that has any keeps its whole journal. */
  async #checkpoint(): Promise<void> {
    const { id, journal, batcher, store } = this.execution;
    if (!this.program || this.program.definition.code || hasEnded(journal.status)) return;
    const { saveCheckpoint } = await import("./loading/save-checkpoint.js");
    if (batcher.size > 0 || looksBack(journal)) return;
    await saveCheckpoint(store, id, this.program.hash, journal, this.sizes);
  }

  #stopIfTooLarge(): void {
    const { journal } = this.execution;
    if (!this.program || !journal.started.bounded) return;
    this.#mostBytes ??= limitOf("journal", this.program, journal);
    if (this.sizes.stored <= this.#mostBytes) return;
    const message = `The run's journal is larger than limits.journal (${this.#mostBytes} bytes). Pass references in place of large values, or split the work into several runs. To go on with this run, raise the limit in holdfast.yaml and resume it.`;
    this.lifecycle.stopAt(new HoldfastError("limit_journal", message, { final: true }));
  }

  #takeBatch(): Append {
    const { generation = 0 } = this.execution.journal.started;
    const release = this.#release();
    const { entries, confirm } = this.execution.batcher.take();
    this.wrote ||= entries.length > 0;
    this.#confirm = confirm;
    return this.#appendOf(entries, release, generation);
  }

  #emptyAppend(): Append {
    const { id, journal, batcher, clock } = this.execution;
    return emptyAppend(id, this.epoch, journal.seq - batcher.size + 1, clock.now());
  }

  /** When the run is next due, if this commit is to release it. */
  #release(): Append["release"] {
    const { execution } = this;
    const { journal, alarms, leaving } = execution;
    if (!execution.idle) return undefined;
    if (hasEnded(journal.status)) return { wakeAt: null };
    // The next holder reads only the new generation, so nothing of this one stays in memory.
    this.continued = this.lifecycle.continue();
    if (this.continued) return { wakeAt: execution.clock.now() };
    if (execution.handedOver) return { wakeAt: 0, held: heldBy(execution.handedOver.obstacle) };
    const now = execution.clock.now();
    const { next, nextWork } = alarms;
    if (!leaving && next <= now) alarms.ring();
    if (!leaving && (next <= now || nextWork <= now + this.horizon)) return undefined;
    if (journal.open.size > execution.awaited.size) execution.withdrawUnawaited();
    if (execution.batcher.size > 0) execution.record({ type: "run.waiting" });
    return { wakeAt: next === Infinity ? null : next };
  }

  #appendOf(entries: Append["entries"], release: Append["release"], generation: number): Append {
    const { id: run, journal, alarms, clock, handedOver } = this.execution;
    const { output, error, usage } = journal;
    const status = release && !hasEnded(journal.status) && !handedOver && !this.continued ? "waiting" : journal.status;
    const undo = release && undoReport(journal);
    const sources = status === "completed" ? journal.cited : undefined;
    const failedItems = status === "completed" ? journal.failedItems : undefined;
    const summary =
      release || usage !== this.#storedUsage ? { status, output, error, usage, undo, sources, failedItems } : undefined;
    const create = this.#create;
    this.#create = undefined;
    this.#storedUsage = usage;
    this.releasing = release !== undefined;
    // Nothing may happen to a run that could be another's by the time that this commit returns.
    if (release) alarms.turn(false);
    const at = create ? Date.parse(journal.started.startedAt) : clock.now();
    const seq = journal.seq - entries.length + 1;
    const notices = this.services.notices(run, entries, journal);
    const recoveries = this.recoveries?.after({ entries, summary });
    return {
      run,
      recoveries,
      epoch: this.epoch,
      seq,
      at,
      entries,
      read: this.lifecycle.read,
      create,
      notices,
      summary,
      release,
      generation,
    };
  }

  #settle(append: Append, result: Appended): void {
    const { execution } = this;
    const { summary, at } = append;
    this.releasing = false;
    if (result.type !== "appended") {
      if (result.type !== "busy") this.#drop(result);
      else this.fail(append.create && busyError(append.create, result));
      return;
    }
    if (append.recoveries) this.recoveries?.committed(append.recoveries);
    if (append.entries.length > 0) this.services.committed(execution.id, execution.journal.started.workflow, append);
    if (result.released && summary) {
      const parked = summary.status === "waiting" && !execution.leaving;
      const error = execution.handedOver?.obstacle;
      this.#end(error ? { type: "dropped", error } : { type: "released", summary, at, parked });
      return;
    }
    if (append.release) execution.alarms.turn(true);
    if (result.mail.length > 0) this.lifecycle.receive(checkMail(result.mail));
    this.#stopIfTooLarge();
    if (this.#dirty || append.release) this.flush();
  }

  /** Forgets the run. Its calls in flight are told to stop, and nothing that they still record is stored. */
  #drop(outcome: ReleaseOutcome): void {
    if (!this.#onRelease) return;
    // A commit that is still queued must be stale.
    this.epoch = 0;
    this.#end(outcome);
    if (!this.#committing) this.#tellOfFirstCommit();
    this.lifecycle.abort(new HoldfastError("lease_lost", "This process is no longer executing the run."));
  }

  #end(outcome: ReleaseOutcome): void {
    const onRelease = this.#onRelease;
    this.#onRelease = undefined;
    this.execution.alarms.turn(false);
    onRelease?.(outcome);
  }
}
