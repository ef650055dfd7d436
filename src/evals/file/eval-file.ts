import { basename } from "node:path";
import type { EngineParts } from "../../client/wiring/parts.js";
import { looksLikePath } from "../../loader/documents/library.js";
import { readDocument, shownPath } from "../../loader/project/files.js";
import { parseInstant } from "../../plumbing/duration.js";
import { type JsonObject, type Trail, toJson } from "../../plumbing/json.js";
import type { Problem } from "../../plumbing/problem.js";
import { suggest } from "../../plumbing/suggest.js";
import { checkModel } from "../../steps/agents/step-model.js";
import { fileNear } from "../../testing/cases/find-files.js";
import { Reporter } from "../../workflow/check/reporter.js";
import { type Formula, Formulas } from "./expressions.js";
import { EVAL_FILE } from "./find.js";
import { type AnswerKeys, type EvalKeys, evalSchema, type VariantKeys } from "./keys.js";
import { compileScores, type Score } from "./scores.js";

export interface Variant extends Pick<VariantKeys, "model"> {
  readonly name: string;
  /** A name, or an absolute path. */
  readonly workflow: string;
  readonly models: Readonly<Record<string, string>>;
  /** Absolute paths, by the agents' names. */
  readonly agentFiles: Readonly<Record<string, string>>;
  readonly inputs: Formula;
  /** Its part of the file. */
  readonly place: Reporter;
}

export type ScriptedAnswer = Omit<AnswerKeys, "answer"> & { readonly answer: Formula };

/** An eval's file, checked and compiled. */
export interface Eval extends Pick<EvalKeys, "data" | "require" | "repeats" | "concurrency"> {
  readonly name: string;
  readonly file: string;
  readonly place: Reporter;
  readonly formulas: Formulas;
  readonly workflow: string;
  readonly where: Formula | undefined;
  readonly inputs: Formula | undefined;
  readonly variants: readonly Variant[];
  readonly scores: readonly Score[];
  /** The names of the tools that have stubs. */
  readonly stubbed: readonly string[];
  readonly tools: Formula;
  readonly allow: readonly string[];
  readonly answers: readonly ScriptedAnswer[];
  readonly now: number | undefined;
  /** The absolute path of a file that it names, or undefined once its absence is reported. */
  locate(name: string, at: Trail): string | undefined;
}

/** What is wrong with the file goes into `problems`. */
export async function readEval(
  path: string,
  { project, models }: EngineParts,
  problems: Problem[],
): Promise<Eval | undefined> {
  const document = await readDocument(path, project);
  problems.push(...document.problems);
  const place = new Reporter(document, problems);
  const keys = document.data === undefined ? undefined : place.parse(evalSchema, document.data ?? {});
  if (!keys) return undefined;

  const name = basename(path).replace(EVAL_FILE, "");
  const formulas = new Formulas(place, project.limits);
  const overRow = (written: JsonObject, ...at: Trail): Formula => formulas.template(written, at, ["row"]);
  const locate: Eval["locate"] = (file, at) => {
    const found = fileNear(path, project.root, file);
    if (!found) place.error("no_file", at, `There is no file ${file}.`, "Name it from this file's folder.");
    return found;
  };
  const workflowAt = (written: string, at: Trail): string => (looksLikePath(written) && locate(written, at)) || written;
  const workflow = workflowAt(keys.workflow ?? name, ["workflow"]);

  const variants = Object.entries(keys.variants).map(([name, variant]): Variant => {
    const at = ["variants", name];
    const { model, models: byStep = {}, agents = {}, inputs = {} } = variant;
    if (model !== undefined) checkModel(model, place, models, [...at, "model"]);
    for (const [step, named] of Object.entries(byStep)) checkModel(named, place, models, [...at, "models", step]);
    const agentFiles = Object.entries(agents).map(([agent, file]) => [agent, locate(file, [...at, "agents", agent])]);
    return {
      name,
      workflow: variant.workflow === undefined ? workflow : workflowAt(variant.workflow, [...at, "workflow"]),
      model,
      models: byStep,
      agentFiles: Object.fromEntries(agentFiles),
      inputs: overRow(inputs, ...at, "inputs"),
      place: place.under(...at),
    };
  });
  for (const score of Object.keys(keys.require).filter((score) => !Object.hasOwn(keys.scores, score))) {
    const spot = { trail: ["require", score], key: true };
    place.error("bad_value", spot, `There is no score "${score}".`, suggest(score, Object.keys(keys.scores)));
  }
  return {
    ...keys,
    name,
    file: shownPath(path),
    place,
    formulas,
    workflow,
    where: keys.where === undefined ? undefined : formulas.expression(keys.where, ["where"], ["row"]),
    inputs: keys.inputs && overRow(keys.inputs, "inputs"),
    variants,
    scores: await compileScores(keys.scores, { place, formulas, project, models }),
    stubbed: Object.keys(keys.tools ?? {}),
    tools: formulas.template(toJson(keys.tools ?? {}, "tools"), ["tools"], ["row"]),
    allow: keys.allow ?? [],
    answers: keys.answers.map(({ answer = null, ...entry }, index) => ({
      ...entry,
      answer: formulas.template(toJson(answer, "answer"), ["answers", index, "answer"], ["row", "question"]),
    })),
    now: keys.now === undefined ? undefined : parseInstant(keys.now),
    locate,
  };
}
