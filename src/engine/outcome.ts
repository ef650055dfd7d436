// What becomes of a call that is not simply made: one that is refused, or that may have been made already.
import { HoldfastError } from "../workflow/errors.js";
import { isObject, type Json } from "../workflow/json.js";
import type { Policy } from "../workflow/policy.js";
import { type Deed, requestOf } from "./deeds.js";
import type { Effect } from "./effect.js";
import { errorOf, failedAt } from "./failure.js";
import type { Family, Seen } from "./family.js";
import type { Frame } from "./frame.js";
import { type Asking, ask, asked, stands } from "./question.js";
import type { Scope } from "./scope.js";

/** Records that the tool call at this path failed without being tried, and gives the error to throw. */
export function refuse(scope: Scope, thrown: unknown, handled: boolean, name: string): HoldfastError {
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

/** To retry a call is to make another, so whoever had to approve it at any of its gates decides that, and as many of them. */
export function judgesOf(
  frame: Frame,
  gates: readonly { readonly key: string }[],
): Pick<Policy, "approvers" | "quorum"> {
  const questions = gates.flatMap(({ key }) => asked(frame, key)?.question ?? []);
  const approvers = [...new Set(questions.flatMap(({ approvers = [] }) => approvers))];
  // A gate that is open to anyone may want more people than the others name.
  const counted = questions.filter((question) => approvers.length === 0 || question.approvers);
  const quorum = Math.max(1, ...counted.map(({ quorum = 1 }) => quorum));
  return { ...(approvers.length > 0 && { approvers }), ...(quorum > 1 && { quorum }) };
}

export function askIfItHappened(frame: Frame, effect: Effect): Promise<{ output: Json } | undefined> {
  const { seq, entry } = frame.execution.journal.effects.get(frame.path) ?? {};
  const ran = entry?.type === "effect.failed" && entry.output !== undefined;
  const details = ran ? { show: { result: entry.output }, policy: { reason: entry.error.message } } : undefined;
  return askOutcome(frame, effect, `outcome@${seq}`, ran ? "ran" : "was interrupted", details);
}

/** Leave for a call to start, as far as the run's relatives go. */
export interface Clearance {
  /** The key of the idempotent call that it repeats, which makes it the same call to its service. */
  readonly key?: string | undefined;
  /** The deeds that a person has allowed it to repeat. */
  readonly seen?: Seen | undefined;
  /** How far the relatives' journals had been read when it was given. */
  readonly asOf: Seen;
  /** It has been attempted before, so it keeps its key. */
  readonly again: boolean;
  /** Called as the call starts. False if another call of this run has been quicker to take the key. */
  borrow(): boolean;
}

/** Keeps a run from doing unasked what a relative has done. Gives the output if a person says to take that one's. */
export async function guardRepeat(frame: Frame, effect: Effect, family: Family): Promise<{ output: Json } | Clearance> {
  const { execution, path } = frame;
  let round = 0;
  while (asked(frame, `repeat@${round + 1}`)) round++;
  // An answer that failed the call is used up by that failure, so a resume asks again.
  const last = execution.journal.effects.get(path)?.seq ?? 0;
  const earlier = asked(frame, `repeat@${round}`);
  let question = earlier && stands(earlier, frame) && !(earlier.decision?.action === "fail" && earlier.seq < last);
  for (let details: Details | undefined; ; question = true) {
    const done = question && (await askOutcome(frame, effect, `repeat@${round}`, MAY_REPEAT, details));
    if (done) return done;
    const seen = question ? asked(frame, `repeat@${round}`)?.terms.repeat?.seen : undefined;
    const { loans } = family;
    await catchUp(frame, family);
    const found = family.repeatedBy(path, effect, seen);
    if (!found || isSameCall(found, effect)) {
      const own = family.keyAt(path);
      const key = own ?? found?.deed.key;
      const borrow = (): boolean => key === undefined || family.borrow(key, loans);
      return { key, seen, asOf: family.seen, again: own !== undefined, borrow };
    }
    details = aboutRepeat(found.deed, effect, family.seen);
    round++;
  }
}

/**
 * Whether a relative has started the same call since this one was cleared. Each looks after the commit of its own start,
 * so of two that go at once, at least one sees the other.
 */
export async function isOvertaken(frame: Frame, effect: Effect, family: Family, cleared?: Clearance): Promise<boolean> {
  await catchUp(frame, family);
  // Counting would not do here: equal calls that start together would each pass for the other's match.
  if (family.hasBegun(frame.path, effect, cleared?.asOf)) return true;
  const found = family.repeatedBy(frame.path, effect, cleared?.seen);
  if (!found) return false;
  return !(isSameCall(found, effect) && (cleared?.again || found.deed.key === family.keyAt(frame.path)));
}

/** It reads once all that the run has recorded is durable. A store that fails drops the run, and fails no call. */
function catchUp({ execution }: Frame, family: Family): Promise<void> {
  return new Promise((resolve) => execution.write((store) => family.catchUp(store).then(resolve)));
}

function isSameCall({ deed, exact }: { deed: Deed; exact: boolean }, effect: Effect): boolean {
  return exact && deed.idempotent && effect.idempotent;
}

type Details = Pick<Asking, "policy" | "show" | "terms">;

const MAY_REPEAT = "may repeat a call of another run";

/** What a person is told of a deed, when asked whether to repeat it. */
function aboutRepeat(deed: Deed, effect: Effect, seen: Seen): Details {
  const { run, path, name, input, output, set } = deed;
  const reason = `A fork relates this run to ${run}, which has already ${output === undefined ? "started" : "made"} a call to ${name}. "retry" makes another; "done" takes its result.`;
  const show = { run, path, args: input, ...(output !== undefined && { result: output }) };
  const written = set && { run, path, values: set };
  return { policy: { reason }, show, terms: { repeat: { request: requestOf(effect), seen, written } } };
}

/** Gives the output if a person says that the call was done, and nothing if they say to retry it. */
async function askOutcome(
  frame: Frame,
  effect: Effect,
  key: string,
  doubt: string,
  details?: Details,
): Promise<{ output: Json } | undefined> {
  const { execution, path } = frame;
  const { kind, name, input = null, handled = false } = effect;
  const decision = await ask(frame, key, () => ({
    kind: "unknown-outcome",
    question: { function: name, args: input },
    actions: ["retry", "done", "fail"],
    ...details,
    policy: { ...effect.policy?.(), ...details?.policy },
  }));
  if (decision.action === "retry") return undefined;
  if (decision.action === "done") {
    const { question, terms } = (decision.value === undefined && asked(frame, key)) || {};
    const output = (isObject(question?.show) ? question.show.result : decision.value) ?? null;
    const [written, family] = [terms?.repeat?.written, execution.family];
    if (written && family) await catchUp(frame, family);
    const set = written && family && frame.stateWrite(family.stillToWrite(written, frame));
    execution.record({ type: "effect.finished", path, kind, name, output, set });
    return { output };
  }
  const message = `${name} ${doubt}, and ${decision.by ?? "a person"} chose to fail it${decision.text ? `: ${decision.text}` : "."}`;
  throw refuse(frame, new HoldfastError("unknown_outcome", message, { final: true }), handled, name);
}
