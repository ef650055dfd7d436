import { setTimeout as delay } from "node:timers/promises";
import { isCleanupPending } from "../cleanup/pending.js";
import { liveView, storedView } from "../events/run-view.js";
import { SHORT_TIMER } from "../kernel/clock.js";
import type { Claimed, Decide, NewRun } from "../kernel/commits.js";
import { Execution } from "../kernel/execution.js";
import type { Cancel } from "../kernel/journal/entries.js";
import { Journal } from "../kernel/journal/journal.js";
import type { Failure, Run, RunStatus } from "../kernel/run.js";
import type { Store, StoredRun } from "../kernel/store.js";
import { TransientMap } from "../plumbing/collections.js";
import { aboutRun, HoldfastError, hasCode, messageOf } from "../plumbing/errors.js";
import { emitWarning } from "../plumbing/text.js";
import type { AnswerContext } from "../questions/answers.js";
import type { Program } from "../workflow/run/program.js";
import { beginning, type Start } from "./beginning.js";
import { enqueue } from "./enqueue.js";
import { heldBy } from "./held.js";
import { Lease, type ReleaseOutcome } from "./lease.js";
import { loadJournal } from "./loading/checkpoint.js";
import { Parked } from "./loading/parked.js";
import { type Claimant, type Granted, rebuild, trackRecoveries } from "./loading/rebuild.js";
import { endUnread } from "./loading/unread.js";
import { checkMail } from "./mail.js";
import { missingRun } from "./missing.js";
import { InboxPoller, relay } from "./polling.js";
import { Quarantine } from "./recovery/quarantine.js";
import { NO_RECOVERIES } from "./recovery/real-progress.js";
import { recover, refusedWrite } from "./recovery/recovery.js";
import type { WorkerServices } from "./services.js";

/** A run whose lease this process holds, or is about to. */
interface Held {
  readonly lease: Lease;
  /** The run as it stood when the lease was released. Undefined if it has continued, or turned out to be another's. */
  readonly released: Promise<Run | undefined>;
}

type Grant = Pick<Granted, "epoch" | "mail" | "was">;

/** Takes up a failed run too: to resume it, or to cancel it. */
type Revive = boolean | Pick<Granted, "cancel" | "resumedBy">;

/** "later": the run must wait for its turn in quarantine. */
type Found = Held | "held" | "idle" | "later";

/** A worker keeps its places for runs that have work to do. */
const WORKER_HORIZON = 1000;
const RETRY_INTERVAL = 1000;

/** Takes, holds and releases the leases of one process. */
export class Runner {
  readonly store: Store;
  readonly #leases = new TransientMap<string, Held>();
  readonly #claims = new TransientMap<string, Promise<Found>>();
  readonly #parked = new Parked();
  readonly #quarantine = new Quarantine();
  readonly #claimant: Claimant;
  readonly #horizon: number;
  readonly #inboxes: InboxPoller;
  #closing = false;

  constructor(readonly services: WorkerServices) {
    this.store = services.store;
    const busy = (): boolean => !this.#closing && this.#leases.size + this.#claims.size > 1;
    this.#claimant = { services, quarantine: this.#quarantine, busy };
    this.#inboxes = new InboxPoller(this.store, this.#leases);
    this.#horizon = services.clock.patience ?? SHORT_TIMER;
  }

  get closing(): boolean {
    return this.#closing;
  }

  /**
   * Starts a run and drives it. Gives undefined if the id was taken, or if the run has since continued or become another's.
   * `onCreated` is called once the start is durable.
   */
  start(program: Program, start: Start, onCreated?: () => void): Promise<Run | undefined> {
    this.#refuseIfClosing();
    const { id } = start;
    const earlier = this.#leases.get(id)?.lease;
    if (earlier?.stored) return Promise.resolve(undefined);
    const change = earlier?.creating ?? this.#claims.get(id)?.catch(() => {});
    if (change) return change.then(() => (earlier?.stored ? undefined : this.start(program, start, onCreated)));
    const { started, create } = beginning(program, start, this.services);
    const execution = new Execution(id, new Journal(), this.services);
    for (const entry of start.entries ?? [started]) execution.record(entry);
    const lease = new Lease(execution, program, this.services);
    trackRecoveries(lease, NO_RECOVERIES, this.#claimant);
    if (create.forkGroup !== undefined) lease.lifecycle.wakeUp({ type: "family.joined" });
    const { released } = this.#hold(lease, this.#horizon, { epoch: 1, mail: [], was: "running" }, create);
    if (onCreated) void lease.creating?.then(() => lease.stored && onCreated());
    return released;
  }

  async enqueue(program: Program, start: Start): Promise<Run | undefined> {
    this.#refuseIfClosing();
    return enqueue(program, start, this.services);
  }

  /** For a worker: drives a run until it ends or waits, unless it needs nothing or has a holder. */
  async attend(id: string): Promise<"later" | undefined> {
    if (this.#quarantine.isolated) await this.#quarantine.isolated;
    const own = this.#leases.get(id);
    if (own?.lease.releasing) await own.released.catch(() => {});
    while (!this.#closing && !this.#leases.has(id)) {
      const found = await this.#claim(id, false, Math.min(this.#horizon, WORKER_HORIZON)).catch((error: unknown) => {
        // It was pruned or erased while its job waited.
        if (!hasCode(error, "unknown_run") && !hasCode(error, "erased")) throw error;
      });
      if (typeof found !== "object") return found === "later" ? found : undefined;
      await found.released;
      if (!found.lease.continued) break;
    }
    return undefined;
  }

  /** Drives a run until it ends or waits, or follows it while another process does. `revive` resumes a failed one. */
  async drive(id: string, { revive = false }: { revive?: Revive } = {}): Promise<Run> {
    let followed: number | undefined;
    for (let reviving = revive; ; reviving = false) {
      const found = this.#leases.get(id) ?? (this.#closing ? "idle" : await this.#claim(id, reviving, this.#horizon));
      if (found === "held" || (found === "idle" && followed !== undefined))
        followed = await relay(id, followed, this.services);
      if (found === "idle") return this.get(id);
      if (found === "held") await delay(this.store.pollInterval);
      else if (found === "later") await delay(RETRY_INTERVAL);
      else {
        // A release that is already on its way has not seen what the caller just posted.
        const late = found.lease.releasing || this.#leases.get(id) !== found;
        found.lease.horizon = this.#horizon;
        found.lease.flush();
        const run = await found.released;
        if (run && !late) return run;
      }
    }
  }

  /** Where answers and signals are handed in. For a caller who `drives` the run next, an answer's commit takes its lease. */
  answerContext({ drives = false } = {}): AnswerContext {
    this.#refuseIfClosing();
    const { store, clock, limits } = this.services;
    const validatorsOf: AnswerContext["validatorsOf"] = async (run) => (await this.programOf(run))?.validators;
    const decide: AnswerContext["decide"] = drives ? (run, decision) => this.#decide(run, decision) : undefined;
    return { store, clock, limit: limits.question, validatorsOf, decide };
  }

  #decide(id: string, decision: Decide): Promise<boolean> {
    if (this.#closing || this.#leases.has(id) || this.#claims.has(id)) return this.store.decide(decision);
    const request = this.#request(id, false, this.#horizon, decision);
    // Whatever keeps the run from going on here, `drive` meets it too.
    this.#alone(id, this.#takeUp(id, request, this.#horizon))
      .then((found) => (typeof found === "object" ? found.released : undefined))
      .catch(() => {});
    return request.then(({ type }) => type !== "lost");
  }

  /** A run that this process holds reads its inbox now, and not at the next poll. */
  readInbox(id: string): void {
    this.#leases.get(id)?.lease.flush();
  }

  /** The program that a run began with, if there is such a run. */
  async programOf(id: string): Promise<Program | undefined> {
    const stored = await this.store.run(id);
    return stored && this.services.load(stored.hash);
  }

  /** `drive` takes a parked run that is to wake by this time. */
  get dueBy(): number {
    return this.services.clock.now() + this.#horizon;
  }

  due(): Promise<string[]> {
    return this.store.due(this.dueBy, Number.MAX_SAFE_INTEGER);
  }

  /** A run that has ended stays as it is, unless it failed and still owes an undo or a `finally`. */
  async cancel(id: string, message: Cancel = { type: "run.cancelled", by: null }): Promise<Run> {
    await this.#leases.get(id)?.lease.creating;
    const failed = !(await this.store.post(id, message)) && (await this.stored(id)).status === "failed";
    const owes = failed && isCleanupPending((await loadJournal(this.store, id)).journal);
    return this.drive(id, { revive: owes && { cancel: message } });
  }

  /** Its place in a queue is counted up to `places`. */
  async get(id: string, places?: number): Promise<Run> {
    return storedView(await this.stored(id), this.store, this.services.clock.now(), places);
  }

  async stored(id: string): Promise<StoredRun> {
    const stored = await this.store.run(id);
    if (!stored) throw await missingRun(this.store, id);
    return stored;
  }

  /** Lets calls in flight finish, and releases every lease. */
  async close(): Promise<void> {
    this.#closing = true;
    await Promise.allSettled(this.#claims.values());
    for (const { lease } of this.#leases.values()) lease.execution.leave();
    await Promise.allSettled(this.#leases.values().map(({ released }) => released));
    await Promise.allSettled(this.#claims.values());
    this.#inboxes.stop();
  }

  #claim(id: string, revive: Revive, horizon: number): Promise<Found> {
    const earlier = this.#claims.get(id);
    // An earlier claim may have looked before the caller posted, so its "idle" proves nothing.
    if (earlier) return earlier.then(() => this.#leases.get(id) ?? this.#claim(id, revive, horizon));
    return this.#alone(id, this.#takeUp(id, this.#request(id, Boolean(revive), horizon), horizon, revive));
  }

  /** Nothing else in this process claims or releases the run until `change` has settled. */
  #alone(id: string, change: Promise<Found>): Promise<Found> {
    const claim = change.finally(() => this.#claims.delete(id));
    this.#claims.set(id, claim);
    return claim;
  }

  /**
   * Gives up a lease that this process cannot use. Its heartbeat would keep the run from everyone else for good, so if
   * the store fails, it tries again for as long as the process lives.
   */
  async #abandon(id: string, status: RunStatus, obstacle?: unknown): Promise<"idle"> {
    this.#quarantine.leave(id);
    const held = status === "failed" ? undefined : heldBy(obstacle);
    const again = (): void => {
      if (!this.#closing && !this.#leases.has(id) && !this.#claims.has(id))
        void this.#alone(id, this.#abandon(id, status, obstacle));
    };
    await this.store.release(id, status, held).catch(() => setTimeout(again, RETRY_INTERVAL).unref());
    return "idle";
  }

  #request(id: string, revive: boolean, horizon: number, decision?: Decide): Promise<Claimed> {
    return this.store
      .claim({ run: id, horizon: this.services.clock.now() + horizon, revive, decision })
      .catch(async (error: unknown) => {
        // It may have been committed all the same.
        await this.#abandon(id, "running");
        throw error;
      });
  }

  async #takeUp(id: string, request: Promise<Claimed>, horizon: number, revive?: Revive): Promise<Found> {
    const claimed = await request;
    if (claimed.type === "missing") throw await missingRun(this.store, id);
    if (claimed.type !== "claimed") return claimed.type === "held" ? "held" : "idle";
    try {
      checkMail(claimed.mail);
      const granted = typeof revive === "object" ? { ...claimed, ...revive } : claimed;
      const [lease, grant = claimed] =
        claimed.recoveries.count > 0
          ? ((await recover(id, granted, this.#claimant)) ?? [])
          : [(await this.#unpark(id, claimed)) ?? (await rebuild(id, granted, this.#claimant))];
      if (grant.related) lease?.lifecycle.wakeUp({ type: "family.joined" });
      if (lease) return this.#hold(lease, horizon, grant);
      await this.#abandon(id, claimed.was);
      return "later";
    } catch (error) {
      await this.#abandon(id, claimed.was, error);
      throw error;
    }
  }

  /** The run from memory, unless its user code has been edited since it parked. */
  async #unpark(id: string, claimed: Granted): Promise<Lease | undefined> {
    const lease = this.#parked.take(id, claimed);
    // If the program cannot be loaded, a rebuild says so.
    const program = lease && (await this.services.load(claimed.hash).catch(() => undefined));
    return program === lease?.program ? lease : undefined;
  }

  #hold(lease: Lease, horizon: number, { epoch, mail, was }: Grant, create?: NewRun): Held {
    const { execution } = lease;
    const { id } = execution;
    lease.horizon = horizon;
    lease.onWake = this.#wake;
    if (this.#closing) execution.leave();
    const released = new Promise<Run | undefined>((resolve, reject) => {
      const onRelease = (outcome: ReleaseOutcome): void => {
        this.#leases.delete(id);
        this.#quarantine.leave(id);
        const refused = outcome.type === "dropped" && lease.program && lease.stored && refusedWrite(outcome.error);
        if (refused) resolve(this.#fail(id, epoch, refused));
        else if (outcome.type === "dropped") {
          // Code that could not replay has left the run as it was.
          void this.#alone(
            id,
            this.#abandon(id, execution.replays > 0 && !lease.wrote ? was : "running", outcome.error),
          );
          reject(lease.stored ? aboutRun(id, outcome.error) : outcome.error);
        } else if (outcome.type === "released") {
          const { summary, at, parked } = outcome;
          if (parked) this.#parked.put(lease);
          if (summary.status === "failed" && summary.error) this.services.listeners.onFailure?.(id, summary.error);
          resolve(lease.continued ? undefined : liveView(execution, summary, at));
        } else resolve(undefined);
      };
      // Code that no longer fits can drop the run before `hold` returns. That waits until the lease is listed and its claim is over.
      let holding = true;
      lease.hold(epoch, mail, (outcome) => (holding ? setImmediate(onRelease, outcome) : onRelease(outcome)), create);
      holding = false;
    });
    const held = { lease, released };
    this.#leases.set(id, held);
    this.#inboxes.start();
    return held;
  }

  /** Fails a run that this process has dropped and still has the lease of. */
  async #fail(id: string, epoch: number, error: Failure): Promise<Run | undefined> {
    const holding = endUnread(id, [], this.services, error).then(
      (lease) => this.#hold(lease, 0, { epoch, mail: [], was: "running" }),
      () => this.#abandon(id, "running"),
    );
    const found = await this.#alone(id, holding);
    return typeof found === "object" ? found.released : undefined;
  }

  /** The message makes the run due, so a worker takes it if this process does not. */
  readonly #wake = (id: string): void => {
    this.store
      .post(id, { type: "code.continued" })
      .then(() => this.drive(id))
      .catch((error: unknown) => this.#closing || emitWarning(`The run ${id} stopped: ${messageOf(error)}`));
  };

  #refuseIfClosing(): void {
    if (this.#closing) throw new HoldfastError("closed", "This engine is closed.");
  }
}
