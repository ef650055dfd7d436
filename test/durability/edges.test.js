import { manualClock } from "holdfast/testing";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { eventsOf, open, run } from "../support/engine.js";
import { eventually, project } from "../support/project.js";

test("a cancel stands if its holder dies after reading it and before the run has ended", async () => {
  const home = project({
    "flow.yaml": "steps: { slow: { call: slow, idempotent: true }, pay: { call: pay } }",
    "tools.js": `
      import { appendFileSync, existsSync } from "node:fs";
      import { tool } from "holdfast";
      const never = new Promise(() => {});
      export const slow = () => (appendFileSync("begun", "x"), never);
      export const pay = tool({ wait: { when: () => (existsSync(new URL("killed", import.meta.url)) ? false : never) }, run: () => 1 });`,
  });
  const holder = home.start(["run", "flow.yaml", "--id", "r"]);
  await eventually(() => home.exists("begun"));
  const engine = await open({ project: home.root, store: undefined });
  const cancelled = engine.cancel("r");
  await eventually(async () => (await eventsOf(engine, "r")).some(({ error }) => error?.code === "cancelled"));
  home.write({ killed: "" });
  holder.child.kill("SIGKILL");
  expect((await cancelled).status).toBe("cancelled");
});

test("no call starts once a step's timeout is spent, even if the calls before it never yielded", async () => {
  let now = 0;
  let calls = 0;
  const clock = { now: () => now, at: () => () => {} };
  const work = () => {
    now += 600;
    return ++calls;
  };
  const flow = "steps: { all: { timeout: 1s, loop: 5, steps: { one: { call: work } } } }";
  expect((await run(flow, {}, { clock, tools: { work } })).error).toMatchObject({ code: "timeout", path: "all" });
  expect(calls).toBe(2);
});

test("one call of a sub-workflow does not see another's results through last", async () => {
  const { root } = project({ "workflows/child.yaml": "steps: { draft: { value: ['${last.draft}'] } }" });
  const flow = "steps: { all: { each: [1, 2], concurrency: 1, steps: { one: { workflow: child } } } }";
  expect((await run(flow, {}, { project: root })).output).toEqual([[null], [null]]);
});

test("last holds the result of a question that expired", async () => {
  const clock = manualClock();
  const engine = await open({ clock });
  const { id } = await engine.run(
    parse(`
steps:
  draft: { again: review.expired, value: "\${last.review.?action.orValue('none')}" }
  review: { ask: "After \${steps.draft}", timeout: 1d }`),
  );
  clock.advance("1d");
  expect((await engine.resume(id)).questions).toMatchObject([{ question: "After expired" }]);
});

test.each([
  ["a value", "steps: { a: { value: ['${last.a}', '${last.a}'] } }"],
  ["earlier", "steps: { a: { value: '${earlier}' } }"],
  ["a block's output", "steps: { a: { value: 1 } }, output: ['${steps.a}', '${earlier}']"],
  ["state", "steps: { a: { value: 1, set: { x: ['${state.x}', '${state.x}'] } } }"],
])("doubling through %s stops at limits.value", async (_name, block) => {
  const { error } = await run(`{ limits: { value: 5000 }, state: { x: 1 }, steps: { all: { loop: 16, ${block} } } }`);
  expect(error?.code).toBe("limit_value");
});

test("the descriptions of a route's outcomes are filled in", async () => {
  const { root } = project({
    "replies.yaml": [{ match: "Is about tea", text: "ours" }, { text: "other" }],
  });
  const flow = `
inputs: { product: string }
steps: { sort: { route: Hello, to: { ours: "Is about \${inputs.product}", other: Anything else } } }`;
  expect((await run(flow, { product: "tea" }, { project: root, model: "script/replies.yaml" })).output).toBe("ours");
});
