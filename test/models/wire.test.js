import { tool } from "holdfast";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { eventsOf, open } from "../support/engine.js";
import { KEY, MODELS, vendor } from "../support/vendor.js";

const add = tool({ description: "Add", input: z.object({ a: z.number(), b: z.number() }), run: ({ a, b }) => a + b });
const ask = (keys = {}) => ({ steps: { a: { prompt: "Hello", ...keys } } });
const TOTAL = { type: "object", properties: { total: { type: "number" } }, required: ["total"] };
const alwaysStreams = (model) => model.startsWith("anthropic");
const PNG = Buffer.from("89504e470d0a1a0a0000", "hex");
const PDF = Buffer.from("%PDF-1.7\n%%EOF\n");

describe.each(MODELS)("%s", (model) => {
  test.each([false, true])(
    "runs parallel tool calls to an answer, and sums the usage (streamed: %s)",
    async (streamed) => {
      const calls = [
        { name: "add", args: { a: 1, b: 2 } },
        { name: "add", args: { a: 3, b: 4 } },
      ];
      const usage = { input: 100, output: 7, cacheRead: 60 };
      const server = await vendor([
        { text: "Let me add.", calls, usage },
        { text: "They are 3 and 7.", usage },
      ]);
      const engine = await server.open({ model, tools: { add } });
      const deltas = [];
      if (streamed) engine.on((event) => event.type === "model.delta" && deltas.push(event.text), { deltas: true });

      const run = await engine.run(ask({ agent: { instructions: "Be exact.", tools: ["add"] } }));

      expect(run).toMatchObject({ output: "They are 3 and 7.", usage: { input: 200, output: 14, cacheRead: 120 } });
      expect(server.requests).toHaveLength(2);
      expect(server.requests[1]).toMatchObject({
        model: model.split("/")[1],
        stream: streamed || alwaysStreams(model),
        key: model.startsWith("ollama") ? undefined : KEY,
        system: "Be exact.",
        tools: [{ name: "add" }],
        messages: [{ text: "Hello" }, { text: "Let me add.", calls }, { results: [{ text: "3" }, { text: "7" }] }],
      });
      expect(JSON.stringify(server.requests[0].body)).not.toContain("temperature");
      expect(deltas).toEqual(streamed ? ["Let ", "me ", "add.", "They ", "are ", "3 ", "and ", "7."] : []);
      expect((await eventsOf(engine, run.id)).map(({ type }) => type)).not.toContain("model.delta");
    },
  );

  test("enforces a schema natively, but never at the cost of the tools", async () => {
    const server = await vendor(['{"total": 3}']);
    const engine = await server.open({ model, tools: { add } });
    expect((await engine.run(ask({ schema: TOTAL }))).output).toEqual({ total: 3 });
    expect((await engine.run(ask({ schema: TOTAL, tools: ["add"] }))).output).toEqual({ total: 3 });
    const [alone, withTools] = server.requests;
    expect(alone.schema).toMatchObject(TOTAL);
    expect(withTools.tools).toMatchObject([{ name: "add" }]);
    expect(withTools.schema !== undefined).toBe(/anthropic|openai/.test(model));
    expect(withTools.last.text).toContain(JSON.stringify(TOTAL));
  });

  test("takes schemas that strict mode does not: optional fields, lists and null", async () => {
    const server = await vendor(['{"total": 3}', "[1, 2]", "null"]);
    const engine = await server.open({ model });
    const optional = { ...TOTAL, properties: { ...TOTAL.properties, note: { type: "string" } } };
    expect((await engine.run(ask({ schema: optional }))).output).toEqual({ total: 3 });
    expect((await engine.run(ask({ schema: { type: "array", items: { type: "number" } } }))).output).toEqual([1, 2]);
    expect(await engine.run(ask({ schema: { ...TOTAL, type: ["object", "null"] } }))).toMatchObject({
      status: "completed",
      output: null,
    });
    expect(server.requests).toHaveLength(3);
  });

  test.each([undefined, TOTAL])("fails a reply that is cut off, with its text and its tokens", async (schema) => {
    const server = await vendor([{ text: '{"total": 3}', cutOff: true }]);
    const run = await (await server.open({ model })).run(ask({ schema }));
    expect(run).toMatchObject({ status: "failed", error: { code: "reply_cut_off" }, usage: { input: 10, output: 5 } });
    expect(run.error.message).toContain('{"total": 3}');
  });

  test("discards the text of a stream that stops short, and asks again", async () => {
    const server = await vendor([{ text: "The refund is not approved", stopAfter: 4 }, "Second try"]);
    const engine = await server.open({ model });
    let [shown, discarded] = ["", ""];
    const render = (event) => {
      if (event.type === "model.delta") shown += event.text;
      if (event.type === "model.discarded") [shown, discarded] = ["", shown];
    };
    engine.on(render, { deltas: true });
    expect((await engine.run(ask())).output).toBe("Second try");
    expect([shown, discarded]).toEqual(["Second try", expect.stringMatching(/^The refund/)]);
  });

  test.each([false, true])("reads a reply in the form that it comes in, whatever was asked (%s)", async (stream) => {
    const server = await vendor([{ text: "Either way", stream }]);
    const engine = await server.open({ model });
    if (!stream) engine.on(() => {}, { deltas: true });
    expect((await engine.run(ask())).output).toBe("Either way");
    expect(server.requests.map((request) => request.stream)).toEqual([!stream || alwaysStreams(model)]);
  });

  test.each([false, true])("reads a reply whose content type does not say its form (streamed: %s)", async (stream) => {
    const server = await vendor([{ text: "Either way", stream, type: "text/plain" }]);
    const engine = await server.open({ model });
    expect((await engine.run(ask())).output).toBe("Either way");
    engine.on(() => {}, { deltas: true });
    expect([(await engine.run(ask())).output, server.requests.length]).toEqual(["Either way", 2]);
  });

  test("says at once that a web page is not its API", async () => {
    const server = await vendor([{ stream: false, type: "text/html", edit: () => "<html>Sign in</html>" }]);
    const { error } = await (await server.open({ model })).run(ask());
    expect([error.message, server.requests.length]).toEqual([expect.stringMatching(/Check that the address/), 1]);
  });

  test.each([false, true])("never runs a tool on a number that has lost digits (streamed: %s)", async (stream) => {
    const id = "9007199254740993";
    const server = await vendor([
      { stream, calls: [{ name: "refund", args: { order: 777 } }], edit: (text) => text.replace("777", id) },
      { calls: [{ name: "refund", args: { order: id, cents: Number.MAX_SAFE_INTEGER } }] },
      "Done",
    ]);
    const refunded = [];
    const engine = await server.open({ model, tools: { refund: tool({ run: (args) => refunded.push(args) }) } });
    expect((await engine.run(ask({ tools: ["refund"] }))).output).toBe("Done");
    expect(refunded).toEqual([{ order: id, cents: Number.MAX_SAFE_INTEGER }]);
    expect(JSON.stringify(server.requests[1].body)).not.toContain("9007199254740992");
  });

  test.each([false, true])("runs a tool on a large number of few digits (streamed: %s)", async (stream) => {
    const server = await vendor([{ stream, calls: [{ name: "weigh", args: { atoms: 6.02214076e23 } }] }, "Done"]);
    const weighed = [];
    const engine = await server.open({ model, tools: { weigh: tool({ run: (args) => weighed.push(args) }) } });
    await engine.run(ask({ tools: ["weigh"] }));
    expect(weighed).toEqual([{ atoms: 6.02214076e23 }]);
  });

  test("is offered a tool whose input is a union, which still holds for its arguments", async () => {
    const input = z.discriminatedUnion("to", [
      z.object({ to: z.literal("card"), last4: z.string() }),
      z.object({ to: z.literal("bank"), iban: z.string() }),
    ]);
    const calls = ["card", "bank"].map((to) => ({ name: "pay", args: { to, iban: "NO93" } }));
    const server = await vendor([{ calls }, "Done"]);
    const engine = await server.open({ model, tools: { pay: tool({ input, run: () => "paid" }) } });
    expect((await engine.run(ask({ tools: ["pay"] }))).output).toBe("Done");
    expect(Object.keys(server.requests[0].tools[0].schema.properties)).toEqual(["to", "last4", "iban"]);
    expect(server.requests[1].last.results).toMatchObject([
      { text: expect.stringContaining("last4") },
      { text: "paid" },
    ]);
  });

  test("is told all of a schema: maps, bounds, mixed choices and bare lists", async () => {
    const totals = { type: "object", additionalProperties: { type: "integer", maximum: 500 } };
    const properties = { totals, size: { enum: [1, "all"] }, rest: { type: "array" } };
    const server = await vendor(["{}"]);
    const engine = await server.open({
      model,
      tools: { sum: tool({ input: { type: "object", properties }, run: () => 0 }) },
    });
    expect((await engine.run(ask({ tools: ["sum"] }))).status).toBe("completed");
    expect(server.requests[0].tools[0].schema).toMatchObject({ properties });
    await engine.run(ask({ schema: { type: "object", properties: { totals } } }));
    // Anthropic cannot enforce a map, so there it is in the prompt alone.
    expect(server.requests[1].schema?.properties).toEqual(model.startsWith("anthropic") ? undefined : { totals });
  });

  test("sends text that was cut in the middle of an emoji", async () => {
    const server = await vendor(["Hi"]);
    await (await server.open({ model })).run(ask({ prompt: `🙂 \\ud83d ${"🙂".slice(0, 1)}` }));
    expect(server.requests[0].last.text).toBe("🙂 \\ud83d \ufffd");
  });

  test("sends images and PDFs by what they are, not by their names", async () => {
    const server = await vendor(["Seen"]);
    const engine = await server.open({ model }, { "photo.jpg": PNG, "bill.pdf": PDF });
    expect((await engine.run(ask({ attach: ["photo.jpg", "bill.pdf"] }))).output).toBe("Seen");
    expect(server.requests[0].last.files).toEqual([
      { type: "image/png", data: PNG.toString("base64") },
      { type: "application/pdf", data: PDF.toString("base64") },
    ]);
  });

  test("is offered a tool with a dot in its name under one that it takes", async () => {
    const long = `billing.${"x".repeat(70)}`;
    const server = await vendor(({ turn, tools }) =>
      turn ? "Done" : { calls: tools.map(({ name }) => ({ name, args: { a: 1, b: 1 } })) },
    );
    const engine = await server.open({ model, tools: { "math.add": add, [long]: add } });
    expect((await engine.run(ask({ tools: ["math.add", long] }))).output).toBe("Done");
    expect(server.requests[1].last.results).toMatchObject([{ text: "2" }, { text: "2" }]);
  });
});

test.each(
  MODELS.filter((model) => !model.startsWith("openai/")).flatMap((model) => [
    [model, false],
    [model, true],
  ]),
)("%s gets its thinking back byte for byte after a park and a restart (streamed: %s)", async (model, streamed) => {
  const thinking = "  Überweisung — 41 000 €?\n\n\tYes. 🙂 ";
  const server = await vendor([{ thinking, calls: [{ name: "pay" }, { name: "pay" }] }, "Paid"]);
  const here = server.project();
  const options = {
    project: here.root,
    store: here.path("runs.db"),
    model,
    tools: { pay: tool({ wait: true, run: () => "ok" }) },
  };
  const first = await open(options);
  if (streamed) first.on(() => {}, { deltas: true });
  const { questions } = await first.run(ask({ tools: ["pay"] }));
  await first.close();

  const second = await open(options);
  await second.answer(questions[0].id, { action: "approve" });
  expect((await second.answer(questions[1].id, { action: "reject" })).output).toBe("Paid");
  expect(server.requests[1].messages[1]).toMatchObject({ thinking, signature: "sig+0/ü==" });
});

test("Anthropic's cache is marked at the system prompt and at the newest message, and its writes are counted", async () => {
  const usage = { input: 2000, cacheRead: 500, cacheWrite: 1400 };
  const server = await vendor([
    { calls: [{ name: "add", args: { a: 1, b: 2 } }], usage },
    { text: "3", usage },
  ]);
  const engine = await server.open({ model: MODELS[0], tools: { add } });
  const run = await engine.run(ask({ agent: { instructions: "Be exact.", tools: ["add"] } }));
  expect(run.usage).toEqual({ input: 4000, output: 10, cacheRead: 1000, cacheWrite: 2800 });
  const { system, messages } = server.requests[1].body;
  const marks = [system, ...messages.map(({ content }) => content)].map((blocks) => blocks.at(-1).cache_control?.type);
  expect(marks).toEqual(["ephemeral", undefined, undefined, "ephemeral"]);
});

test("an Anthropic model without native schemas is not forced into a tool call", async () => {
  const server = await vendor(['{"total": 3}']);
  const engine = await server.open({ model: "anthropic/claude-3-haiku-20240307" });
  const params = { thinking: { type: "enabled", budget_tokens: 8000 } };
  expect((await engine.run(ask({ schema: TOTAL, params }))).output).toEqual({ total: 3 });
  expect(server.requests[0].body.tools).toBeUndefined();
});

test("a long number in a reply keeps its digits, or fails its schema", async () => {
  const server = await vendor(['{"id": 12345678901234567891, "mass": 5.97e24}']);
  const engine = await server.open({ model: MODELS[1] });
  const schemaOf = (type) => ({ type: "object", properties: { id: { type } } });
  const { output } = await engine.run(ask({ schema: schemaOf("string") }));
  expect(output).toEqual({ id: "12345678901234567891", mass: 5.97e24 });
  expect((await engine.run(ask({ schema: schemaOf("integer") }))).error.code).toBe("bad_reply");
});

test("a schema does not keep a local model from its tools, though it is reached as openai/", async () => {
  const server = await vendor(['{"total": 3}']);
  await (await server.open({ model: "openai/gpt-oss-20b", tools: { add } })).run(
    ask({ schema: TOTAL, tools: ["add"] }),
  );
  expect(server.requests[0]).toMatchObject({ tools: [{ name: "add" }], schema: undefined });
});

test("the Responses API is told to leave a tool's optional arguments optional", async () => {
  const server = await vendor(["Hi"]);
  await (await server.open({ model: MODELS[2], tools: { add } })).run(ask({ tools: ["add"] }));
  expect(server.requests[0].body.tools).toMatchObject([{ name: "add", strict: false }]);
});

test.each([
  [MODELS[3], "STOP", "MALFORMED_RESPONSE", "bad_reply"],
  [MODELS[3], "STOP", "A_REASON_OF_NEXT_YEAR", "bad_reply"],
  [MODELS[3], "STOP", "OTHER", "bad_reply"],
  [MODELS[3], "STOP", "RECITATION", "reply_refused"],
  [MODELS[0], "end_turn", "pause_turn", "bad_reply"],
  [MODELS[0], "end_turn", "refusal", "reply_refused"],
  [MODELS[0], "end_turn", "model_context_window_exceeded", "reply_cut_off"],
  [MODELS[4], "stop", "insufficient_system_resource", "bad_reply"],
  [MODELS[4], "stop", "max_tokens", "reply_cut_off"],
  [MODELS[4], "stop", "eos", undefined],
])("%s, ending not with %s but %s, gives the error %s", async (model, usual, reason, code) => {
  const server = await vendor([{ text: "Refund it", edit: (text) => text.replace(`"${usual}"`, `"${reason}"`) }]);
  const run = await (await server.open({ model })).run(ask());
  expect([run.status, run.error?.code]).toEqual([code ? "failed" : "completed", code]);
});

test.each([
  ["xAI's reasoning", { total_tokens: 115 }, { output: 105 }],
  ["OpenRouter's cache writes", { prompt_tokens_details: { cache_write_tokens: 8 } }, { output: 5, cacheWrite: 8 }],
])("usage includes %s", async (_name, counts, usage) => {
  const edit = (text) =>
    JSON.stringify(JSON.parse(text, (key, value) => (key === "usage" ? { ...value, ...counts } : value)));
  const server = await vendor([{ text: "Hi", edit }]);
  expect((await (await server.open({ model: MODELS[4] })).run(ask())).usage).toMatchObject({ input: 10, ...usage });
});

test("a choice needs no index, and a field that a reply does need is named", async () => {
  const bodies = ['{"choices": [{"message": {"content": "Hi"}}]}', '{"choices": [{"text": "Hi"}]}'];
  const server = await vendor(bodies.map((body) => ({ edit: () => body })));
  const engine = await server.open({ model: "openai/gpt-4.1" });
  expect((await engine.run(ask())).output).toBe("Hi");
  expect((await engine.run(ask())).error.message).toContain('"choices.0.message" is missing');
});
