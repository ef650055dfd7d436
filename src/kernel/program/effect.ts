import type { HoldfastError } from "../../plumbing/errors.js";
import type { Json, JsonObject } from "../../plumbing/json.js";
import { mayHaveActed } from "../journal/cancelled-calls.js";
import { type Entry, isUnsettled, type Observed } from "../journal/entries.js";
import { errorOf, failedAt, HALTED } from "../journal/failure.js";
import { keyPrefix } from "../journal/generations.js";
import type { Failure } from "../run.js";
import type { Settled } from "../seams.js";
import { Attempt, Deferred, type Effect, type Performed, Uncertain, Unconfirmed } from "./attempt.js";
import type { Scope, Stop } from "./scope.js";

/** The one way out of a run. It gives the outcome that the journal has at this path, or else has the driver get one. */
export function effect(scope: Scope, request: Effect): Promise<Json> {
  const known = recorded(scope);
  return known ? Promise.resolve(known.output) : scope.driver.effect(scope, request);
}

/** The output of the effect at this path, if it has one. Throws its failure, if that stands. */
export function recorded(scope: Scope): Settled | undefined {
  const record = scope.execution.journal.effects.get(scope.path);
  if (record?.entry.type === "effect.finished") return record.entry;
  if (record?.entry.type === "effect.failed" && (record.entry.handled || record.seq > scope.since))
    throw errorOf(record.entry);
  return undefined;
}

/** Performs an effect in the world. Its start is committed before it begins, with every result that led to it. */
export async function perform(scope: Scope, request: Effect): Promise<Json> {
  const { execution, interceptors, path } = scope;
  for (let cutOff: Failure | undefined; ; ) {
    const attempt = new Attempt(request, keyPrefix(execution.id, execution.journal.started.generation), path, cutOff);
    let entered = 0;
    let performed: Performed | undefined;
    cutOff = undefined;
    try {
      while (entered < interceptors.length) {
        const entering = interceptors[entered++]?.enter?.(scope, attempt);
        const settled = entering && (await entering);
        if (settled) return settled.output;
      }
      while (execution.batcher.full) await execution.yieldToCommit();
      if (execution.leaving) await scope.handOver();
      if (!start(scope, attempt)) continue;
      await execution.batcher.committed();
      const confirming = confirm(scope, attempt);
      if ((confirming && !(await confirming)) || scope.stopped) {
        abandon(scope, request);
        scope.throwIfStopped();
        continue;
      }
      try {
        const outcome = request.perform(attempt);
        performed = outcome instanceof Promise ? await unlessAborted(scope, attempt, outcome) : outcome;
        while (execution.batcher.full) await execution.yieldToCommit();
        return finishEffect(scope, request, performed, attempt).output;
      } catch (thrown) {
        if (thrown instanceof Deferred) {
          // The start of a repeat stays, because the attempt before it may still have taken effect.
          if (!(attempt.followsDoubt && request.idempotent)) abandon(scope, request);
          throw thrown;
        }
        if (performed || !staysOpen(attempt, thrown)) throw fail(scope, attempt, thrown, performed);
        cutOff = leaveOpen(scope, attempt, thrown);
      }
    } finally {
      if (attempt.started) execution.end();
      while (entered > 0) interceptors[--entered]?.leave?.(scope, attempt);
    }
  }
}

/** Records the start, unless an interceptor refuses it. From here until `execution.end`, the run cannot park. */
function start(scope: Scope, attempt: Attempt): boolean {
  scope.throwIfStopped();
  const { execution, interceptors, path } = scope;
  for (let index = 0; index < interceptors.length; index++)
    if (interceptors[index]?.admit?.(scope, attempt) === false) return false;
  const { kind, name, input, digest, edits } = attempt.effect;
  const idempotent = (kind === "tool" && attempt.effect.idempotent) || undefined;
  attempt.followsDoubt = isUncertain(scope);
  attempt.started = true;
  execution.record({
    type: "effect.started",
    path,
    kind,
    name,
    input,
    digest,
    edits,
    idempotent,
    key: attempt.inheritedKey,
  });
  execution.begin();
  return true;
}

function abandon({ execution, path }: Scope, { kind, name }: Effect): void {
  execution.record({ type: "effect.abandoned", path, kind, name });
}

/** Whether every interceptor stands by a start that is durable. Undefined if none has to look. */
function confirm(scope: Scope, attempt: Attempt): Promise<boolean> | undefined {
  let all: Promise<boolean> | undefined;
  for (let index = 0; index < scope.interceptors.length; index++) {
    const one = scope.interceptors[index]?.confirm?.(scope, attempt);
    if (one) all = Promise.all([all ?? true, one]).then(([before, now]) => before && now);
  }
  return all;
}

/** Records the result of the effect at this path. An interceptor that settles an effect calls it too. */
export function finishEffect(
  { execution, path }: Scope,
  request: Pick<Effect, "kind" | "name" | "edits">,
  { output, text, usage, changes, substitute, fault }: Performed,
  observed: Observed = {},
): Settled {
  if (fault) throw fault;
  const { kind, name } = request;
  const edits = substitute ? undefined : request.edits;
  const set = changes?.();
  const { keyed, sawRunId, sawState, initial } = observed;
  const type = "effect.finished";
  const entry: Entry = { type, path, kind, name, edits, output, text, usage, set, keyed, sawRunId, sawState, initial };
  execution.record(entry);
  return entry;
}

/** Whether the effect's start is left standing, as after a crash, so that its caller hears of no failure yet. */
function staysOpen(attempt: Attempt, thrown: unknown): boolean {
  if (thrown === HALTED || thrown instanceof Uncertain || !attempt.isInDoubt(thrown)) return false;
  return !attempt.effect.idempotent || attempt.effect.handled === true;
}

/** Gives the error, if the next attempt must ask about it. An idempotent call is first made once more, under its key. */
function leaveOpen(scope: Scope, attempt: Attempt, thrown: unknown): Failure | undefined {
  const { error } = failedAt(scope.path, thrown);
  scope.warn(error.code, error.message);
  return !attempt.effect.idempotent || attempt.followsDoubt ? error : undefined;
}

/** Records a failed attempt, and gives the error to throw. `wasted` is what it gave that was of no use. */
function fail({ execution, path }: Scope, attempt: Attempt, thrown: unknown, wasted?: Performed): unknown {
  if (thrown === HALTED) return thrown;
  const { kind, name, edits, idempotent } = attempt.effect;
  const uncertain = attempt.isInDoubt(thrown);
  const { error, final } = failedAt(path, thrown);
  const failed = {
    error,
    final: (uncertain && !idempotent && !(thrown instanceof Unconfirmed)) || final,
    // A model that was told of a change to the state that failed could only make the call again, under another key.
    handled: (attempt.effect.handled && !uncertain && !wasted?.changes) || undefined,
  };
  execution.record({
    type: "effect.failed",
    path,
    kind,
    name,
    edits,
    ...failed,
    uncertain: uncertain || undefined,
    keyed: attempt.keyed,
    sawRunId: attempt.sawRunId,
    output: wasted?.output,
    usage: wasted?.usage,
  });
  return errorOf(failed);
}

function unlessAborted(scope: Scope, attempt: Attempt, outcome: Promise<Performed>): Promise<Performed> {
  return scope.unlessAborted(outcome, (stop, error) => abort(scope, attempt, stop, error));
}

/** Records that an attempt in flight was cut off, and tells its code to stop. */
function abort({ execution, path }: Scope, attempt: Attempt, stop: Stop, reason: HoldfastError): void {
  const { kind, name, edits, idempotent, reconcile } = attempt.effect;
  const { error } = failedAt(path, reason);
  const unsafe = !idempotent || undefined;
  // `retry` may go ahead if the next attempt can begin by looking this one up.
  const final = (unsafe && !reconcile) || undefined;
  stop.uncertain ||= final === true;
  execution.record({
    type: "effect.failed",
    path,
    kind,
    name,
    edits,
    error: { ...error, message: kind === "tool" ? `${error.message} ${mayHaveActed(name)}` : error.message },
    final,
    uncertain: unsafe ?? attempt.keyed,
    // It may run on, and read its key later.
    keyed: true,
    output: attempt.partial?.(),
  });
  attempt.abort(reason);
}

/** Records that the tool call at this path failed without being tried, and gives the error to throw. */
export function refuse(
  scope: Scope,
  thrown: unknown,
  handled: boolean,
  name: string,
  edits?: JsonObject,
): HoldfastError {
  const { execution, path } = scope;
  const failed = { ...failedAt(path, thrown), handled: handled || undefined };
  const uncertain = isUncertain(scope) || undefined;
  execution.record({ type: "effect.failed", path, kind: "tool", name, edits, ...failed, uncertain });
  return errorOf(failed);
}

/** Whether an earlier attempt at this path may have taken effect. */
export function isUncertain({ execution, path }: Scope): boolean {
  return isUnsettled(execution.journal.effects.get(path));
}
