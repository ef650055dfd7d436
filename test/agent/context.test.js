import { statSync } from "node:fs";
import fc from "fast-check";
import { tool } from "holdfast";
import { expect, test } from "vitest";
import { eventsOf, open } from "../support/engine.js";
import { project } from "../support/project.js";
import { MODELS, vendor } from "../support/vendor.js";

const [model] = MODELS;
const ask = (keys = {}) => ({ steps: { a: { prompt: "Hello", ...keys } } });
const textsOf = ({ messages }) =>
  messages.flatMap(({ text, results }) => [...results.map(({ text }) => text), ...(text ? [text] : [])]);

test("a huge result is stored whole, and sent clipped with a notice", async () => {
  const huge = `start ${"🙂".repeat(100_000)} end`;
  const server = await vendor([{ calls: [{ name: "read" }] }, "Done"]);
  const engine = await server.open({ model, tools: { read: tool({ run: () => huge }) } });
  const run = await engine.run(ask({ tools: ["read"], context: { result: 1001 } }));
  const [{ text }] = server.requests[1].last.results;
  expect(text).toMatch(
    /^start (🙂)+\n\[Clipped: 19\d+ of this result's 200010 characters are left out here\.\]\n(🙂)+ end$/u,
  );
  expect(text.length).toBeLessThan(1100);
  expect((await eventsOf(engine, run.id)).find(({ type }) => type === "tool.finished").output).toBe(huge);
});

test("a conversation that the model refuses as too long is compacted, the same way after a restart", async () => {
  let rounds = 0;
  const server = await vendor((request) => {
    if (textsOf(request).join("").length > 10_000)
      return { status: 400, message: "prompt is too long: 9 tokens > 8 maximum" };
    return ++rounds > 13 ? "Done" : { calls: [{ name: rounds === 13 ? "pay" : "read", args: { rounds } }] };
  });
  const here = server.project();
  const tools = { read: tool({ run: () => "x".repeat(2000) }), pay: tool({ wait: true, run: () => "paid" }) };
  const options = { project: here.root, store: here.path("runs.db"), model, tools };
  const first = await open(options);
  const { questions } = await first.run(ask({ tools: ["read", "pay"] }));
  await first.close();
  expect((await (await open(options)).answer(questions[0].id, { action: "approve" })).output).toBe("Done");
  const [before, after] = server.requests.slice(-2).map(textsOf);
  expect([after, server.requests.length]).toEqual([[...before, "paid"], 15]);
});

test("what each call was sent can be rebuilt from the journal, after corrections, clipping and compaction", async () => {
  const server = await vendor(({ number }) =>
    number < 8 ? { calls: [{ name: "read", args: { number } }] } : number === 8 ? "Oops" : "{}",
  );
  const here = server.project();
  const engine = await open({
    project: here.root,
    store: here.path(".holdfast/holdfast.db"),
    model,
    tools: { read: tool({ run: () => "x".repeat(5000) }) },
  });
  const agent = {
    instructions: "Be exact.",
    tools: ["read"],
    schema: { type: "object" },
    context: { tokens: 700, result: 1000 },
  };
  const { id } = await engine.run(ask({ agent }));
  for (const [turn, request] of server.requests.entries()) {
    const [{ sent: rebuilt }] = await engine.inspect(id, `a/turn[${turn}]`);
    const texts = rebuilt.messages.flatMap(({ content }) =>
      content.flatMap((part) => part.text ?? part.output?.value ?? []),
    );
    expect([rebuilt.system, rebuilt.tools.map(({ name }) => name), texts]).toEqual([
      "Be exact.",
      ["read"],
      textsOf(request),
    ]);
  }
});

async function storedBytes(workflow, options) {
  const here = project();
  const engine = await open({ project: here.root, store: here.path("runs.db"), ...options });
  expect((await engine.run(workflow)).status).toBe("completed");
  await engine.close();
  return statSync(here.path("runs.db")).size;
}

const modelOf = (reply) => ({
  specificationVersion: "v3",
  provider: "own",
  modelId: "m",
  doGenerate: async ({ prompt }) => ({ content: [reply(prompt)], finishReason: { unified: "stop" } }),
});
const DONE = { type: "text", text: "Done" };

test("200 tool rounds store at most 2.2 times the bytes of 100", async () => {
  const bytesOf = (rounds) => {
    const reply = ({ length }) =>
      length > rounds * 2
        ? DONE
        : { type: "tool-call", toolCallId: `c${length}`, toolName: "read", input: `{"page": ${length}}` };
    return storedBytes(ask({ tools: ["read"], turns: 201 }), {
      model: modelOf(reply),
      tools: { read: tool({ run: () => "x".repeat(2048) }) },
    });
  };
  const [hundred, twoHundred] = [await bytesOf(100), await bytesOf(200)];
  expect(twoHundred).toBeGreaterThan(200 * 2048);
  expect(twoHundred / hundred).toBeLessThanOrEqual(2.2);
});

test("an agent's instructions are not stored again for each step", async () => {
  const steps = {
    all: { each: Array.from({ length: 50 }, (_, index) => index), steps: { a: { agent: "a", prompt: "${item}" } } },
  };
  const bytes = await storedBytes(
    { agents: { a: { instructions: "x".repeat(100_000) } }, steps },
    { model: modelOf(() => DONE) },
  );
  expect(bytes).toBeLessThan(500_000);
});

test("a conversation of another user, or of no run, cannot be continued", async () => {
  const server = await vendor(["Hi"]);
  const engine = await server.open({ model });
  const { id } = await engine.run(ask(), {}, { user: "dana" });
  for (const run of [id, "none"])
    expect((await engine.run(ask({ history: { run, step: "a" } }), {}, { user: "eve" })).error.code).toBe("no_history");
  expect(server.requests).toHaveLength(1);
});

test("a server that counts far less than it was sent gets a warning", async () => {
  const server = await vendor([{ text: "Hi", usage: { input: 4096 } }]);
  const engine = await server.open({ model: MODELS[4] });
  const warningsFor = async (words) => {
    const { id } = await engine.run(ask({ prompt: "word ".repeat(words) }));
    return (await eventsOf(engine, id)).flatMap(({ code }) => code ?? []);
  };
  expect([await warningsFor(4000), await warningsFor(20_000)]).toEqual([[], ["context_truncated"]]);
});

test("a call that was made after a tool's description changed is rebuilt with the new one", async () => {
  const server = await vendor([{ calls: [{ name: "pay" }] }, "Done"]);
  const here = server.project();
  const opened = (description) =>
    open({
      project: here.root,
      store: here.path("runs.db"),
      model,
      tools: { pay: tool({ description, wait: true, run: () => 1 }) },
    });
  const { id, questions } = await (await opened("Old")).run(ask({ tools: ["pay"] }));
  const engine = await opened("New");
  await engine.answer(questions[0].id, { action: "approve" });
  const calls = (await engine.inspect(id, "a")).filter(({ kind }) => kind === "model");
  expect(calls.map(({ sent }) => sent.tools[0].description)).toEqual(["Old", "New"]);
});

test("compaction leaves any chain of conversations valid, with the task, and the newest results whole if they fit", async () => {
  let plan = [];
  const server = await vendor(() => {
    const sizes = plan.shift();
    return sizes ? { calls: sizes.map((size) => ({ name: "read", args: { size } })) } : "Done";
  });
  const engine = await server.open({ model, tools: { read: tool({ run: ({ size }) => "x".repeat(size) }) } });
  const turn = fc.array(fc.integer({ min: 1, max: 3000 }), { minLength: 1, maxLength: 3 });
  const tasks = fc.array(fc.array(turn, { maxLength: 4 }), { minLength: 2, maxLength: 4 });
  const holds = fc.asyncProperty(tasks, fc.integer({ min: 1, max: 3000 }), async (tasks, tokens) => {
    let history;
    for (const [number, turns] of tasks.entries()) {
      plan = [...turns];
      const prompt = `Task ${number}.`;
      const run = await engine.run(
        ask({ prompt, history, tools: ["read"], on_repeat: "ignore", context: { tokens, result: 3000 } }),
      );
      const request = server.requests.at(-1);
      const [sizes, newest] = [request.last.results.map(({ text }) => text.length), turns.at(-1) ?? []];
      expect([run.output, sizes.length]).toEqual(["Done", newest.length]);
      if (newest.reduce((sum, size) => sum + size + 100, 100) <= tokens * 4) expect(sizes).toEqual(newest);
      expect(request.messages.some(({ text }) => text.startsWith(prompt))).toBe(true);
      history = { run: run.id, step: "a" };
    }
  });
  await fc.assert(holds, { seed: 5, numRuns: 25 });
});
