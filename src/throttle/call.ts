// An effect whose requests need permits. The first is had before the effect starts, so a wait for it can park the run.
import { Deferred, type Effect } from "../kernel/program/attempt.js";
import { effect } from "../kernel/program/effect.js";
import type { Interceptor, Scope } from "../kernel/program/scope.js";
import type { Usage } from "../kernel/run.js";
import { formatDuration } from "../plumbing/duration.js";
import { messageOf } from "../plumbing/errors.js";
import type { Json } from "../plumbing/json.js";
import type { Throttle } from "./admission.js";
import { credentialOf, type Service, waitAskedBy } from "./service.js";
import type { Pass, Throttles } from "./throttles.js";
import { Place } from "./waiting.js";

declare module "../kernel/execution.js" {
  interface Services {
    /** Missing in a test, whose calls take no permits. */
    readonly throttles?: Throttles | undefined;
  }
}

/** How often a call that waits in flight looks whether its process is closing. */
const LOOK_INTERVAL = 1000;

/** Ends an attempt, so that the next can wait for one of the call's services with nothing in flight. */
class WaitFor extends Deferred {
  constructor(
    readonly service: number,
    message: string,
    retryAfter?: number,
  ) {
    super("rate_limited", message, { retryAfter });
  }
}

/** The service's credential is paused. A call that has a fallback catches this, and throws it if that fails too. */
export class Paused extends WaitFor {}

export class ThrottledCall {
  /** The service that this attempt begins with. Those before it are paused, or have failed. */
  first = 0;
  /** Why the first service was passed over, if it is paused. */
  skipped: Paused | undefined;
  /** The service that the last attempt ended to wait for. */
  #awaited: number | undefined;
  #place: Place | undefined;
  /** For this attempt's first request. */
  #pass: Pass | undefined;
  /** The service of this attempt's last request. */
  #last: number | undefined;

  /** `services` are a model and its fallbacks, or one tool. */
  constructor(
    private readonly scope: Scope,
    private readonly throttles: Throttles,
    private readonly services: readonly Service[],
  ) {}

  /** Does what `effect` does. The request's `perform` must make each of its requests through `send`. */
  effect(request: Effect): Promise<Json> {
    // Most calls have one service and never wait. This spares them an async function.
    if (this.services.length > 1 || this.#service(0).remote || this.#isLimited(0)) return this.#untilSent(request);
    const sent = (output: Json): Json => {
      this.#place?.leave();
      return output;
    };
    return effect(this.scope, request).then(sent, (thrown: unknown) => this.#untilSent(request, { thrown }));
  }

  async #untilSent(request: Effect, earlier?: { readonly thrown: unknown }): Promise<Json> {
    const { scope } = this;
    try {
      if (earlier) this.#awaitService(request, earlier.thrown);
      for (;;) {
        this.first = 0;
        this.skipped = undefined;
        this.#last = undefined;
        const limited = this.#awaited !== undefined || this.#isLimited(0);
        try {
          return await effect(limited ? this.#intercepted() : scope, request);
        } catch (thrown) {
          this.#awaitService(request, thrown);
        }
      }
    } finally {
      this.#place?.leave();
    }
  }

  /** Throws what ended an attempt, unless it ended to wait for a service. */
  #awaitService({ kind }: Effect, thrown: unknown): void {
    if (!(thrown instanceof WaitFor)) throw thrown;
    this.#awaited = thrown.service;
    if (thrown.retryAfter === undefined) return;
    const code = kind === "model" ? "model_retried" : "rate_limited";
    this.scope.warn(code, `${thrown.message} Trying again in ${formatDuration(thrown.retryAfter)}.`);
  }

  #service(index: number): Service {
    return this.services[index] as Service;
  }

  #credential(service: Service): Throttle {
    return this.throttles.stored(credentialOf(service));
  }

  #isLimited(index: number): boolean {
    const service = this.#service(index);
    const { paused } = this.throttles;
    if (service.throttles.length > 0 || (paused.size > 0 && paused.has(this.#credential(service).name))) return true;
    return this.#hasQueued();
  }

  #hasQueued(): boolean {
    return this.scope.execution.journal.queued?.has(this.scope.path) === true;
  }

  /**
   * The call waits outside all other interceptors, so it holds no slot and no timeout runs. It asks inside them all, so
   * it never holds a permit while it waits for something else.
   */
  #intercepted(): Scope {
    // It may still be in a line, and must leave that even if it never asks again, as when `reconcile` finds it done.
    if (this.#hasQueued()) this.#place ??= new Place(this.scope, this.throttles);
    const outer: Interceptor = {
      enter: (scope) => (this.#place?.mustWait ? this.#place.wait(scope) : undefined),
      admit: () => !this.#place?.mustWait,
    };
    let onLeave: (() => void) | undefined;
    const giveBack = (): void => {
      this.#pass?.end();
      this.#pass = undefined;
    };
    const scope = this.scope.intercepted({
      enter: async (scope) => {
        if (scope.execution.leaving || scope.stopped) return;
        await this.#choose();
        // A run that is dropped is aborted, but the commit of this start never returns, so the attempt is never left.
        if (this.#pass) scope.unlessAborted(new Promise<void>((resolve) => (onLeave = resolve))).catch(giveBack);
      },
      waiting: (change) => {
        // Nor is one that is handed over to another process. It waits for good.
        giveBack();
        if (change > 0) this.#place?.standAside();
      },
      leave: () => {
        onLeave?.();
        giveBack();
      },
    });
    scope.interceptors = [outer, ...scope.interceptors];
    return scope;
  }

  /** Asks for the first service that is not paused. If all are, it waits for the first. */
  async #choose(): Promise<void> {
    const { services } = this;
    this.skipped = undefined;
    for (this.first = this.#awaited ?? 0; this.first < services.length; this.first++) {
      const impatient = this.#awaited === undefined && services.length > 1;
      if (impatient && !this.#isLimited(this.first)) return;
      const answer = await this.#ask(this.first, impatient);
      if (typeof answer === "object") this.#pass = answer;
      if (answer !== "paused") return;
      this.skipped ??= this.#paused(this.first);
    }
    this.#awaited = 0;
    return this.#choose();
  }

  async #ask(index: number, impatient: boolean): Promise<Pass | "queued" | "paused"> {
    const { scope } = this;
    const service = this.#service(index);
    this.#place ??= new Place(scope, this.throttles);
    const place = this.#place;
    place.asking();
    const throttles = [
      ...service.throttles.map((throttle) => this.throttles.stored(throttle)),
      this.#credential(service),
    ];
    const { call, ticket, ahead } = place;
    const ask = { call, ticket, ahead, run: scope.execution.id, throttles, tokens: service.tokens?.() ?? 0, impatient };
    const answer = await this.#withStore(this.throttles.ask(ask));
    place.answered(answer.ticket, answer.type === "queued" ? answer : undefined);
    return answer.type === "granted" ? answer : answer.type;
  }

  /** A store that fails drops the run, and fails no step. */
  #withStore<T>(work: Promise<T>): Promise<T> {
    const { execution } = this.scope;
    return execution.inFlight(work).catch((error: unknown) => {
      execution.committer?.fail(error);
      return this.scope.suspend();
    });
  }

  #paused(index: number): Paused {
    return new Paused(index, `${this.#service(index).name} is rate limited.`);
  }

  /** Makes one request to a service, under a permit. */
  send<T>(index: number, request: () => T | Promise<T>, usageOf?: (result: T) => Usage): T | Promise<T> {
    if (this.#pass || this.#service(index).remote || this.#isLimited(index)) return this.#send(index, request, usageOf);
    try {
      const result = request();
      return result instanceof Promise ? result.catch((thrown) => this.#failed(index, thrown, undefined)) : result;
    } catch (thrown) {
      return this.#failed(index, thrown, undefined);
    }
  }

  async #send<T>(index: number, request: () => T | Promise<T>, usageOf?: (result: T) => Usage): Promise<T> {
    if (this.#pass?.isStale()) throw new WaitFor(index, "Its permit is too old.");
    const pass = this.#pass ?? (await this.#passInFlight(index));
    [this.#pass, this.#last] = [undefined, index];
    let tokens: number | undefined;
    // Code that is cut off may never return, so its permit goes back when the scope stops waiting for it.
    try {
      const sent = (async () => {
        pass?.begin();
        return request();
      })();
      const result = await (pass ? this.scope.unlessAborted(sent) : sent);
      tokens = usageOf && this.#service(index).tokensOf?.(usageOf(result));
      return result;
    } catch (thrown) {
      return await this.#failed(index, thrown, pass);
    } finally {
      pass?.end(tokens);
    }
  }

  /**
   * For a retry, a fallback, or a call that has only now heard of a pause. A retry waits where it is, since its ticket
   * puts it first and another attempt would begin its tries anew. The timeouts around it stand still meanwhile.
   */
  async #passInFlight(index: number): Promise<Pass | undefined> {
    const { scope } = this;
    await this.throttles.readPauses();
    while (this.#isLimited(index)) {
      const answer = await this.#ask(index, true);
      if (typeof answer === "object") {
        if (!scope.stopped) return answer;
        answer.end();
      }
      scope.throwIfStopped();
      if (answer === "paused") throw this.#paused(index);
      if (this.#last !== index || scope.execution.leaving) throw new WaitFor(index, "It waits for a permit.");
      for (const interceptor of scope.interceptors) interceptor.working?.(-1);
      await this.#place?.wait(scope, LOOK_INTERVAL).finally(() => {
        for (const interceptor of scope.interceptors) interceptor.working?.(1);
      });
    }
    return undefined;
  }

  async #failed(index: number, thrown: unknown, pass: Pass | undefined): Promise<never> {
    const service = this.#service(index);
    const wait = waitAskedBy(thrown, service);
    if (wait === undefined) throw thrown;
    const refusal = { credential: this.#credential(service), wait, retries: service.retries, streak: pass?.streak };
    const verdict = await this.#withStore(this.throttles.refuse(refusal));
    if (verdict === "fail") throw thrown;
    if (verdict === "last" && this.#place) this.#place.ticket = undefined;
    throw new Paused(index, messageOf(thrown), wait);
  }
}

/** Nothing, in an engine whose calls take no permits. */
export function throttledCall(scope: Scope, services: readonly Service[]): ThrottledCall | undefined {
  const { throttles } = scope.execution.services;
  return throttles && new ThrottledCall(scope, throttles, services);
}
