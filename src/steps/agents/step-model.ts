// The names of models as a workflow writes them. A name decides where a prompt goes and what it costs, so one that an
// expression gives must be listed in the workflow, or be an input of a trusted run.

import type { Agent } from "../../agent/agent.js";
import type { ModelPreference, Models } from "../../models/models.js";
import { requirePrices } from "../../models/prices.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { asText, describe, type Trail } from "../../plumbing/json.js";
import type { Limits } from "../../schema/limits.js";
import { broken } from "../../workflow/check/check.js";
import type { WorkflowDraft } from "../../workflow/check/draft.js";
import type { Reporter } from "../../workflow/check/reporter.js";
import { compileExpression, type Values } from "../../workflow/expression/expression.js";
import { choicesOf, valuesOf } from "../../workflow/expression/shape.js";
import { splitText } from "../../workflow/expression/template.js";
import type { Check, Resources } from "../kind.js";

const ONE_INPUT = /^\s*inputs(\.\w+)+\s*$/;
/** Several expressions in one name multiply their choices. The rest are checked when they are used. */
const MOST_CHECKED = 1000;

/** A model's name, or a piece of one. */
interface Name {
  /** It reads nothing but inputs, so it is known before the run starts. */
  readonly early: boolean;
  /** `trusted` says that the inputs in sight are the author's own. */
  evaluate(values: Values, trusted: boolean): string;
}

/** Checks a name that is written out. One with an expression is checked by `compileModelName`. */
export function checkModel(name: string, reporter: Reporter, models: Models, at: Trail = ["model"]): void {
  const fault = name.includes("${") ? undefined : models.fault(name);
  if (fault) reporter.error("unknown_model", at, ...fault);
}

/** A name that is written out stays text. */
export function compileModelName(written: string, at: Trail, check: Check, models: Models): Name | string {
  if (!written.includes("${")) return written;
  const pieces = splitText(written).map((piece) =>
    typeof piece === "string"
      ? { early: true, listed: () => [piece], evaluate: () => piece }
      : compilePiece(piece.source, piece.closed, at, check),
  );
  check.later(() => {
    let names = [""];
    for (const { listed } of pieces)
      names = names.flatMap((start) => listed().map((end) => start + end)).slice(0, MOST_CHECKED);
    for (const fault of names.map((name) => models.fault(name))) if (fault) check.error("unknown_model", at, ...fault);
  });
  const name: Name = {
    early: pieces.every(({ early }) => early),
    evaluate(values, trusted) {
      const model = pieces.map((piece) => piece.evaluate(values, trusted)).join("");
      const fault = models.fault(model);
      if (fault) throw new HoldfastError("unknown_model", fault.join(" "), { final: true });
      return model;
    },
  };
  if (name.early) check.workflow.startChecks.push(({ values, trusted }) => name.evaluate(values, trusted));
  return name;
}

function compilePiece(source: string, closed: boolean, at: Trail, check: Check): Name & { listed(): string[] } {
  const written = `\${${source}${closed ? "}" : ""}`;
  const reported = check.problems.length;
  const template = check.template(written, at);
  const sound = check.problems.length === reported;
  const isInput = ONE_INPUT.test(source);
  let listed: string[] = [];
  let open = false;
  check.later(() => {
    const shape = template.shape();
    const values = valuesOf(shape);
    open = isInput && !choicesOf(shape);
    listed = (values ?? [shape.default ?? null]).filter((value) => value !== null).map(asText);
    if (values || isInput || !sound) return;
    const message = `${written} could name any model, and so send the prompt anywhere.`;
    check.error(
      "unlisted_model",
      at,
      message,
      'Choose among names that are written out, or give its source an "enum".',
    );
  });
  return {
    early: sound && compileExpression(source).references.every(({ root }) => root === "inputs"),
    listed: () => listed,
    evaluate(values, trusted) {
      const value = template.evaluate(values);
      if (value !== null && (listed.includes(asText(value)) || (open && trusted))) return asText(value);
      const fix = open ? 'List the models under the input\'s "enum".' : `It may give ${listed.join(", ")}.`;
      const message = `${written} gave ${describe(value)}, which is not a model that the workflow lists. ${fix}`;
      throw new HoldfastError("unlisted_model", message, { final: true });
    },
  };
}

const defaults = new WeakMap<WorkflowDraft, Name | string>();

/** Compiles the workflow's own `model`, where it sees no step. */
export function checkDefaultModel(top: Check, models: Models): void {
  const { model } = top.workflow.keys;
  if (model === undefined) return;
  checkModel(model, top, models);
  defaults.set(top.workflow, compileModelName(model, ["model"], top, models));
}

export function defaultModel({ workflow }: Check): Name | string | undefined {
  return defaults.get(workflow);
}

/** A wish whose names may be expressions. */
export interface WrittenWish {
  readonly model: ModelPreference["model"] | Name;
  readonly fallback?: readonly (string | Name)[];
  readonly connection?: Omit<NonNullable<ModelPreference["connection"]>, "model"> & {
    readonly model?: WrittenWish["model"];
  };
}

function isName(name: WrittenWish["model"]): name is Name {
  return typeof name === "object" && "early" in name;
}

function filled({ model, fallback = [], connection }: WrittenWish, read: (name: Name) => string): ModelPreference {
  const fill = <Plain extends ModelPreference["model"]>(name: Plain | Name) => (isName(name) ? read(name) : name);
  return {
    model: fill(model),
    fallback: fallback.map(fill<string>),
    connection: connection && { ...connection, model: fill(connection.model) },
  };
}

export function chooseModel(wish: WrittenWish, models: Models): Agent["model"] {
  return (frame) => {
    const { journal } = frame.execution;
    // A sub-workflow's inputs may come from a model.
    const trusted = journal.started.trusted === true && frame.workflow.path === "";
    return models.choose(
      filled(wish, (name) => name.evaluate(frame, trusted)),
      journal.models,
      frame.path,
    );
  };
}

/** Refuses a run before it starts if this process could not call the model, as far as that is known by then. */
export function requireModel(wish: WrittenWish, { workflow }: Check, { models, preflight }: Resources): void {
  const demand = async (preference: ModelPreference, { cost }: Limits): Promise<void> => {
    const model = await models.choose(preference, {});
    if (cost !== Infinity || workflow.keys.limits?.cost !== undefined) requirePrices(model);
  };
  const names = [wish.model, ...(wish.fallback ?? []), wish.connection?.model].filter(isName);
  if (names.length === 0) preflight.push((limits) => demand(filled(wish, broken), limits));
  else if (names.every(({ early }) => early))
    workflow.startChecks.push(
      ({ values, trusted, detach }) =>
        detach ||
        demand(
          filled(wish, (name) => name.evaluate(values, trusted)),
          values.limits,
        ),
    );
}

/** The model for a step that names this one, or none. A step that is sure to call it says that it is `required`. */
export function modelFor(
  named: string | undefined,
  check: Check,
  resources: Resources,
  required = false,
): Agent["model"] {
  if (named !== undefined) checkModel(named, check, resources.models);
  const wish = {
    model: named === undefined ? defaultModel(check) : compileModelName(named, ["model"], check, resources.models),
  };
  if (required) requireModel(wish, check, resources);
  return chooseModel(wish, resources.models);
}
