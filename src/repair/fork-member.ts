import { setTimeout as delay } from "node:timers/promises";
import type { Objection } from "../cleanup/code.js";
import type { Owed } from "../kernel/journal/cleanups.js";
import { requestOf } from "../kernel/journal/digest.js";
import type { Seen } from "../kernel/journal/entries.js";
import { cleanupPath } from "../kernel/journal/paths.js";
import type { Attempt, Effect, Performed } from "../kernel/program/attempt.js";
import { finishEffect } from "../kernel/program/effect.js";
import { asked, stands } from "../kernel/program/question.js";
import type { Scope } from "../kernel/program/scope.js";
import type { Settled } from "../kernel/seams.js";
import { HoldfastError } from "../plumbing/errors.js";
import { asText, isObject, type JsonObject } from "../plumbing/json.js";
import { OWNER } from "../questions/approvers.js";
import { doubtOf } from "../questions/doubt.js";
import { reconcile } from "../questions/reconcile.js";
import { askOutcome, LOOK_FIRST, type OutcomeDetails } from "../questions/unknown-outcome.js";
import { ForkGroup, type Repeat } from "./fork-group.js";
import { takeState } from "./taken-state.js";

const LONGEST_BACKOFF = 100;
const MAY_REPEAT = "may repeat a call of another run";

/** Leave for a call to start, as far as the run's siblings go. */
interface Clearance {
  /** The calls that a person has allowed it to repeat. */
  readonly seen: Seen | undefined;
  /** How far the siblings' journals had been read when it was given. */
  readonly asOf: Seen;
  /** The group's count of loans when it was given. */
  readonly loans: number;
  /** It has been attempted before, so it keeps its key. */
  readonly again: boolean;
}

/** What a run does as one of a fork group. */
export class ForkMember {
  readonly #clearances = new WeakMap<Attempt, Clearance>();
  /** The effects whose last attempt a sibling overtook. */
  readonly #overtaken = new WeakSet<Effect>();

  private readonly group: ForkGroup;

  /** It adds to `sharedUndos` the path of each undo that a sibling could make too. */
  constructor(
    run: string,
    generation: number,
    private readonly sharedUndos: Set<string>,
  ) {
    this.group = new ForkGroup(run, generation);
  }

  /** Each looks after the commit that begins its clean-up, so of two that begin at once, at least one sees the other. */
  async objectionTo(scope: Scope, undo: Owed): Promise<Objection | undefined> {
    await this.#catchUp(scope);
    const found = this.group.objectionTo(undo);
    if (found !== "shared") return found;
    this.sharedUndos.add(cleanupPath(undo.plan.path, "undo"));
    return undefined;
  }

  /** Asks a person until no sibling's call stands in the way. Gives the result if they say to take that call's. */
  async clear(scope: Scope, attempt: Attempt): Promise<Settled | undefined> {
    const { group } = this;
    const { effect, path } = attempt;
    // The sibling may have stood back too, and the two must not come again together.
    if (this.#overtaken.delete(effect)) await scope.load(delay(Math.random() * LONGEST_BACKOFF));
    let round = 0;
    while (asked(scope, `repeat@${round + 1}`)) round++;
    // An answer that failed the call is used up by that failure, so a resume asks again.
    const last = scope.execution.journal.effects.get(path)?.seq ?? 0;
    const earlier = asked(scope, `repeat@${round}`);
    let asking = earlier && stands(earlier, scope) && !(earlier.decision?.action === "fail" && earlier.seq < last);
    for (let details: OutcomeDetails | undefined; ; asking = true, round++) {
      const key = `repeat@${round}`;
      const done = asking && (await askOutcome(scope, effect, key, MAY_REPEAT, details));
      const { loans } = group;
      await this.#catchUp(scope);
      if (done) return this.#takeResult(scope, effect, key, done);
      const seen = asking ? asked(scope, key)?.terms.repeat?.seen : undefined;
      const found = group.repeatedBy(path, effect, seen);
      if (!found || isSameCall(found, effect)) {
        const own = group.keyAt(path);
        // The key of the idempotent call that it repeats makes it the same call to its service.
        attempt.inheritedKey = own ?? found?.call.key ?? attempt.inheritedKey;
        this.#clearances.set(attempt, { seen, asOf: group.seen, loans, again: own !== undefined });
        return undefined;
      }
      details = aboutRepeat(found, effect, group.seen);
      if (!found.exact || found.call.output !== undefined || found.call.undoing) continue;
      const noRepeat = "the other run may still be making it";
      const lost = { path, key: found.call.key, question: `repeat@${round + 1}`, terms: details.terms, noRepeat };
      const finding = await reconcile(scope, attempt, lost);
      if (finding.found === "done") return finishEffect(scope, effect, finding.result);
      if (finding.found === "unknown" && finding.reason)
        details = { ...details, policy: { reason: `${details.policy?.reason} ${finding.reason}` } };
    }
  }

  /** False if another call of this run has been quicker to take the key. */
  borrowKey(attempt: Attempt): boolean {
    const { inheritedKey } = attempt;
    return inheritedKey === undefined || this.group.borrow(inheritedKey, this.#clearances.get(attempt)?.loans ?? 0);
  }

  /**
   * False if a sibling has started the same call since this one was cleared. Each looks after the commit of its own start,
   * so of two that go at once, at least one sees the other.
   */
  async isFirst(scope: Scope, attempt: Attempt): Promise<boolean> {
    const { group } = this;
    const { effect, path } = attempt;
    const { seen, asOf, again } = this.#clearances.get(attempt) ?? {};
    await this.#catchUp(scope);
    const found = group.repeatedBy(path, effect, seen);
    const harmless = !found || (isSameCall(found, effect) && (again || found.call.key === group.keyAt(path)));
    // Counting would not do here: equal calls that start together would each pass for the other's match.
    if (harmless && !group.hasBegun(path, effect, asOf)) return true;
    this.#overtaken.add(effect);
    return false;
  }

  async #catchUp({ execution }: Scope): Promise<void> {
    const pruned = await execution.withStore((store) => this.group.catchUp(store));
    if (pruned === undefined) return;
    const message = `This run shares a fork history with ${pruned}, which has since continued on a new journal. Its earlier calls were pruned, so this run might repeat one. Use ${pruned}, or start a new run.`;
    throw new HoldfastError("generation_pruned", message, { final: true });
  }

  /** Finishes a call with a sibling's result, and with what that call did to the state. */
  async #takeResult(scope: Scope, effect: Effect, key: string, done: Performed): Promise<Settled> {
    const question = asked(scope, key)?.question;
    const show = isObject(question?.show) ? question.show : {};
    const call = this.group.callAt(asText(show.run ?? null), asText(show.path ?? null));
    if (!question || !call?.changes) return finishEffect(scope, effect, done);
    const { approvers: judges = [], tags } = effect.policy?.() ?? {};
    // The owner may be a customer, who confirms a call but has no say in the state.
    const staff = judges.filter((judge) => judge !== OWNER);
    const policy = { approvers: staff.length > 0 ? staff : undefined, tags };
    const finish = (values: JsonObject): void =>
      void finishEffect(scope, effect, { ...done, changes: () => scope.stateWrite(values) });
    await takeState(scope, { call, sameCall: doubtOf(question) !== "other", key, policy }, finish);
    return done;
  }
}

function isSameCall({ call, exact }: Repeat, effect: Effect): boolean {
  return exact && call.idempotent && !call.undoing && effect.idempotent;
}

/** What a person is told of a sibling's call, when asked whether to repeat it. */
function aboutRepeat({ call, exact }: Repeat, effect: Effect, seen: Seen): OutcomeDetails {
  const { run, path, name, input, output } = call;
  const show = {
    run,
    path,
    function: name,
    args: input,
    sameCall: exact,
    ...(output !== undefined && { result: output }),
  };
  return {
    policy: { reason: whyAsk({ call, exact }, effect) },
    show,
    terms: { repeat: { request: requestOf(effect), seen } },
  };
}

function whyAsk({ call: { run, name, output, undoing }, exact }: Repeat, effect: Effect): string {
  const sibling = `This run shares a fork history with ${run}, which`;
  const other = name === effect.name ? `${name} with other arguments or settings` : `${name} in its place`;
  if (!exact)
    return `This call has not been made. ${sibling} called ${other}. If this call is needed as well, "retry" makes it. Answer "done" only if that call did the job of this one. Its result is not taken.`;
  if (undoing)
    return `${sibling} has made this same call, and has begun to undo it. "retry" makes the call anew. Answer "done" only if that undo has not taken effect.`;
  return output === undefined
    ? `${sibling} has started this same call, and has no result for it. ${LOOK_FIRST} If it took effect, answer "done". If not, "retry" makes the call.`
    : `${sibling} has already made this same call. "done" takes its result. "retry" makes the call a second time.`;
}
