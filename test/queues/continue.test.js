import { expect, test } from "vitest";
import { installHoldfast } from "../examples/support.js";
import { filesOf, runTranscripts } from "../support/docs.js";
import { open, run } from "../support/engine.js";
import { project } from "../support/project.js";
import { obedient } from "../teams/model.js";
import { ASK, continueContract, endless, PAY } from "./continue-contract.js";

continueContract(async () => undefined);

const AGAIN = { continue: {} };

test.each([
  [{ a: { each: "[1]", steps: { b: AGAIN } } }, "bad_continue"],
  [{ a: { loop: 3, steps: { b: { steps: { c: AGAIN } } } } }, "bad_continue"],
  [{ a: { workflow: "endless" } }, "bad_continue"],
  [{ a: { continue: { with: { m: 1 } } } }, "bad_arguments"],
  [{ a: { continue: { with: { n: "one" } } } }, "bad_arguments"],
  [{ a: { continue: { n: 1 } } }, "unknown_key"],
])("the checker refuses the steps %j", async (steps, code) => {
  const app = project({ "workflows/endless.yaml": endless({ a: { value: 1 } }) });
  const workflow = { inputs: { n: "integer" }, steps, output: "${inputs.n}" };
  const { problems } = await (await open({ project: app.root })).check(workflow);
  expect(problems).toContainEqual(expect.objectContaining({ code, severity: "error" }));
});

test("an open question refuses it, whichever step comes first", async () => {
  const engine = await open();
  for (const steps of [
    { again: AGAIN, ...ASK },
    { ...ASK, again: AGAIN },
  ]) {
    const { error } = await engine.run({ inputs: { n: "integer" }, steps }, { n: 0 });
    expect(error).toMatchObject({
      code: "cannot_continue",
      path: "again",
      message: expect.stringContaining("at ok is open"),
    });
  }
});

test("the other steps end first, state begins afresh, and only the last generation has an output", async () => {
  const seen = [];
  const tools = { note: ({ what }) => seen.push(what) };
  const yaml = `
    state: { count: 0 }
    steps:
      again: { if: run.generation < 2, steps: { now: { continue: {} } } }
      nap: { sleep: 5ms, set: { count: "\${state.count + 1}" } }
      note: { after: nap, call: note, with: { what: "\${run.generation}:\${state.count}" } }
      done: { if: run.generation == 2, value: { word: over } }
    output: \${steps.done.word}`;
  expect([(await run(yaml, {}, { tools })).output, seen]).toEqual(["over", ["0:1", "1:1", "2:1"]]);
});

test("inputs that do not fit fail the generation that gave them", async () => {
  const workflow = endless({ a: { value: 1 } });
  workflow.inputs.n.maximum = 1;
  expect((await (await open()).run(workflow)).error).toMatchObject({ code: "bad_inputs", path: "next" });
});

test("each generation is a trace of its own, with its own requests, also when another engine began it", async () => {
  const spans = [];
  const telemetry = { content: true, exporters: [] };
  const app = project();
  const options = {
    model: obedient(),
    project: app.root,
    store: app.path("runs.db"),
    telemetry,
    onTrace: (span) => spans.push(span),
  };
  let engine = await open(options);
  let { id, questions } = await engine.run(
    endless({ ...ASK, say: { after: "ok", prompt: "m${inputs.n}", history: "session" } }),
  );
  while (questions.length > 0) {
    await engine.close();
    engine = await open(options);
    ({ questions } = await engine.answer(questions[0].id, { text: "yes" }));
  }
  await engine.close();
  const roots = spans.filter(({ kind }) => kind === "run");
  expect(roots.map(({ run, input, outcome }) => [run, input.n, outcome])).toEqual([
    [id, 0, "continued"],
    [id, 1, "continued"],
    [id, 2, undefined],
  ]);
  const calls = spans.filter(({ kind }) => kind === "model");
  expect(calls.map(({ traceId }) => traceId)).toEqual([...new Set(roots.map(({ traceId }) => traceId))]);
  expect(calls.map(({ input }) => input.messages.length)).toEqual([1, 3, 5]);
});

test("`holdfast test` plays a case through generations, and records the last", async () => {
  const app = project({
    "workflows/endless.yaml": endless({ ...PAY, nap: { sleep: "1h" } }),
    "tools.js": "export const pay = () => 1;",
    "tests/endless.test.yaml": {
      workflow: "endless",
      tools: { pay: { result: 1 } },
      when_waiting: [{ advance: "3h" }],
      output: 2,
      expect: ["calls.pay.map(call, call.n) == [0, 1, 2]"],
    },
    "workflows/quick.yaml": endless(PAY, { name: "quick" }),
  });
  await app.holdfast("run", "quick", "--id", "r");
  expect((await app.holdfast("test", "--record", "r")).code).toBe(0);
  const { code, stdout } = await app.holdfast("test");
  expect([code, stdout]).toEqual([0, expect.stringContaining("2 passed")]);
});

test("the examples of docs/guides/endless-runs.md run as shown", async () => {
  const here = project(filesOf("docs/guides/endless-runs.md"));
  installHoldfast(here);
  expect(await runTranscripts("docs/guides/endless-runs.md", here)).toBeGreaterThan(0);
});
