import { agent, tool } from "holdfast";
import { manualClock } from "holdfast/testing";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { latch, open } from "../support/engine.js";
import { eventually, project } from "../support/project.js";
import { MODELS, vendor } from "../support/vendor.js";

const [model] = MODELS;
const ask = (keys = {}) => ({ steps: { a: { prompt: "Hello", ...keys } } });

/** Each agent calls the first thing that it is offered, then reports what that gave. */
const relay = ({ system, tools, turn, last }) =>
  turn > 0 || !tools
    ? `${system}(${last.results[0]?.text ?? ""})`
    : { calls: [{ name: tools[0].name, args: { prompt: `From ${system}` } }] };

test("a gated tool three agents deep waits on the root run; after a restart it runs once, and no model call repeats", async () => {
  const server = await vendor(relay);
  const here = server.project({
    "flow.json": { model, ...ask({ agent: "desk" }) },
    "agents/desk.prompt.md": "---\nagents: [billing]\n---\ndesk",
    "agents/billing.prompt.md": "---\ndescription: Settles bills\nagents: [treasury]\n---\nbilling",
    "agents/treasury.prompt.md": "---\nagents: [teller]\n---\ntreasury",
    "agents/teller.prompt.md": "---\ntools: [pay]\n---\nteller",
    "tools.mjs": `import { appendFileSync } from "node:fs";
      import { tool } from "holdfast";
      export const pay = tool({ wait: true, run: () => appendFileSync("paid", "once\\n") ?? "paid" });`,
  });
  const { code, json } = await here.json("run", "flow.json");
  expect([code, json.questions]).toMatchObject([
    3,
    [{ run: json.id, path: `a${"/turn[0]/tool[0]".repeat(4)}`, question: { function: "pay" } }],
  ]);
  expect([server.requests.length, server.requests[0].body.tools[0].description]).toEqual([4, "Settles bills"]);

  const answered = await here.json("answer", json.questions[0].id, "approve");
  expect(answered.json).toMatchObject({ output: "desk(billing(treasury(teller(paid))))", usage: { input: 80 } });
  expect([here.lines("paid"), server.requests.length]).toEqual([["once"], 8]);
  expect(server.requests[1].messages).toMatchObject([{ text: "From desk" }]);
});

test("agents that call each other stop at limits.delegation, and the deepest is told so", async () => {
  const server = await vendor(relay);
  const agents = { ping: { instructions: "ping", agents: ["pong"] }, pong: { instructions: "pong", agents: ["ping"] } };
  const run = await (await server.open({ model })).run({
    agents,
    limits: { delegation: 2 },
    ...ask({ agent: "ping" }),
  });
  expect(run.output).toMatch(/^ping\(pong\(ping\(A task can be handed down only limits.delegation \(2\)/);
});

test("an agent that fails as a tool fails the step and withdraws its siblings' questions; resume repeats nothing", async () => {
  let down = true;
  const server = await vendor(({ system, turn }) => {
    if (system === "top")
      return turn ? "Done" : { calls: [{ name: "inner", args: { prompt: "Go" } }, { name: "gated" }] };
    return turn === 0 ? { calls: [{ name: "pay" }] } : down ? { status: 402, message: "Spent" } : "Paid";
  });
  let paid = 0;
  const tools = { pay: tool({ run: () => ++paid }), gated: tool({ wait: true, run: () => 1 }) };
  const agents = { top: { instructions: "top", agents: ["inner"], tools: ["gated"] }, inner: { tools: ["pay"] } };
  const engine = await server.open({ model, tools, agents });
  const failed = await engine.run(ask({ agent: "top" }));
  expect([failed.error.code, await engine.questions()]).toEqual(["quota_spent", []]);
  down = false;
  const { questions } = await engine.resume(failed.id);
  expect([(await engine.answer(questions[0].id, { action: "approve" })).output, paid]).toEqual(["Done", 1]);
});

test("the checker follows agents that are tools, hooks and connections", async () => {
  const agents = {
    a: { agents: ["b", "nobody"], before_run: "gone", connection: "lost" },
    b: { tools: ["finish"], finish: true, fallback: "x/y" },
  };
  const { problems } = await (await open({ tools: { finish: tool({ run: () => 1 }) } })).check({
    agents,
    ...ask({ agent: "a" }),
  });
  expect(problems.map(({ code }) => code).sort()).toEqual([
    "duplicate_key",
    "unknown_agent",
    "unknown_function",
    "unknown_function",
    "unknown_model",
  ]);
});

test("an agent's timeout counts its work and not its waiting, and closes the model's connection", async () => {
  const server = await vendor(({ turn }) => (turn ? latch() : { calls: [{ name: "pay" }] }));
  const clock = manualClock();
  const engine = await server.open({
    model,
    clock,
    agents: { a: { timeout: "1m", tools: { pay: tool({ wait: true, run: () => 1 }) } } },
  });
  const { questions } = await engine.run(ask({ agent: "a" }));
  clock.advance(3_600_000);
  const running = engine.answer(questions[0].id, { action: "approve" });
  const { closed } = await eventually(() => server.requests[1]);
  clock.advance(60_000);
  expect((await running).error.code).toBe("timeout");
  await closed;
});

test("hooks change the prompt and the result, and a restart does not run them again", async () => {
  const server = await vendor([{ calls: [{ name: "pay" }] }, "Paid 4111"]);
  const seen = [];
  const here = server.project();
  const a = {
    tools: { pay: tool({ wait: true, run: () => 1 }) },
    beforeRun: (task) => ({ ...task, prompt: `${task.prompt} #${seen.push(task)}` }),
    afterRun: async ({ output, prompt }) => ({ output: [prompt, output.replace(/\d+/, "****")] }),
  };
  const options = { project: here.root, store: here.path("runs.db"), model, agents: { a } };
  const first = await open(options);
  const { questions } = await first.run(ask({ agent: "a" }));
  await first.close();
  expect((await (await open(options)).answer(questions[0].id, { action: "approve" })).output).toEqual([
    "Hello #1",
    "Paid ****",
  ]);
  expect([seen, server.requests[1].messages[0].text]).toEqual([
    [{ agent: "a", prompt: "Hello", files: [] }],
    "Hello #1",
  ]);
});

test.each([
  [{ beforeRun: () => Promise.reject(new Error("Not allowed")) }, /Not allowed/, 0],
  [{ beforeRun: () => false }, /must return text/, 0],
  [{ afterRun: () => Promise.reject(new Error("Leaks a card")) }, /Leaks a card/, 1],
  [{ afterRun: () => "changed" }, /must return \{ output \}/, 1],
])("a hook that throws, or returns something else, fails the step (%#)", async (hooks, message, requests) => {
  const server = await vendor(["Hi"]);
  const run = await (await server.open({ model, agents: { a: hooks } })).run(ask({ agent: "a" }));
  expect([run.output, run.error.message, server.requests.length]).toEqual([
    null,
    expect.stringMatching(message),
    requests,
  ]);
});

function lone(server, options = {}) {
  const made = agent({ model, baseURL: server.url, apiKey: "key", project: project().root, ...options });
  onTestFinished(() => made.close());
  return made;
}

test("agent().run starts afresh, and prompt keeps the history, tool calls included", async () => {
  const server = await vendor(({ last }) =>
    last.text === "Look"
      ? { calls: [{ name: "look" }] }
      : last.text.startsWith("Fail")
        ? { text: "x", cutOff: true }
        : `Re: ${last.text || last.results[0].text}`,
  );
  const assistant = lone(server, { instructions: "Be brief.", tools: { look: tool({ run: () => "seen" }) } });
  const runs = await Promise.all(["Look", "Fail", "${two}"].map((text) => assistant.prompt(text)));
  expect(runs.map(({ output }) => output)).toEqual(["Re: seen", null, "Re: ${two}"]);
  await assistant.run("Alone");
  await assistant.prompt("Three");
  expect(server.requests.at(-2).messages).toHaveLength(1);
  expect(
    server.requests.at(-1).messages.map(({ text, calls, results }) => text || calls[0]?.name || results[0].text),
  ).toEqual(["Look", "look", "seen", "Re: seen", "${two}", "Re: ${two}", "Three"]);
  assistant.reset();
  await assistant.prompt("New");
  expect(server.requests.at(-1).messages).toHaveLength(1);
});

test("agent().stream gives every delta from the first, then the result", async () => {
  const server = await vendor(['{"total": 3, "note": "a b"}']);
  const events = [];
  for await (const event of lone(server, { schema: z.object({ total: z.number() }) }).stream("Add")) events.push(event);
  expect(events.flatMap((event) => (event.type === "model.delta" ? event.text : []))).toEqual([
    '{"total": ',
    "3, ",
    '"note": ',
    '"a ',
    'b"}',
  ]);
  expect(events.at(-1)).toMatchObject({ type: "run.completed", output: { total: 3 } });
});

test("an agent() that waits takes no new prompt, and another process's copy of it can answer", async () => {
  const server = await vendor(relay);
  const options = {
    project: project().root,
    instructions: "a",
    agents: {
      teller: {
        model,
        baseURL: server.url,
        instructions: "b",
        tools: { pay: tool({ wait: true, run: () => "paid" }) },
      },
    },
  };
  const first = lone(server, options);
  const { questions } = await first.prompt("Pay");
  await expect(first.prompt("Well?")).rejects.toMatchObject({ code: "agent_busy" });
  await first.close();
  await expect(
    (await open({ project: options.project, store: undefined })).answer(questions[0].id, { action: "approve" }),
  ).rejects.toMatchObject({ code: "code_missing" });
  expect((await (await lone(server, options).engine()).resume(questions[0].run)).output).toBe("a(b(paid))");
});

test("an agent() whose store could not be opened tries again for its next task", async () => {
  const here = project({
    "runs.db": "This is no database, whatever its name says.",
    "replies.yaml": [{ text: "Hello." }],
  });
  const made = agent({ model: "script/replies.yaml", project: here.root, store: here.path("runs.db") });
  await expect(made.run("Hi")).rejects.toMatchObject({ code: "store_failed" });
  here.remove("runs.db");
  expect((await made.run("Hi")).output).toBe("Hello.");
  await made.close();
});
