import { tool } from "holdfast";
import { expect, onTestFinished, test, vi } from "vitest";
import { eventsOf, open } from "../support/engine.js";
import { project } from "../support/project.js";
import { KEY, vendor } from "../support/vendor.js";

const TOTAL = { type: "object", properties: { total: { type: "number" } }, required: ["total"] };
const tools = { look: tool({ run: () => 3 }) };
const ask = (keys = {}) => ({ steps: { a: { prompt: "Hello", tools: ["look"], ...keys } } });
const apisOf = ({ requests }) => requests.map(({ url }) => (url.includes("/responses") ? "responses" : "chat"));

const NO_TOOLS = {
  status: 400,
  message:
    "Function tools with reasoning_effort are not supported for gpt-6.1-sol in /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
};
const twoTurns = ({ turn }) => (turn ? '{"total": 3}' : { thinking: "Look first.", calls: [{ name: "look" }] });
const refusingChat = (refusal) => (request) => (request.url.includes("/responses") ? twoTurns(request) : refusal);

/** An engine that believes that it calls the vendors' own hosts. Every request goes to `server`. */
function atVendor(server, model) {
  const { fetch } = globalThis;
  vi.stubGlobal("fetch", (url, init) => fetch(server.url + new URL(url).pathname, init));
  onTestFinished(() => vi.unstubAllGlobals());
  const env = `OPENAI_API_KEY=${KEY}\nAZURE_OPENAI_API_KEY=${KEY}\nAZURE_OPENAI_ENDPOINT=https://shop.openai.azure.com`;
  return open({ project: project({ ".env": env }).root, model, tools });
}

test.each([
  ["openai/gpt-6.1-sol", "responses"],
  ["openai/gpt-5.4-mini", "responses"],
  ["openai/gpt-12", "responses"],
  ["azure/gpt-6-luna", "responses"],
  ["openai/gpt-4.1", "chat"],
  ["azure/gpt-35-turbo", "chat"],
  ["azure/DeepSeek-R1", "chat"],
])("at its vendor's own address, %s is called in %s from the start", async (model, api) => {
  const server = await vendor(["Hi"]);
  expect((await (await atVendor(server, model)).run(ask())).output).toBe("Hi");
  expect(apisOf(server)).toEqual([api]);
});

test("a model that Responses does not have is called in Chat Completions", async () => {
  const message = "The requested model 'gpt-6-search-api' is not supported with the Responses API.";
  const server = await vendor([{ status: 400, message }, "Hi"]);
  expect((await (await atVendor(server, "openai/gpt-6-search-api")).run(ask())).output).toBe("Hi");
  expect(apisOf(server)).toEqual(["responses", "chat"]);
});

test("a server at OPENAI_BASE_URL is called in Chat Completions, whatever its model's name", async () => {
  const server = await vendor([{ calls: [{ name: "look" }] }, "Done"]);
  const engine = await server.open({ model: "openai/gpt-6.1-sol", tools });
  expect((await engine.run(ask({ params: { seed: 1 } }))).output).toBe("Done");
  expect([apisOf(server), server.requests[1].body.seed]).toEqual([["chat", "chat"], 1]);
});

test.each([
  NO_TOOLS,
  { status: 404, message: "This model is only supported in v1/responses and not in v1/chat/completions." },
  { status: 400, message: "The chatCompletion operation does not work with the specified model, gpt-5.3-codex." },
])("a deployment that says $message moves to Responses once, with its thinking and schema", async (refusal) => {
  const server = await vendor(refusingChat(refusal));
  const env = `AZURE_OPENAI_ENDPOINT=${server.url}/openai/deployments/prod?api-version=1\nAZURE_OPENAI_API_KEY=${KEY}`;
  const engine = await server.open({ model: "azure/any", tools }, { ".env": env });
  expect((await engine.run(ask({ schema: TOTAL }))).output).toEqual({ total: 3 });
  expect(apisOf(server)).toEqual(["chat", "responses", "responses"]);
  expect(server.requests[2]).toMatchObject({
    url: "/openai/v1/responses",
    key: KEY,
    model: "prod",
    schema: TOTAL,
    body: { store: false, include: ["reasoning.encrypted_content"] },
    messages: [{}, { thinking: "Look first.", signature: "sig+1/ü==" }, {}],
  });
});

test("a gateway that has no Responses is reported in its own first words", async () => {
  const server = await vendor([NO_TOOLS, { status: 404, message: "Not Found" }]);
  const { error } = await (await server.open({ model: "openai/gpt-6.1-sol", tools })).run(ask());
  expect(error).toMatchObject({ code: "request_refused", message: expect.stringContaining("Function tools") });
});

test("params that were written for Chat Completions hold in Responses", async () => {
  const server = await vendor(["{}"]);
  const engine = await atVendor(server, "openai/gpt-6.1-sol");
  const params = {
    reasoning_effort: "high",
    reasoning: { summary: "auto" },
    verbosity: "low",
    max_completion_tokens: 900,
    seed: 1,
  };
  const { id } = await engine.run(ask({ params, schema: { type: "object" } }));
  const { model, input, tools, store, include, ...sent } = server.requests[0].body;
  expect(sent).toEqual({
    reasoning: { effort: "high", summary: "auto" },
    text: { verbosity: "low", format: expect.objectContaining({ type: "json_schema" }) },
    max_output_tokens: 900,
  });
  expect((await eventsOf(engine, id)).filter(({ code }) => code === "param_dropped")).toMatchObject([
    { message: expect.stringContaining('"seed"') },
  ]);
});

test("a conversation that began in Chat Completions goes on in Responses", async () => {
  const server = await vendor([{ text: "Looking.", calls: [{ name: "look" }] }, NO_TOOLS, "Done"]);
  expect((await (await server.open({ model: "openai/gpt-6.1-sol", tools })).run(ask())).output).toBe("Done");
  expect(apisOf(server)).toEqual(["chat", "chat", "responses"]);
  expect(server.requests[2].messages).toMatchObject([{}, { text: "Looking." }, { results: [{ text: "3" }] }]);
});
