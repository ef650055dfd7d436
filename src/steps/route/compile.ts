import type { EntryOf } from "../../kernel/journal/entries.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { asText, describe, type Trail } from "../../plumbing/json.js";
import { suggest } from "../../plumbing/suggest.js";
import { withRecent } from "../../sessions/history.js";
import { checkVerbatim } from "../../workflow/check/literals.js";
import type { Behaviour } from "../../workflow/check/plan.js";
import type { Frame, StepRun } from "../../workflow/run/frame.js";
import { decide } from "../agents/decide.js";
import { modelFor } from "../agents/step-model.js";
import type { Check, Resources } from "../kind.js";
import type { RouteStep } from "./keys.js";

export function compileRoute(step: RouteStep, check: Check, resources: Resources): Behaviour<StepRun> {
  const value = check.template(step.route, ["route"]);
  const meanings = Array.isArray(step.to)
    ? undefined
    : Object.entries(step.to).map(([outcome, text]) => [outcome, check.prose(text, ["to", outcome])] as const);
  const outcomes = Array.isArray(step.to) ? step.to : Object.keys(step.to);
  const known = (outcome: string, at: Trail): string => {
    if (!outcomes.includes(outcome))
      check.error("unknown_outcome", at, `"${outcome}" is not listed under "to".`, suggest(outcome, outcomes));
    return outcome;
  };
  const rules = (step.rules ?? []).map((rule, index) => ({
    condition: check.condition(rule.if, ["rules", index, "if"]),
    source: String(rule.if),
    outcome: known(rule.to, ["rules", index, "to"]),
  }));
  const fallback = step.default === undefined ? undefined : known(step.default, ["default"]);
  if (outcomes.length === 0) check.error("bad_value", ["to"], "There are no outcomes here.", "List them.");

  for (const key of meanings ? [] : (["model", "instructions", "history"] as const).filter((key) => step[key]))
    check.error("bad_value", [key], "No model is asked, as the outcomes have no descriptions.", 'Make "to" a map.');
  checkVerbatim(outcomes, ["to"], "An outcome", check);
  checkVerbatim(step.instructions ?? null, ["instructions"], "This text", check);
  const model = modelFor(step.model, check, resources);
  const noRoute = (cause: string, final: boolean): HoldfastError =>
    new HoldfastError("no_route", `${cause} of the outcomes (${outcomes.join(", ")}). Add a "default".`, { final });
  const otherwise = meanings && fallback === undefined ? noRoute("The model chose none", false) : undefined;

  const choose = async (frame: Frame): Promise<Omit<EntryOf<"route.chosen">, "type" | "path">> => {
    const ruled = rules.find(({ condition }) => condition.evaluate(frame));
    if (ruled) return { outcome: ruled.outcome, by: "rule", reason: ruled.source };
    const given = value.evaluate(frame);
    const text = asText(given);
    if (rules.length === 0 && outcomes.includes(text)) return { outcome: text, by: "value" };
    const evidence = step.history ? await withRecent(frame, text) : text;
    const { instructions: task = "Choose the one outcome that best fits the user's message." } = step;
    const choices = meanings && new Map(meanings.map(([outcome, about]) => [outcome, asText(about.evaluate(frame))]));
    const verdict = choices && (await decide(frame, model, { task, choices, evidence, otherwise }));
    if (verdict) return { outcome: verdict.choice, by: "model", reason: verdict.reason || undefined };
    if (fallback !== undefined) return { outcome: fallback, by: "default" };
    throw noRoute(rules.length > 0 ? "No rule led to one" : `${describe(given)} is not one`, true);
  };
  const run = async (frame: Frame): Promise<string> => {
    const choice = await choose(frame);
    frame.execution.record({ type: "route.chosen", path: frame.path, ...choice });
    return choice.outcome;
  };
  return { run, outcomes, outcomeOf: String, shape: () => ({ type: "string", enum: outcomes }), pure: true };
}
