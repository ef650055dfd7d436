import type { CheckResult } from "../project/check.js";
import { createEngine } from "../project/engine.js";
import { HoldfastError } from "../workflow/errors.js";
import { isError } from "../workflow/problem.js";
import type { Action } from "./commands.js";
import { counted, EXIT } from "./output.js";
import { exportEnv } from "./with-engine.js";

export const check: Action = async (paths, _flags, output) => {
  const { problems, secrets } = await findProblems(paths);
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

async function findProblems(paths: string[]): Promise<CheckResult> {
  try {
    // Checking has no use for the project's store, which may be out of reach.
    const engine = await createEngine({ store: ":memory:" });
    exportEnv(engine);
    return await engine.check(...paths).finally(() => engine.close());
  } catch (error) {
    if (error instanceof HoldfastError && error.problems) return { ok: false, problems: error.problems };
    throw error;
  }
}
