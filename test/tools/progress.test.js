import { join } from "node:path";
import { tool, workflow } from "holdfast";
import { expect, onTestFinished, test } from "vitest";
import { chatWith } from "../server/chat.js";
import { all, eventsIn, mounted, shop } from "../server/support.js";
import { filesOf, runTranscripts } from "../support/docs.js";
import { eventsOf, latch, open } from "../support/engine.js";
import { eventually, project, REPOSITORY } from "../support/project.js";
import { bench } from "./support.js";

const reportsIn = (events) => events.flatMap(({ type, value }) => (type === "tool.progress" ? [value] : []));

async function called(it, keys = {}, files = {}) {
  const { engine, call } = await bench(files, { tools: { it } });
  const run = await call("it", {}, keys);
  const events = await eventsOf(engine, run.id);
  return { engine, run, events, reports: reportsIn(events), types: events.map(({ type }) => type) };
}

test("the example of progress.md runs as shown", async () => {
  expect(await runTranscripts("docs/guides/progress.md", project(filesOf("docs/guides/progress.md")))).toBe(2);
});

test("reports lie between a call's start and its end, each as it was when it was made", async () => {
  let late;
  const { engine, run, events, types } = await called((_, { progress }) => {
    const count = { done: 0 };
    for (; count.done < 3; count.done++) progress(count);
    late = progress;
  });
  expect(types.slice(2, 7)).toEqual(["tool.started", ...Array(3).fill("tool.progress"), "tool.finished"]);
  expect(events.slice(3, 6)).toMatchObject([0, 1, 2].map((done) => ({ path: "it", name: "it", value: { done } })));
  late("too late");
  expect(await eventsOf(engine, run.id)).toEqual(events);
});

test.each([
  ["returns", () => "done", "tool.finished"],
  ["throws", () => Promise.reject(new Error("no")), "tool.failed"],
  ["times out", () => new Promise(() => {}), "tool.failed"],
])("of 100,000 reports the first ten and the last are stored, when the tool %s", async (ending, end, type) => {
  const report = (_, ctx) => {
    for (let n = 1; n <= 100_000; n++) ctx.progress(n);
    return end();
  };
  const { reports, types } = await called(report, ending === "times out" ? { timeout: "100ms" } : {});
  expect(reports).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 100_000]);
  expect(types[types.lastIndexOf("tool.progress") + 1]).toBe(type);
});

test("a generator's result is what it returns, or else its last value", async () => {
  async function* counts() {
    for (let n = 1; n <= 100_000; n++) yield n;
  }
  const { run, reports } = await called(tool({ output: { type: "integer" }, run: counts }));
  expect([run.output, reports.at(-1)]).toEqual([100_000, 100_000]);
  expect(reports.length).toBeLessThan(100);
  const returning = await called(async function* () {
    yield "halfway";
    return null;
  });
  expect([returning.run.status, returning.run.output, returning.reports]).toEqual(["completed", null, ["halfway"]]);
});

test("a generator that never waits still times out, and is closed", async () => {
  const closed = latch();
  async function* endless() {
    try {
      for (;;) yield "more";
    } finally {
      closed.open();
    }
  }
  expect((await called(endless, { timeout: "50ms" })).run.error.code).toBe("timeout");
  await closed;
});

test("a secret is masked, even where a long report is cut, and a report that is no JSON fails nothing", async () => {
  const report = (_, ctx) => {
    const key = ctx.secret("KEY");
    for (const value of [{ [key]: `Bearer ${key}` }, new Map(), 1n, "x".repeat(16_375) + key.repeat(9)])
      ctx.progress(value);
    return "done";
  };
  const { run, reports, events } = await called(report, {}, { ".env": "KEY=planted-secret-value" });
  expect(run.output).toBe("done");
  expect(reports).toEqual([{ "[secret KEY]": "Bearer [secret KEY]" }, `${"x".repeat(16_375)}[secret …`]);
  expect(events.filter(({ type }) => type === "warning")).toMatchObject([
    { code: "bad_progress", message: expect.stringContaining("the report is a Map") },
  ]);
});

test("steps of a workflow in code report once, however often it is replayed or forked", async () => {
  const flow = workflow({
    name: "steps",
    async run(_, flow) {
      await flow.step("plain", (ctx) => ctx.progress("one"));
      const last = await flow.step("yields", async function* () {
        yield* ["two", "three"];
      });
      await flow.ask("go", { ask: "Go?" });
      return last;
    },
  });
  const options = { store: project().path("runs.db"), workflows: [flow] };
  const first = await open(options);
  const { id, questions } = await first.run(flow);
  await first.close();
  const engine = await open(options);
  expect((await engine.answer(questions[0].id, { action: "approve" })).output).toBe("three");
  expect(reportsIn(await eventsOf(engine, id))).toEqual(["one", "two", "three"]);
  const fork = await engine.fork(id);
  expect([fork.output, reportsIn(await eventsOf(engine, fork.id))]).toEqual(["three", []]);
});

test("the progress notifications of the reference MCP server are reports", async () => {
  const args = [join(REPOSITORY, "node_modules/@modelcontextprotocol/server-everything/dist/index.js")];
  const { engine, call } = await bench({ "holdfast.yaml": { mcp: { all: { command: process.execPath, args } } } });
  const { id } = await call("all.trigger-long-running-operation", { duration: 0.3, steps: 3 });
  expect(reportsIn(await eventsOf(engine, id))).toEqual([1, 2, 3].map((progress) => ({ progress, total: 3 })));
});

const SLOW = `
  import { existsSync } from "node:fs";
  import { setTimeout } from "node:timers/promises";
  import { tool } from "holdfast";
  export const pay = tool({
    input: { type: "object" },
    async *run() {
      for (let progress = 1; progress <= 500; progress++) yield { progress, total: 500, message: "rows\\u001b[2J" };
      while (!existsSync(import.meta.dirname + "/go")) await setTimeout(10);
      return "paid";
    },
  });`;

test("the command prints the latest report, and so does show from another process, while the tool is silent", async () => {
  const home = project({ "tools.mjs": SLOW, "workflows/slow.yaml": { steps: { rows: { call: "pay" } } } });
  const { seen, done } = home.start(["run", "slow", "--id", "r"]);
  await eventually(() => seen.stderr.includes("… rows 500/500 rows"));
  expect((await home.holdfast("show", "r")).stdout).toMatch(/rows +pay +running +500\/500 rows/);
  home.write({ go: "" });
  const { stdout, stderr } = await done;
  expect([stdout, stderr.includes("\u001b"), stderr.match(/…/g).length < 5]).toEqual(["paid\n", false, true]);
  expect((await home.json("show", "r")).json.steps[0].progress.value.progress).toBe(500);
});

test("useChat and the event stream get reports as they come, but not for a user who may not read the run", async () => {
  const steps = { steps: { rows: { call: "pay", with: { for: "${inputs.message}" } } }, inputs: { message: "string" } };
  const server = await mounted({
    ...shop({ server: { chat: ["support", "slow"] } }),
    "tools.mjs": SLOW,
    "workflows/slow.yaml": steps,
  });
  onTestFinished(() => void server.home.write({ go: "" }));
  const chats = [
    ["support", "admin"],
    ["slow", "admin"],
    ["slow", "cleo"],
  ].map(([name, as], n) => chatWith(server, name, as, `chat-${n}`));
  const sent = Promise.all(chats.map((chat) => chat.sendMessage({ text: "refund me" })));
  const [agent, step, stranger] = chats;
  await eventually(() => agent.lastMessage?.parts[0]?.output?.progress === 500);
  await eventually(() => step.lastMessage?.parts[0]?.data?.value.progress === 500);
  expect(agent.lastMessage.parts).toMatchObject([{ toolName: "pay", preliminary: true }]);
  expect(step.lastMessage.parts).toMatchObject([{ type: "data-progress", data: { path: "rows", name: "pay" } }]);
  const events = all(eventsIn(await server.raw(`/v1/runs/${step.lastMessage.metadata.run}/events`)));
  server.home.write({ go: "" });
  await sent;
  expect(agent.lastMessage.parts).toMatchObject([{ output: "paid", preliminary: undefined }, { text: "Refunded." }]);
  expect(stranger.lastMessage.parts).toMatchObject([{ text: "paid" }]);
  expect(reportsIn(await events).at(-1).progress).toBe(500);
});
