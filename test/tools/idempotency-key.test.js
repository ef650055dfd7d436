import { tool, UnknownOutcome } from "holdfast";
import { scriptedModel } from "holdfast/testing";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { open } from "../support/engine.js";
import { project } from "../support/project.js";

const LOST = new UnknownOutcome("No reply.");
const AGENT = { steps: { a: { prompt: "Pay.", tools: ["pay"] } } };

/** A service that pays once for each key. The tool throws each of `errors` in turn. */
function bank(...errors) {
  const keys = [];
  const run = (_args, { key }) => {
    const error = errors[keys.push(key) - 1];
    if (error) throw error;
    return "receipt";
  };
  const model = scriptedModel([{ turn: 0, calls: [{ tool: "pay" }] }, { text: "Paid." }]);
  return {
    options: { model, tools: { pay: tool({ idempotent: true, run }) } },
    count: () => [keys.length, new Set(keys).size],
  };
}

test("a model's idempotent payment that loses its reply is made again under its key, and the model hears no error", async () => {
  const { options, count } = bank(LOST);
  expect([(await (await open(options)).run(AGENT)).output, count()]).toEqual(["Paid.", [2, 1]]);
  expect(JSON.stringify(options.model.requests[1].messages)).toContain("receipt");
});

test.each([
  ["retry", 3],
  ["done", 2],
  ["fail", 2],
])("if that fails too a person is asked, and %s holds in another process", async (action, attempts) => {
  const { options, count } = bank(LOST, new Error("This key is in use."));
  const shared = { ...options, project: project().root, store: undefined };
  const { questions } = await (await open(shared)).run(AGENT);
  expect([questions[0].kind, count()]).toEqual(["unknown-outcome", [2, 1]]);
  const { status } = await (await open(shared)).answer(questions[0].id, { action });
  expect([status, count()]).toEqual(["completed", [attempts, 1]]);
});

test("a model is told of a plain failure of an idempotent payment, and of a lost reply to a read", async () => {
  const { options } = bank(new Error("Declined."));
  expect((await (await open(options)).run(AGENT)).status).toBe("completed");
  const tools = { pay: tool({ idempotent: true, run: () => Promise.reject(LOST) }) };
  expect((await (await open({ ...options, tools })).run(AGENT)).status).toBe("completed");
});

test("retry repeats an idempotent payment under its key, and a loop asks before it uses another", async () => {
  const { options, count } = bank(LOST, new Error("Refused."));
  const p = { call: "pay", retry: { times: 1, delay: "0s" }, on_error: "continue" };
  const { questions } = await (await open(options)).run({
    steps: { a: { loop: 3, until: "errors.p == null", steps: { p } } },
  });
  expect([questions.map(({ kind, path }) => `${kind} ${path}`), count()]).toEqual([["unknown-outcome a[1]/p"], [2, 1]]);
});

test.each([
  ["in its arguments", '{ call: pay, with: { key: "${run.id}" } }', ({ key }) => key],
  ["from ctx.runId", "{ call: pay }", (_args, { runId }) => runId],
])("a fork asks before it repeats an idempotent payment whose key is the run's id, %s", async (_, step, keyOf) => {
  const keys = [];
  const engine = await open({
    tools: { pay: tool({ idempotent: true, run: (...given) => keys.push(keyOf(...given)) }) },
  });
  const parent = await engine.run(parse(`steps: { a: ${step} }`));
  const { questions } = await engine.fork(parent.id, { from: "a" });
  expect([questions[0].kind, keys]).toEqual(["unknown-outcome", [parent.id]]);
  expect([(await engine.answer(questions[0].id, { action: "retry" })).status, keys.length]).toEqual(["completed", 2]);
});

test("a fork repeats a read unasked, though its run was named for what it reads", async () => {
  const engine = await open({ tools: { find: tool({ idempotent: true, run: ({ order }) => order }) } });
  await engine.run({ steps: { a: { call: "find", with: { order: "K-20" } } } }, {}, { id: "K-20" });
  expect((await engine.fork("K-20", { from: "a" })).output).toBe("K-20");
});
