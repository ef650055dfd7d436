import { type Mount, mount } from "../../cleanup/lookup.js";
import { isPending } from "../../cleanup/pending.js";
import { undoAt } from "../../kernel/journal/cleanups.js";
import { errorOf, HALTED } from "../../kernel/journal/failure.js";
import type { StepRecord } from "../../kernel/journal/journal.js";
import { failStep, type StepOptions, step } from "../../kernel/program/step.js";
import type { Turn } from "../../kernel/program/turns.js";
import { type HoldfastError, hasCode } from "../../plumbing/errors.js";
import { copyOf, type Json } from "../../plumbing/json.js";
import type { Frame } from "../../workflow/run/frame.js";
import { Cancelled } from "../workflow.js";
import { CodeChanged, fault, isFault } from "./faults.js";
import type { Failures } from "./handled.js";
import type { Known } from "./history.js";
import type { Activity, Instance } from "./instance.js";
import type { Use } from "./names.js";
import { acceptsOtherWords } from "./notes.js";
import { FlowPromise } from "./promise.js";

/** What the code asks for with one call of the flow. */
export interface Request extends StepOptions {
  /** Stands for its arguments. */
  readonly digest: string;
  /** Recorded after the digest and a dot, to tell it from steps like it. It is not compared. */
  readonly hint?: string;
  readonly idempotent?: boolean | undefined;
  /** Workflow code runs inside it. */
  readonly holdsCode?: true;
  readonly hasUndo?: true;
  /** The clean-up code that it brings: its own undo, and those of the tools or the workflow that it calls. */
  readonly mounts?: readonly Mount[];
  /** `resumed` says that another process, or an earlier attempt, began it. */
  work(frame: Frame, resumed: boolean): Json | Promise<Json>;
  /** For a step with code of the workflow inside it: replays that, whether or not the step has ended. */
  replay?(frame: Frame): Promise<unknown>;
  /** Halts that code. */
  stop?(): void;
  /** Whether this failure of it fails the workflow, so that the code never sees it. */
  isFatal?(error: HoldfastError, frame: Frame): boolean;
}

/** The function that made a call. */
export interface Caller extends Activity {
  readonly instance: Instance;
  /** A call that is pending has got its first waiter (1), or has none any more (-1). */
  blocked(call: Call, change: 1 | -1): void;
  /** How many pending calls it waits for. */
  readonly blocks: number;
  touched(call: Call): void;
  working(change: 1 | -1): void;
  /** The call is no longer pending. */
  forget(call: Call): void;
  /** The code is about to be given the call's result. */
  given(call: Call): void;
  readonly failures: Failures;
}

/** Code that swallows every `Cancelled` would otherwise never end. */
const MOST_REFUSED = 10_000;

const begin = (frame: Frame, request: Request): Json | Promise<Json> => request.work(frame, false);
const resume = (frame: Frame, request: Request): Json | Promise<Json> => request.work(frame, true);

/** One call of the flow: a step of the run, and the promise that the code holds for it. */
export class Call implements Turn {
  readonly promise = new FlowPromise<Json>(this);
  /** `dropped`: the code will never be given its result. */
  state: "pending" | "given" | "dropped" = "pending";
  /** Once it has ended: the entry of that. */
  seq = 0;
  #record: StepRecord | undefined;
  /** A later call has taken its name. */
  #replaced = false;
  /** Its work is yet to start. */
  #queued = false;
  #blocks = false;
  #failed = false;
  readonly #madeIn: number;

  constructor(
    private readonly caller: Caller,
    readonly frame: Frame,
    readonly request: Request,
    /** Missing if its place does not follow from a name. */
    readonly use: Use<Call> | undefined,
    /** It is part of a clean-up. */
    readonly cleans: boolean,
  ) {
    frame.idempotent = request.idempotent ?? frame.idempotent;
    frame.resultRead = true;
    this.#madeIn = caller.instance.pauses;
  }

  /** The code has not stood still since it made this call. */
  get isNew(): boolean {
    return this.#madeIn === this.caller.instance.pauses;
  }

  /** It does nothing but wait, as a race's deadline does. */
  get waits(): boolean {
    return this.request.kind === "ask" || this.request.kind === "sleep";
  }

  begin(): void {
    const { frame, request, caller } = this;
    const { instance } = caller;
    const known = instance.history.reach(frame.path);
    const difference = known && this.#differenceFrom(known);
    if (difference) {
      instance.changed(new CodeChanged(frame.path, difference));
      return;
    }
    if (request.mounts) mount(frame, request.mounts);
    const replayed = known && request.replay?.(frame);
    const ended = known?.ended;
    if (ended && replayed && ended.end?.type === "step.finished") void replayed.then(this.#offer.bind(this, ended));
    else if (ended) this.#offer(ended);
    else {
      const late = !instance.turns.active || undefined;
      this.#queued = true;
      caller.working(1);
      if (!instance.replaying) this.#start(known !== undefined, late);
      else instance.whenLive(this.#start.bind(this, known !== undefined, late), known ? undefined : frame.path);
    }
  }

  awaited(now: boolean): void {
    const { caller, frame } = this;
    if (now) caller.touched(this);
    if (this.#failed) caller.instance.seen.set(frame.path, caller);
    else if (this.state === "pending") this.#block(now);
    else if (this.#replaced) {
      const message = `The step "${frame.path}" lost a race, and was withdrawn when its name was used again. To await it later, give the new step another name.`;
      caller.instance.fail(fault("duplicate_step", message, frame.path));
    }
  }

  get mayBeDeadline(): boolean {
    return this.waits && this.#blocks && this.caller.blocks > 1;
  }

  /** The function that it races may end, or await something outside, so the run must not park for this call alone. */
  doubt(): void {
    this.#block(false);
    this.caller.instance.doubted.add(this);
  }

  trust(): void {
    if (this.state === "pending" && !this.promise.lost) this.#block(true);
  }

  /** Withdraws it if it waits. If it is in flight, it ends, and its result is recorded for nobody. */
  drop({ replaced = false, stop = true } = {}): void {
    this.state = "dropped";
    this.#replaced = replaced;
    if (replaced) this.caller.forget(this);
    this.#block(false);
    if (!stop) return;
    this.frame.stop();
    this.request.stop?.();
    if (!this.#queued) return;
    this.#queued = false;
    this.caller.working(-1);
  }

  #block(blocks: boolean): void {
    if (blocks !== this.#blocks) this.caller.blocked(this, blocks ? 1 : -1);
    this.#blocks = blocks;
    if (this.waits) this.caller.instance.doubted.delete(this);
  }

  #differenceFrom({ call }: Known): string | undefined {
    const { kind, digest, hasUndo } = this.request;
    const { path } = this.frame;
    if (call.kind !== kind) return `The step "${path}" was a flow.${call.kind}, and is now a flow.${kind}.`;
    if (!hasUndo && owesUndo(this.frame, kind))
      return `The step "${path}" has an undo, which the code no longer gives it.`;
    if (call.call?.split(".")[0] === digest) return undefined;
    if (kind === "each") return `The step "${path}" now has other items.`;
    if (kind !== "ask" && kind !== "prompt" && kind !== "model")
      return `The step "${path}" now has other arguments, or calls something else.`;
    if (acceptsOtherWords(this.frame, digest)) return undefined;
    return `The step "${path}" now has a different prompt or question. \`holdfast migrate --keep-answers\` keeps a recorded answer, and asks an open question again.`;
  }

  #start(resumed: boolean, late: true | undefined): void {
    if (!this.#queued) return;
    this.#queued = false;
    const { frame, request, caller } = this;
    const { instance } = caller;
    const { execution, path } = frame;
    if (!resumed) {
      instance.goOn();
      instance.history.add(path);
      const call = request.hint === undefined ? request.digest : `${request.digest}.${request.hint}`;
      execution.record({ type: "step.started", path, kind: request.kind, call, late });
    }
    // A step that has stopped starts nothing, but the code inside it has still to hear of a cancel.
    if (resumed && request.holdsCode && frame.stopped) {
      const halted = this.#threw.bind(this, HALTED);
      Promise.resolve(request.work(frame, resumed)).then(halted, halted);
      return;
    }
    // A loop of steps with no effects would otherwise never let a commit or a cancel through.
    if (caller.failures.due) void caller.failures.undo().then(this.#run.bind(this, resumed));
    else if (execution.batcher.full) void execution.yieldToCommit().then(this.#run.bind(this, resumed));
    else this.#run(resumed);
  }

  #run(resumed: boolean): void {
    step(this.frame, this.request, resumed ? resume : begin).then(this.#ended.bind(this), this.#threw.bind(this));
  }

  #threw(thrown: unknown): void {
    const { frame, caller } = this;
    const cancelled = hasCode(frame.aborted, "cancelled") && caller.instance.refused++ < MOST_REFUSED;
    if (thrown !== HALTED) this.#ended();
    else if (cancelled && this.state === "pending") {
      failStep(frame, new Cancelled());
      this.#ended();
    } else {
      if (this.state === "pending") caller.halt();
      caller.working(-1);
    }
  }

  #ended(): void {
    const record = this.frame.execution.journal.steps.get(this.frame.path);
    if (record) this.#offer(record);
    this.caller.working(-1);
  }

  #offer(record: StepRecord): void {
    this.seq = record.endSeq;
    this.#record = record;
    this.caller.instance.turns.offer(this);
  }

  /** Gives the code its result. */
  take(): void {
    const { caller, frame, promise } = this;
    const end = this.#record?.end;
    const { instance } = caller;
    if (this.state !== "pending" || instance.abandoned) return;
    const error = end?.type === "step.failed" ? errorOf(end) : undefined;
    if (error && (isFault(error) || this.request.isFatal?.(error, frame))) {
      // Calls that were in flight beside it may have ended after it.
      instance.whenLive(instance.fail.bind(instance, error));
      return;
    }
    this.state = "given";
    this.#block(false);
    this.request.stop?.();
    instance.cleaning = this.cleans;
    caller.given(this);
    if (end?.type === "step.finished") promise.fulfil(copyOf(frame.execution.journal.outputOf(end)));
    else if (hasCode(error, "cancelled")) {
      instance.cancelled = true;
      promise.fail(instance.strays.expect(new Cancelled(frame.path)));
    } else {
      this.#failed = true;
      caller.failures.add(frame);
      if (promise.touched) instance.seen.set(frame.path, caller);
      promise.fail(error && instance.strays.expect(error));
    }
  }
}

/** A prompt's undos are those of its model's calls. Those beneath any other call come from code of their own. */
function owesUndo({ execution, path }: Frame, kind: string): boolean {
  const { cleanup } = execution.journal;
  const owed = kind === "prompt" ? [...(cleanup?.within.get(path) ?? [])] : [undoAt(cleanup, path)];
  return owed.some((undo) => undo !== undefined && isPending(undo));
}
