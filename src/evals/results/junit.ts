import { meanText } from "../../plumbing/score-text.js";
import type { EvalReport } from "../../schema/eval-results.js";
import { junitOf } from "../../testing/cases/junit.js";

/** A test for each score of each variant. It fails where the command does: under a `require`. */
export function evalJunit(reports: readonly EvalReport[]): string {
  const cases = reports.flatMap(({ file, variants, require, duration, rows }) =>
    variants.flatMap(({ name, scores, missed, failed }) =>
      Object.entries(scores).map(([score, mean], _index, all) => {
        const note = `${score} is ${meanText(mean)} over ${rows} rows, and ${failed} runs failed.`;
        const failures = missed.includes(score) ? [{ line: 1, message: `${require[score]} is required. ${note}` }] : [];
        return {
          name: `${name}: ${score}`,
          file,
          line: 1,
          duration: duration / variants.length / all.length,
          failures,
          note,
        };
      }),
    ),
  );
  return junitOf(cases);
}
