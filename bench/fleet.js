// What the benchmarks of streamed replies share: a model whose words carry their time, real servers, and the AI SDK's client.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as delay } from "node:timers/promises";
import { DefaultChatTransport } from "ai";
import { COMMAND, figure, inFolder, quietEnvironment } from "./harness.js";
import { range } from "./lists.js";

export const CALLS = 10;
const HEADERS = { authorization: "Bearer bench", "content-type": "application/json" };

/** A server in OpenAI's format. Each word of a reply is the time at which it was sent. */
async function startModel({ words, gap, first }) {
  const server = createServer({ noDelay: true }, async (request, response) => {
    const { stream } = JSON.parse(Buffer.concat(await request.toArray()));
    const body = (choice) => JSON.stringify({ id: "1", choices: [{ index: 0, ...choice }] });
    response.setHeader("content-type", stream ? "text/event-stream" : "application/json");
    await delay(first);
    let content = "";
    for (const _ of range(words)) {
      await delay(gap);
      const word = `${performance.now().toFixed(2)} `;
      content += word;
      if (stream) response.write(`data: ${body({ delta: { content: word } })}\n\n`);
    }
    const end = { finish_reason: "stop", delta: {}, message: { role: "assistant", content } };
    response.end(stream ? `data: ${body(end)}\n\ndata: [DONE]\n\n` : body(end));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server;
}

/** Lends a project with the workflows `talk` and `chain`. `serve` starts a server in it. */
export function withFleet({ env, words = 200, gap = 10, first = 300 }, use) {
  return inFolder(async (root) => {
    const model = await startModel({ words, gap, first });
    const link = (n) => [`s${n}`, { call: "nothing", ...(n > 0 && { after: `s${n - 1}` }) }];
    const local = { base_url: `http://127.0.0.1:${model.address().port}/v1`, concurrency: 1000 };
    const files = {
      "holdfast.yaml": { model: "local/any", providers: { local }, server: { chat: ["talk"] } },
      "workflows/talk.json": { inputs: { message: "string" }, steps: { reply: { prompt: "${inputs.message}" } } },
      "workflows/chain.json": { steps: Object.fromEntries(range(CALLS).map(link)) },
    };
    mkdirSync(join(root, "workflows"));
    for (const [file, content] of Object.entries(files)) writeFileSync(join(root, file), JSON.stringify(content));
    writeFileSync(join(root, "tools.mjs"), "export const nothing = () => null;");
    const children = [];
    const serve = async () => {
      const options = { cwd: root, env: quietEnvironment({ HOLDFAST_TOKEN: "bench", ...env }), stdio: [0, "pipe", 2] };
      const child = spawn(process.execPath, [COMMAND, "serve", "--port", "0", "--json"], options);
      children.push(child);
      const [line] = await once(createInterface(child.stdout), "line");
      return JSON.parse(line).url;
    };
    try {
      return await use({ root, serve });
    } finally {
      await Promise.all(children.map((child) => child.kill("SIGKILL") && once(child, "close")));
      model.close();
      model.closeAllConnections();
    }
  });
}

export async function runChain(url) {
  const response = await fetch(`${url}/v1/workflows/chain/runs?wait=true`, {
    method: "POST",
    headers: HEADERS,
    body: "{}",
  });
  assert.equal((await response.json()).status, "completed");
}

/** The chunks of a chat's reply. The same `id` on another server shows the same run. */
export function sendMessage(url, id) {
  const messages = [{ id: "m", role: "user", parts: [{ type: "text", text: "Hi" }] }];
  const transport = new DefaultChatTransport({ api: `${url}/v1/chats/talk`, headers: HEADERS });
  return transport.sendMessages({ chatId: id, messages, trigger: "submit-message" });
}

/** How long after the model sent it each word arrived, and the end of the stream after the last. */
export async function delaysOf(chunks) {
  const sent = [];
  const words = [];
  for await (const { type, delta } of chunks)
    for (const time of type === "text-delta" ? delta.trim().split(" ").map(Number) : []) {
      assert.ok(time > (sent.at(-1) ?? 0), "Each word comes once, and in order.");
      sent.push(time);
      words.push(performance.now() - time);
    }
  return { words, end: performance.now() - sent.at(-1) };
}

/** The median, the 99th percentile and the most. */
export function percentiles(times) {
  const sorted = times.toSorted((a, b) => a - b);
  return [0.5, 0.99, 1].map((part) => figure(sorted[Math.ceil(part * sorted.length) - 1])).join(" / ");
}
