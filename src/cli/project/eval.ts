import { closeSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { createEngine, type Engine } from "../../client/engine.js";
import { type CheckedEval, checkEval } from "../../evals/check.js";
import type { Eval } from "../../evals/file/eval-file.js";
import { evalsOf } from "../../evals/file/find.js";
import { MOST_AT_ONCE, MOST_REPEATS } from "../../evals/file/keys.js";
import { evalJunit } from "../../evals/results/junit.js";
import { type EvalResult, runEval } from "../../evals/run.js";
import { sharingPython } from "../../loader/code/python.js";
import { shownPath } from "../../loader/project/files.js";
import { findRoot } from "../../loader/project/project.js";
import { HoldfastError, refusal } from "../../plumbing/errors.js";
import { isError, type Problem, tidy } from "../../plumbing/problem.js";
import { suggest } from "../../plumbing/suggest.js";
import { findFiles } from "../../testing/cases/find-files.js";
import type { Action } from "../action.js";
import { ProgressBar } from "../terminal/bar.js";
import { evalText } from "../terminal/eval-text.js";
import { EXIT, type Output } from "../terminal/output.js";
import { wholeNumber } from "../values.js";
import { exportEnv, onStop } from "../with-engine.js";
import { createFile } from "./create-file.js";

interface Flags {
  readonly variant?: string[];
  readonly limit?: string;
  readonly repeats?: string;
  readonly concurrency?: string;
  readonly fresh?: boolean;
  readonly junit?: string;
  readonly rows?: string;
}

export const evaluate: Action<Flags> = async (paths, flags, output) => {
  const here = findRoot(process.cwd());
  const files = paths.length > 0 ? findFiles(paths, "eval") : evalsOf(here);
  if (files.length === 0)
    throw new HoldfastError(
      "no_evals",
      `There are no evals in ${paths.join(", ") || shownPath(resolve(here, "evals"))}. Write a .eval.yaml file there.`,
    );
  const [root = here, other] = new Set(files.map((file) => findRoot(dirname(file), here)));
  if (other !== undefined)
    throw new HoldfastError(
      "bad_usage",
      `These evals belong to ${shownPath(root)} and to ${shownPath(other)}. Run one project's at a time.`,
    );

  const results: EvalResult[] = [];
  const junit = flags.junit === undefined ? undefined : createFile(flags.junit);
  await sharingPython(async () => {
    const engine = await createEngine({ project: root, announce: [], telemetry: { exporters: [] } });
    exportEnv(engine);
    try {
      results.push(...(await runAll(files, engine, flags, output)));
    } finally {
      await engine.close();
    }
  });
  if (junit !== undefined) writeFileSync(junit, evalJunit(results));
  const ok = results.every((result) => result.ok);
  const variants = results.flatMap(({ name, variants }) => variants.map((variant) => ({ ...variant, eval: name })));
  output.result({ ok, variants, evals: results.map(({ variants: _listed, ...result }) => result) }, () => undefined);
  return ok ? EXIT.done : EXIT.failed;
};

/** Every file is checked before any model is called. */
async function runAll(files: readonly string[], engine: Engine, flags: Flags, output: Output): Promise<EvalResult[]> {
  const limit = countOf(flags.limit, "--limit") ?? Infinity;
  const problems: Problem[] = [];
  const evals: CheckedEval[] = [];
  for (const file of files) {
    const checked = await checkEval(file, engine, problems, limit);
    if (checked) evals.push({ ...checked, definition: withFlags(checked.definition, flags) });
  }
  if (problems.some(isError)) throw refusal("bad_eval", tidy(problems));

  const stopping = new AbortController();
  onStop(output, () => stopping.abort());
  const rows = flags.rows === undefined ? undefined : createFile(flags.rows);
  const results: EvalResult[] = [];
  for (const checked of evals) {
    const { name } = checked.definition;
    const bar = new ProgressBar(output);
    const result = await runEval(checked, engine, {
      limit,
      fresh: flags.fresh === true,
      signal: stopping.signal,
      onProgress: ({ done, total, failed }) => bar.show(done, total, failed > 0 ? `${name}, ${failed} failed` : name),
      onRow: (row) => rows !== undefined && writeFileSync(rows, `${JSON.stringify({ eval: name, ...row })}\n`),
    }).finally(() => bar.clear());
    if (!output.json) output.result(undefined, () => `${results.length > 0 ? "\n" : ""}${evalText(result, output)}`);
    results.push(result);
  }
  if (rows !== undefined) closeSync(rows);
  return results;
}

function withFlags(definition: Eval, flags: Flags): Eval {
  const names = definition.variants.map(({ name }) => name);
  const variants = [...new Set(flags.variant ?? names)].map((name) => {
    const variant = definition.variants[names.indexOf(name)];
    if (variant) return variant;
    throw new HoldfastError("bad_usage", `${definition.file} has no variant "${name}". ${suggest(name, names)}`);
  });
  const repeats = countOf(flags.repeats, "--repeats", MOST_REPEATS) ?? definition.repeats;
  const concurrency = countOf(flags.concurrency, "--concurrency", MOST_AT_ONCE) ?? definition.concurrency;
  return { ...definition, variants, repeats, concurrency };
}

function countOf(text: string | undefined, flag: string, most = Infinity): number | undefined {
  const count = wholeNumber(text, flag);
  if (count === undefined || (count > 0 && count <= most)) return count;
  throw new HoldfastError("bad_usage", `${flag} must be at ${count === 0 ? "least 1" : `most ${most}`}.`);
}
