import { HoldfastError } from "../plumbing/errors.js";
import type { Json, JsonObject } from "../plumbing/json.js";
import type { Limits } from "../schema/limits.js";
import type { Mail } from "./commits.js";
import type { Execution } from "./execution.js";
import { endsOfOpenCalls } from "./journal/cancelled-calls.js";
import { isCleanupFailure } from "./journal/cleanups.js";
import type { Cancel, Entry, WakeUp } from "./journal/entries.js";
import { failedAt, HALTED } from "./journal/failure.js";
import { nextStart } from "./journal/generations.js";
import { undeliveredWarnings } from "./journal/steering.js";
import { type Driver, type Extension, Scope } from "./program/scope.js";
import { hasEnded } from "./store.js";

/** What the kernel runs. It is run again from its beginning over the journal whenever a process takes the run up. */
export type Main = (root: Scope) => Promise<Json>;

const cancelled = (): HoldfastError => new HoldfastError("cancelled", "The run was cancelled.");

/** Takes a run from the start of its program to its ending, and acts on the messages that reach it meanwhile. */
export class Lifecycle {
  /** A cancel stops `#root` beneath this, so that clean-up can go on. */
  #top: Scope | undefined;
  #root: Scope | undefined;
  #read = 0;
  #ended = false;
  #limit: HoldfastError | undefined;
  #next: JsonObject | undefined;

  constructor(
    private readonly execution: Execution,
    private readonly extensions: readonly Extension[],
  ) {}

  /** Whether the program has begun, or the run has ended here without it. */
  get begun(): boolean {
    return this.#root !== undefined || this.#ended;
  }

  /** Runs the program, and records how it ended. It never rejects. */
  async run(main: Main, driver: Driver, limits: Limits): Promise<void> {
    const { execution, extensions: interceptors } = this;
    const workflow = { path: "", limits, initialState: {} };
    const since = execution.journal.resumed;
    this.#top = new Scope(
      { execution, driver, interceptors, workflow, since, idempotent: undefined, resultRead: false },
      "",
    );
    const root = this.#top.child("");
    this.#root = root;
    const { journal } = execution;
    // A program that is cancelled from the start replays, and then only cleans up.
    if (journal.cancelling) root.stop({ abort: cancelled() });
    let ending: Entry;
    try {
      // A run that may have to clean up waits for its turn, even once it is cancelled.
      const waiting = journal.cleanup ? root.shielded() : root;
      for (const extension of waiting.stopped ? [] : this.extensions)
        if (extension.beforeProgram) await extension.beforeProgram(waiting);
      ending = { type: "run.completed", output: await main(root) };
    } catch (thrown) {
      ending = { type: "run.failed", error: failedAt("", thrown === HALTED ? (this.#limit ?? thrown) : thrown).error };
    }
    const unclean = ending.type === "run.failed" && isCleanupFailure(ending.error);
    if (ending.type === "run.completed" && execution.nextInputs && !journal.cancelling) {
      this.#next = execution.nextInputs;
      execution.flush();
    } else this.end(journal.cancelling && !unclean ? undefined : ending);
  }

  /** Records the start of the next generation, if this one is over. Only the commit that releases the run may call it. */
  continue(): boolean {
    const { execution } = this;
    if (!this.#next) return false;
    execution.withdrawUnawaited();
    execution.record({ type: "run.continued" });
    execution.record(nextStart(execution.journal, this.#next));
    return true;
  }

  /** Ends the run with this entry, or else as cancelled, unless its journal has an ending. */
  end(given?: Entry): void {
    const { execution } = this;
    const { cancelling } = execution.journal;
    const ending = given ?? (cancelling && { type: "run.cancelled", by: cancelling.by });
    if (ending && !hasEnded(execution.journal.status)) {
      execution.withdrawUnawaited();
      if (ending.type === "run.cancelled") for (const end of endsOfOpenCalls(execution.journal)) execution.record(end);
      for (const warning of undeliveredWarnings(execution.journal.steering)) execution.record(warning);
      execution.record(ending);
    }
    if (this.#ended) return;
    this.#ended = true;
    for (const extension of this.extensions) extension.ended?.();
  }

  /** Starts nothing more, and fails the run with this error once its calls in flight have finished. */
  stopAt(limit: HoldfastError): void {
    if (this.#limit) return;
    this.#limit = limit;
    this.#top?.stop();
  }

  /** Cuts off the calls in flight, and unwinds the program. */
  abort(reason: HoldfastError): void {
    this.#top?.stop({ abort: reason });
  }

  /** The last message that may leave the inbox. */
  get read(): number {
    return this.#read;
  }

  /** Stops the program, and leaves it to clean up. One waiver stops its undos too, and a second all of its clean-up. */
  cancel(message: Cancel): void {
    const { journal, undoing } = this.execution;
    if (hasEnded(journal.status) || (journal.cancelling && message.undo !== false)) return;
    this.execution.record({ ...message, type: "run.cancelling" });
    const waivers = journal.cancelling?.waivers ?? 0;
    const stopped = [this.#root, ...(waivers > 0 ? undoing : []), waivers > 1 ? this.#top : undefined];
    for (const scope of stopped) scope?.stop({ abort: cancelled() });
    // Its program is over, and its next generation has not begun.
    if (this.#next) this.end();
    this.#next = undefined;
  }

  receive(mail: readonly Mail[]): void {
    for (const { number, message } of mail) {
      if (number <= this.#read) continue;
      this.#read = number;
      if (message.type === "run.cancelled") this.cancel(message);
      else if ("path" in message) {
        this.execution.record(message);
        if ("id" in message && message.type !== "question.voted") this.execution.awaited.get(message.id)?.();
      } else this.wakeUp(message);
    }
  }

  wakeUp(message: WakeUp): void {
    for (const extension of this.extensions) extension.wakeUp?.(message);
  }
}
