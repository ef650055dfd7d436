// Serves each recorded reply of a vendor from loopback to a real run, and compares what the run recorded with index.json.
import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createEngine } from "holdfast";

export function cases(corpus) {
  return JSON.parse(readFileSync(join(corpus, "wire/index.json"), "utf8")).map((recording) => ({
    name: recording.file,
    skip: recording.api === "ollama-generate" && "Ollama is called through its Chat Completions API",
    async run() {
      const seen = await replay(recording, readFileSync(join(corpus, "wire", recording.file)));
      if (recording.expected.error) compareError(recording, seen);
      else compareReply(recording, seen);
    },
  }));
}

/** Gives the end of the run's one model call, and the text that was streamed. */
async function replay({ file, provider, api, status, streaming }, body) {
  const server = createServer((request, response) => {
    request.resume();
    response.writeHead(status, { "content-type": file.endsWith(".sse") ? "text/event-stream" : "application/json" });
    response.end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const project = mkdtempSync(join(tmpdir(), "holdfast-conformance-"));
  const type = api === "responses" ? "openai-responses" : provider === "gemini" ? "google" : provider;
  const recorded = { type, base_url: `http://127.0.0.1:${server.address().port}`, api_key: "unused", retries: 0 };
  writeFileSync(join(project, "holdfast.yaml"), JSON.stringify({ providers: { recorded } }));
  const engine = await createEngine({ project, store: ":memory:", model: "recorded/model" });
  try {
    const events = [];
    engine.on((event) => events.push(event), { deltas: streaming });
    // With one turn, a reply that calls tools ends the run, and is recorded like any other.
    const run = await engine.run({ steps: { reply: { prompt: "Hello", turns: 1 } } });
    const end = events.find(({ type }) => type === "model.finished" || type === "model.failed");
    const streamed = events.map((event) => (event.type === "model.delta" && event.kind === "text" ? event.text : ""));
    return { run, end, streamed: streamed.join("") };
  } finally {
    await engine.close();
    server.close().closeAllConnections();
    rmSync(project, { recursive: true });
  }
}

function compareError({ status, expected: { error } }, { run }) {
  const code = /API key/.test(error.message)
    ? "bad_key"
    : { 401: "bad_key", 404: "unknown_model", 429: "rate_limited" }[status];
  assert.equal(run.error?.code, code ?? "request_refused");
  assert.ok(run.error.message.includes(error.message), `It says: ${run.error.message}`);
  assert.ok(run.error.message.includes(`HTTP ${status}`), `It says: ${run.error.message}`);
}

function compareReply({ provider, streaming, expected }, { run, end, streamed }) {
  assert.ok(end?.output, run.error?.message);
  const of = (type) => end.output.parts.filter((part) => part.type === type);
  const textOf = (type) =>
    of(type)
      .map(({ text }) => text)
      .join("");
  const signed = end.output.parts.filter(
    ({ vendor }) => vendor?.anthropic?.signature ?? vendor?.google?.thoughtSignature,
  );
  const cutOff = /^(length|max_tokens)$/i.test(expected.finishReason);
  const { input = 0, output = 0, cacheRead = 0, cacheWrite = 0, reasoning = 0 } = expected.usage ?? {};
  assert.deepEqual(
    {
      text: textOf("text"),
      streamed,
      thinking: expected.thinking && textOf("reasoning"),
      signatures: signed.length,
      calls: of("call").map(({ id, name, input }, index) => ({
        id: expected.toolCalls[index]?.id && id,
        name,
        arguments: input,
      })),
      usage: run.usage,
      ending: run.error?.code ?? run.output,
    },
    {
      text: expected.text,
      streamed: streaming ? expected.text : "",
      thinking: expected.thinking,
      signatures: expected.signatures ?? 0,
      calls: expected.toolCalls,
      // The index keeps each vendor's own meaning. Ours counts cached tokens as input, and reasoning as output.
      usage: {
        input: provider === "anthropic" ? input + cacheRead + cacheWrite : input,
        output: provider === "gemini" ? output + reasoning : output,
        cacheRead,
        cacheWrite,
      },
      ending: cutOff ? "reply_cut_off" : expected.toolCalls.length > 0 ? "limit_turns" : expected.text,
    },
  );
}
