import { scriptedModel } from "holdfast/testing";
import { expect, test } from "vitest";
import { open } from "../support/engine.js";
import { project } from "../support/project.js";

const approve = (engine, run) => engine.answer(run.questions[0].id, { action: "approve" });
const STEPS = "steps: { ok: { ask: Pay? }, paid: { after: ok.approve, call: pay } }";

test.each([
  ["tools.ts", STEPS],
  ["tools.mjs", STEPS],
  ["billing.mjs", `imports: { pay: "./billing.mjs#pay" }\n${STEPS}`],
])("a run that waits in this process goes on with the fixed %s", async (file, workflow) => {
  const here = project({ "pay.yaml": workflow, [file]: 'export const pay = () => "old";' });
  const engine = await open({ project: here.root });
  const run = await engine.run(here.path("pay.yaml"));
  // The run keeps its own steps, and no new run loads the fix for it.
  here.write({ [file]: 'export const pay = () => "fixed";', "pay.yaml": "steps: { a: { value: 1 } }" });
  expect((await approve(engine, run)).output).toBe("fixed");
});

test("a failed run that is resumed in this process uses the fixed code", async () => {
  const here = project({
    "workflows/pay.yaml": "steps: { a: { call: pay } }",
    "tools.mjs": 'export const pay = () => { throw new Error("A bug."); };',
  });
  const engine = await open({ project: here.root });
  const { id, status } = await engine.run("pay");
  here.write({ "tools.mjs": 'export const pay = () => "fixed";' });
  expect([status, (await engine.resume(id)).output]).toEqual(["failed", "fixed"]);
});

test("an approved run does not pay with the old code while an edit is broken, and goes on once it is mended", async () => {
  const here = project({ "workflows/pay.yaml": STEPS, "tools.mjs": 'export const pay = () => "old";' });
  const engine = await open({ project: here.root });
  const run = await engine.run("pay");
  here.write({ "tools.mjs": "export const pay = (" });
  await expect(approve(engine, run)).rejects.toMatchObject({
    code: "code_missing",
    message: expect.stringMatching(/^The answer is recorded\..*tools\.mjs could not be loaded/),
  });
  here.write({ "tools.mjs": 'export const pay = () => "mended";' });
  expect((await engine.resume(run.id)).output).toBe("mended");
});

const TWO_PROMPTS =
  'steps: { a: { prompt: one }, b: { prompt: "two ${steps.a}" }, ok: { after: b, ask: Go? }, c: { after: ok.approve, prompt: three } }';

test.each([
  ["raised", "limits: { tokens: 5000 }"],
  ["removed", ""],
])("a run goes on after the token limit in its workflow is %s, and keeps the new limit", async (_, limits) => {
  const here = project({ "workflows/w.yaml": `limits: { tokens: 100 }\n${TWO_PROMPTS}` });
  const model = scriptedModel([{ text: "hi", usage: { input: 500, output: 100 } }]);
  const options = { project: here.root, store: undefined, model };
  const engine = await open(options);
  const { id, error } = await engine.run("w");
  expect([error.code, (await engine.resume(id)).error.code]).toEqual(["limit_tokens", "limit_tokens"]);
  here.write({ "workflows/w.yaml": `${limits}\n${TWO_PROMPTS.replace("two", "edited")}` });
  const waiting = await engine.resume(id);
  here.remove("workflows");
  expect((await approve(await open(options), waiting)).status).toBe("completed");
  expect(model.requests.map(({ messages }) => JSON.stringify(messages).match(/one|two|three|edited/)[0])).toEqual([
    "one",
    "two",
    "three",
  ]);
});

test("a resume takes a limit that was raised in a sub-workflow, and none that was lowered", async () => {
  const inner = (limits) => `limits: ${limits}\nsteps: { all: { each: "[1, 2, 3]", steps: { a: { value: [abc] } } } }`;
  const here = project({
    "workflows/outer.yaml": "steps: { a: { workflow: inner } }",
    "workflows/inner.yaml": inner("{ items: 2 }"),
  });
  const engine = await open({ project: here.root });
  const { id, error } = await engine.run("outer");
  here.write({ "workflows/inner.yaml": inner("{ items: 3, value: 5 }") });
  expect([error.code, (await engine.resume(id)).output]).toEqual(["limit_items", Array(3).fill(["abc"])]);
});
