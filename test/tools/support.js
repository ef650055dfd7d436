import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { open } from "../support/engine.js";
import { project } from "../support/project.js";

/** A project and an engine on it, with short ways to reach one tool from a step and from a model. */
export async function bench(files = {}, options = {}) {
  const folder = project(files);
  const model = relayModel();
  const engine = await open({ project: folder.root, model, ...options });
  const call = (name, args = {}, keys = {}) => engine.run({ steps: { it: { call: name, with: args, ...keys } } });
  return {
    ...folder,
    engine,
    model,
    call,
    /** The result of a call that must succeed. */
    async result(name, args) {
      const run = await call(name, args);
      if (run.status !== "completed") throw new Error(`${name} is ${run.status}: ${run.error?.message}`);
      return run.output;
    },
    error: async (name, args) => (await call(name, args)).error,
    /** A model makes these calls, and then answers with what it was told. */
    agent: (tools, ...calls) =>
      engine.run(
        { inputs: { calls: "string" }, steps: { it: { prompt: "${inputs.calls}", tools } } },
        { calls: JSON.stringify(calls) },
      ),
  };
}

/** Makes the calls that its prompt lists as `[name, args]`, then repeats their results. It keeps every request. */
export function relayModel() {
  const requests = [];
  const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
  const doGenerate = async ({ prompt, tools }) => {
    requests.push(structuredClone({ prompt, tools }));
    const results = prompt.findLast(({ role }) => role === "tool")?.content;
    const calls = results ? [] : JSON.parse(prompt.find(({ role }) => role === "user").content[0].text);
    const said = (results ?? []).map(({ output: { value } }) => (Array.isArray(value) ? (value[0].text ?? "") : value));
    const content = calls.map(([toolName, args], index) => ({
      type: "tool-call",
      toolCallId: `call_${index}`,
      toolName,
      input: JSON.stringify(args),
    }));
    if (content.length === 0) content.push({ type: "text", text: said.join("\n") || "nothing" });
    return { content, usage, warnings: [], finishReason: { unified: calls.length > 0 ? "tool-calls" : "stop" } };
  };
  const doStream = async (options) => {
    const { content, finishReason } = await doGenerate(options);
    const parts = content.flatMap((part) =>
      part.type === "text"
        ? ["start", "delta", "end"].map((stage) => ({ type: `text-${stage}`, id: "0", delta: part.text }))
        : [part],
    );
    return { stream: ReadableStream.from([...parts, { type: "finish", usage, finishReason }]) };
  };
  return {
    specificationVersion: "v3",
    provider: "test",
    modelId: "relay",
    supportedUrls: {},
    requests,
    doGenerate,
    doStream,
  };
}

/** A server on loopback that lasts as long as the test. What `handle` returns is sent as JSON. */
export async function serve(handle) {
  const requests = [];
  const server = createServer(async (request, response) => {
    const seen = { method: request.method, url: request.url, headers: request.headers, body: await text(request) };
    requests.push(seen);
    const reply = await handle(seen, response);
    if (reply !== undefined && reply !== response)
      response.setHeader("content-type", "application/json").end(JSON.stringify(reply));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  const { port } = server.address();
  return { port, url: `http://127.0.0.1:${port}`, requests };
}

/** A process that has ended, but that nobody has reaped, is not running. */
export function isRunning(pid) {
  try {
    process.kill(Number(pid), 0);
    return process.platform !== "linux" || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}
