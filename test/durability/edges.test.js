import { tool } from "holdfast";
import { manualClock } from "holdfast/testing";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { z } from "zod";
import { eventsOf, latch, open, run } from "../support/engine.js";
import { eventually, project } from "../support/project.js";

test("a cancel stands if its holder dies after reading it and before the run has ended", async () => {
  const home = project({
    "flow.yaml": "steps: { slow: { call: slow, idempotent: true } }",
    "tools.mjs": `
      import { appendFileSync } from "node:fs";
      export const slow = (_args, { signal }) => {
        signal.onabort = () => process.kill(process.pid, "SIGKILL");
        appendFileSync("begun", "once\\n");
        return new Promise(() => {});
      };`,
  });
  const holder = home.start(["run", "flow.yaml", "--id", "r"]);
  await eventually(() => home.exists("begun"));
  const engine = await open({ project: home.root, store: undefined });
  expect([(await engine.cancel("r")).status, (await holder.done).signal, home.lines("begun")]).toEqual([
    "cancelled",
    "SIGKILL",
    ["once"],
  ]);
});

test.each([
  ["a gate's when", (hang) => ({ tools: { pay: tool({ wait: { when: hang }, run() {} }) } })],
  ["a validator", (hang) => ({ tools: { pay: tool({ input: z.object({}).refine(hang), run() {} }) } })],
])("a cancel does not wait for %s that never settles", async (_what, optionsWith) => {
  const reached = latch();
  const hang = () => new Promise(() => reached.open());
  const engine = await open(optionsWith(hang));
  const running = engine.run({ steps: { pay: { call: "pay" } } }, {}, { id: "r" });
  await reached;
  expect([(await engine.cancel("r")).status, (await running).status]).toEqual(["cancelled", "cancelled"]);
  expect((await eventsOf(engine, "r")).map(({ type }) => type)).toEqual([
    "run.started",
    "step.started",
    "run.cancelled",
  ]);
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

test.each([
  ["an each's results", "steps: { all: { each: [1, 2, 3, 4, 5], concurrency: 1, steps: { a: { call: big } } } }", 3, 5],
  ["those of items that run together", "steps: { all: { each: [1, 2, 3], steps: { a: { call: big } } } }", 3, 3],
  ["a run's output", "{ steps: { a: { call: big } }, output: ['${steps.a}', '${steps.a}', '${steps.a}'] }", 1, 1],
])("%s must fit limits.value, and a resume under a higher limit repeats nothing", async (_what, yaml, before, all) => {
  let calls = 0;
  const here = project({ "holdfast.yaml": "limits: { value: 2500 }" });
  const options = { project: here.root, store: undefined, tools: { big: () => "x".repeat(++calls && 1000) } };
  const { id, error } = await run(yaml, {}, options);
  expect([error.code, calls]).toEqual(["limit_value", before]);
  here.write({ "holdfast.yaml": "limits: { value: 9000 }" });
  expect([(await (await open(options)).resume(id)).status, calls]).toEqual(["completed", all]);
});
