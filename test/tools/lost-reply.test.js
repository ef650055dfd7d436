import http from "node:http";
import net from "node:net";
import { text } from "node:stream/consumers";
import { SendMessageCommand, SQSClient } from "@aws-sdk/client-sqs";
import axios from "axios";
import { tool, UnknownOutcome } from "holdfast";
import { scriptedModel } from "holdfast/testing";
import Stripe from "stripe";
import { describe, expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { z } from "zod";
import { latch, open } from "../support/engine.js";
import { project } from "../support/project.js";

const RETRY = { times: 1, delay: "0s" };

/** What a service does with a request that it has received in full. */
const FAULTS = {
  "drops the connection": (response) => response.socket.destroy(),
  "resets the connection": (response) => response.socket.resetAndDestroy(),
  "never answers": () => {},
  "cuts the body short": (response) =>
    response.writeHead(200, { "content-length": 99 }).write('{"id":', () => response.socket.destroy()),
  "answers 502": (response) => response.writeHead(502).end("<h1>Bad</h1>"),
  "answers 504": (response) => response.writeHead(504).end("<h1>Slow</h1>"),
};
const status = (code) => (response) =>
  response.writeHead(code, { "content-type": "application/json" }).end('{"error":{"message":"No."}}');
const fine = (response) => response.writeHead(200, { "content-type": "application/json" }).end("{}");

/** A service that gives these replies in turn, and then does well. */
async function service(...replies) {
  const received = [];
  const server = http.createServer((request, response) =>
    request.resume().on("end", () => (replies[received.push(request.method) - 1] ?? fine)(response)),
  );
  await new Promise((ready) => server.listen(0, "127.0.0.1", ready));
  const close = () => new Promise((closed) => server.close(closed).closeAllConnections());
  onTestFinished(close);
  return { url: `http://127.0.0.1:${server.address().port}`, received, close };
}

/** The address of a service of ours that has stopped. */
async function stopped() {
  const { url, close } = await service();
  await close();
  return url;
}

function checked({ status }, body) {
  if (status >= 400) throw new Error("The service said no.");
  return JSON.parse(body);
}

/** Each sends one request as its users would, with no retries of its own. */
const CLIENTS = {
  async fetch(url, { method = "POST", timeout }) {
    const response = await fetch(url, { method, signal: timeout && AbortSignal.timeout(timeout) });
    return checked(response, await response.text());
  },
  async "node:http"(url, { method = "POST", timeout, ...options }) {
    const signal = timeout && AbortSignal.timeout(timeout);
    const response = await new Promise((resolve, reject) =>
      http
        .request(url, { method, signal, ...options }, resolve)
        .on("error", reject)
        .end(),
    );
    return checked({ status: response.statusCode }, await text(response));
  },
  axios: async (url, { method = "POST", ...options }) => (await axios({ url, method, proxy: false, ...options })).data,
  async stripe(url, { method = "POST", timeout }) {
    const options = {
      host: "127.0.0.1",
      port: new URL(url).port,
      protocol: "http",
      maxNetworkRetries: 0,
      telemetry: false,
    };
    const { refunds } = new Stripe("sk_test_local", { ...options, timeout });
    await (method === "GET" ? refunds.retrieve("re_1") : refunds.create({ charge: "ch_1" }));
  },
  async aws(endpoint, { timeout, maxAttempts = 1 }) {
    const credentials = { accessKeyId: "local", secretAccessKey: "local" };
    const client = new SQSClient({
      endpoint,
      region: "us-east-1",
      credentials,
      maxAttempts,
      md5: false,
      defaultsMode: "standard",
    });
    const abortSignal = timeout && AbortSignal.timeout(timeout);
    await client.send(new SendMessageCommand({ QueueUrl: `${endpoint}/1/pay`, MessageBody: "pay" }), { abortSignal });
  },
};

/** Runs `pay` in a step with one retry. */
async function retried(pay, more = {}) {
  let attempts = 0;
  const counted = (...given) => {
    attempts++;
    return pay(...given);
  };
  const engine = await open({ tools: { pay: counted } });
  const run = await engine.run({ steps: { a: { call: "pay", retry: RETRY, ...more } } });
  return { engine, run, outcome: [run.questions[0]?.kind ?? run.status, attempts] };
}
const ASKED = ["unknown-outcome", 1];
const timeoutFor = (fault) => (fault === "never answers" ? 500 : undefined);

describe.each(Object.entries(CLIENTS))("with %s", (name, send) => {
  test.each(Object.keys(FAULTS))("a write is not retried unasked when the service %s", async (fault) => {
    // Stripe's SDK sends a request again by itself after a reset, whatever its settings.
    const { url } = await service(FAULTS[fault], FAULTS[fault]);
    const timeout = name === "stripe" ? 500 : timeoutFor(fault);
    expect((await retried(() => send(url, { timeout }))).outcome).toEqual(ASKED);
  });

  test.each([400, 429, 500, 503])("a write that was answered %i is retried", async (code) => {
    const { url } = await service(status(code));
    expect((await retried(() => send(url, {}))).outcome).toEqual(["completed", 2]);
  });

  test("a refused connection is a plain failure", async () => {
    const url = await stopped();
    const { run, outcome } = await retried(() => send(url, {}));
    expect([outcome, run.error.code]).toEqual([["failed", 2], "tool_failed"]);
  });

  test("a call whose first write took effect and whose second was refused is not retried unasked", async () => {
    const [{ url, received }, down] = [await service(), await stopped()];
    const { run, outcome } = await retried(() => send(url, {}).then(() => send(down, {})));
    expect([outcome, received]).toEqual([ASKED, ["POST"]]);
    expect(run.questions[0].reason).toContain(`Its POST to ${new URL(url).host} had already been accepted.`);
  });

  if (name !== "aws")
    test.each(Object.keys(FAULTS))("a call that sent only GET is retried when the service %s", async (fault) => {
      const { url } = await service(...Array(4).fill(FAULTS[fault]));
      const timeout = name === "stripe" ? 500 : timeoutFor(fault);
      expect((await retried(() => send(url, { method: "GET", timeout }))).outcome).toEqual(["failed", 2]);
    });
});

describe("a call of several requests", () => {
  test.each(["node:http", "axios"])("a failed look-up in %s is a plain failure", async (client) => {
    const unknown = Object.assign(new Error("getaddrinfo ENOTFOUND bank.invalid"), { code: "ENOTFOUND" });
    const lookup = (_name, _options, answer) => setImmediate(answer, unknown);
    expect((await retried(() => CLIENTS[client]("http://bank.invalid", { lookup }))).outcome).toEqual(["failed", 2]);
  });

  test("is in doubt if an SDK's first attempt was lost, though the error is that of its last", async () => {
    const { url, received } = await service(FAULTS["drops the connection"], status(400));
    const { outcome } = await retried(() => CLIENTS.aws(url, { maxAttempts: 2 }));
    expect([outcome, received.length]).toEqual([ASKED, 2]);
  });

  test.each([
    ["a read after it is lost", (url) => CLIENTS.fetch(url, { method: "GET" })],
    ["its own code then throws", () => null.receipt],
  ])("is in doubt if a write took effect and %s", async (_, then) => {
    const { url } = await service(fine, FAULTS["drops the connection"]);
    expect((await retried(() => CLIENTS.fetch(url, {}).then(() => then(url)))).outcome).toEqual(ASKED);
  });

  test("is retried if a read went well and the write was refused", async () => {
    const [{ url }, down] = [await service(), await stopped()];
    const pay = () => CLIENTS.fetch(url, { method: "GET" }).then(() => CLIENTS.fetch(down, {}));
    expect((await retried(pay)).outcome).toEqual(["failed", 2]);
  });

  test("is in doubt if it got over a lost read, and then lost a write that is not HTTP", async () => {
    const { url } = await service(FAULTS["drops the connection"], FAULTS["resets the connection"]);
    const write = () => text(net.connect(new URL(url).port, "127.0.0.1").end("POST / HTTP/1.0\r\n\r\n"));
    expect((await retried(() => CLIENTS.fetch(url, { method: "GET" }).catch(write))).outcome).toEqual(ASKED);
  });

  test.each([520, 522, 524])("is in doubt if Cloudflare answers %i for the service", async (code) => {
    const { url } = await service(status(code));
    expect((await retried(() => CLIENTS.fetch(url, {}))).outcome).toEqual(ASKED);
  });

  test("is in doubt if it gave up on a read that may yet lead to a write", async () => {
    const asked = latch();
    const { url } = await service(asked.open);
    const timedOut = () => asked.then(() => Promise.reject(new Error("Timed out")));
    expect((await retried(() => Promise.race([CLIENTS.fetch(url, { method: "GET" }), timedOut()]))).outcome).toEqual(
      ASKED,
    );
  });

  test.each(["fetch", "node:http"])(
    "is judged by its own requests, when calls share the sockets of %s",
    async (client) => {
      const { url } = await service(
        ...Array(99).fill((response) => (response.req.url === "/lose" ? response.socket.destroy() : fine(response))),
      );
      const agent = new http.Agent({ keepAlive: true, maxSockets: 1 });
      onTestFinished(() => agent.destroy());
      const send = ({ method, path }) => CLIENTS[client](url + path, { method, agent });
      const engine = await open({ tools: { send } });
      const requests = Array(3)
        .fill([
          ["POST", "/"],
          ["GET", "/lose"],
          ["POST", "/lose"],
          ["GET", "/"],
        ])
        .flat();
      const { output } = await engine.run(
        parse(`
        inputs: { requests: array }
        steps:
          all:
            each: inputs.requests
            steps: { a: { call: send, with: { method: "\${item[0]}", path: "\${item[1]}", n: "\${index}" }, on_error: continue } }
            output: '\${errors.a == null ? "fine" : errors.a.code}'`),
        { requests },
      );
      expect(output).toEqual(Array(3).fill(["fine", "tool_failed", "unknown_outcome", "fine"]).flat());
    },
  );
});

describe("an error from a client that is not seen", () => {
  const coded = (code, more) => Object.assign(new Error("No."), { code }, more);
  const wrapped = (cause, depth = 20) =>
    depth === 0 ? cause : new Error("Failed.", { cause: wrapped(cause, depth - 1) });
  const circular = new Error("No.");
  circular.cause = circular;

  test.each([
    ["UnknownOutcome", new UnknownOutcome("The bank said: pending.")],
    ["a reset", coded("ECONNRESET")],
    ["an abort", AbortSignal.abort().reason],
    ["a 504", Object.assign(new Error("No."), { response: { status: 504 } })],
    ["a timeout in words", new Error("The request timed out.")],
    ["a refusal beside a reset", new AggregateError([coded("ECONNREFUSED"), coded("EPIPE")])],
  ])("leaves the outcome unknown if it is %s, at any depth", async (_, error) => {
    for (const thrown of [error, wrapped(error)])
      expect((await retried(() => Promise.reject(thrown))).outcome).toEqual(ASKED);
  });

  test.each([
    ["a refusal", wrapped(coded("ECONNREFUSED"))],
    ["a timeout in connecting", coded("ETIMEDOUT", { syscall: "connect" })],
    [
      "a service's answer that speaks of a timeout",
      Object.assign(new Error("The session timed out."), { status: 401 }),
    ],
    ["a bad argument", new Error("timeout must be a number")],
    ["its own cause", circular],
    ["text", "Declined"],
    ["null", null],
  ])("is a plain failure if it is %s", async (_, thrown) => {
    expect((await retried(() => Promise.reject(thrown))).outcome).toEqual(["failed", 2]);
  });
});

describe("a payment whose reply was lost", () => {
  async function bank(model) {
    const { url, received } = await service(FAULTS["drops the connection"]);
    const engine = await open({ model, tools: { pay: tool({ run: () => CLIENTS.fetch(url, {}) }) } });
    const say = (run, action) => engine.answer(run.questions[0].id, { action });
    return { engine, received, say };
  }

  test("fails its step, and resume asks before it pays again", async () => {
    const { engine, received, say } = await bank();
    const { id, error } = await engine.run({ steps: { a: { call: "pay" } } });
    expect([error.code, error.message]).toEqual(["unknown_outcome", expect.stringContaining("may have taken effect")]);
    const asking = await engine.resume(id);
    expect([asking.questions[0].kind, received.length]).toEqual(ASKED);
    expect([(await say(asking, "retry")).status, received.length]).toEqual(["completed", 2]);
  });

  test.each([
    ["a retry around it", "{ retry: { times: 1, delay: 0s }, steps: { p: { call: pay } } }"],
    ["a loop", "{ loop: 3, until: errors.p == null, steps: { p: { call: pay, on_error: continue } } }"],
    ["an again", "{ call: pay, on_error: continue, again: a.failed }"],
    ["a model", "{ prompt: Pay., tools: [pay] }"],
  ])("is repeated by %s only if a person says so", async (_, step) => {
    for (const [action, payments] of [
      ["done", 1],
      ["retry", 2],
    ]) {
      const { engine, received, say } = await bank(
        scriptedModel([{ turn: 0, calls: [{ tool: "pay" }] }, { text: "Paid." }]),
      );
      const run = await engine.run(parse(`steps: { a: ${step} }`));
      expect([run.questions[0].kind, received.length]).toEqual(ASKED);
      expect([(await say(run, action)).status, received.length]).toEqual(["completed", payments]);
    }
  });

  test("holds up no other item of its list", async () => {
    const { engine, received } = await bank();
    const a = {
      each: "[1, 2]",
      concurrency: 1,
      on_item_error: "continue",
      steps: { p: { call: "pay", with: { n: "${item}" } } },
    };
    expect([(await engine.run({ steps: { a } })).output, received.length]).toEqual([[null, {}], 2]);
  });

  test("is retried without asking if it is idempotent", async () => {
    const lose = () => Promise.reject(new UnknownOutcome("No reply."));
    const { run, outcome } = await retried(lose, { idempotent: true });
    expect([outcome, run.error.code]).toEqual([["failed", 2], "tool_failed"]);
  });

  test("is known from a script, and from tools.ts, in a later process", async () => {
    const { url, received } = await service(FAULTS["drops the connection"]);
    const here = project(
      {
        "w.yaml": `steps: { a: { script: 'await fetch("${url}", { method: "POST" })' }, b: { call: pay } }`,
        "tools.ts":
          'import { UnknownOutcome } from "holdfast"; export const pay = () => { throw new UnknownOutcome("Pending."); };',
      },
      { HOLDFAST_ALLOW_SCRIPTS: "1" },
    );
    await here.json("run", "w.yaml", "--id", "r");
    const { questions } = (await here.json("resume", "r")).json;
    expect([questions.map(({ kind }) => kind), received.length]).toEqual([Array(2).fill("unknown-outcome"), 1]);
  });
});

test("a model still hears an error that its tool throws on purpose after a POST", async () => {
  const { url } = await service();
  const model = scriptedModel([{ turn: 0, calls: [{ tool: "find" }] }, { text: "There is none." }]);
  const find = tool({ run: () => CLIENTS.fetch(url, {}).then(() => Promise.reject(new Error("No such order"))) });
  const engine = await open({ model, tools: { find } });
  expect((await engine.run({ steps: { a: { prompt: "Find it.", tools: ["find"] } } })).output).toBe("There is none.");
  expect(JSON.stringify(model.requests[1].messages)).toMatch(
    /No such order\. Its POST to \S+ had already been accepted/,
  );
});

test.each([
  ["a bug", (reply) => reply.refund.id],
  ["a schema", (reply) => z.object({ id: z.string() }).parse(reply)],
  ["a database", () => Promise.reject(Object.assign(new Error("duplicate key value"), { code: "23505" }))],
])("a model cannot pay again unasked when %s fails its tool after the payment", async (_, then) => {
  const { url, received } = await service();
  const model = scriptedModel([...[0, 1].map((turn) => ({ turn, calls: [{ tool: "pay" }] })), { text: "Sorry." }]);
  const engine = await open({ model, tools: { pay: tool({ run: () => CLIENTS.fetch(url, {}).then(then) }) } });
  const { questions } = await engine.run({ steps: { a: { prompt: "Pay.", tools: ["pay"] } } });
  expect([questions[0]?.kind, received]).toEqual(["unknown-outcome", ["POST"]]);
});

test.each([
  ["{ call: pay, retry: 1 }", true],
  ["{ retry: 1, steps: { p: { call: pay } } }", true],
  ["{ script: return 1, retry: 1 }", true],
  ["{ call: pay }", false],
  ["{ call: read, retry: 1 }", false],
  ["{ call: marked, retry: 1 }", false],
  ["{ call: pay, retry: 1, idempotent: true }", false],
  ["{ call: pay, retry: 1, idempotent: false }", false],
  ["{ retry: 1, steps: { p: { call: pay, idempotent: true } } }", false],
])("the checker's warning of retry on %s: %s", async (step, warns) => {
  const here = project(
    {
      "holdfast.yaml": "tools: { marked: { idempotent: true } }",
      "w.yaml": `steps: { a: ${step} }`,
      "tools.mjs": `import { tool } from "holdfast";
        export const pay = () => 1, marked = () => 1, read = tool({ idempotent: true, run: () => 1 });`,
    },
    { HOLDFAST_ALLOW_SCRIPTS: "1" },
  );
  const { code, stdout } = await here.json("check", "w.yaml");
  expect([code, stdout.includes("retry_not_idempotent")]).toEqual([0, warns]);
});
