import { once } from "node:events";
import { createServer } from "node:net";
import { setTimeout as delay } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { eventsOf, latch } from "../support/engine.js";
import { eventually, project } from "../support/project.js";
import { KEY, MODELS, vendor } from "../support/vendor.js";

const ask = (keys = {}) => ({ steps: { a: { prompt: "Hello", ...keys } } });
const AT_ONCE = { "retry-after-ms": "1" };
const codesOf = async (engine, { id }) =>
  (await eventsOf(engine, id)).flatMap((event) => (event.type === "warning" ? event.code : []));

test.each(MODELS)("%s is tried again after a passing failure", async (model) => {
  const busy = (status) => ({ status, message: "Busy", headers: AT_ONCE });
  const server = await vendor([busy(429), busy(500), busy(529), "Hi"]);
  const engine = await server.open({ model });
  const run = await engine.run(ask());
  expect([run.output, await codesOf(engine, run)]).toEqual(["Hi", Array(3).fill("model_retried")]);
});

test.each([
  ["OpenRouter's 402 that names a wait", { status: 402, message: "In-flight budget reached" }],
  ["Groq's full flex tier", { status: 498, message: "Capacity exceeded" }],
  [
    "a tool call that Groq could not read",
    { status: 400, message: "Failed to call a function", code: "tool_use_failed" },
  ],
  ["OpenRouter's error under status 200", { status: 200, message: "Provider returned error", code: 502 }],
])("%s is a passing failure", async (_name, reply) => {
  const server = await vendor([{ ...reply, headers: AT_ONCE }, "Hi"]);
  expect((await (await server.open({ model: MODELS[4] })).run(ask())).output).toBe("Hi");
});

const anthropicError = (type) => ({ type: "error", error: { type, message: "No" } });
const responseFailed = (code) => ({
  type: "response.failed",
  sequence_number: 9,
  response: { error: { code, message: "No" } },
});

test.each(
  [
    [MODELS[0], anthropicError("overloaded_error"), "model_unavailable"],
    [MODELS[0], anthropicError("timeout_error"), "model_unavailable"],
    [MODELS[0], anthropicError("rate_limit_error"), "rate_limited"],
    [MODELS[0], anthropicError("billing_error"), "quota_spent"],
    [MODELS[0], anthropicError("invalid_request_error"), "request_refused"],
    [MODELS[1], { error: { type: "server_error", message: "No" } }, "model_unavailable"],
    [MODELS[2], responseFailed("server_error"), "model_unavailable"],
    [MODELS[2], responseFailed("rate_limit_exceeded"), "rate_limited"],
    [MODELS[2], responseFailed("invalid_prompt"), "request_refused"],
    [MODELS[3], { error: { code: 503, status: "UNAVAILABLE", message: "No" } }, "model_unavailable"],
    [MODELS[4], { error: { code: 502, message: "No" } }, "model_unavailable"],
  ].flatMap((row) => [0, 4].map((stopAfter) => [...row, stopAfter])),
)("%s, ending a stream with %j, fails with %s (after %i events)", async (model, failure, code, stopAfter) => {
  const server = await vendor([{ text: "The refund is not approved", stream: true, stopAfter, failure }]);
  const providers = { [model.split("/")[0]]: { retries: 0 } };
  const run = await (await server.open({ model }, { "holdfast.yaml": { providers } })).run(ask());
  expect(run.error).toMatchObject({ code, message: expect.stringContaining(": No.") });
});

test("a server's own advice on trying again is followed", async () => {
  const advising = (status, advice) => ({ status, message: "No", headers: { ...AT_ONCE, "x-should-retry": advice } });
  const server = await vendor([advising(400, "true"), advising(500, "false"), "Hi"]);
  const run = await (await server.open({ model: MODELS[0] })).run(ask());
  expect([run.error.code, server.requests.length]).toEqual(["model_failed", 2]);
});

test("a response that failed under status 200 is tried again", async () => {
  const body = { id: "resp_1", status: "failed", output: [], error: { code: "server_error", message: "No" } };
  const server = await vendor([{ status: 200, body, headers: AT_ONCE }, "Hi"]);
  expect((await (await server.open({ model: MODELS[2] })).run(ask())).output).toBe("Hi");
});

test("there is one retry layer: four requests in all", async () => {
  const server = await vendor([{ status: 503, message: "Busy", headers: AT_ONCE }]);
  const run = await (await server.open({ model: MODELS[0] })).run(ask());
  expect([run.error.code, server.requests.length]).toEqual(["model_unavailable", 4]);
});

test("no request comes before Retry-After has passed", async () => {
  const times = [];
  const server = await vendor(() =>
    times.push(performance.now()) > 1 ? "Hi" : { status: 429, message: "Slow", headers: { "retry-after": "1" } },
  );
  expect((await (await server.open({ model: MODELS[1] })).run(ask())).output).toBe("Hi");
  expect(times[1] - times[0]).toBeGreaterThan(990);
});

test.each([
  { headers: { "retry-after": "3600" } },
  { headers: { "retry-after": new Date(Date.now() + 7_200_000).toUTCString() } },
  { body: { error: { code: 429, message: "Slow", status: "RESOURCE_EXHAUSTED", details: [{ retryDelay: "3600s" }] } } },
])("a wait of hours is reported, not sat out: %j", async (reply) => {
  const server = await vendor([{ status: 429, message: "Slow", ...reply }]);
  const { error } = await (await server.open({ model: MODELS[3] })).run(ask());
  expect([error.code, server.requests.length]).toEqual(["rate_limited", 1]);
  expect(error.message).toMatch(/asks for a wait of \dh/);
});

test.each([
  [MODELS[1], 429, "You exceeded your current quota", "insufficient_quota", "quota_spent", "has spent its quota"],
  [MODELS[0], 400, "Your credit balance is too low", undefined, "quota_spent", "has spent its quota"],
  [MODELS[0], 429, "Monthly threshold", "enforced_spend_limit_reached", "quota_spent", "has spent its quota"],
  [MODELS[4], 410, "This model is retired", undefined, "unknown_model", "retired"],
  [MODELS[4], 402, "Payment required", undefined, "quota_spent", "has spent its quota"],
  [MODELS[1], 401, `Incorrect API key provided: ${KEY}`, "invalid_api_key", "bad_key", "Check OPENAI_API_KEY"],
  [MODELS[3], 400, "API key not valid. Please pass a valid API key.", undefined, "bad_key", "Check GOOGLE_API_KEY"],
  [MODELS[4], 404, 'model "qwen3" not found,\ntry pulling it first', undefined, "unknown_model", "try pulling it"],
  [MODELS[0], 400, "prompt is too long: 300000 tokens > 200000 maximum", undefined, "context_overflow", "Send less"],
  [MODELS[0], 413, "Request exceeds the maximum size", "request_too_large", "context_overflow", "Send less"],
  [MODELS[4], 500, "no user query found in messages", undefined, "context_overflow", "Send less"],
  [MODELS[4], 403, "This model requires moderation and your input was flagged", 403, "request_refused", "flagged"],
  [MODELS[4], 403, "Request blocked by a guardrail", 403, "request_refused", "guardrail"],
  [MODELS[4], 400, "Access is blocked", "blocked_api_access", "quota_spent", "has spent its quota"],
])("%s with HTTP %i %j fails at once, in one line", async (model, status, message, code, expected, says) => {
  const server = await vendor([{ status, message, code }]);
  const engine = await server.open({ model });
  const run = await engine.run(ask({ retry: 2 }));
  expect([run.error.code, server.requests.length]).toEqual([expected, 1]);
  expect(run.error.message).toContain(says);
  expect(run.error.message).not.toContain("\n");
  expect(JSON.stringify(await eventsOf(engine, run.id))).not.toContain(KEY);
});

test("a key is not carried to where a redirect points", async () => {
  const other = await vendor(["Hi"]);
  const server = await vendor([{ status: 307, message: "Moved", headers: { location: `${other.url}/v1/messages` } }]);
  const run = await (await server.open({ model: MODELS[0] })).run(ask());
  expect([run.error.message, other.requests]).toEqual([expect.stringContaining("HTTP 307"), []]);
});

test("a fallback of another vendor takes over in the middle of a conversation, and the record says so", async () => {
  const server = await vendor(({ model, turn }) => {
    if (turn === 0) return { calls: [{ name: "nothing" }] };
    return model.startsWith("gemini") ? "From Gemini" : { status: 503, message: "Down", headers: AT_ONCE };
  });
  const engine = await server.open();
  const run = await engine.run(ask({ model: MODELS[0], fallback: [MODELS[1], MODELS[3]] }));
  expect(run.output).toBe("From Gemini");
  expect((await codesOf(engine, run)).filter((code) => code === "model_fallback")).toHaveLength(2);
  expect(JSON.stringify((await eventsOf(engine, run.id)).findLast(({ type }) => type === "model.finished"))).toContain(
    MODELS[3],
  );
});

const DOWN = { status: 402, message: "Spent" };

test.each([
  [MODELS[0], "functions.look:0"],
  [MODELS[1], `chatcmpl-tool-${"a".repeat(32)}`],
])("%s takes over a conversation that has the call id %s", async (fallback, id) => {
  const server = await vendor(({ model, turn }) =>
    turn === 0
      ? {
          calls: [
            { id, name: "look" },
            { id: `${id}1`, name: "look" },
          ],
        }
      : model === "qwen3"
        ? DOWN
        : "Done",
  );
  expect((await (await server.open()).run(ask({ model: MODELS[4], fallback }))).output).toBe("Done");
  expect(server.requests[1].messages[1].calls[0].id).toBe(id);
});

test("a server that takes only ids of nine letters and digits gets them", async () => {
  const server = await vendor(({ turn, messages }) => {
    if (turn === 0) return { calls: [{ id: "toolu_01", name: "look" }] };
    const message = "Tool call id was toolu_01 but must be a-z, A-Z, 0-9, with a length of 9.";
    return /^[a-z0-9]{9}$/i.test(messages[1].calls[0].id) ? "Done" : { status: 400, message };
  });
  expect((await (await server.open({ model: MODELS[4] })).run(ask())).output).toBe("Done");
});

test("a fallback is not lost to params that were written for another vendor, and keeps those that it takes", async () => {
  const server = await vendor(({ model, body }) => {
    if (model.startsWith("claude")) return DOWN;
    return body.top_k ? { status: 400, message: "Unrecognized request argument supplied: top_k" } : `${body.top_p}`;
  });
  const engine = await server.open();
  const params = { top_k: 5, top_p: 0.5 };
  expect((await engine.run(ask({ model: MODELS[0], fallback: MODELS[1], params }))).output).toBe("0.5");
  expect((await engine.run(ask({ model: MODELS[1], params }))).error.code).toBe("request_refused");
});

test("a fallback does not hide a bad key, and when all fail the error names each", async () => {
  const server = await vendor([
    { status: 401, message: "No" },
    { status: 402, message: "Spent" },
  ]);
  const engine = await server.open();
  const workflow = ask({ model: MODELS[0], fallback: MODELS[1] });
  expect([(await engine.run(workflow)).error.code, server.requests.length]).toEqual(["bad_key", 1]);
  expect((await engine.run(workflow)).error.message).toMatch(/^anthropic\/.* Then openai\//);
});

test("a fallback that has no key is refused before the run starts", async () => {
  const engine = await (await vendor(["Hi"])).open(
    {},
    { "holdfast.yaml": { providers: { groq: { base_url: "http://127.0.0.1:1" } } } },
  );
  await expect(engine.run(ask({ model: MODELS[0], fallback: "groq/x" }))).rejects.toMatchObject({
    code: "missing_key",
  });
});

test("a cancel closes the model's connection", async () => {
  const server = await vendor(() => latch());
  const engine = await server.open({ model: MODELS[0] });
  const { id } = await engine.start(ask());
  const { closed } = await eventually(() => server.requests[0]);
  expect((await engine.cancel(id)).status).toBe("cancelled");
  await closed;
});

test("a slow model outlasts the header timeout of Node's fetch, and meets only its provider's", async () => {
  const server = await vendor(async ({ model }) => (model === "slow" ? delay(2500, "At last") : latch()));
  const providers = { local: { base_url: server.url }, hasty: { base_url: server.url, timeout: "100ms" } };
  // The process's own limit is lowered from 300 s, so that the test need not wait it out.
  const here = project({
    "holdfast.yaml": { providers },
    "flow.json": {
      functions: "tools.mjs",
      steps: {
        lower: { call: "lower" },
        slow: { after: "lower", prompt: "Hi", model: "local/slow" },
        stuck: { after: "lower", prompt: "Hi", model: "hasty/stuck", on_error: "continue" },
      },
      output: ["${steps.slow}", "${errors.stuck.code}"],
    },
    "tools.mjs": `export function lower() {
      const [key] = [Symbol.for("undici.globalDispatcher.1"), new Headers()];
      globalThis[key] = new globalThis[key].constructor({ headersTimeout: 100 });
    }`,
  });
  expect((await here.json("run", "flow.json")).json.output).toEqual(["At last", "model_timeout"]);
});

test.each(MODELS)("the command says in one line that %s has no key, or cannot be reached", async (model) => {
  const server = createServer((socket) => socket.destroy());
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close());
  const base_url = `http://127.0.0.1:${server.address().port}`;
  const [provider] = model.split("/");
  const variable = `${provider.replace("-responses", "").toUpperCase()}_API_KEY`;
  const here = project({
    "flow.json": ask({ model }),
    "holdfast.yaml": { providers: { [provider]: { base_url, retries: 0 } } },
  });

  if (provider !== "ollama") {
    const stderr = `error ${model} needs a key. Set ${variable} in the environment or in .env.\n`;
    expect(await here.holdfast("run", "flow.json")).toMatchObject({ code: 2, stderr });
  }
  const { code, json } = await here.write({ ".env": `${variable}=${KEY}` }).json("run", "flow.json");
  expect([code, json.error.code]).toEqual([1, "model_unreachable"]);
  expect(json.error.message).toMatch(new RegExp(`^${model} cannot be reached at ${base_url}: .* Check the address.*$`));
});
