// A call that may have been made already is repeated only if that is safe, or if its service or a person says so.

import { isToBeUndone } from "../kernel/journal/cleanups.js";
import { requestOf } from "../kernel/journal/digest.js";
import { unsettledStart } from "../kernel/journal/entries.js";
import { lostAt } from "../kernel/journal/lost-calls.js";
import type { Attempt, Effect, Performed } from "../kernel/program/attempt.js";
import { finishEffect, isUncertain, refuse } from "../kernel/program/effect.js";
import { type Asking, ask, asked } from "../kernel/program/question.js";
import type { Interceptor, Scope } from "../kernel/program/scope.js";
import type { Settled } from "../kernel/seams.js";
import { HoldfastError } from "../plumbing/errors.js";
import { isObject, type JsonObject, sameJson } from "../plumbing/json.js";
import { type Doubt, doubtOf } from "./doubt.js";
import { reconcile } from "./reconcile.js";

export const LOOK_FIRST = "Check with the other system before you answer.";

const SENT_OTHERS = "It was sent other arguments than these. The run's record of this call has them.";
const TO_UNDO = 'If it took effect, answer "done", and it will be undone. If it did not, answer "fail".';

/** The outermost interceptor of every live run. */
export const askAboutUnknownOutcomes: Interceptor = {
  enter: (scope, attempt) => (isUncertain(scope) || scope.execution.journal.lost ? settle(scope, attempt) : undefined),
};

async function settle(scope: Scope, attempt: Attempt): Promise<Settled | undefined> {
  const done = (await askIfItHappened(scope, attempt)) ?? (await askIfItRepeats(scope, attempt));
  attempt.inheritedKey = scope.execution.journal.lost?.keys.get(scope.path);
  return done && finishEffect(scope, attempt.effect, done);
}

/**
 * An idempotent call is simply made again, unless that has been tried and cut off, or a person is being asked. The lost
 * attempt must have been idempotent too: older code may have sent no key.
 */
async function askIfItHappened(scope: Scope, attempt: Attempt): Promise<Performed | undefined> {
  const { effect, cutOff } = attempt;
  const record = scope.execution.journal.effects.get(scope.path);
  const { seq, entry } = record ?? {};
  const start = unsettledStart(record);
  const repeatable = effect.idempotent && (start?.kind !== "tool" || start.idempotent);
  const key = `outcome@${seq}`;
  if (!isUncertain(scope) || (repeatable && !cutOff && !asked(scope, key))) return undefined;
  const { output, error = cutOff } = entry?.type === "effect.failed" ? entry : {};
  if (output !== undefined)
    return askOutcome(scope, effect, key, "ran", { show: { result: output }, policy: { reason: error?.message } });
  const { key: inherited } =
    (entry?.type === "effect.started" ? entry : lostAt(scope.execution.journal.lost, effect)) ?? {};
  const finding = await reconcile(scope, attempt, { path: scope.path, key: inherited, question: key });
  if (finding.found !== "unknown") return finding.found === "done" ? finding.result : undefined;
  const undoing = isToBeUndone(scope.execution.journal.cleanup, scope.path);
  // The arguments may be long or name secrets, and a reason is shown as it is.
  const sent = start && !sameJson(start.input, effect.input) && SENT_OTHERS;
  const causes = [error?.message, sent, finding.reason, undoing && TO_UNDO].filter(Boolean);
  const reason = causes.length > 0 ? [...causes, LOOK_FIRST].join(" ") : undefined;
  return askOutcome(scope, effect, key, "was interrupted", { policy: { reason } });
}

/** Keeps a loop or an `again` from repeating, unasked, a call that the run went on from and that may have taken effect. */
async function askIfItRepeats(scope: Scope, attempt: Attempt): Promise<Performed | undefined> {
  const { effect } = attempt;
  const { journal } = scope.execution;
  const key = `lost@${journal.effects.get(scope.path)?.seq ?? 0}`;
  const { path, key: inherited } = lostAt(journal.lost, effect) ?? {};
  const repeats = path !== undefined && path !== scope.path && journal.wentOnFrom(path);
  if (!repeats && !asked(scope, key)) return undefined;
  const terms = { lost: requestOf(effect) };
  const finding = repeats ? await reconcile(scope, attempt, { path, key: inherited, question: key, terms }) : undefined;
  if (finding && finding.found !== "unknown") return finding.found === "done" ? finding.result : undefined;
  const cause = `The same call was made at ${path ?? "an earlier step"}, and may have taken effect.`;
  const reason = [cause, finding?.reason, LOOK_FIRST].filter(Boolean).join(" ");
  return askOutcome(scope, effect, key, "may repeat an earlier call", { policy: { reason }, terms });
}

export type OutcomeDetails = Pick<Asking, "policy" | "show" | "terms">;

/**
 * Asks a person what became of a call. It gives nothing if they say to make the call, and throws if they say to fail it.
 * If they say that it is done, it gives the result to record: their `value`, or else that of the very same call.
 */
export async function askOutcome(
  scope: Scope,
  effect: Effect,
  key: string,
  problem: string,
  details?: OutcomeDetails,
): Promise<Performed | undefined> {
  const { name, input = null, handled = false } = effect;
  const question = { function: name, args: input };
  const { action, value, by, text } = await ask(scope, key, () => ({
    kind: "unknown-outcome",
    question,
    actions: isToBeUndone(scope.execution.journal.cleanup, scope.path) ? ["done", "fail"] : ["retry", "done", "fail"],
    // With a schema, "done" needs a value. A model can go on without one.
    schema:
      scope.resultRead && !handled && doubtOf({ question, show: details?.show ?? null }) !== "made"
        ? (effect.outputSchema ?? {})
        : undefined,
    argsSchema: effect.argsSchema,
    ...details,
    policy: { ...effect.policy?.(), ...details?.policy },
  }));
  if (action === "retry") return undefined;
  if (action !== "done") {
    const message = `${name} ${problem}, and ${by ?? "a person"} chose to fail it${text ? `: ${text}` : "."}`;
    throw refuse(scope, new HoldfastError("unknown_outcome", message, { final: true }), handled, name, effect.edits);
  }
  const shown = asked(scope, key)?.question ?? { question };
  const show = "show" in shown && isObject(shown.show) ? shown.show : {};
  const doubt = doubtOf(shown);
  const known = value === undefined && doubt === "made" ? show.result : value;
  const told = known === undefined && handled ? withoutResult(doubt, show) : undefined;
  return { output: known ?? null, text: told, substitute: doubt === "other" };
}

/** What a model is told in place of a result that nobody has. */
function withoutResult(doubt: Doubt, show: JsonObject): string {
  return doubt === "other"
    ? `This call was not made. A person says that an earlier call did its job, with the arguments ${JSON.stringify(show.args)}. Do not repeat it.`
    : "A person confirms that this call took effect. Its result is not known. Do not repeat it.";
}
