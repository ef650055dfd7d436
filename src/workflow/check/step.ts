import { describe, isObject, type JsonObject, type Trail } from "../../plumbing/json.js";
import { nearest, suggest } from "../../plumbing/suggest.js";
import { ANY } from "../expression/shape.js";
import { type After, nameFault } from "../syntax/definition.js";
import type { Check, StepKind } from "./check.js";
import { checkUndo, UNDO } from "./deferred.js";
import { findStep, levelsOf, noteUse, type StepDraft, stepNames, testOf } from "./draft.js";
import { compileDuration } from "./duration.js";
import { checkVerbatim } from "./literals.js";
import type { Condition, StepOutcome } from "./plan.js";

/** Compiles one step: the keys of its kind, then those that every step has. */
export async function checkStep<Run>(
  step: StepDraft<Run>,
  kinds: readonly StepKind<Run>[],
  check: Check<Run>,
): Promise<void> {
  const fault = step.name === UNDO && check.trail.at(-1) === "undo" ? undefined : nameFault(step.name);
  if (fault) check.error("bad_name", { trail: [], key: true }, `"${step.name}" cannot name a step.`, fault);
  const kind = kindOf(step, kinds, check);
  const read = kind?.read(step.source, check);
  if (!kind || !read) {
    check.workflow.whole = false;
    return;
  }
  const { keys } = read;
  step.kind = kind.key;
  step.keys = keys;
  if (keys.after !== undefined) step.after = condition(keys.after, ["after"], check);
  if (keys.needs !== undefined) {
    for (const [index, name] of keys.needs.entries()) namedStep(name, name, ["needs", index], check, true);
    step.after ??= { all: [] };
  }
  if (keys.if !== undefined) step.if = check.condition(keys.if, ["if"]);
  if (keys.again !== undefined) step.again = checkAgain(keys.again, check);
  if (keys.set !== undefined) checkSet(step, keys.set, check);
  step.behaviour = await read.compile();
  if (!step.behaviour.ownsTimeout) step.timeout = compileDuration(keys.timeout, ["timeout"], check);
  step.undo = await checkUndo(step, check);
  if (isObject(step.source)) checkVerbatim(step.source.actions ?? null, ["actions"], "An action", check);
  if (keys.on_error === "continue" && step.behaviour.outcomes?.includes("failed")) {
    const message = `${step.name}.failed would mean both its outcome "failed" and an error.`;
    check.error("bad_value", ["on_error"], message, "Rename the outcome.");
  }
}

function kindOf<Run>(
  { name, source }: StepDraft<Run>,
  kinds: readonly StepKind<Run>[],
  check: Check<Run>,
): StepKind<Run> | undefined {
  const present = isObject(source) ? kinds.filter(({ key }) => Object.hasOwn(source, key)) : [];
  const [kind, other] = present.length > 1 ? present.filter(({ shared }) => !shared) : present;
  if (kind && !other) return kind;
  const names = kinds.map(({ key }) => key);
  if (kind && other) {
    const message = `A step has one kind, and "${name}" has both "${kind.key}" and "${other.key}".`;
    const [holder, held] = Object.hasOwn(kind.schema.shape, "steps") ? [kind, other] : [other, kind];
    const hint = Object.hasOwn(holder.schema.shape, "steps")
      ? `Move "${held.key}" to a step of its own, under this one's "steps".`
      : "Split it into two steps.";
    check.error("bad_kind", { trail: [other.key], key: true }, message, hint);
  } else if (!isObject(source)) {
    check.error(
      "bad_kind",
      [],
      `A step is a map of keys, and "${name}" is ${describe(source)}.`,
      `Give it one of: ${names.join(", ")}.`,
    );
  } else {
    const known = new Set(kinds.flatMap(({ schema }) => Object.keys(schema.shape)));
    const slip = Object.keys(source).find((key) => !known.has(key) && nearest(key, names));
    if (slip)
      check.error("unknown_key", { trail: [slip], key: true }, `"${slip}" is not a key here.`, suggest(slip, names));
    else check.error("bad_kind", [], `"${name}" does not say what it does.`, `Give it one of: ${names.join(", ")}.`);
  }
  return undefined;
}

function condition<Run>(after: After, at: Trail, check: Check<Run>): Condition {
  if (typeof after === "string") return stepOutcome(after, at, check, "after");
  if ("any" in after) return { any: after.any.map((inner, index) => condition(inner, [...at, "any", index], check)) };
  return { all: after.map((inner, index) => condition(inner, [...at, index], check)) };
}

function checkAgain<Run>(again: string | readonly string[], check: Check<Run>): StepOutcome[] {
  if (typeof again === "string") return [stepOutcome(again, ["again"], check, "again")];
  return again.map((text, index) => stepOutcome(text, ["again", index], check, "again"));
}

/** The step that `text` names, or undefined once the problem is reported. */
function namedStep<Run>(
  name: string,
  text: string,
  at: Trail,
  check: Check<Run>,
  needed: boolean,
): StepDraft<Run> | undefined {
  const found = findStep(check.level, name);
  if (found && needed) found.from?.needs.add(found.step);
  if (found) return found.step;
  check.workflow.whole = false;
  const hint = /^(\$\{|steps\.)/.test(text) ? "Write the step's name alone." : suggest(name, stepNames(check.level));
  check.error(
    "unknown_step",
    at,
    `There is no step "${name}".`,
    text.includes(",") ? "Write several as a list: [a, b]." : hint,
  );
  return undefined;
}

function stepOutcome<Run>(text: string, at: Trail, check: Check<Run>, key: "after" | "again"): StepOutcome {
  const dot = text.indexOf(".");
  const [name, outcome] = dot < 0 ? [text, undefined] : [text.slice(0, dot), text.slice(dot + 1)];
  const step = namedStep(name, text, at, check, key === "after");
  if (!step) return { step: name, outcome };
  if (key === "again" && !check.level.steps.has(name)) {
    check.error(
      "bad_again",
      at,
      `"${name}" is outside this block, and a cycle stays within one.`,
      'Move "again" to the step that holds this block.',
    );
  }
  if (key === "after") check.later(() => warnIfGoesRound(step, outcome, at, check));
  else step.goesRound.add(outcome);
  noteUse(check.level, `outcomes.${name}`);
  step.used = true;
  step.tested ||= outcome !== undefined && outcome !== "expired" && outcome !== "failed";
  step.expiryHandled ||= outcome === "expired";
  // Every other `later` must have had its say on `tested` first.
  check.later(() => check.later(() => checkOutcome(step, outcome, at, check, key)));
  return { step: name, outcome };
}

/** An outcome that fires `again` renews its step before anything can follow it. */
function warnIfGoesRound<Run>(step: StepDraft<Run>, outcome: string | undefined, at: Trail, check: Check<Run>): void {
  const succeeded = outcome !== "failed" && outcome !== "expired";
  if (!step.goesRound.has(outcome) && !(succeeded && step.goesRound.has(undefined))) return;
  const message = `This is never true: when "${step.name}" ends with this outcome, it triggers "again" before any step can follow it.`;
  check.warn("never_runs", at, message, 'To do something first, name this step in "again".');
}

function checkOutcome<Run>(
  step: StepDraft<Run>,
  outcome: string | undefined,
  at: Trail,
  check: Check<Run>,
  key: string,
): void {
  const { name, behaviour, keys } = step;
  if (!behaviour) return;
  const outcomes = [...(behaviour.outcomes ?? [])];
  if (outcome === undefined) {
    if (key !== "after" || !behaviour.choice || step.tested || !check.workflow.whole) return;
    const message = `This runs whatever the answer to "${name}" is, and nothing tests that answer.`;
    check.error("unchecked_answer", at, message, `Write "${testOf(step)}" to run on that answer alone.`);
    return;
  }
  if (behaviour.expiry !== undefined) outcomes.push("expired");
  if (keys.on_error === "continue") outcomes.push("failed");
  if (outcomes.includes(outcome)) return;
  let hint = suggest(outcome, outcomes, `It has no outcomes. Write "${name}" alone, or test its result with "if".`);
  if (outcome === "failed") hint = `Add "on_error: continue" to ${name}.`;
  if (outcome === "expired") hint = `Only a question with a "timeout" and no "default" expires.`;
  check.error("unknown_outcome", at, `"${name}" has no outcome "${outcome}".`, hint);
}

function checkSet<Run>(step: StepDraft<Run>, set: JsonObject, check: Check<Run>): void {
  step.set = check.seeing({ result: () => step.shape ?? ANY }).result(set, ["set"]);
  for (const key of Object.keys(set)) {
    const spot = { trail: ["set", key], key: true };
    const fault = nameFault(key);
    if (fault) check.error("bad_name", spot, `"${key}" cannot name a state key.`, fault);
    check.workflow.stateKeys.add(key);
    for (const { within } of levelsOf(check.level)) within?.stateWrites.set(key, { reporter: check, spot });
  }
}
