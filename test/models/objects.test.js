import { tool } from "holdfast";
import { expect, test } from "vitest";
import { open } from "../support/engine.js";
import { project } from "../support/project.js";

const ENDINGS = {
  v2: { finishReason: "stop", usage: { inputTokens: 10, outputTokens: 2, cachedInputTokens: 4 } },
  v3: {
    finishReason: { unified: "stop" },
    usage: { inputTokens: { total: 10, cacheRead: 4 }, outputTokens: { total: 2 } },
  },
};
const CALL = { type: "tool-call", toolCallId: "1", toolName: "look", input: "{}" };

function modelOf(specificationVersion, method) {
  const ending = ENDINGS[specificationVersion];
  const words = ["Found ", "it"].map((delta) => ({ type: "text-delta", id: "t", delta }));
  const methods = {
    doGenerate: async ({ prompt }) => ({
      content: [prompt.length > 1 ? { type: "text", text: "Found it" } : CALL],
      ...ending,
    }),
    doStream: async ({ prompt }) => ({
      stream: ReadableStream.from([...(prompt.length > 1 ? words : [CALL]), { type: "finish", ...ending }]),
    }),
  };
  return { specificationVersion, provider: "own", modelId: "m", [method]: methods[method] };
}

const cases = ["v2", "v3"].flatMap((version) =>
  ["doGenerate", "doStream"].flatMap((method) => [false, true].map((heard) => [version, method, heard])),
);

test.each(cases)("a %s model object with only %s works (listener: %s)", async (version, method, heard) => {
  const engine = await open({ model: modelOf(version, method), tools: { look: tool({ run: () => 1 }) } });
  const deltas = [];
  if (heard) engine.on((event) => event.type === "model.delta" && deltas.push(event.text), { deltas: true });
  const run = await engine.run({ steps: { a: { prompt: "Look", tools: ["look"] } } });
  expect(run).toMatchObject({ output: "Found it", usage: { input: 20, output: 4, cacheRead: 8, cacheWrite: 0 } });
  expect(deltas.join("")).toBe(heard ? "Found it" : "");
});

test("a model object is given its settings, and its error is the step's", async () => {
  let options;
  const doGenerate = async (given) => {
    options = given;
    throw new Error("Out of memory");
  };
  const engine = await open({
    agents: { a: { model: { ...modelOf("v3", "doGenerate"), provider: "own.chat", doGenerate } } },
  });
  const run = await engine.run({ steps: { a: { agent: "a", prompt: "Hi", temperature: 0, params: { topK: 2 } } } });
  expect(run.error).toMatchObject({ code: "model_failed", message: "own.chat/m failed: Out of memory." });
  expect(options).toMatchObject({ temperature: 0, providerOptions: { own: { topK: 2 } } });
});

test("a script is matched on the request's own words, not those of its schema", async () => {
  const replies = [{ match: "refund", text: '"refund"' }, { text: '"other"' }];
  const engine = await open({ project: project({ "replies.yaml": replies }).root, model: "script/replies.yaml" });
  const run = await engine.run({ steps: { a: { prompt: "Hello", schema: { enum: ["refund", "other"] } } } });
  expect(run.output).toBe("other");
});

test("a script gives json for a schema, and streams its text a word at a time", async () => {
  const replies = [{ match: "Count", json: { n: 2 } }, { text: "One two" }];
  const engine = await open({ project: project({ "replies.yaml": replies }).root, model: "script/replies.yaml" });
  const heard = [];
  engine.on(({ type, path, text }) => type === "model.delta" && path.startsWith("b") && heard.push(text), {
    deltas: true,
  });
  const steps = { a: { prompt: "Count", schema: { type: "object" } }, b: { prompt: "Say" } };
  expect([(await engine.run({ steps, output: "${steps.a}" })).output, heard]).toEqual([{ n: 2 }, ["One ", "two"]]);
});

test("a script's `last` sees only the newest message, so a chat can be scripted", async () => {
  const replies = [
    { last: "refund", calls: [{ tool: "look" }] },
    { last: "look", text: "Looked" },
  ];
  const engine = await open({ project: project({ "replies.yaml": replies }).root, model: "script/replies.yaml" });
  expect((await engine.run({ steps: { a: { prompt: "A refund" } } })).output).toBe("Looked");
});
