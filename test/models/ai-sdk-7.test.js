import { createAnthropic } from "ai-7-anthropic";
import { createOpenAI } from "ai-7-openai";
import { tool } from "holdfast";
import { describe, expect, test } from "vitest";
import { open } from "../support/engine.js";
import { KEY, vendor } from "../support/vendor.js";

const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC";
const MODELS = {
  Anthropic: (settings) => createAnthropic(settings)("claude-sonnet-5-5"),
  Responses: (settings) => createOpenAI(settings)("gpt-6.1-sol"),
  "Chat Completions": (settings) => createOpenAI(settings).chat("gpt-4.1"),
};

describe.each(Object.keys(MODELS))("a model object of AI SDK 7 for %s", (name) => {
  async function engineOn(replies) {
    const server = await vendor(replies);
    const model = MODELS[name]({ baseURL: `${server.url}/v1`, apiKey: KEY });
    expect(model.specificationVersion).toBe("v4");
    return [await server.open({ model, tools: { look: tool({ run: () => 3 }) } }), server.requests];
  }

  test.each([false, true])("is sent an attachment, and calls a tool (streamed: %s)", async (streamed) => {
    const [engine, requests] = await engineOn([{ calls: [{ name: "look" }] }, "A dot"]);
    if (streamed) engine.on(() => {}, { deltas: true });
    const step = { prompt: "What is this?", tools: ["look"], attach: [`data:image/png;base64,${PNG}`] };
    const run = await engine.run({ steps: { a: { ...step, params: { store: false } } } });
    expect(run).toMatchObject({ output: "A dot", usage: { input: 20, output: 10 } });
    expect(requests[1].messages).toMatchObject([
      { files: [{ type: "image/png", data: PNG }] },
      {},
      { results: [{ text: "3" }] },
    ]);
  });

  test("is asked again when its stream stops short", async () => {
    const [engine] = await engineOn([{ text: "The refund is not approved", stopAfter: 4 }, "Second try"]);
    engine.on(() => {}, { deltas: true });
    expect((await engine.run({ steps: { a: { prompt: "Hello" } } })).output).toBe("Second try");
  });
});

test("a model object of an unknown specification is refused", async () => {
  const model = { specificationVersion: "v5", provider: "own", modelId: "m", doGenerate() {} };
  await expect(open({ model })).rejects.toThrow("own/m has the model specification v5");
});
