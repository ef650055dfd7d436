import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { project } from "../support/project.js";

// scipy_figures.py writes this file.
const { tables } = JSON.parse(readFileSync(new URL("scipy-figures.json", import.meta.url), "utf8"));

/** An eval whose scores are the cells of its table. */
function evalOf(name, scores) {
  const names = Object.keys(scores);
  const side = (key, index) => Object.fromEntries(names.map((score) => [score, scores[score][key][index]]));
  return {
    [`evals/${name}.json`]: scores[names[0]].a.map((_, index) => ({ a: side("a", index), b: side("b", index) })),
    [`evals/${name}.eval.yaml`]: {
      workflow: "echo",
      data: `${name}.json`,
      variants: { a: { inputs: { given: "${row.a}" } }, b: { inputs: { given: "${row.b}" } } },
      scores: Object.fromEntries(names.map((score) => [score, `output.${score}`])),
      concurrency: 1,
    },
  };
}

test("means, intervals and paired tests are SciPy's, and too few rows prove nothing", async () => {
  const here = project({
    "workflows/echo.yaml": { inputs: { given: "object" }, steps: { it: { value: "${inputs.given}" } } },
  });
  for (const [count, scores] of Object.entries(tables)) here.write(evalOf(count, scores));
  here.write({
    ...evalOf("one", { s: { a: [0.2], b: [0.9] } }),
    ...evalOf("even", { s: { a: [0.1, 0.2, 0.3], b: [0.6, 0.7, 0.8] } }),
  });
  const { variants } = (await here.json("eval")).json;
  const of = (name) => variants.filter((variant) => variant.eval === name);

  const near = (figures) =>
    Object.fromEntries(Object.entries(figures).map(([key, value]) => [key, expect.closeTo(value, 8)]));
  const verdicts = new Set();
  for (const [count, scores] of Object.entries(tables)) {
    for (const [name, { means, difference }] of Object.entries(scores)) {
      const [a, b] = of(count);
      const found = b.comparison.scores[name];
      expect([a.scores[name], b.scores[name], found], `${name} of ${count}`).toMatchObject(
        [...means, difference].map(near),
      );
      expect(found.p / difference.p).toBeCloseTo(1, 8);
      expect(found.verdict).toBe(difference.p >= 0.05 ? "noise" : difference.difference > 0 ? "better" : "worse");
      verdicts.add(found.verdict);
    }
  }
  expect(verdicts.size).toBe(3);
  expect(of("one")[1]).toMatchObject({
    scores: { s: { low: null } },
    comparison: { scores: { s: { verdict: "noise" } } },
  });
  expect(of("even")[1].comparison.scores.s).toMatchObject({ difference: 0.5, p: 0.25, verdict: "noise" });
});
