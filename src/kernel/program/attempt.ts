import { HoldfastError } from "../../plumbing/errors.js";
import type { Json, JsonObject } from "../../plumbing/json.js";
import type { Policy } from "../../schema/policy.js";
import type { EffectKind, Observed, StateWrite } from "../journal/entries.js";
import type { Failure, Usage } from "../run.js";

/** Something that leaves the process. A path holds at most one. */
export interface Effect {
  readonly kind: EffectKind;
  readonly name: string;
  /** What is recorded of the request. */
  readonly input?: Json | undefined;
  /** Stands for whatever else shapes the request, so that a dry run can tell whether it is unchanged. */
  readonly digest?: string | undefined;
  /** The part of its input that an approver wrote. */
  readonly edits?: JsonObject | undefined;
  /** It is safe to perform again when its outcome is unknown. */
  readonly idempotent: boolean;
  /** The caller goes on from a failure, so a recorded one must stand for good. */
  readonly handled?: boolean;
  /** Who hears of a question about its outcome, and who may answer that. */
  readonly policy?: (() => Policy) | undefined;
  /** The JSON Schema of its input, if a person needs that to read it. */
  readonly argsSchema?: JsonObject | undefined;
  /** The JSON Schema of its output, to which a result that a person gives is held. */
  readonly outputSchema?: JsonObject | undefined;
  /** Asks its service what became of the call with the key of `lookup`. It rejects if it cannot tell. */
  readonly reconcile?: ((lookup: Attempt) => Promise<Performed | "retry">) | undefined;
  perform(attempt: Attempt): Performed | Promise<Performed>;
}

export interface Performed {
  readonly output: Json;
  readonly text?: string | undefined;
  readonly usage?: Usage | undefined;
  /** Gives what it writes to the state, in the same turn as that is recorded. If it throws, that is a `fault`. */
  readonly changes?: (() => StateWrite | undefined) | undefined;
  /** The effect was not performed. One with other arguments did its job. */
  readonly substitute?: boolean | undefined;
  /** The output is of no use, so the effect fails with this. What it gave and what it cost are recorded all the same. */
  readonly fault?: HoldfastError | undefined;
}

/** Thrown by an effect that has happened, or may have. Its step fails, and nothing repeats it without asking. */
export class Uncertain extends HoldfastError {}

/** An `Uncertain` that a step's `retry` does not skip. The next attempt begins by asking whether the effect happened. */
export class Unconfirmed extends Uncertain {}

/** Thrown by an effect that cannot tell whether it happened, such as a write whose connection was cut. */
export class CutOff extends HoldfastError {}

/** Thrown by an effect that did nothing, and that its caller will ask for again. Its start is taken back. */
export class Deferred extends HoldfastError {}

/** One try at an effect. */
export class Attempt implements Observed {
  keyed: true | undefined;
  sawRunId: true | undefined;
  sawState: string | undefined;
  initial: JsonObject | undefined;
  /** The key of another run's call, if an interceptor finds that this is that call again. */
  inheritedKey: string | undefined;
  /** Its start is recorded. */
  started = false;
  /** The attempt before this one may have taken effect. */
  followsDoubt = false;
  /** Gives what the effect has made so far, which is recorded if it is cut off. */
  partial: (() => Json | undefined) | undefined;
  // Most effects never look at their signal, and a controller costs more than the rest of the bookkeeping.
  #controller: AbortController | undefined;

  constructor(
    readonly effect: Effect,
    private readonly keyPrefix: string,
    readonly path: string,
    /** The error that has just ended the attempt before this one, if that left its outcome unknown. */
    readonly cutOff: Failure | undefined,
  ) {}

  /** The idempotency key. It is the same on every attempt. */
  get key(): string {
    this.keyed = true;
    return this.inheritedKey ?? `${this.keyPrefix}/${this.path}`;
  }

  /** What `reconcile` is given to look up the call that was made at `path`, or that inherited `key`. */
  about(path: string, key: string | undefined): Attempt {
    return Object.assign(new Attempt(this.effect, this.keyPrefix, path, undefined), { inheritedKey: key });
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    return this.#controller.signal;
  }

  abort(reason: Error): void {
    this.#controller ??= new AbortController();
    this.#controller.abort(reason);
  }

  /** Whether this failure leaves open that the effect happened, where that matters. */
  isInDoubt(thrown: unknown): boolean {
    const lost = thrown instanceof Uncertain || thrown instanceof CutOff;
    // An idempotent call that reads its key is safe to repeat only under that key. Until it succeeds, nothing settles it.
    return this.effect.idempotent ? this.keyed === true && (lost || this.followsDoubt) : lost;
  }
}
