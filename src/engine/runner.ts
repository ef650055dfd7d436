import { setTimeout as delay } from "node:timers/promises";
import { aboutRun, HoldfastError } from "../workflow/errors.js";
import type { JsonObject } from "../workflow/json.js";
import type { Limits } from "../workflow/limits.js";
import type { Desk } from "./answers.js";
import { DEFAULT_PATIENCE, isoTime } from "./clock.js";
import type { Entry, ModelChoice, RunStarted } from "./entries.js";
import { Execution, type Rest, type Services } from "./execution.js";
import { Journal } from "./journal.js";
import { Parked } from "./parked.js";
import type { Program } from "./program.js";
import type { Run } from "./run.js";
import type { Claimed, Mail, NewRun, Store, StoredRun } from "./store.js";
import { liveView, storedView } from "./view.js";

export interface RunnerOptions extends Services {
  readonly limits: Limits;
  /** The models that this process would choose. */
  readonly models: ModelChoice;
  /** The program of a stored definition. Throws `code_missing` if this process cannot run it. */
  load(hash: string): Promise<Program>;
}

export interface Start extends Pick<RunStarted, "trace" | "traceparent"> {
  readonly id: string;
  readonly inputs: JsonObject;
  readonly session: string | undefined;
  readonly user: string | undefined;
  /** A fork's first entries, its start among them. */
  readonly entries?: readonly Entry[];
}

/** A run whose lease this process holds, or is about to. */
interface Lease {
  readonly execution: Execution;
  /** The run as it stood when the lease was released. Undefined if it turned out to be another's. */
  readonly rest: Promise<Run | undefined>;
}

/** How often a holder looks for messages, and a follower for the end of another's lease. */
const POLL_INTERVAL = 50;

/** Takes, holds and releases the leases of one process. */
export class Runner {
  readonly store: Store;
  readonly #leases = new Map<string, Lease>();
  readonly #claims = new Map<string, Promise<Lease | "held" | "idle">>();
  readonly #parked = new Parked();
  readonly services: Services;
  #poller: NodeJS.Timeout | undefined;
  #closing = false;

  constructor(private readonly options: RunnerOptions) {
    this.store = options.store;
    this.services = options;
  }

  /**
   * Starts a run and drives it. Gives undefined if the id was taken, or if another process has since taken the run.
   * `onCreated` is called once the start is durable.
   */
  async start(
    program: Program,
    { id, inputs, session, user, entries, trace, traceparent }: Start,
    onCreated: () => void,
  ): Promise<Run | undefined> {
    this.#refuseIfClosing();
    if (this.#leases.has(id) || this.#claims.has(id))
      return this.#leases.get(id)?.execution.created?.then(() => undefined);
    const { models, clock } = this.options;
    const { plan, hash, definition } = program;
    const execution = new Execution(id, new Journal(), program, this.services);
    const started: Entry = {
      type: "run.started",
      workflow: plan.name,
      inputs,
      startedAt: isoTime(clock.now()),
      session,
      user,
      models,
      trace,
      traceparent,
    };
    for (const entry of entries ?? [started]) execution.record(entry);
    const { rest } = this.#hold(execution, 1, [], { workflow: plan.name, hash, definition, session, user });
    void execution.created?.then(() => execution.bytes > 0 && onCreated());
    return rest;
  }

  /** Drives a run until it ends or waits, or follows it while another process does. `revive` resumes a failed one. */
  async drive(id: string, { revive = false } = {}): Promise<Run> {
    let followed: number | undefined;
    for (let reviving = revive; ; reviving = false) {
      const found = this.#leases.get(id) ?? (this.#closing ? "idle" : await this.#claim(id, reviving));
      if (found === "held" || (found === "idle" && followed !== undefined)) followed = await this.#relay(id, followed);
      if (found === "idle") return this.get(id);
      if (found === "held") await delay(POLL_INTERVAL);
      else {
        // A release that is already on its way has not seen what the caller just posted.
        const late = found.execution.releasing || this.#leases.get(id) !== found;
        found.execution.flush();
        const run = await found.rest;
        if (run && !late) return run;
      }
    }
  }

  /** Where answers and signals are handed in. Taking one does not drive its run. */
  get desk(): Desk {
    this.#refuseIfClosing();
    const { store, clock, limits } = this.options;
    return { store, clock, limit: limits.question, programOf: (run) => this.programOf(run) };
  }

  /** The program that a run began with, if there is such a run. */
  async programOf(id: string): Promise<Program | undefined> {
    const stored = await this.store.run(id);
    return stored && this.options.load(stored.hash);
  }

  due(): Promise<string[]> {
    return this.store.due(this.#horizon(), Number.MAX_SAFE_INTEGER);
  }

  /** A run that has ended stays as it is. */
  async cancel(id: string, by: string | undefined): Promise<Run> {
    await this.#leases.get(id)?.execution.created;
    await this.store.post(id, { type: "run.cancelled", by: by ?? null });
    return this.drive(id);
  }

  async get(id: string): Promise<Run> {
    return storedView(await this.stored(id), this.store);
  }

  async stored(id: string): Promise<StoredRun> {
    const stored = await this.store.run(id);
    if (!stored) throw this.#unknown(id);
    return stored;
  }

  /** Lets calls in flight finish, and releases every lease. */
  async close(): Promise<void> {
    this.#closing = true;
    await Promise.allSettled(this.#claims.values());
    for (const { execution } of this.#leases.values()) execution.leave();
    await Promise.allSettled([...this.#leases.values()].map(({ rest }) => rest));
    clearInterval(this.#poller);
  }

  /** Tells listeners what another process has committed since `after`, and gives the number of its last entry. */
  async #relay(id: string, after: number | undefined): Promise<number | undefined> {
    if (this.options.listeners.empty) return undefined;
    const batches = await this.store.journal(id, after ?? 0);
    if (after !== undefined) for (const batch of batches) this.options.listeners.tell(id, batch);
    const last = batches.at(-1);
    return last ? last.seq + last.entries.length - 1 : after;
  }

  #claim(id: string, revive: boolean): Promise<Lease | "held" | "idle"> {
    const earlier = this.#claims.get(id);
    // An earlier claim may have looked before the caller posted, so its "idle" proves nothing.
    if (earlier) return earlier.then(() => this.#leases.get(id) ?? this.#claim(id, revive));
    const claim = this.#tryClaim(id, revive).finally(() => this.#claims.delete(id));
    this.#claims.set(id, claim);
    return claim;
  }

  async #tryClaim(id: string, revive: boolean): Promise<Lease | "held" | "idle"> {
    const { store } = this;
    const parked = this.#parked.take(id);
    const claimed = await store.claim({ run: id, after: parked?.journal.seq ?? 0, horizon: this.#horizon(), revive });
    if (claimed.type === "missing") throw this.#unknown(id);
    if (claimed.type !== "claimed") {
      if (parked && claimed.type === "idle") this.#parked.put(parked);
      return claimed.type;
    }
    try {
      const current = parked && claimed.batches.length === 0 && claimed.epoch === parked.epoch + 1;
      const execution = current
        ? parked
        : await this.#rebuild(id, parked ? { ...claimed, batches: await store.journal(id, 0) } : claimed);
      return this.#hold(execution, claimed.epoch, claimed.mail);
    } catch (error) {
      await store.release(id, claimed.epoch, claimed.was);
      throw error;
    }
  }

  async #rebuild(
    id: string,
    { hash, batches, recovered, was, mail }: Extract<Claimed, { type: "claimed" }>,
  ): Promise<Execution> {
    const { load, models, limits } = this.options;
    const journal = new Journal().replay(batches);
    // A run whose code has gone can still be cancelled.
    const program = mail.some(({ message }) => message.type === "run.cancelled") ? undefined : await load(hash);
    const execution = new Execution(id, journal, program, this.services);
    execution.bytes = batches.reduce((sum, { bytes = 0 }) => sum + bytes, 0);
    if (was === "failed") {
      const chosen = {
        override: models.override ?? journal.models.override,
        fallback: models.fallback ?? journal.models.fallback,
      };
      execution.record({ type: "run.resumed", models: chosen });
    } else if (recovered) {
      execution.record({ type: "run.recovered" });
      const most = program?.plan.limits.recoveries ?? limits.recoveries;
      const message = `The run's process died ${journal.recoveries} times in a row, which is more than limits.recoveries (${most}). Find what kills it, then resume the run.`;
      if (journal.recoveries > most)
        execution.conclude({ type: "run.failed", error: { code: "limit_recoveries", message } });
    }
    return execution;
  }

  #hold(execution: Execution, epoch: number, mail: readonly Mail[], create?: NewRun): Lease {
    const rest = new Promise<Run | undefined>((resolve, reject) => {
      const onRest = (how: Rest): void => {
        this.#leases.delete(execution.id);
        if (how.type === "released" && how.parked) this.#parked.put(execution);
        if (how.type !== "dropped")
          resolve(how.type === "released" ? liveView(execution, how.summary, how.at) : undefined);
        else {
          const fail = (): void => reject(execution.bytes > 0 ? aboutRun(execution.id, how.error) : how.error);
          // If the store is what failed, this fails too, and the lease ends with the process.
          this.store.release(execution.id, epoch, "running").then(fail, fail);
        }
      };
      execution.drive(epoch, mail, onRest, create);
    });
    const lease = { execution, rest };
    this.#leases.set(execution.id, lease);
    this.#poller ??= setInterval(() => void this.#poll(), POLL_INTERVAL);
    return lease;
  }

  /** Its timer also keeps the process alive for as long as a lease is held. */
  async #poll(): Promise<void> {
    if (this.#leases.size === 0) {
      clearInterval(this.#poller);
      this.#poller = undefined;
      return;
    }
    // A store that is down says so at the run's next commit.
    for (const id of await this.store.unread().catch(() => [])) this.#leases.get(id)?.execution.flush();
  }

  /** A timer that falls due by this time is worth holding the run for. */
  #horizon(): number {
    const { clock } = this.options;
    return clock.now() + (clock.patience ?? DEFAULT_PATIENCE);
  }

  #unknown(id: string): HoldfastError {
    return new HoldfastError("unknown_run", `There is no run "${id}" in ${this.store.location}.`);
  }

  #refuseIfClosing(): void {
    if (this.#closing) throw new HoldfastError("closed", "This engine is closed.");
  }
}
