import type { Detachment } from "../../kernel/journal/entries.js";
import { HALTED } from "../../kernel/journal/failure.js";
import type { QuestionRecord } from "../../kernel/journal/journal.js";
import { DETACHED, isInCleanup } from "../../kernel/journal/paths.js";
import { finishEffect } from "../../kernel/program/effect.js";
import { type Asking, asked, decisionOf, raise, stands } from "../../kernel/program/question.js";
import type { Interceptor } from "../../kernel/program/scope.js";
import type { Decision } from "../../kernel/run.js";
import { HoldfastError, messageOf } from "../../plumbing/errors.js";
import { type Json, own, sameJson } from "../../plumbing/json.js";
import { shownArguments } from "../../questions/answer-form.js";
import { refuseIfLapsed, type UnusableAnswer, untilUsable } from "../../questions/ask-again.js";
import { requestedArguments } from "../../questions/votes.js";
import { APPROVAL, type Policy } from "../../schema/policy.js";
import { followDetached } from "../../workflow/run/detached.js";
import type { Frame } from "../../workflow/run/frame.js";
import { type Arguments, approvedArguments, editedKeys } from "./arguments.js";
import { type Binding, isIdempotent } from "./binding.js";
import type { Gate } from "./gate.js";
import { contextOf, schemaOf } from "./shown.js";

/** What the gates let through. */
export interface Pass {
  readonly args: Arguments;
  /** The answer to a gate that `decides`. */
  readonly decision?: Decision | undefined;
  /** Keeps the call from starting on an approval that has grown too old. */
  readonly interceptor?: Interceptor;
}

interface GateOptions {
  /** The arguments that an approver cannot edit. */
  readonly fixed?: readonly string[] | undefined;
  /** Throws the error for a call that a gate has stopped. */
  readonly refuse: (thrown: unknown) => never;
}

/** Takes a call through its gates, and then to `run`. Throws `rejected` or `expired` if a gate stops it. */
export function throughGates(
  frame: Frame,
  binding: Binding,
  args: Arguments,
  { fixed, refuse }: GateOptions,
  run: (pass: Pass) => Promise<Json>,
): Promise<Json> {
  const approval = new Approval(frame, binding, fixed);
  return untilUsable(async (lapsed) => {
    const outcome = await approval.clear(args, lapsed).catch(refuse);
    return "pending" in outcome ? outcome.pending : run(outcome);
  });
}

/** To retry a call is to make another, so whoever had to approve it at any of its gates decides that, and as many of them. */
export function judgesOf({ gates }: Binding, frame: Frame): Pick<Policy, "approvers" | "quorum"> {
  const questions = gates.flatMap(({ key }) => asked(frame, key)?.question ?? []);
  const approvers = [...new Set(questions.flatMap(({ approvers = [] }) => approvers))];
  // A gate that is open to anyone may want more people than the others name.
  const counted = questions.filter((question) => approvers.length === 0 || question.approvers);
  const quorum = Math.max(1, ...counted.map(({ quorum = 1 }) => quorum));
  return { ...(approvers.length > 0 && { approvers }), ...(quorum > 1 && { quorum }) };
}

/** The tags of all of a call's gates. They route a question about its outcome, which no fault in a policy may stop. */
export function tagsOf({ gates }: Binding, { live, shown }: Arguments, frame: Frame): Policy["tags"] {
  const tags = gates.flatMap((gate) => {
    try {
      return Object.entries(gate.policyFor(live, shown, frame).tags ?? {});
    } catch {
      return Object.entries(gate.policy.tags ?? {});
    }
  });
  return tags.length > 0 ? Object.fromEntries(tags) : undefined;
}

interface Asked {
  readonly gate: Gate;
  readonly record: QuestionRecord;
}

/**
 * One call's way through its gates. Its questions come one at a time and each holds the arguments so far, so the newest
 * says where a replay stands. `when` needs no entry of its own: a gate's question records that it was true, and a later
 * gate's question, or the call's start, that it was false.
 */
class Approval {
  constructor(
    private readonly frame: Frame,
    private readonly binding: Binding,
    private readonly fixed: readonly string[] | undefined,
  ) {}

  /** Waits until every gate that wants a say has approved exactly the arguments that will run. */
  async clear(given: Arguments, lapsed: UnusableAnswer | undefined): Promise<Pass | { readonly pending: Json }> {
    const { frame } = this;
    let [current] = this.#questions();
    const stale = lapsed && this.#questions().find(({ record }) => record === lapsed.record);
    if (stale) {
      const { gate, record } = stale;
      current = await this.#raise(gate, await this.#argumentsOf(record), record.terms.detached, lapsed.message);
    }
    for (;;) {
      const args = current ? await this.#answered(current) : given;
      const again = current && this.#whyAskAgain(current.gate, args);
      const gate = again ? current?.gate : await this.#nextGate(current?.gate, args);
      if (!gate) return this.#pass(args);
      const place = this.binding.gates.find((other) => other.place !== undefined)?.place;
      // Nothing would be left to wait for a call that a clean-up detached.
      if (!current && place !== undefined && !isInCleanup(frame.path))
        return { pending: await this.#detach(place, gate, args) };
      current = await this.#raise(gate, args, current?.record.terms.detached, again);
    }
  }

  /** The newest question of each gate, newest first. */
  #questions(): Asked[] {
    const questions = this.binding.gates.flatMap((gate) => {
      const record = asked(this.frame, gate.key);
      return record ? [{ gate, record }] : [];
    });
    return questions.sort((a, b) => b.record.seq - a.record.seq);
  }

  async #answered({ gate, record }: Asked): Promise<Arguments> {
    const { frame, binding } = this;
    const standing = stands(record, frame)
      ? record
      : (await this.#raise(gate, await this.#argumentsOf(record), record.terms.detached)).record;
    const { action, by, text, assumed } = await decisionOf(standing, frame);
    if (action === "approve" || gate.policy.decides) return this.#argumentsOf(standing);
    const who = assumed ? "Nobody answered in time, and the default" : (by ?? "The reviewer");
    const message = `${who} rejected the call to ${binding.name}${text ? `: ${text}` : "."}`;
    throw new HoldfastError("rejected", message, { final: true });
  }

  /** Those that a question showed, with the edits of its answer. */
  async #argumentsOf({ question, terms, decision }: QuestionRecord): Promise<Arguments> {
    const { frame, binding } = this;
    const [shown, requested] = [shownArguments(question), requestedArguments(question)];
    const args = await frame.load(approvedArguments(binding, terms.input ?? shown, shown, decision?.args));
    return sameJson(args.shown, requested) ? args : { ...args, requested };
  }

  /** Whether the call has been tried since a question was answered. Its gates then have no more to say. */
  #hasBegun(since: QuestionRecord | undefined): boolean {
    const call = this.frame.execution.journal.effects.get(this.frame.path);
    return call !== undefined && call.seq > (since?.seq ?? 0);
  }

  /** The reason, if an edit at this gate has made a call that its approval does not cover. */
  #whyAskAgain(gate: Gate, args: Arguments): string | undefined {
    const record = asked(this.frame, gate.key);
    if (!record?.decision?.args || this.#hasBegun(record)) return undefined;
    if (!sameJson(this.#policyOf(gate, args).approvers, record.question.approvers))
      return "The edited call needs other approvers.";
    // A schema that turns euros into cents does that to an edit too, though the approver was looking at cents.
    for (const [key, typed] of Object.entries(record.decision.args)) {
      const read = own(args.shown, key);
      if (typeof read === "number" && read !== Number(typed))
        return `"${key}" was edited to ${JSON.stringify(typed)}, which ${this.binding.name} reads as ${read}.`;
    }
    return undefined;
  }

  /** The first gate that has yet to approve these arguments, and wants to. */
  async #nextGate(last: Gate | undefined, args: Arguments): Promise<Gate | undefined> {
    const { frame } = this;
    const newest = last && asked(frame, last.key);
    if (this.#hasBegun(newest)) return undefined;
    // An edit can bring the call under a gate that let it by, and voids what the others approved.
    const edited = newest && !sameJson(shownArguments(newest.question), args.shown);
    for (const gate of this.binding.gates.slice(last && !edited ? this.binding.gates.indexOf(last) : 0)) {
      const record = asked(frame, gate.key);
      if (gate === last || (record?.decision && sameJson((await this.#argumentsOf(record)).shown, args.shown)))
        continue;
      if (record || (await this.#mustWait(gate, args))) return gate;
    }
    return undefined;
  }

  async #mustWait(gate: Gate, args: Arguments): Promise<boolean> {
    const { frame } = this;
    try {
      return Boolean(await frame.busy(gate.when(args.live, args.shown, frame, editedKeys(args))));
    } catch (error) {
      if (error === HALTED) throw error;
      frame.warn("when_failed", `The call waits, because its "when" failed: ${messageOf(error)}`);
      return true;
    }
  }

  #policyOf(gate: Gate, { live, shown }: Arguments): ReturnType<Gate["policyFor"]> {
    return gate.policyFor(live, shown, this.frame);
  }

  async #raise(gate: Gate, args: Arguments, detached: Detachment | undefined, reason?: string): Promise<Asked> {
    return { gate, record: raise(this.frame, gate.key, await this.#asking(gate, args, detached, reason)) };
  }

  async #asking(gate: Gate, args: Arguments, detached: Detachment | undefined, reason?: string): Promise<Asking> {
    const { name, id, input } = this.binding;
    const policy = this.#policyOf(gate, args);
    return {
      kind: "gate",
      question: { function: name, args: args.shown },
      actions: APPROVAL,
      policy: reason === undefined ? policy : { ...policy, reason: `${policy.reason ?? ""} ${reason}`.trim() },
      show: await contextOf(this.frame, gate, args, policy.show),
      schema: schemaOf(input, args),
      fixed: this.fixed,
      editable: gate.policy.editable,
      requestedArgs: args.requested,
      terms: { validator: id, input: sameJson(args.input, args.shown) ? undefined : args.input, detached },
    };
  }

  #pass(args: Arguments): Pass {
    const { frame, binding } = this;
    const questions = this.#questions();
    if (questions.length === 0) return { args };
    const decisions = questions.flatMap(({ gate, record }) => (gate.policy.decides && record.decision) || []);
    const admit = (): boolean => {
      // An idempotent call that a crash cut off began in time. Running it again only finishes it.
      const cutOff = frame.execution.journal.effects.get(frame.path)?.entry.type === "effect.started";
      if (!cutOff || !isIdempotent(binding, args.shown, frame))
        for (const { record } of questions.toReversed()) refuseIfLapsed(frame, record);
      return true;
    };
    return {
      args,
      decision: decisions.find(({ action }) => action !== "approve") ?? decisions[0],
      interceptor: { admit },
    };
  }

  /** The question and the caller's result share a commit, so a restart finds both or neither. */
  async #detach(place: string, gate: Gate, args: Arguments): Promise<Json> {
    const { frame } = this;
    const { idempotent, workflow } = frame;
    const scoped = this.binding.gates.filter((other) => other.scoped);
    const policies = Object.fromEntries(scoped.map((other) => [other.key, this.#policyOf(other, args)]));
    const detachment = { place, policies, idempotent, scope: workflow.path, initialState: workflow.initialState };
    const asking = await this.#asking(gate, args, detachment);
    const record = raise(frame.child(DETACHED), gate.key, asking);
    const output = { status: "pending_approval", question_id: record.question.id };
    finishEffect(frame, { kind: "tool", name: this.binding.name }, { output });
    followDetached(frame, record);
    return output;
  }
}
