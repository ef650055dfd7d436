import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { expect, onTestFinished } from "vitest";
import { open } from "./engine.js";
import { project } from "./project.js";
import { anthropic } from "./vendors/anthropic.js";
import { google } from "./vendors/google.js";
import { chat, responses } from "./vendors/openai.js";
import { must, Refusal } from "./vendors/shared.js";

export const KEY = "sk-test-0123456789abcdef";

/** One model for each wire format. */
export const MODELS = [
  "anthropic/claude-sonnet-4-5",
  "openai/gpt-4.1",
  "openai-responses/gpt-5",
  "google/gemini-2.5-pro",
  "ollama/qwen3",
];

const USAGE = { input: 10, output: 5, cacheRead: 0, cacheWrite: 0 };

/**
 * A server on loopback that speaks each vendor's format, and refuses what the vendors refuse. A refusal fails the test.
 *
 * `replies` is a list, of which the last repeats, or a function of the request. A reply is text, or
 * `{text, calls: [{name, args}], thinking, cutOff, usage}`, or `{status, message, code, headers}`. `stopAfter` ends a
 * stream after that many events, `failure` is an event to end it with, `stream` forces a form, and `edit` changes the
 * text of the body or of each event. `type` replaces its content type. Each of `requests` is in one neutral form, with
 * its `body`. `window` and `count` are the context length and a body's tokens, as Ollama reports them.
 * `models` gives, for a request, the
 * body of its list of models.
 */
export async function vendor(replies, { window, count, models } = {}) {
  const requests = [];
  const refusals = [];
  /** What the server signed, by the id of the call that it came with. */
  const signed = new Map();
  const replyTo = Array.isArray(replies) ? ({ number }) => replies[Math.min(number, replies.length - 1)] : replies;

  const server = createServer(async (incoming, response) => {
    const { url, headers } = incoming;
    const format = /\/messages/.test(url)
      ? anthropic
      : /\/responses/.test(url)
        ? responses
        : /:\w+Content/.test(url)
          ? google
          : chat;
    const send = (status, value, extra) =>
      response.writeHead(status, { "content-type": "application/json", ...extra }).end(JSON.stringify(value));
    if (url === "/api/ps") return send(200, { models: [{ name: "qwen3:latest", context_length: window }] });
    if (incoming.method === "GET" && url.includes("/models")) return send(models ? 200 : 404, models?.(incoming) ?? {});
    const body = await json(incoming);
    if (url === "/api/chat" && count(body) <= window) return send(200, { prompt_eval_count: count(body) });
    if (url === "/api/chat") return send(400, { error: "the input length exceeds the context length" });
    let request;
    try {
      request = { url, headers, body, key: format.key(headers), number: requests.length, ...format.read(body, url) };
      request.messages = request.messages.map((message) => ({
        text: "",
        files: [],
        calls: [],
        results: [],
        ...message,
      }));
      request.last = request.messages.at(-1);
      request.turn = request.messages.filter(({ role }) => role === "assistant").length;
      request.closed = once(response, "close");
      checkConversation(request, signed);
    } catch (error) {
      refusals.push(error instanceof Refusal ? error.message : error.stack);
      return send(400, format.error(error.message, undefined, 400));
    }
    requests.push(request);
    const given = await replyTo(request);
    if (given.status)
      return send(given.status, given.body ?? format.error(given.message, given.code, given.status), given.headers);

    const { number } = request;
    const reply = {
      number,
      ...(typeof given === "string" ? { text: given } : given),
      usage: { ...USAGE, ...given.usage },
    };
    reply.calls = (given.calls ?? []).map((call, index) => ({ id: `id_${number}_${index}`, args: {}, ...call }));
    if (reply.thinking) reply.signature = `sig+${number}/ü==`;
    if (reply.thinking) signed.set(reply.calls[0]?.id, reply);
    const { edit = (text) => text, failure = [], type } = reply;
    if (!(reply.stream ?? request.stream))
      return response
        .writeHead(200, { "content-type": type ?? "application/json" })
        .end(edit(JSON.stringify(format.whole(reply))));
    response.writeHead(200, { "content-type": type ?? "text/event-stream" });
    for (const event of [...format.stream(reply, body)].slice(0, reply.stopAfter).concat(failure))
      response.write(`${event.type ? `event: ${event.type}\n` : ""}data: ${edit(JSON.stringify(event))}\n\n`);
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close().closeAllConnections();
    expect(refusals).toEqual([]);
  });

  const url = `http://127.0.0.1:${server.address().port}`;
  const env = {};
  for (const name of ["ANTHROPIC", "OPENAI", "GOOGLE", "OLLAMA"]) env[`${name}_BASE_URL`] = `${url}/v1`;
  for (const name of ["ANTHROPIC", "OPENAI", "GOOGLE"]) env[`${name}_API_KEY`] = KEY;
  const dotenv = Object.entries(env)
    .map(([name, value]) => `${name}=${value}\n`)
    .join("");
  return {
    url,
    requests,
    dotenv,
    /** A project whose `.env` points every one of `MODELS` here. */
    project: (files = {}) => project({ ".env": dotenv, ...files }),
    /** An engine on such a project. */
    open: (options = {}, files = {}) => open({ project: project({ ".env": dotenv, ...files }).root, ...options }),
  };
}

function checkConversation({ messages, tools = [] }, signed) {
  const ids = new Set();
  for (const { name } of [...tools, ...messages.flatMap(({ calls }) => calls)])
    must(/^[a-zA-Z_][\w-]{0,63}$/.test(name), `The tool name ${name} does not match the pattern`);
  for (const { schema } of tools) {
    must(!(schema.oneOf ?? schema.anyOf ?? schema.allOf), "oneOf, allOf and anyOf are not supported at the top level");
    for (const { type, items } of Object.values(schema.properties ?? {}))
      must(type !== "array" || items, "array schema missing items");
  }
  must(messages.at(-1)?.role === "user", "The conversation must end with a user message");
  for (const [index, { role, text, calls, results, thinking, signature }] of messages.entries()) {
    must(role === (index % 2 ? "assistant" : "user"), "Roles must alternate, beginning with the user");
    must(text || calls.length + results.length > 0, "A message must not be empty");
    const [asked, answered] = [messages[index - 1]?.calls ?? [], results].map((list) =>
      list.map(({ id }) => id).join(),
    );
    must(asked === answered, `The calls [${asked}] were followed by results for [${answered}]`);
    for (const { id } of calls) must(id && !ids.has(id) && ids.add(id), `The call id "${id}" is not unique`);
    const original = calls[0] && signed.get(calls[0].id);
    must(!original || (original.thinking === thinking && original.signature === signature), "Thinking was modified");
  }
}
