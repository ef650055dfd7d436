// A call's place in a line, as its run sees it: how it is recorded, waited in, woken and given up.

import type { Execution } from "../kernel/execution.js";
import { digestOf } from "../kernel/journal/digest.js";
import type { WakeUp } from "../kernel/journal/entries.js";
import type { WaitingFor } from "../kernel/locks.js";
import type { Extension, Scope } from "../kernel/program/scope.js";
import type { Queued } from "./admission.js";
import type { Throttles } from "./throttles.js";

/** A parked run is due this long before its turn, so that the time it takes a worker to find it costs none of the rate. */
const LEAD = 900;
/** A call asks this long before its turn, so that the time the store takes to answer costs none of the rate either. */
const AHEAD = 40;
/** What a wait of unknown length is taken to last. A worker parks a run for that long, and a caller's process does not. */
const UNKNOWN_WAIT = 2000;
/** A call that is behind this many calls of other runs always parks. */
const MOST_IN_MEMORY = 2000;

const newPlaces = (): Map<string, Place> => new Map();
const newWaits = (): Map<string, WaitingFor> => new Map();
const callAt = ({ id }: Execution, path: string): string => digestOf([id, path]);

export class Place {
  readonly call: string;
  /** It survives a restart, a refusal and a missed turn, so the call keeps its order through all of them. */
  ticket: number | undefined;
  /** What the line last said, until the call has waited for it. */
  #queued: Queued | undefined;
  #inLine = false;
  #woken = false;
  #wake: (() => void) | undefined;
  #stays = false;

  constructor(
    private readonly scope: Scope,
    private readonly throttles: Throttles,
  ) {
    const { execution, path } = scope;
    this.call = callAt(execution, path);
    this.ticket = execution.journal.queued?.get(path)?.ticket;
    this.#inLine = this.ticket !== undefined;
    execution.local(newPlaces).set(this.call, this);
  }

  get mustWait(): boolean {
    return this.#queued !== undefined;
  }

  /** A run that parks for every timer, as on a manual clock, cannot sit out even this. */
  get ahead(): number {
    return this.scope.execution.committer?.horizon ? AHEAD : 0;
  }

  /** Call before asking. A wake-up from then on may be newer than the answer. */
  asking(): void {
    this.#woken = false;
  }

  answered(ticket: number, queued: Queued | undefined): void {
    const { execution, path } = this.scope;
    this.ticket = ticket;
    this.#queued = queued;
    this.#inLine = queued !== undefined;
    this.#show(queued && { type: "throttle", key: queued.label, place: queued.place });
    const known = execution.journal.queued?.get(path);
    if (queued && (known?.ticket !== ticket || known.throttle !== queued.label))
      execution.record({ type: "throttle.queued", path, throttle: queued.label, ticket });
  }

  /** The run shows the wait of its oldest waiting call. */
  #show(wait: WaitingFor | undefined): void {
    const { execution } = this.scope;
    const waits = execution.local(newWaits);
    if (wait) waits.set(this.call, wait);
    else waits.delete(this.call);
    execution.waitingFor = waits.values().next().value;
  }

  wake(): void {
    this.#woken = true;
    this.#wake?.();
  }

  /** Waits until it is worth asking again, or for `most` milliseconds. */
  async wait(scope: Scope, most = Infinity): Promise<undefined> {
    const { clock } = scope.execution;
    const queued = this.#queued;
    this.#queued = undefined;
    if (!queued) return;
    const { due } = queued;
    const latest = clock.now() + most;
    if (due !== null) await this.#sleep(scope, Math.min(due - LEAD, latest));
    await this.#sleep(scope, Math.min(due === null ? this.#stayUntil(queued) : due - this.ahead, latest));
  }

  /** A call with no time has no timer, so its run parks. One whose caller expects it soon gets one, to stay in memory. */
  #stayUntil({ place, backlog }: Queued): number {
    const { execution } = this.scope;
    const horizon = execution.committer?.horizon ?? 0;
    this.#stays ||= (place ?? 0) - execution.local(newPlaces).size < MOST_IN_MEMORY && backlog <= horizon;
    return this.#stays && horizon >= UNKNOWN_WAIT ? execution.clock.now() + horizon : Infinity;
  }

  async #sleep(scope: Scope, until: number): Promise<void> {
    const { alarms, clock } = scope.execution;
    if (this.#woken || until <= clock.now()) return;
    await scope.wait((wake) => {
      const cancel = until === Infinity ? undefined : alarms.add(until, true, wake);
      this.#wake = wake;
      return () => {
        this.#wake = undefined;
        cancel?.();
      };
    });
  }

  /** The call begins a wait. If that is for something else, such as a person, it could not use a turn. It keeps its ticket. */
  standAside(): void {
    if (!this.#wake && !this.scope.execution.leaving) this.#withdraw();
  }

  #withdraw(): void {
    this.#show(undefined);
    if (this.#inLine) this.throttles.withdraw(this.call);
    this.#inLine = false;
  }

  leave(): void {
    const { execution } = this.scope;
    const places = execution.local(newPlaces);
    places.delete(this.call);
    this.#withdraw();
    // The turn may pass to another call of this run, which must hear of that before the run parks.
    if (places.size > 0) void execution.inFlight(this.throttles.flushed());
  }
}

/** Passes on a run's wake-ups, and takes its calls out of their lines if it ends without having come back to them. */
export class ThrottleExtension implements Extension {
  constructor(
    private readonly execution: Execution,
    private readonly throttles: Throttles,
  ) {}

  wakeUp(message: WakeUp): void {
    if (message.type === "throttle.turn") this.execution.local(newPlaces).get(message.call)?.wake();
  }

  ended(): void {
    const { execution, throttles } = this;
    execution.journal.queued?.forEach((_, path) => void throttles.withdraw(callAt(execution, path)));
  }
}
