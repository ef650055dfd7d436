import { tool } from "holdfast";
import { expect, test } from "vitest";
import { z } from "zod";
import { eventsOf, open } from "../support/engine.js";
import { MODELS, vendor } from "../support/vendor.js";

const [model] = MODELS;
const ask = (keys = {}) => ({ steps: { a: { prompt: "Hello", ...keys } } });
const TOTAL = { type: "object", properties: { total: { type: "number", minimum: 1 } }, required: ["total"] };
const AT_ONCE = { times: 1, delay: "0s" };
const warningsOf = async (engine, { id }) =>
  (await eventsOf(engine, id)).flatMap((event) => (event.type === "warning" ? event.code : []));

test.each(MODELS)("%s gets one retry, with the errors of the original schema", async (model) => {
  const server = await vendor(['{"total": 0}', 'Sorry.\n```json\n{"total": 2}\n```']);
  const run = await (await server.open({ model })).run(ask({ schema: TOTAL }));
  expect(run).toMatchObject({ output: { total: 2 }, usage: { input: 20 } });
  expect(server.requests[1].messages.slice(1)).toMatchObject([
    { text: '{"total": 0}' },
    { text: expect.stringMatching(/total: 0 is less than 1/) },
  ]);
});

test.each([
  ["does not fit", { schema: TOTAL }, '{"sum": 1}', /lacks "total".*The reply: \{"sum": 1\}/],
  ["is not JSON", { schema: TOTAL }, "About three", /no JSON object.*About three/],
  ["is empty", {}, {}, /The reply is empty/],
  ["is only reasoning", {}, "<think>Hmm.</think>", /The reply is empty/],
  [
    "is a broken call",
    { tools: ["look"] },
    '<tool_call>{"name": "look", "arguments": {</tool_call>',
    /not well formed/,
  ],
  [
    "calls, in text, a tool that it lacks",
    { tools: ["look"] },
    '<tool_call>{"name": "pay"}</tool_call>',
    /no tool "pay"/,
  ],
])("a reply that %s, twice, fails the step", async (_what, keys, reply, message) => {
  const server = await vendor([reply]);
  const run = await (await server.open({ model, tools: { look: tool({ run: () => 1 }) } })).run(ask(keys));
  expect(run).toMatchObject({
    error: { code: "bad_reply", message: expect.stringMatching(message) },
    usage: { input: 20 },
  });
});

test.each([
  ["cut off", [{ text: "{", cutOff: true }]],
  ["not fitting", ["{}", "{}"]],
])("a reply that failed as %s is asked for again by retry and by resume, and its tokens count", async (_what, bad) => {
  for (const retry of [AT_ONCE, undefined]) {
    const server = await vendor([{ calls: [{ name: "pay" }] }, ...bad, '{"total": 2}']);
    let paid = 0;
    const engine = await server.open({ model, tools: { pay: tool({ run: () => ++paid }) } });
    const first = await engine.run(ask({ schema: TOTAL, tools: ["pay"], retry }));
    expect(first.status).toBe(retry ? "completed" : "failed");
    const run = await engine.resume(first.id);
    expect([run.output, run.usage.input, paid]).toEqual([{ total: 2 }, 10 * (bad.length + 2), 1]);
  }
});

test("a Standard Schema's transform runs once, so a restart gives the same result", async () => {
  const server = await vendor(['{"due": "2030-01-02"}']);
  let calls = 0;
  const Bill = z.object({ due: z.string() }).transform(({ due }) => ({ due: new Date(due), number: ++calls }));
  const here = server.project();
  const hold = tool({ wait: true, run: () => null });
  const options = { project: here.root, store: here.path("runs.db"), model, tools: { Bill, hold } };
  const first = await open(options);
  const { questions } = await first.run(ask({ agent: { schema: "Bill", after_run: "hold" } }));
  await first.close();
  const run = await (await open(options)).answer(questions[0].id, { action: "approve" });
  expect([run.output, server.requests.length]).toEqual([{ due: "2030-01-02T00:00:00.000Z", number: 1 }, 1]);
});

test("reasoning that a model writes into its text is no part of the result", async () => {
  const server = await vendor([
    "<think>\nMaybe no.\n</think>\n\nYes.",
    "Write `</think>` to close <think>a tag</think>.",
  ]);
  const engine = await server.open({ model });
  expect((await engine.run(ask())).output).toBe("Yes.");
  expect((await engine.run(ask())).output).toBe("Write `</think>` to close <think>a tag</think>.");
});

test("text beside a native call runs nothing, and a model that ignores its tools gets a warning", async () => {
  const text = '<tool_call>{"name": "pay", "arguments": {}}</tool_call>';
  const server = await vendor([{ text, calls: [{ name: "look" }] }, "Done", "I need no tool."]);
  const ran = [];
  const tools = { look: tool({ run: () => ran.push("look") }), pay: tool({ run: () => ran.push("pay") }) };
  const engine = await server.open({ model, tools });
  expect(await warningsOf(engine, await engine.run(ask({ tools: ["look", "pay"] })))).toEqual([]);
  expect(await warningsOf(engine, await engine.run(ask({ tools: ["look", "pay"] })))).toEqual(["tools_unused"]);
  expect(ran).toEqual(["look"]);
});

test.each([
  [undefined, { result: "All done" }, "All done"],
  [TOTAL, { total: 2 }, { total: 2 }],
  [{ type: ["array", "null"] }, { result: null }, null],
])("the argument of finish is the result, under the schema %j", async (schema, args, output) => {
  const server = await vendor([
    { calls: [{ name: "finish", args: { wrong: 1 } }] },
    { calls: [{ name: "finish", args }] },
  ]);
  const run = await (await server.open({ model })).run(ask({ finish: true, schema }));
  expect([run.status, run.output, server.requests[0].schema]).toEqual(["completed", output, undefined]);
  expect(server.requests[1].last.results[0].text).toContain("Call finish again");
});

test("a model cannot finish before it has seen what became of its other calls", async () => {
  const finish = (result) => ({ name: "finish", args: { result } });
  const server = await vendor([{ calls: [{ name: "pay" }, finish("Paid")] }, { calls: [finish("Declined")] }]);
  const pay = tool({ run: () => Promise.reject(new Error("Card declined")) });
  expect((await (await server.open({ model, tools: { pay } })).run(ask({ finish: true, tools: ["pay"] }))).output).toBe(
    "Declined",
  );
});

test("running out of turns fails the step, names the tools, and runs no call that nobody would hear of", async () => {
  const server = await vendor(({ turn }) => ({ calls: [{ name: turn ? "pay" : "look", args: { turn } }] }));
  let paid = 0;
  const engine = await server.open({
    model,
    tools: { look: tool({ run: () => 1 }), pay: tool({ run: () => ++paid }) },
  });
  const { error } = await engine.run(ask({ tools: ["look", "pay"], turns: 3 }));
  expect([error.code, error.message, paid]).toEqual([
    "limit_turns",
    expect.stringContaining("It called look, pay."),
    1,
  ]);
});

test("limits.tokens stops a run, across steps and whatever their retry", async () => {
  const server = await vendor(["Hi"]);
  const steps = {
    all: { each: "[1, 2, 3, 4, 5]", concurrency: 1, steps: { a: { prompt: "${item}", retry: AT_ONCE } } },
  };
  const run = await (await server.open({ model })).run({ limits: { tokens: 30 }, steps });
  expect([run.error.code, run.usage, server.requests.length]).toEqual([
    "limit_tokens",
    expect.objectContaining({ input: 20, output: 10 }),
    2,
  ]);
});

test.each([
  ["the same call", () => "a", 3],
  ["two calls by turns", (turn) => "ab"[turn % 2], 6],
])("a model that repeats %s is told so, or stopped", async (_what, idOf, turns) => {
  const server = await vendor(({ turn, last }) =>
    last.results[0]?.text.includes("three times")
      ? "I give up"
      : { calls: [{ name: "look", args: turn % 3 ? { id: idOf(turn), n: 1 } : { n: 1, id: idOf(turn) } }] },
  );
  let looks = 0;
  const engine = await server.open({ model, tools: { look: tool({ run: () => ++looks }) } });
  const told = await engine.run(ask({ tools: ["look"] }));
  expect([told.output, looks, await warningsOf(engine, told)]).toEqual(["I give up", turns, ["model_repeats"]]);
  const stopped = await engine.run(ask({ tools: ["look"], on_repeat: "fail" }));
  expect([stopped.error.code, looks]).toEqual(["model_repeats", 2 * turns - 1]);
  expect((await engine.run(ask({ tools: ["look"], on_repeat: "ignore", turns: 9 }))).error.code).toBe("limit_turns");
});

const ROUTE = { route: "Help", to: { urgent: "Now", later: "Not now" } };

test.each([
  ["Urgent.", "urgent"],
  ['"LATER"', "later"],
  ['<think>{"choice": "urgent"}</think>Here:\n```json\n{"reason": "calm", "choice": "later"}\n```', "later"],
  ["not urgent", null],
  ["urgent, I think", null],
  ['{"choice": "urgent", "reason": "cut', null],
])("a route's model that says %j chooses %s", async (reply, output) => {
  const server = await vendor([reply]);
  expect((await (await server.open({ model })).run({ steps: { a: ROUTE } })).output).toBe(output);
});

test("a route whose model chose nothing asks it again on resume", async () => {
  const server = await vendor(["Hmm", "Hmm", "later"]);
  const engine = await server.open({ model });
  const { id, error } = await engine.run({ steps: { a: ROUTE } });
  expect([error.code, (await engine.resume(id)).output, server.requests.length]).toEqual(["no_route", "later", 3]);
});
