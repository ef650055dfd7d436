import { once } from "node:events";
import { createServer } from "node:http";
import { connect, createServer as createSocketServer } from "node:net";
import { pipeline } from "node:stream";
import { createEngine } from "holdfast";
import { createHandler } from "holdfast/server";
import { onTestFinished } from "vitest";
import { eventually, project } from "../support/project.js";

export const TOKEN = "the-admin-token";

/** Everyone's token is `token-of-NAME`. */
const USERS = {
  dana: ["finance"],
  erik: ["finance"],
  vera: ["viewer"],
  rita: ["runner"],
  rolf: ["runner"],
  cleo: ["chat"],
  carl: ["chat"],
};
export const tokenOf = (name) => (name === "admin" ? TOKEN : `token-of-${name}`);

/** A shop that pays refunds, of which large ones wait for finance. Each payment is a line of `ledger`. */
export function shop(settings = {}) {
  const users = Object.entries(USERS).map(([name, roles]) => [
    name,
    { roles, token: { $secret: `TOKEN_${name}` }, slack: `U_${name}` },
  ]);
  return {
    "holdfast.yaml": {
      model: "script/replies.yaml",
      users: Object.fromEntries(users),
      server: { chat: ["support"] },
      ...settings,
    },
    ".env": [
      `HOLDFAST_TOKEN=${TOKEN}`,
      `HOLDFAST_SIGNING_KEY=${"k".repeat(32)}`,
      "SLACK_SIGNING_SECRET=slack-signing-secret",
      "HOOK_SECRET=the-hook-secret",
      ...Object.keys(USERS).map((name) => `TOKEN_${name}=${tokenOf(name)}`),
    ].join("\n"),
    "replies.yaml": [
      { match: "My name is Ada", text: "Hello, Ada." },
      { match: "rejected the call", text: "It was not approved." },
      { match: "refund me", turn: 0, calls: [{ tool: "pay", args: { order: "A-1", amount: 41000 } }] },
      { match: "refund me", turn: 1, text: "Refunded." },
      { text: "Hello." },
    ],
    "tools.mjs": `
      import { appendFileSync } from "node:fs";
      import { tool } from "holdfast";
      export const pay = tool({
        description: "Pay a refund",
        input: { type: "object", properties: { order: { type: "string" }, amount: { type: "number", minimum: 1 } }, required: ["order", "amount"] },
        wait: { when: ({ amount }) => amount > 25000, approvers: ["finance"], timeout: "2d" },
        run(args) {
          appendFileSync(import.meta.dirname + "/ledger", JSON.stringify(args) + "\\n");
          return { paid: args.amount };
        },
      });`,
    "agents/support.prompt.md": "---\ndescription: Settles refunds.\ntools: [pay]\n---\nYou settle refunds.",
    "workflows/refund.yaml": {
      description: "Pays a refund.",
      inputs: { amount: "number" },
      steps: { paid: { call: "pay", with: { order: "A-1", amount: "${inputs.amount}" } } },
    },
    "workflows/echo.yaml": { inputs: { text: "string" }, steps: { said: { value: "${inputs.text}" } } },
  };
}

/** A client of the server at `url`. A reply is `{status, headers, body}`. */
export function clientOf(url) {
  const raw = (path, { as = "admin", method, body, headers, signal = AbortSignal.timeout(60_000) } = {}) =>
    fetch(url + path, {
      method: method ?? (body === undefined ? "GET" : "POST"),
      headers: { ...(as && { authorization: `Bearer ${tokenOf(as)}` }), ...headers },
      body: body === undefined || typeof body === "string" ? body : JSON.stringify(body),
      redirect: "manual",
      signal,
    });
  const send = async (path, options) => {
    const response = await raw(path, options);
    const text = await response.text();
    const json = text && response.headers.get("content-type")?.includes("json");
    return { status: response.status, headers: response.headers, body: json ? JSON.parse(text) : text };
  };
  return {
    url,
    raw,
    send,
    get: (path, as) => send(path, { as }),
    post: (path, body = {}, as) => send(path, { body, as }),
    /** Gives the run once it has ended or waits. */
    run: async (workflow, inputs, as) =>
      (await send(`/v1/workflows/${workflow}/runs?wait=true`, { body: { inputs }, as })).body,
    until: (id, status) => eventually(() => send(`/v1/runs/${id}`).then(({ body }) => body.status === status && body)),
  };
}

/** A server of the test's own on loopback, which closes when the test ends. */
export async function listen(listener) {
  const server = createServer(listener).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  return `http://127.0.0.1:${server.address().port}`;
}

/** An address that stays the same, and passes each connection on to the server that `to` last named. */
export async function forwarder() {
  let port;
  const server = createSocketServer((near) =>
    port === undefined ? near.destroy() : pipeline(near, connect(port, "127.0.0.1"), near, () => {}),
  ).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return { url: `http://127.0.0.1:${server.address().port}`, to: (url) => (port = url && Number(new URL(url).port)) };
}

/** The handler, mounted in this process. `files` may be a project that exists. */
export async function mounted(files = shop(), { handler: options, ...engineOptions } = {}) {
  const home = files.root ? files : project(files);
  const engine = await createEngine({ project: home.root, ...engineOptions });
  const logged = [];
  let handler;
  const stop = () => {
    handler?.close();
    return engine.close();
  };
  onTestFinished(stop);
  handler = await createHandler(engine, { log: (message) => logged.push(message), ...options });
  const open = new Set();
  const url = await listen((request, response) => {
    open.add(response.on("close", () => open.delete(response)));
    return handler.listener(request, response);
  });
  /** Breaks the connection of every reply that is under way. */
  const cut = () => open.forEach((response) => void response.destroy());
  return { ...clientOf(url), home, engine, handler, logged, stop, cut };
}

/** `holdfast serve` in a project. */
export async function served(home, ...args) {
  const started = home.start(["serve", "--port", "0", ...args]);
  const url = await eventually(() => {
    if (started.child.exitCode !== null) throw new Error(started.seen.stderr);
    return /serving at (\S+)\n/.exec(started.seen.stdout)?.[1];
  });
  return { ...clientOf(url), ...started };
}

/** The events of a stream, each with the id that it was sent under. */
export async function* eventsIn(response) {
  let rest = "";
  for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
    const frames = (rest + text).split("\n\n");
    rest = frames.pop();
    for (const frame of frames) {
      const data = /^data: (\{.*)$/m.exec(frame)?.[1];
      if (data) yield { ...JSON.parse(data), sentAs: /^id: (.*)$/m.exec(frame)?.[1] };
    }
  }
}

export async function all(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

/** A model that streams what `reply(request)` lists: text, a tool call, an error, or a promise to wait for. */
export function streamingModel(reply) {
  async function* parts(request) {
    let finish = "stop";
    yield { type: "text-start", id: "0" };
    for (const item of reply(request)) {
      if (typeof item === "string") yield { type: "text-delta", id: "0", delta: item };
      else if (item instanceof Error) throw item;
      else if (!item.tool) await item;
      else {
        finish = "tool-calls";
        yield { type: "tool-call", toolCallId: "call", toolName: item.tool, input: JSON.stringify(item.args) };
      }
    }
    yield { type: "text-end", id: "0" };
    yield { type: "finish", finishReason: finish, usage: { inputTokens: 120, outputTokens: 30, totalTokens: 150 } };
  }
  const doStream = async (request) => ({ stream: ReadableStream.from(parts(request)) });
  return { specificationVersion: "v2", provider: "test", modelId: "streaming", doStream };
}
