import { text } from "node:stream/consumers";
import { scriptedModel } from "holdfast/testing";
import { describe, expect, test } from "vitest";
import { listen } from "../server/support.js";
import { filesOf, runTranscripts } from "../support/docs.js";
import { open } from "../support/engine.js";
import { project } from "../support/project.js";
import { samplesOf } from "./metrics-contract.js";

const USAGE = { prompt_tokens: 1000, completion_tokens: 200, total_tokens: 1200 };
const PRICES = { "lab/big": { input: 100, output: 500 }, "lab/small": { input: 10, output: 50, cacheRead: 1 } };
const asking = (keys, more) => ({ name: "ask", steps: { a: { prompt: "Hi", model: "lab/big", ...keys } }, ...more });

/** A Chat Completions server, whose model `down` always fails. */
async function lab(settings = { prices: PRICES }, usage = USAGE) {
  const asked = [];
  const base_url = await listen(async (request, response) => {
    const { model, stream } = JSON.parse(await text(request));
    asked.push(model);
    if (model === "down") return response.writeHead(500).end("{}");
    const choice = {
      index: 0,
      [stream ? "delta" : "message"]: { role: "assistant", content: "Hello." },
      finish_reason: "stop",
    };
    const reply = JSON.stringify({ id: "1", choices: [choice], usage: usage ?? undefined });
    response.writeHead(200, { "content-type": stream ? "text/event-stream" : "application/json" });
    response.end(stream ? `data: ${reply}\n\ndata: [DONE]\n\n` : reply);
  });
  const providers = { lab: { base_url, api_key: "unused", retries: 0 } };
  const home = project({ "workflows/ask.yaml": asking() });
  const restart = (now = settings) => {
    home.write({ "holdfast.yaml": { providers, ...now } });
    return open({ project: home.root, store: undefined });
  };
  return { asked, providers, home, restart, engine: await restart() };
}

test("a call's cost is recorded with it, summed for the run, and not changed by a later price", async () => {
  const { engine, restart, home } = await lab();
  const { text: metrics } = await engine.metrics();
  const run = await engine.run({ name: "ask", steps: { a: { each: [1, 2, 3], steps: asking().steps } } });
  expect([run.cost, run.usage]).toEqual([0.6, { input: 3000, output: 600, cacheRead: 0, cacheWrite: 0 }]);
  expect((await engine.inspect(run.id, "a[0]"))[0].usage.cost).toBe(0.2);
  expect(samplesOf(await metrics())['cost_total{workflow="ask",model="lab/big"}']).toBeCloseTo(0.6);
  const later = await restart({ prices: { "lab/big": { input: 1, output: 1 } } });
  expect([(await later.get(run.id)).cost, (await later.list())[0].cost, (await later.fork(run.id)).cost]).toEqual([
    0.6, 0.6, 0,
  ]);
  expect((await home.holdfast("show", run.id)).stdout).toContain("3000 tokens in, 600 out, cost 0.6");
});

test("the example of docs/guides/cost.md runs as shown", async () => {
  const files = filesOf("docs/guides/cost.md");
  const anthropic = { ...(await lab()).providers.lab, type: "openai-compatible" };
  files["holdfast.yaml"] += `providers: ${JSON.stringify({ anthropic })}`;
  expect(await runTranscripts("docs/guides/cost.md", project(files))).toBe(2);
});

test("a fallback and cached tokens have their own prices", async () => {
  const { engine } = await lab(undefined, { ...USAGE, prompt_tokens_details: { cached_tokens: 900 } });
  expect((await engine.run(asking({ model: "lab/down", fallback: ["lab/small"] }))).cost).toBe(0.0119);
  expect((await engine.run(asking())).cost).toBe(0.2);
});

test("one call with no price, or with no usage, makes the run's cost unknown and not zero", async () => {
  const { engine, home } = await lab();
  const run = await engine.run({ steps: { ...asking().steps, b: { prompt: "${steps.a}", model: "lab/other" } } });
  expect(run.cost).toBeNull();
  expect((await home.holdfast("show", run.id)).stdout).toMatch(/cost unknown\n.*cost 0\.2.*cost unknown/s);
  expect((await (await lab(undefined, null)).engine.run(asking())).cost).toBeNull();
  expect((await engine.run({ steps: { a: { value: 1 } } })).cost).toBe(0);
});

test.each([
  [{ cost: 0.95 }, {}, 0.95],
  [{ cost: 0 }, {}, 0],
  [{ cost: 0.05, is_byok: true, cost_details: { upstream_inference_cost: 1 } }, {}, 1.05],
  [{ cost: 0.05, is_byok: true }, {}, null],
  [{ cost: 0.95 }, { prices: PRICES }, 0.2],
])("a provider that reports %j, under the settings %j, costs %j, streamed or not", async (reported, settings, cost) => {
  const { engine } = await lab(settings, { ...USAGE, ...reported });
  expect((await engine.run(asking())).cost).toBe(cost);
  engine.streamReplies();
  expect((await engine.run(asking())).cost).toBe(cost);
});

describe("limits.cost", () => {
  const limits = { cost: 0.5 };

  test("refuses to start a run whose model or fallback has no price, also in a sub-workflow", async () => {
    const { engine, asked, home } = await lab();
    home.write({ "workflows/inner.yaml": { steps: asking({ model: "lab/other" }).steps } });
    for (const workflow of [
      asking({ model: "lab/other" }),
      asking({ fallback: ["lab/other"] }),
      { steps: { a: { workflow: "inner" } } },
    ])
      await expect(engine.run({ ...workflow, limits })).rejects.toMatchObject({
        code: "no_price",
        message: expect.stringContaining("lab/other"),
      });
    expect([asked, await engine.list()]).toEqual([[], []]);
  });

  test("fails a queued run before the call if its worker has no price, and it goes on once there is one", async () => {
    const { engine, asked, restart } = await lab({ limits });
    await engine.start(asking(), {}, { id: "r", detach: true });
    expect([(await engine.resume("r")).error.code, asked]).toEqual(["no_price", []]);
    expect(await (await restart({ limits, prices: PRICES })).resume("r")).toMatchObject({
      status: "completed",
      cost: 0.2,
    });
  });

  test("holds fifty concurrent calls to one over the limit, and the run goes on when it is raised", async () => {
    const { engine, asked, restart } = await lab({ limits, prices: PRICES });
    const each = Array.from({ length: 50 }, (_, n) => n);
    const run = await engine.run({ steps: { a: { each, concurrency: 50, steps: asking().steps } } });
    expect([run.error.code, run.cost, asked.length]).toEqual(["limit_cost", 0.6, 3]);
    const raised = await restart({ limits: { cost: 10.1 }, prices: PRICES });
    expect([(await raised.resume(run.id)).cost, asked.length]).toEqual([10, 50]);
  });

  test("is held against an estimate if the server reports no usage", async () => {
    const { engine, asked } = await lab({ limits: { cost: 0.001 }, prices: PRICES }, null);
    const run = await engine.run({ steps: { ...asking().steps, b: { prompt: "${steps.a}", model: "lab/big" } } });
    expect([run.error.code, asked.length]).toEqual(["limit_cost", 1]);
  });

  test("counts nothing for the tokens of a test's model", async () => {
    const model = scriptedModel([{ text: "Hello.", usage: { input: 10, output: 2 } }]);
    const steps = { a: { prompt: "Hi" }, b: { prompt: "${steps.a}" } };
    expect(await (await open({ model })).run({ limits, steps })).toMatchObject({ status: "completed", cost: 0 });
  });

  test("lets a scripted model through, with the settings of docs/guides/cost.md", async () => {
    const home = project({ ...filesOf("docs/guides/cost.md"), "replies.yaml": [{ text: "Hello." }] });
    const engine = await open({ project: home.root, model: "script/replies.yaml" });
    expect(await engine.run(asking({ model: "ollama/qwen3" }))).toMatchObject({ status: "completed", cost: 0 });
  });
});

test.each([
  [{ big: { input: 1, output: 1 } }, /provider\/name/],
  [{ "lab/big": { input: 1 } }, /"output"/],
  [{ "lab/big": { input: "$1", output: 1 } }, /number/],
])("the prices %j are refused", async (prices, message) => {
  await expect(lab({ prices })).rejects.toThrow(message);
});
