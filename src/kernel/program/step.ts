import { type RetryPolicy, retryDelay } from "../../plumbing/backoff.js";
import { hasCode } from "../../plumbing/errors.js";
import type { Json } from "../../plumbing/json.js";
import type { EntryOf } from "../journal/entries.js";
import { errorOf, failedAt, HALTED } from "../journal/failure.js";
import type { Failure } from "../run.js";
import type { Scope } from "./scope.js";
import { withTimeout } from "./timeout.js";
import { sleep } from "./timer.js";

export interface StepOptions {
  /** What views of the run call this sort of step. */
  readonly kind: string;
  readonly retry?: RetryPolicy | undefined;
  /** The most active milliseconds for one attempt. */
  readonly timeout?: number | undefined;
  /** The run goes on from a failure, so a recorded one stands for good. */
  readonly handled?: boolean | undefined;
  /** Its result if a question at its own path expires. Without one, that fails it. */
  readonly expiry?: Json | undefined;
  /** A name that its result shares with those of its other passes, by which the journal finds the newest. */
  readonly lineage?: string | undefined;
  /** Goes around all of its attempts, and so sees only the failure that `retry` could not mend. */
  readonly around?: (<Output>(scope: Scope, attempts: () => Output | Promise<Output>) => Promise<Output>) | undefined;
  /** What is recorded with its result. It is called in the turn that records it. */
  withResult?(output: Json): Pick<EntryOf<"step.finished">, "set" | "errors"> | undefined;
}

type Work<Where, Options, Output> = (scope: Where, options: Options) => Output | Promise<Output>;

/**
 * Does a piece of work that shows in the run and, once it has ended, is not done again. If its scope stops first, it
 * records no end and throws `HALTED`.
 */
export async function step<Where extends Scope, Options extends StepOptions, Output extends Json>(
  scope: Where,
  options: Options,
  work: Work<Where, Options, Output>,
): Promise<Output> {
  const { execution, path } = scope;
  const record = execution.journal.steps.get(path);
  const end = record && endOf(scope);
  if (end?.type === "step.finished") return execution.journal.outputOf(end) as Output;
  if (end?.type === "step.failed") throw errorOf(end);
  scope.throwIfStopped();
  if (!record?.start) execution.record({ type: "step.started", path, kind: options.kind });
  try {
    const held = scope.driver.step(scope);
    if (held) await held;
    const isPlain = !options.around && !options.retry && !options.timeout;
    const output = await (isPlain ? work(scope, options) : surrounded(scope, options, work));
    while (execution.batcher.full && !isPendingResult(scope, output)) await execution.yieldToCommit();
    finish(scope, options, output);
    return output;
  } catch (thrown) {
    return expireOrFail(scope, options, thrown) as Output;
  }
}

function surrounded<Where extends Scope, Options extends StepOptions, Output>(
  scope: Where,
  options: Options,
  work: Work<Where, Options, Output>,
): Output | Promise<Output> {
  const { around, retry, timeout } = options;
  const once = (attempt: Where): Output | Promise<Output> => work(attempt, options);
  const attempted = (): Output | Promise<Output> => (retry || timeout ? attempts(scope, options, once) : once(scope));
  return around ? around(scope, attempted) : attempted();
}

function expireOrFail(scope: Scope, { expiry, lineage, handled }: StepOptions, thrown: unknown): Json {
  const { execution, path } = scope;
  if (expiry === undefined || !hasCode(thrown, "expired") || failedAt(path, thrown).error.path !== path)
    throw failStep(scope, thrown, handled);
  execution.record({ type: "step.finished", path, output: expiry, expired: true, lineage });
  return expiry;
}

/** How the step at this path ended, unless it failed and has been retried or resumed since. */
function endOf({ execution, path, since }: Scope): EntryOf<`step.${"finished" | "failed" | "skipped"}`> | undefined {
  const { end, endSeq = 0 } = execution.journal.steps.get(path) ?? {};
  return end?.type === "step.failed" && !end.handled && endSeq < since ? undefined : end;
}

/** Records that the step at this path failed, and gives the error to throw. To be halted is no failure. */
export function failStep({ execution, path }: Scope, thrown: unknown, handled = false): unknown {
  if (thrown === HALTED) return thrown;
  const failed = failedAt(path, thrown);
  execution.record({ type: "step.failed", path, ...failed, handled: handled || undefined });
  return errorOf(failed);
}

/** Gives the failure of some work as a value, for a caller that goes on from it. That failure stands for good. */
export async function orFailure<Output>(
  scope: Scope,
  work: () => Promise<Output>,
): Promise<{ readonly output: Output } | { readonly error: Failure }> {
  const end = endOf(scope);
  if (end?.type === "step.failed") return { error: end.error };
  try {
    return { output: await work() };
  } catch (thrown) {
    if (failStep(scope, thrown, true) === HALTED) throw HALTED;
    return { error: failedAt(scope.path, thrown).error };
  }
}

/** Whether an output is that of the effect at the same path, in the same batch. It is then stored only there. */
function isPendingResult({ execution: { journal, batcher }, path }: Scope, output: Json): boolean {
  const record = journal.effects.get(path);
  if (record?.entry.type !== "effect.finished") return false;
  return record.seq > journal.seq - batcher.size && record.entry.output === output;
}

function finish(scope: Scope, options: StepOptions, result: Json): void {
  const { execution, path } = scope;
  const { lineage } = options;
  const output = isPendingResult(scope, result) ? undefined : result;
  const more = options.withResult?.(result);
  execution.record({ type: "step.finished", path, output, errors: more?.errors, set: more?.set, lineage });
}

async function attempts<Where extends Scope, Output>(
  scope: Where,
  { retry = { times: 0, delay: 0, backoff: 1 }, timeout }: StepOptions,
  work: (scope: Where) => Output | Promise<Output>,
): Promise<Output> {
  const { execution, path } = scope;
  const retries = execution.journal.steps.get(path)?.retries?.filter((seq) => seq > scope.since) ?? [];
  for (let asked: number | undefined; ; ) {
    const attempt = scope.child("");
    const since = retries.at(-1);
    if (since !== undefined) {
      attempt.since = since;
      await sleep(scope, `retry@${since}`, (now) => now + retryDelay(retry, retries.length - 1, asked));
    }
    try {
      return await withTimeout(attempt, timeout, work);
    } catch (thrown) {
      const { error, final } = failedAt(path, thrown);
      if (thrown === HALTED || final || retries.length >= retry.times) throw thrown;
      // The timer is set in this same turn, so the two commit together.
      asked = error.retryAfter;
      retries.push(execution.record({ type: "step.retried", path, error }));
    }
  }
}
