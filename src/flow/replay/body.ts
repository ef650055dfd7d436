import { HALTED } from "../../kernel/journal/failure.js";
import { isUncertain } from "../../kernel/program/effect.js";
import { SmallSet } from "../../plumbing/collections.js";
import { HoldfastError, messageOf } from "../../plumbing/errors.js";
import { describe, type Json, toJson } from "../../plumbing/json.js";
import { isInsideCall } from "../../tools/outcome/traffic.js";
import type { Frame } from "../../workflow/run/frame.js";
import { Call, type Caller, type Request } from "./call.js";
import { fault } from "./faults.js";
import { Failures } from "./handled.js";
import type { Instance } from "./instance.js";
import { Names } from "./names.js";

const AWAIT_THE_FUNCTION = "Await the async function that makes it. In place of forEach, use for … of or flow.each.";

type Outcome = { readonly output: Json } | { readonly thrown: unknown };

/**
 * A function of the workflow while it runs: its `run`, or that of one item. It names the calls that the function makes,
 * and when the function is done, it withdraws those that wait and awaits those in flight.
 */
export class Body implements Caller {
  /** The step whose result the function was given last. */
  position: string | undefined;
  readonly failures = new Failures();
  readonly names = new Names<Call>();
  readonly #pending = new SmallSet<Call>();
  readonly #untouched = new SmallSet<Call>();
  /** How many pending calls the function waits for, and how many of those are no `each`. */
  #blocks = 0;
  #ownBlocks = 0;
  #working = 0;
  #cleanups = 0;
  #shield: Frame | undefined;
  /** What the function returned or threw. */
  #result: Outcome | undefined;
  /** Set once nothing more is handed to the function. */
  #closed: Outcome | undefined;
  #end: ((outcome: Outcome) => void) | undefined;

  constructor(
    readonly instance: Instance,
    readonly frame: Frame,
    private readonly parent?: Body,
    /** Told at once if the function throws or is halted, before its calls in flight have ended. */
    private readonly onFailure?: (thrown: unknown) => void,
  ) {}

  /** Runs the function. Call it in a turn. */
  run(code: () => unknown, end: (outcome: Outcome) => void): void {
    this.#end = end;
    this.instance.unblocked.add(this);
    const threw = (thrown: unknown): void => this.#settle({ thrown });
    const returned = (result: unknown): void => {
      // It is about to fail for a call that it never awaited, whose promise may be in its result.
      const value = this.#untouched.size > 0 && this.#cleanups === 0 && !this.instance.cancelled ? null : result;
      try {
        this.#settle({ output: toJson(value, "The result", { limit: this.frame.limits.value }) });
      } catch (error) {
        threw(error);
      }
    };
    try {
      void Promise.resolve(code()).then(returned, threw);
    } catch (thrown) {
      threw(thrown);
    }
  }

  /** An item may also await a call of a function around it. */
  get outside(): boolean {
    for (let outer = this.parent; outer; outer = outer.parent) if (outer.#ownBlocks > 0) return false;
    return this.#blocks === 0;
  }

  get blocks(): number {
    return this.#blocks;
  }

  get cleaningUp(): boolean {
    return this.#cleanups > 0;
  }

  /**
   * Makes a call. One that is refused fails the workflow, and its promise never settles. `segment` is its place, if that
   * does not follow from its name.
   */
  call(method: string, name: string, requestOf: () => Request, segment?: string): Promise<Json> {
    if (!this.#mayCall(method)) return new Promise(() => {});
    let call: Call;
    try {
      call = this.#callOf(name, requestOf(), segment);
    } catch (error) {
      this.#refuse(method, name, error);
      return new Promise(() => {});
    }
    this.#pending.add(call);
    this.#untouched.add(call);
    call.begin();
    // A race's loser may be slower on replay than it was, and must still come to its steps.
    if (this.#closed) call.drop();
    return call.promise;
  }

  /** Does what leads up to a call. Gives nothing if no call may be made any more, or if it throws, which fails the workflow. */
  prepare<Made>(method: string, name: string, make: () => Made): Made | undefined {
    if (!this.#mayCall(method)) return undefined;
    try {
      return make();
    } catch (error) {
      this.#refuse(method, name, error);
      return undefined;
    }
  }

  #mayCall(method: string): boolean {
    const { instance } = this;
    this.refuseInsideStep(method);
    if (instance.abandoned || (this.#closed && !instance.replaying)) return false;
    instance.stirred();
    return true;
  }

  #refuse(method: string, name: string, error: unknown): void {
    this.instance.fail(this.#refusal(typeof name === "string" ? `${method}(${describe(name)})` : method, error));
  }

  #callOf(name: string, request: Request, segment: string | undefined): Call {
    const cleans = this.#cleanups > 0 && this.#isCleaning();
    if (cleans && request.hasUndo) throw new Error('A call inside flow.cleanup is never undone. Remove its "undo".');
    const within = (cleans && this.#shield) || this.frame;
    if (segment !== undefined) return new Call(this, within.at(this.pathOf(segment)), request, undefined, cleans);
    const use = this.names.use(name, !this.instance.turns.active);
    use.path = this.pathOf(use.count === 1 ? name : `${name}@${use.count}`);
    use.call = new Call(this, within.at(use.path), request, use, cleans);
    return use.call;
  }

  /** Makes something that is no call, and that the code cannot go on without. */
  declare<Made>(method: string, make: () => Made): Made {
    this.refuseInsideStep(method);
    try {
      return make();
    } catch (error) {
      this.#throw(this.#refusal(method, error));
    }
  }

  pathOf(segment: string): string {
    return this.frame.path === "" ? segment : `${this.frame.path}/${segment}`;
  }

  refuseInsideStep(method: string): void {
    if (!isInsideCall(this.instance.execution)) return;
    const message = `flow.${method} was called inside a step or a tool. A replay skips their code, so it would never reach this call. Move it out, between the steps.`;
    this.#throw(fault("nested_call", message));
  }

  /** Runs clean-up code. The function does not end before it has. */
  async cleanup<Result>(code: () => Result): Promise<Awaited<Result>> {
    this.#cleanups++;
    this.#shield ??= this.frame.shielded();
    this.instance.cleaning = true;
    try {
      return await code();
    } finally {
      this.#cleanups--;
      this.instance.stirred();
      this.#closeAfterTurn();
    }
  }

  /** The path of a question whose answer the function has not been given, such as one that lost a race. */
  get asking(): string | undefined {
    return [...this.#pending].find(({ request }) => request.kind === "ask")?.frame.path;
  }

  /** Ends the function as if it had returned nothing. */
  return(): void {
    this.#settle({ output: null });
  }

  halt(thrown: unknown = HALTED): void {
    if (!this.#closed) this.#close({ thrown });
  }

  blocked({ request }: Call, change: 1 | -1): void {
    this.#blocks += change;
    if (!request.replay) this.#ownBlocks += change;
    if (this.#blocks === 0 && !this.#closed) this.instance.unblocked.add(this);
    else this.instance.unblocked.delete(this);
    this.instance.turns.schedule();
  }

  touched(call: Call): void {
    if (isInsideCall(this.instance.execution)) {
      const message = `The step "${call.frame.path}" is awaited inside a step or a tool. The run cannot be suspended there, and a replay would skip the await. Await it between the steps.`;
      this.#throw(fault("nested_call", message, call.frame.path));
    }
    this.#untouched.delete(call);
  }

  working(change: 1 | -1): void {
    this.#working += change;
    if (this.#working > 0 || !this.#closed) return;
    this.#end?.(this.#closed);
    this.#end = undefined;
  }

  forget(call: Call): void {
    this.#pending.delete(call);
    // The name lets go of the call, and with it of its arguments and its result.
    if (call.use) call.use.call = undefined;
  }

  given(call: Call): void {
    this.forget(call);
    this.position = call.frame.path;
    if (this.#result) this.#closeAfterTurn();
  }

  /**
   * A call belongs to a clean-up if it follows from that, and not just because it is made meanwhile: another branch that
   * ignores the cancel must start nothing.
   */
  #isCleaning(): boolean {
    const { cleaning, turns } = this.instance;
    if (!turns.active && ![...this.#pending].some(({ cleans }) => cleans)) this.instance.cleaning = true;
    return cleaning || this.instance.cleaning;
  }

  /** Fails the workflow, and stops code that cannot be left waiting. */
  #throw(error: HoldfastError): never {
    this.instance.fail(error);
    throw this.instance.strays.expect(error);
  }

  #refusal(call: string, error: unknown): HoldfastError {
    if (error instanceof HoldfastError && /^(duplicate_step|limit_)/.test(error.code)) return error;
    return fault("bad_call", `In flow.${call}: ${messageOf(error)}`, this.frame.path);
  }

  #settle(result: Outcome): void {
    if (this.#closed) return;
    this.#result = result;
    this.instance.stirred();
    if (this.instance.cancelled || this.#cleanups > 0) this.#closeAfterTurn();
    else this.#finish(result);
  }

  /** After a cancel, every branch is told of it, and may clean up, before the function counts as done. */
  #closeAfterTurn(): void {
    const result = this.#result;
    if (!result) return;
    this.instance.afterTurn(() => {
      const waits = this.#cleanups > 0 || (this.frame.stopped && this.instance.cancelled && this.#pending.size > 0);
      if (!waits && !this.#closed) this.#finish(result);
    });
  }

  #finish(result: Outcome): void {
    const { instance } = this;
    if ("output" in result) {
      const awaited = (this.#pending.size === 0 && this.#untouched.size === 0) || this.#checkAwaited();
      if (awaited && !instance.replaying) instance.goOn();
    }
    if (!this.#closed && !instance.abandoned) this.#close(result);
  }

  /** The function has returned with calls left over. Fails the workflow, and gives false, if it never awaited one. */
  #checkAwaited(): boolean {
    const abandoned = [...this.#pending].filter(({ promise }) => promise.holdsUpCode);
    const [forgotten = abandoned.find((call) => call.isNew && !call.waits)] = this.#untouched;
    if (forgotten) {
      const { frame, request } = forgotten;
      const fix = forgotten.promise.touched ? AWAIT_THE_FUNCTION : `Write await flow.${request.kind}(…).`;
      const message = `The step "${frame.path}" was never awaited, so it could be cut short, or fail unseen. ${fix}`;
      this.instance.fail(fault("not_awaited", message, frame.path));
    } else if (!this.instance.replaying) {
      // An async function that lost a race looks the same as one that nothing awaits.
      const message = `The code that awaits this step never goes on, because the workflow's function has returned. If it did not lose a race, that is a mistake. ${AWAIT_THE_FUNCTION}`;
      for (const { frame, request } of abandoned) if (request.kind !== "sleep") frame.warn("not_awaited", message);
    }
    return !forgotten;
  }

  #close(outcome: Outcome): void {
    const { instance } = this;
    const failed = "thrown" in outcome;
    this.#working++;
    this.#closed = outcome;
    instance.unblocked.delete(this);
    instance.turns.schedule();
    // A call that may have taken effect is seen to its end, unless a resume is to do that.
    if (this.#pending.size > 0)
      for (const call of this.#pending) call.drop({ stop: failed || !isUncertain(call.frame) });
    if (failed) instance.threw(this.frame.path, outcome.thrown);
    if (failed) this.onFailure?.(outcome.thrown);
    // A failure that leaves the function is seen again, or not, by the code around it.
    if (failed) for (const [path, seer] of instance.seen) if (seer === this) instance.seen.delete(path);
    // Its `each` may go on from it.
    if (failed && this.parent) this.failures.add(this.frame);
    if (this.failures.due) instance.whenLive(() => void this.failures.undo().then(() => this.working(-1)));
    else this.working(-1);
  }
}
