import { tool } from "holdfast";
import { expect, test } from "vitest";
import { eventsOf, open } from "../support/engine.js";
import { MODELS, vendor } from "../support/vendor.js";

const ask = (keys = {}) => ({ steps: { a: { prompt: "Hello", ...keys } } });
const warningsOf = async (engine, { id }) => (await eventsOf(engine, id)).filter(({ type }) => type === "warning");

test.each(MODELS.filter((model) => !model.startsWith("google")))(
  "params reach %s as written, a step's over its agent's",
  async (model) => {
    const server = await vendor(["Hi"]);
    const agent = { params: { seed: 1, novel: { kept: [1, null], changed: "agent" } } };
    await (await server.open({ model })).run(ask({ agent, params: { novel: { changed: "step" }, top_k: 3 } }));
    expect(server.requests[0].body).toMatchObject({ seed: 1, top_k: 3, novel: { kept: [1, null], changed: "step" } });
  },
);

test("temperature and max_tokens go under each vendor's own names, beside params", async () => {
  const server = await vendor(["Hi"]);
  const engine = await server.open();
  const generationConfig = { thinkingConfig: { thinkingBudget: 0 } };
  await engine.run(ask({ model: MODELS[3], temperature: 0, max_tokens: 99, params: { generationConfig } }));
  await engine.run(ask({ model: MODELS[0], temperature: 0, max_tokens: 99 }));
  expect(server.requests.map(({ body }) => body)).toMatchObject([
    { generationConfig: { temperature: 0, maxOutputTokens: 99, ...generationConfig } },
    { temperature: 0, max_tokens: 99 },
  ]);
});

test("params that change what is asked are refused, all in one problem", async () => {
  const params = {
    model: "x",
    seed: 1,
    messages: [],
    System: "x",
    tool_choice: "none",
    generationConfig: { responseSchema: {} },
  };
  const { problems } = await (await open()).check(ask({ params }));
  expect(problems).toMatchObject([{ code: "reserved_param" }]);
  expect(problems[0].message).toContain(
    '"model", "messages", "System", "tool_choice", "generationConfig.responseSchema"',
  );
});

test("a model's name is sent whole, and never parsed for options", async () => {
  const server = await vendor(["Hi"]);
  await (await server.open({ model: "ollama/hf.co/org/gpt-oss:20b-high" })).run(ask());
  expect(server.requests[0].body).toEqual({
    model: "hf.co/org/gpt-oss:20b-high",
    messages: [{ role: "user", content: "Hello" }],
  });
});

test.each([{ temperature: 0.2 }, { params: { temperature: 0.2 } }])(
  "no temperature goes with Anthropic's thinking: %j",
  async (keys) => {
    const server = await vendor(["Hi"]);
    const engine = await server.open({ model: MODELS[0] });
    const thinking = { type: "enabled", budget_tokens: 2000 };
    const run = await engine.run(ask({ agent: { params: { thinking } }, ...keys }));
    expect([run.output, server.requests[0].body.thinking]).toEqual(["Hi", thinking]);
    expect(await warningsOf(engine, run)).toMatchObject([{ code: "param_dropped" }]);
  },
);

test.each([
  [
    "openai/gpt-4.1",
    { temperature: 0.2 },
    "Unsupported value: 'temperature' does not support 0.2",
    { temperature: undefined },
  ],
  [
    MODELS[0],
    { params: { temperature: 0.2 } },
    "`temperature` is deprecated for this model.",
    { temperature: undefined },
  ],
  [
    "openai/gpt-4.1",
    { params: { max_tokens: 50 } },
    "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
    { max_tokens: undefined, max_completion_tokens: 50 },
  ],
  [MODELS[0], {}, "max_tokens: 64000 > 8192, which is the maximum for claude-x-20241022", { max_tokens: 8192 }],
  [
    "ollama/x",
    { schema: { type: "object" } },
    "This response_format type is unavailable now",
    { response_format: undefined },
  ],
])("%s with %j is adapted once when it says %j", async (model, keys, message, after) => {
  const server = await vendor([{ status: 400, message }, { calls: [{ name: "look" }] }, "{}"]);
  const engine = await server.open({ model, tools: { look: tool({ run: () => 1 }) } });
  const run = await engine.run(ask({ ...keys, ...(!keys.schema && { tools: ["look"] }) }));
  expect(run.status).toBe("completed");
  const seen = server.requests.map(({ body }) => Object.fromEntries(Object.keys(after).map((key) => [key, body[key]])));
  expect(seen).toEqual([expect.not.objectContaining(after), after, after]);
  expect(await warningsOf(engine, run)).toMatchObject([
    { code: "request_adapted", message: expect.stringContaining(message.slice(0, 20)) },
  ]);
});

test("a 400 that the adaptation does not cure is not retried again", async () => {
  const server = await vendor([{ status: 400, message: "temperature is out of range" }]);
  const run = await (await server.open({ model: MODELS[1] })).run(ask({ temperature: 9, retry: 3 }));
  expect([run.error.code, server.requests.length]).toEqual(["request_refused", 2]);
});

test("a model that may not be streamed is asked whole, and its listener still hears the text", async () => {
  const server = await vendor([
    { status: 400, message: "Your organization must be verified to stream this model." },
    "Hi there",
  ]);
  const engine = await server.open({ model: MODELS[1] });
  const deltas = [];
  engine.on((event) => event.type === "model.delta" && deltas.push(event.text), { deltas: true });
  await engine.run(ask());
  expect([deltas, server.requests.map(({ stream }) => stream)]).toEqual([["Hi there"], [true, false]]);
});
