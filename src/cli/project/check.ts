import { basename, resolve } from "node:path";
import type { Engine } from "../../client/engine.js";
import { EVAL_FILE, evalsOf } from "../../evals/file/find.js";
import type { CheckResult } from "../../loader/check.js";
import { isFolder } from "../../loader/project/files.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { isError, tidy } from "../../plumbing/problem.js";
import { findFiles } from "../../testing/cases/find-files.js";
import type { Action } from "../action.js";
import { counted, EXIT, type Output } from "../terminal/output.js";
import { NO_STORE, withEngine } from "../with-engine.js";

export const check: Action = async (paths, _flags, output) => {
  const { problems, secrets } = await findProblems(paths, output);
  const errors = problems.filter(isError).length;
  const total =
    problems.length === 0
      ? "No problems."
      : `${counted(errors, "error")}, ${counted(problems.length - errors, "warning")}.`;
  const needs = secrets ? [`Secrets needed: ${secrets.join(", ")}.`] : [];
  output.result({ ok: errors === 0, problems, secrets }, () =>
    [...problems.map((problem) => output.problem(problem, process.stdout)), ...needs, total].join("\n\n"),
  );
  return errors === 0 ? EXIT.done : EXIT.refused;
};

async function findProblems(paths: string[], output: Output): Promise<CheckResult> {
  try {
    return await withEngine(NO_STORE, output, (engine) => checkWithEvals(engine, paths));
  } catch (error) {
    if (error instanceof HoldfastError && error.problems) return { ok: false, problems: error.problems };
    throw error;
  }
}

async function checkWithEvals(engine: Engine, paths: readonly string[]): Promise<CheckResult> {
  const evals = (paths.length > 0 ? paths : [engine.project.root]).flatMap((path) =>
    EVAL_FILE.test(path) ? findFiles([path], "eval") : evalsOf(path),
  );
  const holdsOnlyEvals = (path: string): boolean =>
    isFolder(path) && basename(resolve(path)) === "evals" && evals.length > 0;
  const others = paths.filter((path) => !EVAL_FILE.test(path) && !holdsOnlyEvals(path));
  const result = others.length > 0 || paths.length === 0 ? await engine.check(...others) : { ok: true, problems: [] };
  if (evals.length === 0) return result;
  const { checkEval } = await import("../../evals/check.js");
  const problems = [...result.problems];
  for (const file of evals) await checkEval(file, engine, problems);
  return { ...result, problems: tidy(problems) };
}
