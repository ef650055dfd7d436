import { tool } from "holdfast";
import { scriptedModel } from "holdfast/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { open } from "../support/engine.js";
import { project } from "../support/project.js";

const never = () => new Promise(() => {});
const hanging = z.object({}).refine(never);
const run = () => "ran";

test.each([
  ["the validator of its arguments", { call: "checked" }],
  ["the validator of its result", { call: "returning" }],
  ["the `when` of its gate", { call: "gated" }],
  ["the validator of a model's call", { prompt: "Go.", tools: ["checked"] }],
  ["the validator of a model's result", { prompt: "Answer.", schema: "hanging" }],
  ["a validator in a nested step", { steps: { inner: { call: "checked" } } }],
  ["the validator of a sub-workflow's input", { workflow: "inner", with: { order: {} } }],
  ["the look-up of a secret", { call: "secretive" }],
])("a step's timeout stops %s", async (_, step) => {
  const tools = {
    hanging,
    checked: tool({ description: "Checked", input: hanging, run }),
    returning: tool({ output: hanging, run: () => ({}) }),
    gated: tool({ wait: { when: never }, run }),
    secretive: (_args, { secret }) => secret("KEY"),
  };
  const model = scriptedModel([step.schema ? { text: "{}" } : { calls: [{ tool: "checked", args: {} }] }]);
  const { root } = project({
    "workflows/inner.yaml": { inputs: { order: "hanging" }, steps: { a: { value: "${inputs.order}" } } },
  });
  const engine = await open({ tools, model, secrets: never, project: root });
  expect((await engine.run({ steps: { a: { ...step, timeout: "50ms" } } })).error).toMatchObject({ code: "timeout" });
});

test("a call whose validator timed out never began, so retry makes it without asking", async () => {
  let checks = 0;
  const input = z.object({}).refine(async () => ++checks > 1 || never());
  const engine = await open({ tools: { pay: tool({ input, run }) } });
  const a = { call: "pay", timeout: "1s", retry: { times: 1, delay: "0s" } };
  expect((await engine.run({ steps: { a } })).output).toBe("ran");
});
