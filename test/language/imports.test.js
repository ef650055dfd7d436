import { expect, test } from "vitest";
import { open, run } from "../support/engine.js";
import { project } from "../support/project.js";

test("imports bind functions and methods of other modules, and name all that are missing", async () => {
  const { root, write } = project({
    "lib/pay.mjs": "export class Till { total = 0; add({ n }) { return (this.total += n); } }",
    "tools.mjs": "export const text = { mark: '!', shout({ s }) { return s + this.mark; } };",
    "a.yaml": `
imports: { add: ./lib/pay.mjs#Till.add, shout: text.shout }
steps:
  one: { call: add, with: { n: 1 } }
  two: { call: add, with: { n: 2 }, after: one }
  said: { call: shout, with: { s: "\${steps.two}" } }`,
  });
  const engine = await open({ project: root });
  expect((await engine.run("a")).output).toBe("3!");
  write({ "b.yaml": "imports: { x: ./lib/pay.mjs#Till.gone, y: text.toString }\nsteps: { a: { value: 1 } }" });
  expect((await engine.check("b")).problems.map(({ code }) => code)).toEqual(["unbound_import", "unbound_import"]);
});

test("a step waits for its needs, however they end, and `ended` tells their order", async () => {
  const { output } = await run(`
steps:
  nap: { sleep: 10ms }
  skipped: { if: "false == true", value: 1 }
  broken: { value: "\${1 / 0}", on_error: continue }
  quick: { value: 1 }
  tidy: { needs: [nap, skipped, broken], value: "\${[ended.nap > ended.quick, ended.skipped, ended.broken, steps.skipped]}" }`);
  expect(output).toEqual([true, 0, 0, null]);
});

test("`*` admits other inputs of its type, and `state` may be one expression", async () => {
  const yaml = `
inputs: { n: number, "*": string }
state: "\${merge([{'tone': 'plain'}, inputs])}"
steps: { all: { value: "\${[state.tone, state.n, has(inputs.other)]}" } }`;
  expect((await run(yaml, { n: 1, tone: "warm" })).output).toEqual(["warm", 1, false]);
  await expect(run(yaml, { n: 1, tone: 2 })).rejects.toMatchObject({ code: "bad_inputs" });
});
