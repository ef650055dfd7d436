// A detached call waits for its approval while the step that made it goes on. The run ends only when such calls have.
import { cleanupContext } from "../../cleanup/boundaries.js";
import { isToBeUndone } from "../../kernel/journal/cleanups.js";
import { HALTED } from "../../kernel/journal/failure.js";
import type { QuestionRecord } from "../../kernel/journal/journal.js";
import { Group } from "../../kernel/program/concurrency.js";
import { HoldfastError } from "../../plumbing/errors.js";
import type { Json } from "../../plumbing/json.js";
import type { Limits } from "../../schema/limits.js";
import type { Frame } from "./frame.js";

/** Takes a detached call from one of its questions to its end. */
export type DetachedRun = (frame: Frame, question: QuestionRecord) => Promise<unknown>;

/** What is needed of a run's program. */
interface Detachable {
  /** By the place where each call is written. */
  readonly detachable: ReadonlyMap<string, DetachedRun>;
  readonly plan: { readonly limits: Partial<Limits> };
}

const followerOf = (): { calls: DetachedCalls | undefined } => ({ calls: undefined });

/**
 * Runs a workflow, with the calls that it detached before a restart and those that it detaches now. No step is left to
 * hear of a detached call's failure, so that fails the run.
 */
export async function withDetachedCalls(
  root: Frame,
  program: Detachable,
  workflow: () => Promise<Json>,
): Promise<Json> {
  const calls = new DetachedCalls(root, program);
  let output: Json = null;
  try {
    output = await workflow();
  } catch (thrown) {
    calls.group.fail(thrown);
  }
  if (calls.group.size > 0 || calls.group.failed) await calls.group.join();
  return output;
}

/** Starts the detached call that a question has just been raised for. */
export function followDetached({ execution }: Frame, record: QuestionRecord): void {
  execution.local(followerOf).calls?.follow(record);
}

class DetachedCalls {
  readonly group: Group<Frame>;
  #followed: Map<string, { readonly frame: Frame; readonly done: Promise<void> }> | undefined;

  constructor(
    private readonly root: Frame,
    private readonly program: Detachable,
  ) {
    const { execution } = root;
    this.group = new Group(root);
    execution.local(cleanupContext).detached = this;
    execution.local(followerOf).calls = this;
    execution.journal.asked.forEach(this.follow, this);
  }

  follow(record: QuestionRecord): void {
    const { root, program } = this;
    const { path } = record.question;
    const { detached } = record.terms;
    if (!detached || this.#followed?.has(path) || this.#isUnwanted(path)) return;
    const end = root.execution.journal.effects.get(path)?.entry;
    if (end?.type === "effect.finished" || (end?.type === "effect.failed" && end.handled)) return;
    const frame = root.child(path);
    const limits = { ...root.limits, ...program.plan.limits };
    frame.workflow = { path: detached.scope, limits, initialState: detached.initialState };
    frame.idempotent = detached.idempotent;
    const call = program.detachable.get(detached.place)?.(frame, record) ?? Promise.reject(missing(path));
    const done = this.group.add(
      call.catch((thrown: unknown) => {
        if (thrown !== HALTED || !this.#isUnwanted(path)) throw thrown;
      }),
    );
    this.#followed = (this.#followed ?? new Map()).set(path, { frame, done });
  }

  withdraw(within: string): Promise<unknown> {
    const owed = this.root.execution.journal.cleanup?.within.get(within) ?? [];
    const unwanted = [...owed].flatMap(({ callPath = "" }) =>
      this.#isUnwanted(callPath) ? (this.#followed?.get(callPath) ?? []) : [],
    );
    for (const { frame } of unwanted) frame.stop();
    return Promise.all(unwanted.map(({ done }) => done));
  }

  /** Its step has failed and is being undone, so the call is not to be made any more. */
  #isUnwanted(path: string): boolean {
    return isToBeUndone(this.root.execution.journal.cleanup, path);
  }
}

function missing(path: string): HoldfastError {
  const message = 'The tool of this call no longer has "wait". Restore that, then resume the run.';
  return new HoldfastError("code_missing", message, { path });
}
