import { scriptedModel } from "holdfast/testing";
import { expect, test } from "vitest";
import { latch, open } from "../support/engine.js";
import { project } from "../support/project.js";

const usage = { input: 100, output: 900 };
const fanOut = (tokens, one) => ({
  limits: { tokens },
  steps: { all: { each: Array(40).fill("x"), concurrency: 40, steps: { one } } },
});

test.each([{}, { max_tokens: 1000 }])(
  "calls that run together pass limits.tokens by less than one call, with %j",
  async (keys) => {
    const model = scriptedModel(() => ({ text: "Hello.", usage }));
    const run = await (await open({ model })).run(fanOut(9500, { prompt: "Hi", ...keys }));
    expect([run.error.code, model.requests.length]).toEqual(["limit_tokens", 10]);
  },
);

test("a limit with room for all of them makes none wait", async () => {
  const together = latch();
  let begun = 0;
  const model = scriptedModel(async () => {
    if (++begun === 40) together.open();
    await together;
    return { text: "Hello.", usage };
  });
  const run = await (await open({ model })).run(fanOut(50_000, { prompt: "Hi", max_tokens: 1000 }));
  expect(run.status).toBe("completed");
});

test("a sub-workflow cannot raise its caller's limit", async () => {
  const { root } = project({ "workflows/part.yaml": "{ limits: { tokens: 1000000 }, steps: { a: { prompt: Hi } } }" });
  const model = scriptedModel(() => ({ text: "Hello.", usage }));
  const run = await (await open({ project: root, model })).run(fanOut(2000, { workflow: "part" }));
  expect([run.error.code, model.requests.length]).toEqual(["limit_tokens", 2]);
});
