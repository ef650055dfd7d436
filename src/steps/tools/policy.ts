import { HoldfastError } from "../../plumbing/errors.js";
import {
  asText,
  describe,
  isList,
  isObject,
  type Json,
  type JsonObject,
  type Trail,
  toJson,
  trailText,
} from "../../plumbing/json.js";
import { suggest } from "../../plumbing/suggest.js";
import { signalName } from "../../questions/signals.js";
import {
  APPROVAL,
  defaultSchema,
  type Policy,
  reminderSchema,
  type WaitKeys,
  type WrittenPolicy,
} from "../../schema/policy.js";
import type { Binding } from "../../tools/call/binding.js";
import type { Gate } from "../../tools/call/gate.js";
import { compileDuration } from "../../workflow/check/duration.js";
import { checkMoney } from "../../workflow/check/money.js";
import { checkPolicy } from "../../workflow/check/policy.js";
import { ANY } from "../../workflow/expression/shape.js";
import type { Template } from "../../workflow/expression/template.js";
import type { Frame } from "../../workflow/run/frame.js";
import type { Check, Resources } from "../kind.js";
import { detachedRun } from "./detached.js";

/** Checks a policy as a workflow writes it, and gives the way to fill in its expressions for one question. */
export function compilePolicy(
  policy: WrittenPolicy,
  actions: readonly string[],
  at: Trail,
  check: Check,
  schema?: JsonObject,
): (frame: Frame) => Policy {
  checkPolicy(policy, actions, at, check, schema);
  const compile = (key: keyof Policy, value: Json | undefined): Template | undefined =>
    value === undefined ? undefined : check.template(value, [...at, key]);
  const approvers = compile("approvers", policy.approvers);
  const reason = compile("reason", policy.reason);
  const correlation = compile("correlation", policy.correlation);
  const tags = compile("tags", policy.tags);
  const fallback = compile("default", policy.default && toJson(policy.default, "default"));
  const timeout = compileDuration(policy.timeout, [...at, "timeout"], check);
  const answerTtl = compileDuration(policy.answer_ttl, [...at, "answer_ttl"], check);
  const remind = compileDuration(policy.remind, [...at, "remind"], check, reminderSchema);
  return (frame) => ({
    timeout: timeout?.(frame),
    quorum: policy.quorum,
    answer_ttl: answerTtl?.(frame),
    remind: remind?.(frame),
    default: fallback && defaultOf(fallback.evaluate(frame)),
    approvers: approvers && namesOf(approvers.evaluate(frame)),
    reason: reason && asText(reason.evaluate(frame)),
    correlation: correlation && signalName(correlation.evaluate(frame), "The correlation"),
    tags: tags && tagsOf(tags.evaluate(frame)),
  });
}

function defaultOf(value: Json): Policy["default"] {
  if (!isObject(value)) return asText(value);
  return defaultSchema.parse({ ...value, ...(value.text !== undefined && { text: asText(value.text) }) });
}

/** An expression that finds nobody must not open the question to anybody. */
function namesOf(value: Json): string[] {
  const given = isList(value) ? value.flat() : [];
  const names = given.filter((name): name is string => typeof name === "string" && name.trim() !== "");
  if (names.length > 0 && names.length === given.length) return names;
  const found = given.length === 0 ? "nobody" : describe(given.find((name) => !names.some((good) => good === name)));
  throw new HoldfastError("bad_policy", `"approvers" gave ${found}, where names or roles are needed.`, { final: true });
}

function tagsOf(value: Json): Record<string, string> {
  return Object.fromEntries(Object.entries(isObject(value) ? value : {}).map(([name, tag]) => [name, asText(tag)]));
}

/** Adds the gate that a workflow asks for to those that the tool has itself. Nothing may wrap the binding after this. */
export function withGate(
  binding: Binding | undefined,
  wait: WaitKeys | undefined,
  at: Trail,
  check: Check,
  resources: Resources,
): Binding | undefined {
  const added = wait ? [stepGate(binding, wait, at, check)] : [];
  if (!binding || added.length + binding.gates.length === 0) return binding;
  const place = trailText(check.document.file, [...check.trail, ...at]);
  const gates = [...added, ...binding.gates].map((gate) => (gate.policy.detach ? { ...gate, place } : gate));
  const detaches = gates.some(({ policy }) => policy.detach);
  const gated = { ...binding, gates: detaches ? forDetaching(gates) : gates };
  resources.detaches ||= detaches;
  // Whether or not it detaches today: a run may have detached it under older code.
  resources.detachable.set(place, detachedRun(gated));
  return gated;
}

/** A detached call cannot work out its approvers again, so by default nobody edits the arguments that chose them. */
function forDetaching(gates: readonly Gate[]): readonly Gate[] {
  const vary = gates.some(({ policy }) => policy.approvers?.some((item) => /\$\{.*\bargs\b/s.test(item)));
  return vary ? gates.map((gate) => ({ ...gate, policy: { editable: [], ...gate.policy } })) : gates;
}

/** Refuses an amount that no approver could be shown, and an `editable` that names what nobody could edit. */
export function checkEditable(binding: Binding, fixed: readonly string[], at: Trail, check: Check): void {
  if (binding.gates.length > 0) checkMoney(binding.input?.accepts, at, check);
  const { properties } = binding.input?.accepts ?? {};
  // A gate for all of a server's tools may name an argument that only some of them have.
  const gates = binding.gates.filter(({ key }) => !key.endsWith(".*"));
  for (const name of new Set(gates.flatMap(({ policy }) => policy.editable ?? []))) {
    const listed = `"editable" lists "${name}"`;
    if (fixed.includes(name))
      check.error("bad_policy", at, `${listed}, which only the workflow can set.`, "Remove it from the list.");
    else if (isObject(properties) && !Object.hasOwn(properties, name))
      check.error(
        "bad_policy",
        at,
        `${listed}, which ${binding.name} does not take.`,
        suggest(name, Object.keys(properties)),
      );
  }
}

function stepGate(binding: Binding | undefined, wait: Exclude<WaitKeys, false>, at: Trail, outer: Check): Gate {
  const { when, ...policy } = wait === true ? {} : wait;
  const check = outer.seeing({ args: () => binding?.input?.gives ?? ANY });
  const condition = check.condition(when ?? true, [...at, "when"]);
  const policyOf = compilePolicy(policy, APPROVAL, at, check);
  const show = policy.show === undefined ? undefined : check.template(policy.show, [...at, "show"]);
  const rule = `The workflow needs approval ${typeof when === "string" ? `when ${when.trim()}` : "for this call"}.`;
  return {
    key: "step",
    policy,
    scoped: true,
    when: (_live, args, frame) => condition.evaluate(frame.child("").define({ args })),
    policyFor(_live, args, frame) {
      const withArgs = frame.child("").define({ args });
      const filled = policyOf(withArgs);
      return { ...filled, reason: filled.reason ?? rule, show: show?.evaluate(withArgs) };
    },
  };
}
