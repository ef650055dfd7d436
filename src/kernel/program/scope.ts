import { SmallSet } from "../../plumbing/collections.js";
import type { HoldfastError } from "../../plumbing/errors.js";
import { type Json, type JsonObject, own } from "../../plumbing/json.js";
import type { Limits } from "../../schema/limits.js";
import type { Execution } from "../execution.js";
import type { StateWrite } from "../journal/entries.js";
import { HALTED } from "../journal/failure.js";
import { stateDigest, stateWrite } from "../journal/state.js";
import { valueBefore } from "../journal/versions.js";
import type { DriverOf, ExtensionOf, InterceptorOf } from "../seams.js";

export type Driver = DriverOf<Scope>;
export type Interceptor = InterceptorOf<Scope>;
export type Extension = ExtensionOf<Scope>;

/** Why a scope stopped. With `abort`, calls in flight are cut off with that error; without, they finish. */
export interface Stop {
  readonly abort?: HoldfastError;
  /** Set when the abort cut off a call that must not be repeated. */
  uncertain?: boolean;
}

/** One call of a workflow: the run's own, or a sub-workflow. Each has its own limits and state. */
export interface WorkflowCall {
  readonly path: string;
  readonly limits: Limits;
  readonly initialState: JsonObject;
}

/** What a scope takes over from the one around it. */
export type Inherited = Pick<
  Scope,
  "execution" | "driver" | "interceptors" | "workflow" | "since" | "idempotent" | "resultRead"
>;

/** A node in the tree of a run's work: a path to record under, and a switch that stops all beneath it. */
export class Scope {
  readonly execution: Execution;
  readonly driver: Driver;
  /** Outermost first. */
  interceptors: readonly Interceptor[];
  workflow: WorkflowCall;
  /** The entry that last retried or resumed anything around this. Unhandled failures before it no longer stand. */
  since: number;
  /** What the nearest step that says so says of its code. */
  idempotent: boolean | undefined;
  /** The program reads the result of this work. */
  resultRead: boolean;
  #parent: Scope | undefined;
  #stop: Stop | undefined;
  #listeners: SmallSet<(stop: Stop) => void> | undefined;

  constructor(
    within: Inherited,
    readonly path: string,
  ) {
    this.#parent = within instanceof Scope ? within : undefined;
    this.execution = within.execution;
    this.driver = within.driver;
    this.interceptors = within.interceptors;
    this.workflow = within.workflow;
    this.since = within.since;
    this.idempotent = within.idempotent;
    this.resultRead = within.resultRead;
  }

  /** A scope of the same class for part of this one's work, such as `/turn[0]`. */
  child(suffix: string): this {
    return this.at(this.path + suffix);
  }

  /** A child at any path. */
  at(path: string): this {
    return new (this.constructor as new (within: this, path: string) => this)(this, path);
  }

  /** A child that runs at the same time as its siblings. */
  branch(suffix: string): this {
    return this.child(suffix);
  }

  /** A child at the same path, whose effects also go through `interceptor`. */
  intercepted(interceptor: Interceptor): this {
    const child = this.child("");
    child.interceptors = [...this.interceptors, interceptor];
    return child;
  }

  /** A child at the same path for clean-up. No cancel, failure or timeout around it stops it, but a lost lease does. */
  shielded(): this {
    const child = this.child("");
    for (let outer: Scope | undefined = this; outer; outer = outer.#parent) child.#parent = outer;
    return child;
  }

  get limits(): Limits {
    return this.workflow.limits;
  }

  warn(code: string, message: string): void {
    this.execution.record({ type: "warning", path: this.path, code, message });
  }

  /** The workflow's whole state before the entry `asOf`. */
  state(asOf: number): JsonObject {
    const written = this.execution.journal.state.get(this.workflow.path)?.keys() ?? [];
    const names = new Set([...Object.keys(this.workflow.initialState), ...written]);
    const entries = [...names].map((name) => [name, this.stateValue(name, asOf)]);
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  }

  stateValue(name: string, asOf: number): Json | undefined {
    const written = valueBefore(this.execution.journal.state.get(this.workflow.path), name, asOf);
    return written === undefined ? own(this.workflow.initialState, name) : written;
  }

  /** The result must be recorded in the same turn: it may hold changes from the state as it is now. */
  stateWrite(values: JsonObject): StateWrite {
    return stateWrite(this.execution.journal.state, this.workflow.path, values);
  }

  stateDigest(): string {
    return stateDigest(this.execution.journal.state, this.workflow.path, this.state(Infinity));
  }

  get stopped(): boolean {
    if (!this.execution.hasStopped) return false;
    for (let scope: Scope | undefined = this; scope; scope = scope.#parent) if (scope.#stop) return true;
    return false;
  }

  /** The error of the outermost abort around this, if there has been one. */
  get aborted(): HoldfastError | undefined {
    return this.#parent?.aborted ?? this.#stop?.abort;
  }

  throwIfStopped(): void {
    if (this.stopped) throw HALTED;
  }

  /** Nothing new starts beneath this, and its questions and timers are withdrawn. */
  stop(stop: Stop = {}): void {
    this.execution.hasStopped = true;
    if (!this.#stop?.abort) this.#stop = stop;
    for (const listener of this.#listeners ?? []) listener(stop);
  }

  /** Listens for a stop of this scope or any around it. A stop costs only as much as what it stops. */
  #listen(listener: (stop: Stop) => void): void {
    for (let scope: Scope | undefined = this; scope; scope = scope.#parent) {
      scope.#listeners ??= new SmallSet();
      scope.#listeners.add(listener);
    }
  }

  #unlisten(listener: (stop: Stop) => void): void {
    for (let scope: Scope | undefined = this; scope; scope = scope.#parent) scope.#listeners?.delete(listener);
  }

  /** Code that ignores its signal cannot be stopped, so an abort stops waiting for it: this then throws `HALTED`. */
  unlessAborted<T>(work: T | Promise<T>, onAbort?: (stop: Stop, error: HoldfastError) => void): Promise<T> {
    return new Promise((resolve, reject) => {
      const onStop = (stop: Stop): void => {
        if (!stop.abort) return;
        this.#unlisten(onStop);
        reject(HALTED);
        onAbort?.(stop, stop.abort);
      };
      const settle =
        <Value>(to: (value: Value) => void) =>
        (value: Value): void => {
          this.#unlisten(onStop);
          to(value);
        };
      this.#listen(onStop);
      Promise.resolve(work).then(settle(resolve), settle(reject));
      for (let scope: Scope | undefined = this; scope; scope = scope.#parent)
        if (scope.#stop?.abort) return onStop(scope.#stop);
    });
  }

  /** Awaits work of the engine's own that is no effect, such as an import, without the run parking under it. */
  load<T>(work: T | Promise<T>): Promise<T> {
    return this.execution.inFlight(this.unlessAborted(work));
  }

  /** Like `load`, for user code such as a validator. It counts towards the timeouts around this scope. */
  async busy<T>(work: T | Promise<T>): Promise<T> {
    const done = this.load(work);
    for (const interceptor of this.interceptors) interceptor.working?.(1);
    try {
      return await done;
    } finally {
      for (const interceptor of this.interceptors) interceptor.working?.(-1);
    }
  }

  /** Waits with nothing in flight, so the run may park. `begin` gets the way to end the wait, and gives its undoing. */
  wait(begin: (wake: () => void) => (stopped: boolean) => void): Promise<void> {
    return new Promise((resolve, reject) => {
      const end = (stopped: boolean): void => {
        this.#unlisten(onStop);
        undo(stopped);
        for (const interceptor of this.interceptors) interceptor.waiting?.(-1);
        if (stopped) reject(HALTED);
        else resolve();
      };
      const onStop = (): void => end(true);
      const undo = begin(() => end(false));
      for (const interceptor of this.interceptors) interceptor.waiting?.(1);
      this.#listen(onStop);
      if (this.stopped) onStop();
    });
  }

  /** Waits until the scope stops, and then throws `HALTED`. */
  async suspend(): Promise<never> {
    for (;;) await this.wait(() => () => {});
  }

  /** Leaves this work to the run's next holder. Whoever drives the run here is told of the obstacle, if there is one. */
  handOver(obstacle?: unknown): Promise<never> {
    const { execution } = this;
    execution.handedOver = { obstacle: execution.handedOver?.obstacle ?? obstacle };
    execution.leave();
    return this.suspend();
  }
}
