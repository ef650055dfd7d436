import { resolve } from "node:path";
import { withImports } from "../../loader/code/imports.js";
import { findPython } from "../../loader/code/python.js";
import { findModule, loadUserCode } from "../../loader/code/user-code.js";
import type { Project } from "../../loader/project/project.js";
import type { Models } from "../../models/models.js";
import { messageOf } from "../../plumbing/errors.js";
import { asText, copyOf, describe, isObject, type JsonObject, type Trail, toJson } from "../../plumbing/json.js";
import { PythonFault } from "../../python/fault.js";
import { compileSchema } from "../../schema/schema.js";
import { checkModel } from "../../steps/agents/step-model.js";
import { isTool, type Tool } from "../../tools/tool.js";
import type { Reporter } from "../../workflow/check/reporter.js";
import type { Formulas } from "./expressions.js";
import type { EvalKeys, JudgeKeys } from "./keys.js";

/** What a score can read. */
const FACTS = ["row", "inputs", "output", "steps", "ran", "state", "calls", "asked", "questions", "usage", "cost"];

export interface Judging {
  readonly question: string;
  readonly shown: string;
  readonly choices: readonly string[];
  readonly model: string | undefined;
}

export type AskJudge = (judging: Judging) => Promise<{ choice: string; reason: string | undefined }>;

export interface Score {
  readonly name: string;
  /** For a judge: the model that it names, if any. */
  readonly judge: Pick<JudgeKeys, "model"> | undefined;
  /** Throws if it cannot give one. */
  of(facts: JsonObject, ask: AskJudge): Promise<{ value: number; reason?: string | undefined }>;
}

type Scorer = (facts: JsonObject, ask: AskJudge) => unknown;

interface Context {
  readonly place: Reporter;
  readonly formulas: Formulas;
  readonly project: Project;
  readonly models: Models;
}

export async function compileScores(written: EvalKeys["scores"], context: Context): Promise<Score[]> {
  const scores: Score[] = [];
  for (const [name, keys] of Object.entries(written)) {
    const at = ["scores", name];
    let scorer: Scorer | undefined;
    if (typeof keys === "string") scorer = context.formulas.expression(keys, at, FACTS);
    else if ("call" in keys) scorer = await findFunction(keys.call, [...at, "call"], context);
    else scorer = judge(keys, at, context);
    const judged = typeof keys === "object" && "judge" in keys ? keys : undefined;
    scores.push({ name, judge: judged, of: async (facts, ask) => scoreIn(await scorer?.(facts, ask)) });
  }
  return scores;
}

/** A run that fails scores 0, so nothing may score less. */
function scoreIn(given: unknown): { value: number; reason?: string | undefined } {
  const { score, reason } = isObject(given) && "score" in given ? given : { score: given, reason: undefined };
  const value = typeof score === "boolean" ? Number(score) : score;
  if (typeof value === "number" && value >= 0 && value < Infinity)
    return { value, reason: typeof reason === "string" ? reason : undefined };
  const found = typeof score === "number" ? score : describe(toJson(score, "The score", { convert: String }));
  throw new Error(`It gave ${found}, and must give true, false, or a number from 0.`);
}

function judge({ judge, model, show, choices }: JudgeKeys, at: Trail, { place, formulas, models }: Context): Scorer {
  if (model !== undefined) checkModel(model, place, models, [...at, "model"]);
  const question = formulas.template(judge, [...at, "judge"], FACTS);
  const shown = show === undefined ? usualEvidence : formulas.template(show, [...at, "show"], FACTS);
  return async (facts, ask) => {
    const judging = { question: asText(question(facts)), shown: JSON.stringify(shown(facts)), model };
    const { choice, reason } = await ask({ ...judging, choices: Object.keys(choices) });
    return { score: choices[choice], reason };
  };
}

/** The row is left out, since it may hold the label. */
function usualEvidence({ inputs = null, calls, output = null }: JsonObject): JsonObject {
  const made = Object.entries(isObject(calls) ? calls : {}).filter(
    ([, list]) => Array.isArray(list) && list.length > 0,
  );
  return { inputs, ...(made.length > 0 && { calls: Object.fromEntries(made) }), output };
}

async function findFunction(source: string, at: Trail, { place, project }: Context): Promise<Scorer | undefined> {
  const { root } = project;
  const { file } = place.document;
  const name = source.slice(source.lastIndexOf("#") + 1);
  const importer = {
    project,
    path: resolve(root, file),
    python: findPython(root, file, undefined),
    given: undefined,
    signatures: new Map(),
  };
  let found: unknown;
  try {
    const code = await loadUserCode(name === source ? findModule(root, file, undefined) : undefined, undefined);
    found = (await withImports(code, { [name]: source }, importer)).exports[name];
  } catch (error) {
    place.error("bad_code", at, messageOf(error), "Fix that module, or name another.");
    return undefined;
  }
  if (typeof found === "function") return (facts) => found(copyOf(facts));
  if (found instanceof PythonFault) place.error("bad_code", at, found.message, found.hint);
  else if (isTool(found)) return withNamedFacts(found, at, place);
  else place.error("unknown_function", at, `There is no function "${source}".`, "Export it, or write it as file#name.");
  return undefined;
}

/** A Python function is a tool whose input lists its parameters. It gets the facts that it names. */
function withNamedFacts(tool: Tool, at: Trail, place: Reporter): Scorer {
  const { properties, required } = (tool.input && compileSchema(tool.input).accepts) ?? {};
  const named = Object.keys(isObject(properties) ? properties : {}).filter((name) => FACTS.includes(name));
  for (const name of (Array.isArray(required) ? required : []).filter((name) => !FACTS.includes(name)))
    place.error("bad_tool", at, `A score is not given "${name}".`, `Its parameters may be ${FACTS.join(", ")}.`);
  const run = tool.run as (args: unknown) => unknown;
  return (facts) => run(Object.fromEntries(named.map((name) => [name, copyOf(facts[name])])));
}
