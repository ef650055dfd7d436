// What becomes of a call that is not simply made: one that is refused, or that may have been made already.
import { HoldfastError } from "../workflow/errors.js";
import { isObject, type Json } from "../workflow/json.js";
import { aboutDeed } from "./deeds.js";
import type { Effect } from "./effect.js";
import { errorOf, failedAt } from "./failure.js";
import type { Frame } from "./frame.js";
import { type Asking, ask, asked } from "./question.js";
import type { Scope } from "./scope.js";

/** Records that the tool call at this path failed without being tried, and gives the error to throw. */
export function refuse(scope: Scope, thrown: unknown, handled: boolean, name = ""): HoldfastError {
  const failed = { ...failedAt(scope.path, thrown), handled: handled || undefined };
  scope.execution.record({
    type: "effect.failed",
    path: scope.path,
    kind: "tool",
    name,
    ...failed,
    uncertain: isUncertain(scope) || undefined,
  });
  return errorOf(failed);
}

export function isUncertain({ execution, path }: Scope): boolean {
  const entry = execution.journal.effects.get(path)?.entry;
  return entry?.type === "effect.started" || (entry?.type === "effect.failed" && entry.uncertain === true);
}

export function askIfItHappened(frame: Frame, effect: Effect): Promise<{ output: Json } | undefined> {
  const { seq, entry } = frame.execution.journal.effects.get(frame.path) ?? {};
  const ran = entry?.type === "effect.failed" && entry.output !== undefined;
  const details = ran ? { show: { result: entry.output }, policy: { reason: entry.error.message } } : undefined;
  return askOutcome(frame, effect, `outcome@${seq}`, ran ? "ran" : "was interrupted", details);
}

/**
 * Keeps a fork from doing unasked what an ancestor did. An idempotent call is repeated under the ancestor's key, which
 * makes it the same call to its service.
 */
export async function guardRepeat(
  frame: Frame,
  effect: Effect,
): Promise<{ output: Json } | { key: string } | undefined> {
  const { execution, path } = frame;
  const { deeds, effects } = execution.journal;
  await execution.busy(deeds?.catchUp(execution.services.store));
  const { deed, exact } = deeds?.repeatedBy(path, effect) ?? {};
  const last = effects.get(path);
  const begun = last && !(last.entry.type === "effect.failed" && last.entry.error.code === "unknown_outcome");
  const key = `repeat@${last?.seq ?? 0}`;
  if (!asked(frame, key)) {
    if (!deed) return undefined;
    if (exact && !last) execution.record({ type: "deed.matched", path, key: deed.key });
    if (exact && deed.idempotent && effect.idempotent) return { key: deed.key };
    if (begun) return undefined;
  }
  return askOutcome(frame, effect, key, "may repeat a call of an earlier run", deed && aboutDeed(deed));
}

/** Gives the output if a person says that the call was done, and nothing if they say to retry it. */
async function askOutcome(
  frame: Frame,
  effect: Effect,
  key: string,
  doubt: string,
  details?: Pick<Asking, "policy" | "show">,
): Promise<{ output: Json } | undefined> {
  const { execution, path } = frame;
  const { kind, name, input = null, handled = false } = effect;
  const decision = await ask(frame, key, () => ({
    kind: "unknown-outcome",
    question: { function: name, args: input },
    actions: ["retry", "done", "fail"],
    ...details,
    policy: { ...details?.policy, tags: effect.tags?.() },
  }));
  if (decision.action === "retry") return undefined;
  if (decision.action === "done") {
    const earlier = asked(frame, key)?.question.show;
    const output =
      decision.value === undefined && isObject(earlier) ? (earlier.result ?? null) : (decision.value ?? null);
    execution.record({ type: "effect.finished", path, kind, name, output });
    return { output };
  }
  const message = `${name} ${doubt}, and ${decision.by ?? "a person"} chose to fail it${decision.text ? `: ${decision.text}` : "."}`;
  throw refuse(frame, new HoldfastError("unknown_outcome", message, { final: true }), handled, name);
}
