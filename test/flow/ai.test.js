import { createAnthropic } from "@ai-sdk/anthropic";
import * as ai6 from "ai";
import { MockLanguageModelV3 } from "ai/test";
import * as ai7 from "ai-7";
import { ToolError, tool, UnknownOutcome } from "holdfast";
import { scriptedModel } from "holdfast/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { eventsOf, latch, open } from "../support/engine.js";
import { project } from "../support/project.js";
import { bytesOfJournal } from "../support/stored.js";
import { KEY, MODELS, vendor } from "../support/vendor.js";
import { approve, code, restarts, runCode } from "./support.js";

const { generateText, streamText, stepCountIs, Output } = ai6;
const [CLAUDE, GPT] = MODELS;
const stopWhen = stepCountIs(10);
const inputSchema = z.object({ order: z.string(), cents: z.int().positive() });
const REFUND = { name: "refund", args: { order: "A", cents: 500 } };

const CUT = { type: "json", value: { number: 0 } };

const LOOPS = [
  ["6 generateText", (options) => ai6.generateText(options)],
  ["6 streamText", (options) => ai6.streamText(options)],
  ["7 generateText", (options) => ai7.generateText(options)],
  ["7 streamText", (options) => ai7.streamText(options)],
];

/** A tool that logs what it is given. */
const refunding = (log, keys = {}) => ({
  inputSchema,
  execute: async (input) => ({ number: log.push(input) }),
  ...keys,
});

/** A workflow that is one loop, and gives its text. `settings` are those of its tools. */
const looping = (tools, settings, options) =>
  code(async (flow) => {
    const durable = { model: flow.model(), tools: flow.tools(tools, settings) };
    return (await generateText({ ...durable, prompt: "Refund A", stopWhen, ...options })).text;
  });

/** It makes these calls, and then repeats what it was told of them. */
const calling = (...calls) =>
  scriptedModel(({ turn, text }) =>
    turn === 0 ? { calls: calls.map(({ name, args }) => ({ tool: name, args })) } : text.slice(text.indexOf("←")),
  );

const pathsOf = async (engine, id) => (await engine.inspect(id, "")).map(({ path }) => path);

describe.each(LOOPS)("AI SDK %s", (_name, loop) => {
  test.each(MODELS)("parks at a gate, and goes on in another engine with what %s signed", async (model) => {
    const first = { thinking: model === GPT ? undefined : "Look, then pay.", calls: [{ name: "look" }, REFUND] };
    const server = await vendor([first, "Refunded."]);
    const [log, ends] = [[], []];
    const support = code(async (flow) => {
      const look = { inputSchema: z.object({}), execute: () => void log.push("look") };
      const tools = flow.tools({ look, refund: refunding(log, { needsApproval: true }) });
      try {
        const result = await loop({
          model: flow.model(model),
          tools,
          system: "Be fair.",
          prompt: "Refund A",
          stopWhen,
        });
        return { text: await result.text, tokens: (await result.totalUsage).totalTokens };
      } finally {
        ends.push("finally");
      }
    });
    const restart = restarts({}, server.project());
    const parked = await (await restart(support)).run(support, {}, { id: "r" });
    expect(parked.questions).toMatchObject([
      { path: "ai/turn[0]/tool[1]", question: { function: "refund", args: REFUND.args } },
    ]);
    const engine = await restart(support);
    expect([log, ends]).toEqual([["look"], []]);

    expect(await approve(engine)).toMatchObject({
      output: { text: "Refunded.", tokens: 30 },
      usage: { input: 20, output: 10 },
    });
    expect([log, ends]).toEqual([["look", REFUND.args], ["finally"]]);
    expect(server.requests).toMatchObject([{ system: "Be fair." }, { last: { results: [{}, {}] } }]);
    if (model === CLAUDE) expect(server.requests[1].messages[1].signature).toBe("sig+0/ü==");
  });

  test.each([0, 1])("throws a failure of turn %i, and a resume repeats only that request", async (failing) => {
    let down = true;
    const log = [];
    const model = scriptedModel(({ turn }) => {
      if (down && turn === failing) return { error: { code: "model_unavailable", message: "Down" } };
      return turn === 0 ? { calls: [{ tool: "refund", args: REFUND.args }] } : "Done";
    });
    const support = code(async (flow) => {
      const tools = flow.tools({ refund: refunding(log) });
      return (await loop({ model: flow.model(), tools, prompt: "Refund A", stopWhen })).text;
    });
    const engine = await open({ model });
    expect((await engine.run(support, {}, { id: "r" })).error).toMatchObject({
      code: "model_unavailable",
      path: `ai/turn[${failing}]`,
    });
    down = false;
    expect([(await engine.resume("r")).output, log.length, model.requests.length]).toEqual(["Done", 1, 3]);
  });

  test("lets a reworded system prompt go on, and holds a reworded task until a migration keeps its answers", async () => {
    const version = (system, prompt) =>
      code(async (flow) => {
        const tools = flow.tools({ refund: refunding([], { needsApproval: true }) });
        return (await loop({ model: flow.model(), tools, system, prompt, stopWhen })).text;
      });
    const model = calling(REFUND);
    const restart = restarts({ model });
    let engine = await restart(version("Old", "Refund A"));
    for (const id of ["a", "b"]) await engine.run("code", {}, { id });
    expect(await approve(await restart(version("New", "Refund A")))).toMatchObject({ status: "completed" });
    engine = await restart(version("New", "Please refund A"));
    await expect(approve(engine)).rejects.toMatchObject({
      code: "code_changed",
      message: expect.stringContaining("a different prompt or question"),
    });
    engine = await restart(version("New", "Please refund A"));
    await engine.migrate({ runs: ["b"], keepAnswers: true });
    expect(await engine.get("b")).toMatchObject({ status: "completed" });
    expect(model.requests.map(({ turn }) => turn)).toEqual([0, 0, 1, 1]);
  });
});

describe("tools", () => {
  test("those of one turn run at the same time", async () => {
    const both = [latch(), latch()];
    const meet = { inputSchema: z.object({ i: z.int() }), execute: ({ i }) => both[i].open(i) ?? both[1 - i] };
    const model = calling({ name: "meet", args: { i: 0 } }, { name: "meet", args: { i: 1 } });
    expect((await (await open({ model })).run(looping({ meet }))).output).toBe("← meet 1\n← meet 0");
  });

  test("the model is told of an error and of bad arguments, in the same words after a restart", async () => {
    let tries = 0;
    const execute = () => Promise.reject(new ToolError(`No such order (try ${++tries})`, { code: "missing" }));
    const tools = { look: { inputSchema: z.object({}), execute }, refund: refunding([], { needsApproval: true }) };
    const restart = restarts({ model: calling({ name: "look" }, { name: "refund", args: { order: 1 } }, REFUND) });
    await (await restart(looping(tools))).run("code");
    const { output } = await approve(await restart(looping(tools)));
    expect(output).toMatch(/look No such order \(try 1\) \(missing\).*refund Invalid input.*refund {"number":1}/s);
  });

  test("the model is told of a rejection, and the tool does not run", async () => {
    const log = [];
    const engine = await open({ model: calling(REFUND) });
    const { questions } = await engine.run(looping({ refund: refunding(log, { needsApproval: true }) }));
    const { output } = await engine.answer(questions[0].id, { action: "reject", text: "Too late" }, { by: "ann" });
    expect([output, log]).toEqual(["← refund ann rejected the call to refund: Too late", []]);
  });

  test.each([
    ["Zod", inputSchema.extend({ order: z.string().transform((order) => `#${order}`) }), "#A"],
    ["zodSchema", ai6.zodSchema(inputSchema.extend({ order: z.string().transform((order) => `#${order}`) })), "#A"],
    ["jsonSchema", ai6.jsonSchema(z.toJSONSchema(inputSchema)), "A"],
  ])(
    "an edit is held to a %s schema in another engine, and no transform applies twice",
    async (_kind, inputSchema, order) => {
      const log = [];
      const support = looping({ refund: refunding(log, { inputSchema, needsApproval: true }) });
      const restart = restarts({ model: calling(REFUND) });
      const [{ id }] = (await (await restart(support)).run(support)).questions;
      const engine = await restart(support);
      await expect(engine.answer(id, { action: "approve", args: { cents: -1 } })).rejects.toThrow(/cents/);
      await engine.answer(id, { action: "approve", args: { cents: 100 } });
      expect(log).toEqual([{ order, cents: 100 }]);
    },
  );

  test.each([
    ["text", () => "Paid", "Paid\n[That call is done. An approver had set cents to 100, so"],
    ["JSON", () => ({ paid: true }), '{"paid":true}\n[That call is done. An approver had set cents to 100, so'],
    ["an error", () => Promise.reject(new Error("No")), "No\n[An approver had set cents to 100, so"],
  ])("the model is told of an edit after %s, also in a later loop after a restart", async (_what, execute, told) => {
    const model = scriptedModel(({ path }) =>
      path === "ai/turn[0]" ? { calls: [{ tool: "refund", args: REFUND.args }] } : "Ok",
    );
    const support = code(async (flow) => {
      const tools = flow.tools({ refund: { inputSchema, execute, needsApproval: true } });
      const messages = [{ role: "user", content: "Refund A" }];
      messages.push(...(await generateText({ model: flow.model(), tools, messages, stopWhen })).response.messages);
      await flow.ask("more", { ask: "More?" });
      await generateText({ model: flow.model(), messages: [...messages, { role: "user", content: "How much?" }] });
      return messages[2].content[0].output;
    });
    const restart = restarts({ model });
    const [{ id }] = (await (await restart(support)).run(support)).questions;
    await (await restart(support)).answer(id, { action: "approve", args: { cents: 100 } });
    expect(JSON.stringify((await approve(await restart(support))).output)).not.toContain("approver");
    const results = model.requests.slice(1).map(({ messages }) => messages[2].content[0].output.value);
    expect(results).toEqual([expect.stringContaining(told), results[0]]);
  });

  test("needsApproval and wait make one gate, and holdfast.yaml adds its own", async () => {
    const log = [];
    const refund = refunding(log, { needsApproval: async ({ cents }) => cents > 1000 });
    const wait = { approvers: ["finance"], when: ({ order }) => order === "VIP" };
    const calls = [REFUND.args, { order: "B", cents: 5000 }, { order: "VIP", cents: 1 }].map((args) => ({
      name: "refund",
      args,
    }));
    const here = project({ "holdfast.yaml": "tools: { notify: { wait: { approvers: [legal] } } }" });
    const engine = await open({ project: here.root, model: calling(...calls, { ...REFUND, name: "notify" }) });
    const { questions } = await engine.run(looping({ refund, notify: refunding(log) }, { refund: { wait } }));
    expect(questions.map(({ path, approvers }) => `${path} ${approvers}`).sort()).toEqual([
      "ai/turn[0]/tool[1] finance",
      "ai/turn[0]/tool[2] finance",
      "ai/turn[0]/tool[3] legal",
    ]);
    expect(log).toEqual([REFUND.args]);
  });

  test("one of ours has its key, its secrets and its gate, and is undone if asked", async () => {
    const undone = [];
    const refund = tool({
      description: "Refund an order",
      input: inputSchema,
      wait: true,
      run: async (_args, ctx) => `${ctx.key} with ${await ctx.secret("TOKEN")}`,
      undo: (result) => undone.push(result),
    });
    const model = calling(REFUND);
    const engine = await open({ model, project: project({ ".env": "TOKEN=s3cret-value" }).root });
    const failing = code(async (flow) => {
      const tools = flow.tools({ refund }, { refund: { undo: true } });
      throw new Error((await generateText({ model: flow.model(), tools, prompt: "Go", stopWhen })).text);
    });
    await engine.run(failing, {}, { id: "r" });
    const { error } = await approve(engine);
    expect(model.requests[0].tools).toMatchObject([
      { description: "Refund an order", inputSchema: { required: ["order", "cents"] } },
    ]);
    expect(error.message).toContain("r/ai/turn[0]/tool[0] with ");
    expect(error.message).not.toContain("s3cret");
    expect(undone).toEqual([expect.stringContaining("r/ai/turn[0]/tool[0]")]);
  });

  test("a tool of the AI SDK can be given an undo, which a cancel runs", async () => {
    const undone = [];
    const tools = { refund: refunding([]), close: refunding([], { needsApproval: true }) };
    const support = looping(tools, { refund: { undo: (result) => undone.push(result) } });
    const model = calling(REFUND, { ...REFUND, name: "close" });
    const restart = restarts({ model });
    await (await restart(support)).run(support, {}, { id: "r" });
    expect(await (await restart(support)).cancel("r")).toMatchObject({ status: "cancelled" });
    expect([undone, model.requests.length]).toEqual([[{ number: 1 }], 1]);
  });

  test.each(LOOPS)("AI SDK %s never tells the model of a call that may have happened", async (_name, loop) => {
    let paid = 0;
    const execute = () => Promise.reject(new UnknownOutcome(`Cut off after ${++paid}`));
    const model = calling(REFUND);
    const engine = await open({ model });
    const { questions } = await engine.run(
      code(async (flow) => {
        const tools = flow.tools({ refund: { inputSchema, execute } });
        return (await loop({ model: flow.model(), tools, prompt: "Go", stopWhen })).text;
      }),
    );
    expect(await engine.answer(questions[0].id, { action: "done", value: "paid" })).toMatchObject({
      output: "← refund paid",
    });
    expect(paid).toBe(1);
  });

  test("a timeout fails the run if the call may have happened, and is told to the model if it is idempotent", async () => {
    const signals = [];
    const refund = { inputSchema, execute: (_input, { abortSignal }) => new Promise(() => signals.push(abortSignal)) };
    const model = calling(REFUND);
    const run = async (settings) =>
      (await open({ model })).run(looping({ refund }, { refund: { timeout: "20ms", ...settings } }));
    expect(await run({})).toMatchObject({ status: "failed", error: { code: "timeout" } });
    expect(model.requests).toHaveLength(1);
    expect((await run({ idempotent: true })).output).toContain("ran past its timeout");
    expect(signals.map(({ aborted }) => aborted)).toEqual([true, true]);
  });

  test("a tool that yields gives its last value, and one with no execute ends the loop", async () => {
    const count = {
      inputSchema: z.object({}),
      execute: async function* () {
        yield 1;
        yield new Date(0);
      },
    };
    const tools = { count, answer: { inputSchema: z.object({}) } };
    const { output } = await runCode(
      async (flow) => {
        const result = await generateText({ model: flow.model(), tools: flow.tools(tools), prompt: "Go", stopWhen });
        return [result.steps.length, result.toolResults.map(({ output }) => output)];
      },
      { model: calling({ name: "count" }, { name: "answer" }) },
    );
    expect(output).toEqual([1, ["1970-01-01T00:00:00.000Z"]]);
  });

  test("tools that were not passed through the flow get a warning", async () => {
    const engine = await open({ model: calling(REFUND) });
    const tools = { refund: refunding([]) };
    const half = code(
      async (flow) => (await generateText({ model: flow.model(), tools, prompt: "Go", stopWhen })).text,
      "half",
    );
    await engine.run(half, {}, { id: "half" });
    await engine.run(looping(tools), {}, { id: "whole" });
    const warnings = async (id) => (await eventsOf(engine, id)).filter(({ type }) => type === "warning");
    expect(await warnings("half")).toMatchObject([
      { code: "tool_not_recorded", message: expect.stringContaining("refund") },
    ]);
    expect(await warnings("whole")).toEqual([]);
  });
});

describe("several loops", () => {
  const perOrder = () =>
    scriptedModel(({ turn, text }) =>
      turn === 0 ? { calls: [{ tool: "refund", args: { order: text, cents: 1 } }] } : text.split("\n")[0],
    );
  const refundOf = async (model, tools, order) => (await generateText({ model, tools, prompt: order, stopWhen })).text;

  test("in turn, at once and in the items of an each, all have paths of their own", async () => {
    const log = [];
    const tools = { refund: refunding(log, { needsApproval: ({ order }) => order !== "A" }) };
    const many = code(async (flow) => {
      const shared = [flow.model(), flow.tools(tools)];
      return [
        await refundOf(...shared, "A"),
        await Promise.all([
          refundOf(...shared, "B"),
          refundOf(flow.model(undefined, { step: "audit" }), shared[1], "C"),
          flow.each("all", ["D", "E"], (order, flow) => refundOf(flow.model(), flow.tools(tools), order)),
          flow.each("outer", ["F"], (order) => refundOf(...shared, order)),
        ]),
      ];
    });
    const model = perOrder();
    const restart = restarts({ model });
    let run = await (await restart(many)).run(many);
    const loops = Object.fromEntries(
      run.questions.map(({ path, question }) => [question.args.order, path.replace("/turn[0]/tool[0]", "")]),
    );
    expect(loops).toEqual({ B: "ai@2", C: "audit", D: "all[0]/ai", E: "all[1]/ai", F: "ai@3" });
    for (const { path } of run.questions.toReversed()) run = await approve(await restart(many), path);
    expect(run.output).toEqual(["A", ["B", "C", ["D", "E"], ["F"]]]);
    expect([log.map(({ order }) => order).sort(), model.requests.length]).toEqual([[..."ABCDEF"], 12]);
  });

  test("those that begin in another order on replay keep their own replies", async () => {
    const paid = [];
    let slow = "ann";
    const both = code((flow) =>
      Promise.all(
        ["ann", "bob"].map(async (customer) => {
          await new Promise((resolve) => setTimeout(resolve, customer === slow ? 30 : 1));
          const refund = { inputSchema, needsApproval: true, execute: ({ order }) => paid.push([customer, order]) };
          const durable = { model: flow.model(), tools: flow.tools({ refund }) };
          await generateText({ ...durable, system: customer, prompt: "Refund", stopWhen });
        }),
      ),
    );
    const restart = restarts({ model: perOrder() });
    const first = await restart(both);
    await first.run(both, {}, { id: "r" });
    await expect.poll(async () => (await first.questions()).length).toBe(2);
    slow = "bob";
    const engine = await restart(both);
    await approve(engine);
    expect(await approve(engine)).toMatchObject({ status: "completed" });
    expect(paid.sort()).toEqual([
      ["ann", "ann\nRefund"],
      ["bob", "bob\nRefund"],
    ]);
  });

  test("a fork from a turn reuses the turns and the calls before it", async () => {
    const [log, model] = [[], calling(REFUND)];
    const engine = await open({ model });
    await engine.run(looping({ refund: refunding(log) }), {}, { id: "r" });
    const fork = await engine.fork("r", { from: "ai/turn[1]" });
    expect([fork.status, log.length, model.requests.map(({ turn }) => turn)]).toEqual(["completed", 1, [0, 1, 1]]);
  });
});

describe("the model", () => {
  const ask = (model, options, settings) => async (flow) =>
    (await generateText({ model: flow.model(model, settings), prompt: "Hi", ...options })).text;

  test.each(MODELS)("%s gives structured output, beside tools too", async (model) => {
    const server = await vendor(({ tools, turn }) =>
      tools?.length && turn === 0
        ? { calls: [REFUND] }
        : tools?.length
          ? 'So:\n```json\n{"ok": true}\n```'
          : '{"ok": false}',
    );
    const output = Output.object({ schema: z.object({ ok: z.boolean() }) });
    const typed = code(async (flow) => [
      await streamText({ model: flow.model(model), output, prompt: "Ok?" }).output,
      (
        await generateText({
          model: flow.model(model),
          tools: flow.tools({ refund: refunding([]) }),
          output,
          prompt: "Ok?",
          stopWhen,
        })
      ).output,
    ]);
    expect((await (await server.open()).run(typed)).output).toEqual([{ ok: false }, { ok: true }]);
    expect(server.requests[0].schema).toMatchObject({ required: ["ok"] });
  });

  test.each(["a name", "an object"])(
    "given as %s, it is sent the AI SDK's settings, and no header is recorded",
    async (kind) => {
      const server = await vendor([{ calls: [REFUND] }]);
      const model =
        kind === "a name" ? CLAUDE : createAnthropic({ baseURL: `${server.url}/v1`, apiKey: KEY })("claude-sonnet-4-5");
      const settings = { topK: 3, maxOutputTokens: 99, stopSequences: ["END"], headers: { "x-tenant": "hidden" } };
      const tools = { refund: { inputSchema } };
      const providerOptions = { anthropic: { disableParallelToolUse: true } };
      const engine = await server.open();
      const run = (flow) =>
        ask(model, { ...settings, providerOptions, tools: flow.tools(tools), toolChoice: "required" })(flow);
      expect(await engine.run(code(run), {}, { id: "r" })).toMatchObject({ status: "completed" });
      expect(server.requests[0]).toMatchObject({
        headers: settings.headers,
        body: {
          top_k: 3,
          max_tokens: 99,
          stop_sequences: ["END"],
          tool_choice: { type: "any", disable_parallel_tool_use: true },
        },
      });
      const [{ sent }] = await engine.inspect("r", "");
      expect(sent).toMatchObject({ topK: 3, messages: [{ role: "user" }] });
      expect(JSON.stringify([sent, await eventsOf(engine, "r")])).not.toContain("hidden");
    },
  );

  test("a tool that the provider runs is offered beside the others", async () => {
    const bodies = [];
    const fetch = async (_url, { body }) => Response.json({}, { status: bodies.push(JSON.parse(body)) && 400 });
    const anthropic = createAnthropic({ apiKey: KEY, fetch });
    const tools = { refund: refunding([]), web_search: anthropic.tools.webSearch_20250305({ maxUses: 2 }) };
    await runCode((flow) => ask(anthropic("claude-sonnet-4-5"), { tools: flow.tools(tools) })(flow));
    expect(bodies[0].tools).toMatchObject([{ name: "refund" }, { name: "web_search", max_uses: 2 }]);
  });

  test("sources, files, the provider's own calls and its metadata are the same on replay", async () => {
    const content = [
      { type: "tool-call", toolCallId: "s", toolName: "search", input: "{}", providerExecuted: true, dynamic: true },
      { type: "tool-result", toolCallId: "s", toolName: "search", result: [1], dynamic: true },
      { type: "text", text: "See", providerMetadata: { acme: { item: "i1" } } },
      { type: "source", sourceType: "url", id: "1", url: "https://example.com" },
      { type: "file", mediaType: "image/png", data: new Uint8Array([1, 2]) },
    ];
    const usage = { inputTokens: { total: 9, cacheRead: 4 }, outputTokens: { total: 5, reasoning: 2 } };
    const doGenerate = {
      content,
      usage,
      finishReason: { unified: "stop", raw: "eos" },
      providerMetadata: { acme: { cost: 1 } },
      warnings: [],
    };
    const model = new MockLanguageModelV3({ doGenerate });
    const seen = [];
    const viewOf = ({ content, files, providerMetadata, rawFinishReason, usage }) => ({
      types: content.map(({ type, providerMetadata }) => [type, providerMetadata]),
      more: [files[0].base64, providerMetadata, rawFinishReason, usage.reasoningTokens, usage.cachedInputTokens],
    });
    const rich = code(async (flow) => {
      const result = await generateText({ model: flow.model(model), prompt: "Hi" });
      seen.push([viewOf(result), result.response.id, result.response.timestamp]);
      await flow.ask("ok", { ask: "Ok?" });
    });
    const restart = restarts();
    await (await restart(rich)).run(rich);
    await approve(await restart(rich));
    expect(model.doGenerateCalls).toHaveLength(1);
    expect(seen.at(-1)).toEqual(seen[0]);
    expect(seen[1][0]).toEqual(viewOf(await generateText({ model, prompt: "Hi" })));
  });

  test("its retries are not multiplied by maxRetries, it falls back, and a resume tries a failure again", async () => {
    let down = true;
    const server = await vendor(({ model }) =>
      down && model.startsWith("claude") ? { status: 503, message: "Busy", headers: { "retry-after": "0" } } : model,
    );
    const engine = await server.open({}, { "holdfast.yaml": "providers: { anthropic: { retries: 1 } }" });
    expect(await engine.run(code(ask(CLAUDE, { maxRetries: 5 })), {}, { id: "r" })).toMatchObject({
      error: { code: "model_unavailable" },
    });
    expect(server.requests).toHaveLength(2);
    expect((await engine.run(code(ask(CLAUDE, {}, { fallback: GPT }), "other"))).output).toBe("gpt-4.1");
    down = false;
    expect((await engine.resume("r")).output).toBe("claude-sonnet-4-5");
  });

  test("the AI SDK's abortSignal ends its request", async () => {
    const controller = new AbortController();
    const server = await vendor(() => new Promise(() => controller.abort(new Error("Enough"))));
    const { error } = await (await server.open()).run(code(ask(GPT, { abortSignal: controller.signal })));
    expect([error.message, server.requests.length]).toEqual([expect.stringContaining("Enough"), 1]);
  });

  test("it waits for its provider's throttle", async () => {
    const server = await vendor(["Hello"]);
    const engine = await server.open({}, { "holdfast.yaml": "providers: { anthropic: { throttle: { rate: 1/h } } }" });
    const run = await engine.run(code(async (flow) => [await ask(CLAUDE)(flow), await ask(CLAUDE)(flow)]));
    expect([run.status, server.requests.length]).toEqual(["waiting", 1]);
  });

  test.each([
    ["turns: 3", "limit_turns"],
    ["tokens: 40", "limit_tokens"],
  ])("limits { %s } ends a loop", async (limit, code) => {
    const server = await vendor([{ calls: [REFUND] }]);
    const engine = await server.open({ model: GPT }, { "holdfast.yaml": `limits: { ${limit} }` });
    expect((await engine.run(looping({ refund: refunding([]) }))).error).toMatchObject({ code });
    expect(server.requests).toHaveLength(3);
  });

  test("its deltas reach the run's events, and the code reads the whole reply", async () => {
    const server = await vendor([{ thinking: "Let me think.", text: "Hello there, dear reader." }]);
    const engine = await server.open();
    const streaming = code(async (flow) => {
      const chunks = [];
      for await (const chunk of streamText({ model: flow.model(CLAUDE), prompt: "Hi" }).textStream) chunks.push(chunk);
      return chunks;
    });
    const deltas = [];
    const { id } = await engine.start(streaming);
    for await (const event of engine.events(id, { deltas: true })) if (event.type === "model.delta") deltas.push(event);
    const heard = (kind) => deltas.filter((delta) => delta.kind === kind).map(({ text }) => text);
    expect([heard("reasoning").join(""), heard("text").join("")]).toEqual([
      "Let me think.",
      "Hello there, dear reader.",
    ]);
    expect([heard("text").length > 1, deltas[0].path]).toEqual([true, "ai/turn[0]"]);
    expect((await engine.get(id)).output).toEqual(["Hello there, dear reader."]);
  });

  test("a trace has a span for each model call and each tool call", async () => {
    const spans = [];
    const engine = await open({ model: calling(REFUND), onTrace: (span) => spans.push(span) });
    await engine.run(looping({ refund: refunding([]) }));
    await engine.close();
    expect(spans.filter(({ kind }) => kind === "model" || kind === "tool")).toMatchObject([
      { kind: "model", path: "ai/turn[0]" },
      { kind: "tool", name: "refund" },
      { kind: "model", path: "ai/turn[1]" },
    ]);
  });

  test("each turn stores only the messages that it adds, and inspect gives all that was sent", async () => {
    const model = scriptedModel(({ turn }) => (turn < 5 ? { calls: [{ tool: "refund", args: REFUND.args }] } : "Done"));
    const engine = await open({ model });
    await engine.run(looping({ refund: refunding([]) }, {}, { system: "Be fair." }), {}, { id: "r" });
    const starts = (await eventsOf(engine, "r")).filter(({ type }) => type === "model.started");
    expect(starts.map(({ input }) => input.messages.length)).toEqual([1, 2, 2, 2, 2, 2]);
    const [{ sent }] = await engine.inspect("r", "ai/turn[5]");
    expect(sent).toMatchObject({ system: "Be fair.", tools: [{ name: "refund" }] });
    expect(sent.messages).toEqual(model.requests[5].messages.slice(1));
    expect((await pathsOf(engine, "r")).slice(0, 3)).toEqual(["ai/turn[0]", "ai/turn[0]/tool[0]", "ai/turn[1]"]);
  });

  test("a turn encodes and hashes only what is new in its conversation", async () => {
    const stringify = vi.spyOn(JSON, "stringify");
    onTestFinished(() => stringify.mockRestore());
    const encoded = async (rounds) => {
      const model = scriptedModel(({ turn }) => (turn < rounds ? { calls: [{ tool: "page" }] } : "Done"));
      const page = { inputSchema: z.object({}), execute: () => "Ω".repeat(500) };
      const loop = looping({ page }, {}, { prompt: "Ω".repeat(5000), stopWhen: stepCountIs(99) });
      // A scripted model makes text of each request.
      const quiet = { ...model, call: (request) => model.call({ ...request, messages: request.messages.slice(0, 1) }) };
      stringify.mockClear();
      expect((await (await open({ model: quiet })).run(loop)).output).toBe("Done");
      return stringify.mock.results.reduce((sum, { value = "" }) => sum + value.split("Ω").length - 1, 0);
    };
    const [two, three, twenty] = [await encoded(2), await encoded(3), await encoded(20)];
    expect(twenty - two).toBe(18 * (three - two));
  });

  test.each([
    [
      "replaces",
      (messages) => messages.with(2, { ...messages[2], content: [{ ...messages[2].content[0], output: CUT }] }),
    ],
    ["changes in place", (messages) => Object.assign(messages[2].content[0].output.value, CUT.value) && messages],
  ])("an earlier message that the code %s is recorded as it was sent", async (_how, change) => {
    const model = scriptedModel(({ turn }) => (turn < 4 ? { calls: [{ tool: "refund", args: REFUND.args }] } : "Done"));
    const engine = await open({ model });
    const prepareStep = ({ stepNumber, messages }) => (stepNumber < 3 ? {} : { messages: change(messages) });
    await engine.run(looping({ refund: refunding([]) }, {}, { prepareStep }), {}, { id: "r" });
    const starts = (await eventsOf(engine, "r")).filter(({ type }) => type === "model.started");
    expect(starts.map(({ input }) => input.shared)).toEqual([0, 1, 3, 2, 7]);
    const resultAt = async (turn) => (await engine.inspect("r", `ai/turn[${turn}]`))[0].sent.messages[2].content[0];
    expect([(await resultAt(2)).output.value, (await resultAt(4)).output]).toEqual([{ number: 1 }, CUT]);
  });

  test("a chat of one loop for each message stores its conversation once, and a fork reuses it", async () => {
    const chat = async (length) => {
      const model = scriptedModel(({ path }) => Array.from({ length: 100 }, (_, n) => `${path} ${n}`).join(" "));
      const store = project().path("runs.db");
      const chatting = code(async (flow) => {
        const messages = [];
        while (messages.length < 2 * length) {
          messages.push({ role: "user", content: "Go on" });
          messages.push(...(await generateText({ model: flow.model(), messages })).response.messages);
        }
      });
      const engine = await open({ model, store, workflows: [chatting] });
      await engine.run(chatting, {}, { id: "r" });
      const bytes = bytesOfJournal(store);
      const [{ sent }] = await engine.inspect("r", `ai@${length}/turn[0]`);
      expect(sent.messages).toEqual(model.requests.at(-1).messages);
      expect([(await engine.fork("r")).status, model.requests.length]).toEqual(["completed", length]);
      return bytes;
    };
    expect((await chat(100)) / (await chat(10))).toBeLessThan(12);
  });
});

test.each([
  ["an unknown provider", (flow) => flow.model("antropic/claude"), "bad_call", 'Did you mean "anthropic"?'],
  ["a misspelt option", (flow) => flow.model(GPT, { falback: GPT }), "bad_call", "fallback"],
  [
    "options for no tool",
    (flow) => flow.tools({ refund: refunding([]) }, { refnud: { wait: true } }),
    "bad_call",
    'Did you mean "refund"?',
  ],
  ["a misspelt gate", (flow) => flow.tools({ refund: refunding([]) }, { refund: { wiat: true } }), "bad_call", "wait"],
  ["a function for a tool", (flow) => flow.tools({ refund() {} }), "bad_call", "is not a tool"],
  [
    "tools without the flow's model",
    (flow) => flow.tools({ refund: refunding([]) }).refund.execute(REFUND.args, { toolCallId: "1" }),
    "bad_call",
    "Use flow.model",
  ],
  [
    "a loop that has a step's name",
    (flow) => flow.step("ai", () => 1).then(() => generateText({ model: flow.model(), prompt: "Hi" })),
    "bad_call",
    "names both a step and a loop",
  ],
  [
    "a loop inside a step",
    (flow, model = flow.model()) => flow.step("all", () => generateText({ model, prompt: "Hi" })),
    "nested_call",
    "flow.model was called inside a step",
  ],
])("%s fails the run, whatever the code catches", async (_what, use, code, words) => {
  const swallowing = async (flow) => {
    try {
      await use(flow);
    } catch {}
  };
  const { error } = await runCode(swallowing, { model: scriptedModel(["Hi"]) });
  expect(error).toMatchObject({ code, message: expect.stringContaining(words) });
});
