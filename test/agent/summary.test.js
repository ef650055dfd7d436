import { tool } from "holdfast";
import { expect, test } from "vitest";
import { eventsOf, open } from "../support/engine.js";
import { project } from "../support/project.js";
import { model } from "../teams/model.js";

const summarising = ({ system }) => system.startsWith("You keep the notes");
const ORDERS = Array.from({ length: 12 }, (_, number) => `A-${100 + number}`);
const CONTEXT = { tokens: 1500, compact: "summary" };

/** Reads each order and refunds it. It knows what it has done only from what it is sent. Every call costs 10 tokens and 1. */
function refunder(summary = (request) => `Notes ${request.prompt.match(/fact-\d+/g)}`) {
  const llm = model((request) => {
    if (summarising(request)) return summary(request);
    const sent = JSON.stringify(request.messages).replaceAll("\\", "");
    const order = ORDERS.find((order) => !sent.includes(`{"refund":"${order}"}`));
    if (!order) return request.all.includes("confirmed") ? "done" : { calls: [["confirm"]] };
    return {
      calls: [sent.includes(`{"read":"${order}"}`) ? ["refund", { refund: order }] : ["read", { read: order }]],
    };
  });
  const usage = { inputTokens: { total: 10 }, outputTokens: { total: 1 } };
  return { ...llm, doGenerate: async (options) => ({ ...(await llm.doGenerate(options)), usage }) };
}

async function setUp(llm, { gated = false, keyed = false } = {}) {
  const refunded = [];
  const made = (run, keys) => tool({ description: "A tool", input: { type: "object" }, run, ...keys });
  const tools = {
    read: made(({ read }) => `${"x ".repeat(500)} fact-${read.slice(2)}`, { idempotent: true }),
    refund: made(({ refund }, ctx) => refunded.push(refund) && `receipt ${keyed ? ctx.key.length : refund}`, {
      idempotent: keyed,
    }),
    confirm: made(() => "confirmed", { wait: gated || undefined }),
  };
  const app = project({ "holdfast.yaml": { prices: { "test/model": { input: 1e6, output: 0 } } } });
  const agents = { clerk: { tools: Object.keys(tools), context: CONTEXT, turns: 40 } };
  const options = { model: llm, tools, agents, project: app.root, store: app.path("runs.db") };
  return { refunded, engine: await open(options), another: () => open(options) };
}
const job = { steps: { work: { agent: "clerk", prompt: "Refund all." } } };

test("old turns are summarised from their whole results, and each summary is recorded and paid for", async () => {
  const llm = refunder();
  const { engine } = await setUp(llm);
  const run = await engine.run(job);
  const summaries = llm.requests.filter(summarising);
  expect([run.output, summaries.length > 1]).toEqual(["done", true]);
  for (const order of ORDERS) expect(llm.requests.at(-1).all).toContain(`fact-${order.slice(2)}`);
  expect(Math.max(...llm.requests.map(({ all }) => all.length))).toBeLessThan(1500 * 4);
  expect([run.usage.input, run.cost]).toEqual([llm.requests.length * 10, llm.requests.length * 10]);
  const calls = (await engine.inspect(run.id, "work")).filter(({ kind }) => kind === "model");
  expect(calls.filter(({ path }) => path.includes("summary"))).toHaveLength(summaries.length);
  expect(calls.map(({ sent }) => sent.messages)).toEqual(
    llm.requests.map(({ messages }) => messages.filter(({ role }) => role !== "system")),
  );
});

test.each([
  ["is not idempotent", {}],
  ["is idempotent under its key", { keyed: true }],
])("a call that %s is listed by code, whatever the summary says", async (_, keys) => {
  const llm = refunder(() => "Nothing has been refunded yet.");
  const { engine, refunded } = await setUp(llm, keys);
  expect([(await engine.run(job)).output, refunded]).toEqual(["done", ORDERS]);
  expect(llm.requests.at(-1).said[0]).toContain('- refund with {"refund":"A-100"} succeeded: "receipt ');
});

test("a model that heeds only the end of the request still keeps the facts of its earlier notes", async () => {
  const llm = refunder(({ prompt }) => {
    const keeps = prompt.split("\n").at(-1).includes("earlier notes");
    return `Notes ${(keeps ? prompt : prompt.split("The turns:")[1]).match(/fact-\d+/g)}`;
  });
  await (await setUp(llm)).engine.run(job);
  for (const order of ORDERS) expect(llm.requests.at(-1).all).toContain(`fact-${order.slice(2)}`);
});

test("a model that will not summarise costs the summary, and neither the run nor the list", async () => {
  const llm = refunder(() => " ");
  const { engine, refunded, another } = await setUp(llm, { gated: true });
  const { id, questions } = await engine.run(job);
  const warnings = async () => (await eventsOf(engine, id)).filter(({ code }) => code === "summary_failed").length;
  const asked = llm.requests.filter(summarising).length;
  expect([refunded, await warnings()]).toEqual([ORDERS, asked]);
  expect((await (await another()).answer(questions[0].id, { action: "approve" })).output).toBe("done");
  expect(await warnings()).toBe(llm.requests.filter(summarising).length);
  const made = llm.requests.length;
  expect([(await engine.fork(id)).output, llm.requests.length]).toEqual(["done", made]);
});

test("an outage fails the step, and a resume asks for that summary alone", async () => {
  let asked = 0;
  const llm = refunder(() => {
    if (++asked === 2) throw new Error("The model is down.");
    return "Notes";
  });
  const { engine, refunded, another } = await setUp(llm);
  const failed = await engine.run(job);
  expect(failed.error.path).toBe("work/summary[1]/turn[0]");
  const before = llm.requests.length;
  expect([(await (await another()).resume(failed.id)).output, refunded]).toEqual(["done", ORDERS]);
  expect(llm.requests[before].messages).toEqual(llm.requests[before - 1].messages);
  const made = llm.requests.length;
  expect([(await engine.fork(failed.id)).output, llm.requests.length]).toEqual(["done", made]);
});

test("a session's later messages go on from its summary, and do not pay for it again", async () => {
  const llm = refunder();
  const { engine, refunded } = await setUp(llm);
  await engine.chat("clerk", "Refund all.", { session: "s" });
  const [before, last] = [llm.requests.length, llm.requests.at(-1)];
  const run = await engine.chat("clerk", "Are you sure?", { session: "s" });
  expect([run.output, refunded, llm.requests.length]).toEqual(["done", ORDERS, before + 1]);
  expect(llm.requests.at(-1).messages.slice(0, last.messages.length)).toEqual(last.messages);
});

test("a long chat keeps what its user said at the start, and each request stays within the limit", async () => {
  const llm = model((request) =>
    summarising(request) ? `Notes ${[...new Set(request.prompt.match(/fact-\d+/g))]}` : "y ".repeat(400),
  );
  const { engine } = await setUp(llm);
  for (let number = 0; number < 30; number++) await engine.chat("clerk", `fact-${number}`, { session: "s" });
  const last = llm.requests.at(-1);
  expect(new Set(last.all.match(/fact-\d+/g)).size).toBe(30);
  expect(last.messages[0].role).toBe("user");
  expect(llm.requests.filter(summarising).length).toBeLessThan(15);
  expect(Math.max(...llm.requests.map(({ all }) => all.length))).toBeLessThan(1500 * 4 + 100);
});
