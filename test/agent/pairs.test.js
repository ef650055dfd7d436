// The server refuses any conversation in which a call is not followed by exactly one result, and that fails the test.
import { tool } from "holdfast";
import { manualClock } from "holdfast/testing";
import { describe, expect, test } from "vitest";
import { eventsOf, latch } from "../support/engine.js";
import { eventually } from "../support/project.js";
import { MODELS, vendor } from "../support/vendor.js";

const ask = (keys = {}) => ({ steps: { a: { prompt: "Hello", ...keys } } });
const calling = (...names) => ({ calls: names.map((name) => ({ name })) });
const resultsOf = ({ results }) => results.map(({ text }) => text);
const ok = tool({ run: () => "fine" });

describe.each(MODELS)("%s gets exactly one result for each call", (model) => {
  test("after a throw, bad arguments and a tool that was not offered", async () => {
    const server = await vendor([calling("boom", "strict", "hidden", "ok", "quiet"), "Done"]);
    const tools = {
      ok,
      hidden: tool({ run: () => expect.unreachable() }),
      boom: tool({ run: () => Promise.reject(new Error("No funds")) }),
      strict: tool({ input: { type: "object", required: ["id"] }, run: () => 1 }),
      quiet: tool({ run: () => "" }),
    };
    const run = await (await server.open({ model, tools })).run(ask({ tools: ["boom", "strict", "ok", "quiet"] }));
    expect(run.output).toBe("Done");
    expect(resultsOf(server.requests[1].last)).toEqual(
      [/No funds/, /lacks "id"/, /no tool "hidden"/, /fine/, /empty/].map((text) => expect.stringMatching(text)),
    );
  });

  test("after a rejection and an expiry", async () => {
    const server = await vendor([calling("pay", "ok", "pay"), "Done"]);
    const clock = manualClock();
    const pay = tool({ wait: { timeout: "1h" }, run: () => expect.unreachable() });
    const engine = await server.open({ model, clock, tools: { ok, pay } });
    const { id, questions } = await engine.run(ask({ tools: ["pay", "ok"] }));
    await engine.answer(questions[1].id, { action: "reject", text: "Too much" });
    clock.advance(3_600_000);
    expect((await engine.resume(id)).output).toBe("Done");
    expect(resultsOf(server.requests[1].last)).toEqual(
      [/Nobody answered/, /fine/, /Too much/].map((text) => expect.stringMatching(text)),
    );
  });

  test("after a cancel, when the conversation is continued", async () => {
    const server = await vendor([calling("ok", "slow", "pay"), "Done"]);
    const begun = latch();
    const tools = { ok, slow: tool({ run: () => begun.open() ?? latch() }), pay: tool({ wait: true, run: () => 1 }) };
    const engine = await server.open({ model, tools });
    const { id } = await engine.start(ask({ tools: Object.keys(tools) }));
    await begun;
    await engine.cancel(id);
    const run = await engine.run(ask({ prompt: "Where were we?", tools: ["ok"], history: { run: id, step: "a" } }));
    expect(run.output).toBe("Done");
    const stopped = expect.stringContaining("stopped first");
    expect(resultsOf(server.requests[1].messages[2])).toEqual(["fine", stopped, stopped]);
  });

  test("after a crash in the middle of a turn", async () => {
    const server = await vendor([calling("quick", "stuck"), "Done"]);
    const here = server.project({
      "flow.json": { model, ...ask({ tools: ["quick", "stuck"] }) },
      "tools.mjs": `import { appendFileSync } from "node:fs";
        const tool = (name, result) => ({ [Symbol.for("holdfast.tool")]: true, run() { appendFileSync("calls", name + "\\n"); return result(); } });
        export const quick = tool("quick", () => "fine");
        export const stuck = tool("stuck", () => new Promise((resolve) => setTimeout(resolve, 1e6)));`,
    });
    const { child, done, seen } = here.start(["run", "flow.json", "--id", "r"]);
    const reader = async () => (await here.holdfast("events", "r")).stdout.includes("tool.finished");
    await eventually(async () =>
      child.exitCode === null ? here.lines("calls").length === 2 && reader() : expect.fail(seen.stderr),
    );
    child.kill("SIGKILL");
    await done;
    const [question] = (await here.json("resume", "r")).json.questions;
    expect((await here.json("answer", question.id, "done", "--value", '"by hand"')).json.output).toBe("Done");
    expect([here.lines("calls"), server.requests.length]).toEqual([["quick", "stuck"], 2]);
    expect(resultsOf(server.requests[1].last)).toEqual(["fine", "by hand"]);
  });

  test("after compaction, which keeps the instructions, the task and the newest results", async () => {
    const page = (number) => `Page ${number}. ${"x".repeat(1500)}`;
    const server = await vendor(({ number }) =>
      number < 30 ? { calls: [0, 1].map((half) => ({ name: "read", args: { number, half } })) } : "Done",
    );
    const engine = await server.open({ model, tools: { read: tool({ run: ({ number }) => page(number) }) } });
    const run = await engine.run(
      ask({ agent: { instructions: "Be exact.", tools: ["read"], turns: 40, context: { tokens: 3000 } } }),
    );
    expect(run.output).toBe("Done");
    for (const { system, messages, last, number } of server.requests.slice(1)) {
      expect([system, messages[0].text.slice(0, 5), resultsOf(last)]).toEqual([
        "Be exact.",
        "Hello",
        [page(number - 1), page(number - 1)],
      ]);
      expect(messages.flatMap(resultsOf).join("").length).toBeLessThan(12_000);
    }
    const { messages } = server.requests.at(-1);
    const forgotten = 60 - messages.flatMap(({ calls }) => calls).length;
    expect(messages[0].text).toContain(`you called read ${forgotten} times`);
    expect((await eventsOf(engine, run.id)).filter(({ code }) => code === "context_compacted").length).toBeLessThan(20);
  });
});

test("call ids that a server repeats or leaves empty are made unique, and broken arguments get a result", async () => {
  const calls = [{ id: "call_0" }, { id: "call_0" }, { id: "", args: '{"a": ' }].map((call) => ({
    name: "ok",
    ...call,
  }));
  const server = await vendor([{ calls }, { calls }, "Done"]);
  expect((await (await server.open({ model: MODELS[4], tools: { ok } })).run(ask({ tools: ["ok"] }))).output).toBe(
    "Done",
  );
  expect(resultsOf(server.requests[2].last)).toEqual([
    "fine",
    "fine",
    expect.stringContaining("must be a JSON object"),
  ]);
});
