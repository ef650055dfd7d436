import { once } from "node:events";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { eventsOf, open } from "../support/engine.js";
import { eventually, project, REPOSITORY } from "../support/project.js";
import { ORDER_ID, reply, written } from "./mcp-server.js";
import { bench, isRunning, serve } from "./support.js";

const command = process.execPath;
const reference = (name, ...args) => ({
  command,
  args: [join(REPOSITORY, `node_modules/@modelcontextprotocol/server-${name}/dist/index.js`), ...args],
});
const ours = (...args) => ({ command, args: [join(import.meta.dirname, "mcp-server.js"), ...args] });
const EVENTS = { "content-type": "text/event-stream" };
const settings = (mcp, more) => ({ "holdfast.yaml": { mcp, ...more } });

test("the reference server `everything` works from a step and from an agent", async () => {
  const { result, call, agent, engine, model } = await bench(settings({ all: reference("everything") }));
  expect(await result("all.get-sum", { a: 2, b: 3 })).toBe("The sum of 2 and 3 is 5.");
  expect(await result("all.get-structured-content", { location: "Chicago" })).toMatchObject({
    temperature: expect.any(Number),
  });
  const { media } = await result("all.get-tiny-image");
  expect(media).toEqual([{ mediaType: "image/png", data: expect.stringMatching(/^iVBOR/) }]);
  await expect(call("all.get-sum", { a: "x", b: 1 })).rejects.toMatchObject({ problems: [{ code: "bad_arguments" }] });
  const misread = {
    steps: { a: { call: "all.get-structured-content", with: { location: "Chicago" } } },
    output: "${steps.a.temprature}",
  };
  expect((await engine.check(misread)).problems[0].hint).toContain("temperature");

  const run = await agent(["all.*"], ["all.echo", { message: "hi" }], ["all.get-tiny-image", {}]);
  expect(run.output).toContain("Echo: hi");
  expect(model.requests[0].tools.length).toBeGreaterThan(10);
  expect(JSON.stringify(model.requests[1].prompt)).toContain('"mediaType":"image/png"');
});

test("the reference server `filesystem` works from a step and from an agent, set in an mcpServers file", async () => {
  const { result, error, agent, engine, read } = await bench({
    ".mcp.json": { mcpServers: { fs: reference("filesystem", "data") } },
    "data/a.txt": "kept",
  });
  await result("fs.write_file", { path: "b.txt", content: "new" });
  expect(read("data/b.txt")).toBe("new");
  expect(await error("fs.read_text_file", { path: "none.txt" })).toMatchObject({
    code: "tool_failed",
    message: expect.stringContaining("ENOENT"),
  });
  const run = await agent(["fs.read_text_file"], ["fs.read_text_file", { path: "a.txt" }]);
  expect(run.output).toBe("kept");
  expect((await eventsOf(engine, run.id)).filter(({ type }) => type.startsWith("tool."))).toMatchObject([
    { name: "fs.read_text_file", input: { path: "a.txt" } },
    { output: { content: "kept" }, text: "kept" },
  ]);
});

test("only the servers that a run uses start, once each, and every page of tools is read", async () => {
  const { result, agent, lines, model, error, call } = await bench(
    settings({ a: ours(), unused: ours(), broken: { command: "no-such-program" } }),
  );
  await result("todo", { todos: [] });
  expect(lines("pids")).toEqual([]);
  await agent(["a.*"]);
  expect(model.requests[0].tools).toHaveLength(6);
  expect((await error("a.refuse")).message).toBe("a.refuse failed: Not today");
  await expect(call("a.pya")).rejects.toMatchObject({
    problems: [{ code: "unknown_tool", hint: 'Did you mean "a.pay"?' }],
  });
  expect(lines("pids")).toHaveLength(1);
});

test("a server that cannot start is a warning to check, and refuses a run until it can", async () => {
  const { engine, call, write, result } = await bench(settings({ a: { command, args: ["server.mjs"] } }));
  expect(await engine.check({ steps: { it: { call: "a.look" } } })).toMatchObject({
    ok: true,
    problems: [{ code: "mcp_unreachable" }],
  });
  await expect(call("a.look")).rejects.toMatchObject({
    code: "mcp_unreachable",
    message: expect.stringContaining("Cannot find module"),
  });
  write({ "server.mjs": `process.argv[1] = ${JSON.stringify(ours().args[0])}; await import(process.argv[1]);` });
  expect(await result("a.look")).toBe("ok");
});

describe("when a server dies", () => {
  test("between calls, the next call starts it again", async () => {
    const { result, lines } = await bench(settings({ a: ours() }));
    await result("a.pay");
    process.kill(Number(lines("pids")[0]), "SIGKILL");
    await eventually(() => !isRunning(lines("pids")[0]));
    expect([await result("a.look"), await result("a.pay")]).toEqual(["ok", "ok"]);
  });

  test("during an idempotent call, the call is made again", async () => {
    const { result, lines } = await bench(settings({ a: ours() }));
    expect([await result("a.look", { crash: true }), lines("calls")]).toEqual(["ok", ["look", "look"]]);
  });

  test("during a write, a person is asked, and the model is not left to guess", async () => {
    const { agent, engine, lines } = await bench(settings({ a: ours() }));
    const { questions } = await agent(["a.pay"], ["a.pay", { crash: true }]);
    expect([questions, lines("calls")]).toMatchObject([
      [{ kind: "unknown-outcome", question: { function: "a.pay" } }],
      ["pay"],
    ]);
    expect((await engine.answer(questions[0].id, { action: "retry" })).output).toBe("ok");
  });
});

test("a write that gets no answer in time is an unknown outcome", async () => {
  const { call } = await bench(settings({ a: { ...ours(), timeout: "100ms" } }));
  expect((await call("a.hang")).questions).toMatchObject([{ kind: "unknown-outcome" }]);
});

test("no server, and nothing that it started, outlives a close or a SIGKILL", async () => {
  const files = { ...settings({ a: ours("stubborn") }), "a.yaml": "steps: { it: { call: a.hang } }" };
  const closed = await bench(files);
  await closed.result("a.look");
  await closed.engine.close();
  const killed = project(files);
  const { child } = killed.start(["run", "a.yaml"]);
  await eventually(() => killed.exists("calls"));
  child.kill("SIGKILL");
  const pids = [...closed.lines("pids"), ...killed.lines("pids")];
  expect(pids).toHaveLength(4);
  await eventually(() => !pids.some(isRunning));
});

test("over HTTP, a restart is ridden out, and a write whose stream is cut is an unknown outcome", async () => {
  let session = "first";
  const paid = [];
  const server = await serve(({ method, headers, body }, response) => {
    if (method !== "POST") return response.writeHead(405).end();
    const message = JSON.parse(body);
    if (message.method !== "initialize" && headers["mcp-session-id"] !== session) return response.writeHead(404).end();
    if (message.params?.name === "pay") paid.push(session);
    if (message.params?.arguments?.crash)
      return response.writeHead(200, { "content-type": "text/event-stream" }).end(": working\n\n");
    response.setHeader("mcp-session-id", session);
    return reply(message, headers.authorization) ?? response.writeHead(202).end();
  });
  const mcpServers = { a: { type: "http", url: server.url, headers: { Authorization: "Bearer ${TOKEN}" } } };
  const { result, call } = await bench({ "mcp.json": { mcpServers }, ".env": "TOKEN=planted-token" });
  expect(await result("a.token")).toBe("Bearer [secret TOKEN] 20");
  session = "second";
  expect([await result("a.pay"), paid]).toEqual(["ok", ["second"]]);
  expect((await call("a.pay", { crash: true })).questions).toMatchObject([{ kind: "unknown-outcome" }]);
  expect(paid).toHaveLength(2);
});

test("the reference server works over streamable HTTP, before and after a restart", async () => {
  // The address stays taken from one server to the next, and leads to whichever is running.
  let port;
  const relay = createServer((socket) => {
    const onward = connect(port, "127.0.0.1");
    for (const end of [socket, onward]) end.on("error", () => socket.destroy());
    socket.pipe(onward).pipe(socket);
  });
  await once(relay.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void relay.close());
  // By itself it would listen on every interface.
  const loopback = `import { Server } from "node:net"; const { listen } = Server.prototype;
    Server.prototype.listen = function () { return listen.call(this, 0, "127.0.0.1", () => console.error("port", this.address().port, "open")); };`;
  const { result, spawn } = await bench({
    ...settings({ all: { url: `http://127.0.0.1:${relay.address().port}/mcp` } }),
    "loopback.mjs": loopback,
  });
  for (const message of ["before", "after"]) {
    const server = spawn(command, ["--import", "./loopback.mjs", ...reference("everything", "streamableHttp").args]);
    port = Number(await eventually(() => /port (\d+) open/.exec(server.seen.stderr)?.[1]));
    expect(await result("all.echo", { message })).toBe(`Echo: ${message}`);
    server.child.kill("SIGKILL");
    await server.done;
  }
});

/** Our server over HTTP. `respond` sends the reply to a call. A GET opens a stream that never ends. */
async function overHttp(respond) {
  const { url } = await serve(({ method, body }, response) => {
    if (method === "GET") return void response.writeHead(200, EVENTS).write(": open\n\n");
    const message = method === "POST" ? JSON.parse(body) : {};
    const answer = reply(message) ?? response.writeHead(202).end();
    return respond && message.method === "tools/call" ? void respond(written(answer), response) : answer;
  });
  return { url };
}

test.each([
  ["stdio", () => ours()],
  ["JSON", () => overHttp((text, response) => response.setHeader("content-type", "application/json").end(text))],
  ["events", () => overHttp((text, response) => response.writeHead(200, EVENTS).end(`data: ${text}\r\n\r\n`))],
])("a 64-bit id in a result keeps its digits, over %s", async (_name, server) => {
  const { result } = await bench(settings({ a: await server() }));
  expect(await result("a.order")).toEqual({ id: ORDER_ID });
});

test("a call that is refused for its token's scope has failed, and nobody is asked whether it happened", async () => {
  const challenge = { "www-authenticate": 'Bearer error="insufficient_scope", scope="payments"' };
  const { error } = await bench(
    settings({ a: await overHttp((_text, response) => response.writeHead(403, challenge).end()) }),
  );
  expect((await error("a.pay")).message).toMatch(/did not take pay.*payments/);
});

test("a reply whose stream the server closes is fetched from where it left off", async () => {
  let pending;
  const { url } = await serve(({ method, headers, body }, response) => {
    if (headers["last-event-id"] === "1") return response.writeHead(200, EVENTS).end(`id: 2\ndata: ${pending}\n\n`);
    const message = method === "POST" ? JSON.parse(body) : {};
    if (message.method !== "tools/call") return reply(message) ?? response.writeHead(202).end();
    pending = written(reply(message));
    return response.writeHead(200, EVENTS).end("id: 1\nretry: 1\ndata:\n\n");
  });
  expect(await (await bench(settings({ a: { url } }))).result("a.pay")).toBe("ok");
});

test("a server that has dropped the old handshake is reached too, and a result that does not fit is never retried", async () => {
  const { result, call, lines } = await bench(
    settings({ a: { command, args: [join(import.meta.dirname, "mcp-modern-server.js")] } }),
  );
  expect(await result("a.hello")).toBe("Hello");
  const { error } = await call("a.pay", {}, { retry: { times: 2, delay: "1ms" } });
  expect([error.code, lines("calls")]).toEqual(["bad_result", ["hello", "pay"]]);
});

test.each([
  ["stdio", () => ours("stubborn")],
  ["HTTP", () => overHttp()],
])("an idle server does not keep a program from ending, over %s", async (_name, server) => {
  const script = `const { createEngine } = await import(${JSON.stringify(join(REPOSITORY, "dist/index.js"))});
    console.log((await (await createEngine({ store: ":memory:" })).run({ steps: { it: { call: "a.look" } } })).output);`;
  const { spawn, lines } = project({ ...settings({ a: await server() }), "app.mjs": script });
  expect(await spawn(command, ["app.mjs"]).done).toMatchObject({ code: 0, stdout: "ok\n" });
  await eventually(() => !lines("pids").some(isRunning));
});

test("a variable in an mcpServers file is not shown, unless it names a place", async () => {
  const mcpServers = {
    a: { command: "server", args: ["${DATA_DIR}", "--key=${KEY}!", "${OTHER}", "${PACE:-quick}"] },
    old: { type: "sse", url: "x" },
  };
  const { json } = project({ ".mcp.json": { mcpServers }, ".env": "KEY=planted-key\nDATA_DIR=/some/data" });
  expect((await json("mcp", "list")).json).toMatchObject([
    { target: "server /some/data --key=[secret KEY]! ${OTHER} quick" },
    { transport: "faulty" },
  ]);
});

test("each user's secret goes to a server process of its own", async () => {
  const secrets = async (_name, { user = "listing" }) => `token-of-${user}`;
  const { engine } = await bench(settings({ a: { ...ours(), env: { TOKEN: { $secret: "TOKEN" } } } }), { secrets });
  const runs = await Promise.all(
    ["al", "beth"].map((user) => engine.run({ steps: { it: { call: "a.token" } } }, {}, { user })),
  );
  expect(runs.map(({ output }) => output)).toEqual(["[secret TOKEN] 11", "[secret TOKEN] 13"]);
});

test.each(["${TOKEN}!", "${TOKEN:-none}!", "${HOME:-}${TOKEN}"])(
  "`%s` in an mcpServers file has the user's own secret, and never the operator's",
  async (TOKEN) => {
    const secrets = (_name, { user, shared }) => (user ? { al: "token-of-al" }[user] : shared);
    const files = {
      ".mcp.json": { mcpServers: { a: { ...ours(), env: { TOKEN } } } },
      ".env": "TOKEN=the-operator's-token",
    };
    const { engine } = await bench(files, { secrets });
    const as = (user) => engine.run({ steps: { it: { call: "a.token" } } }, {}, { user });
    const around = TOKEN.includes("HOME") ? (process.env.HOME ?? "").length : 1;
    expect((await as("al")).output).toMatch(new RegExp(`\\[secret TOKEN\\]!? ${11 + around}$`));
    const { output, error } = await as("beth");
    expect(error?.code ?? output).toBe(TOKEN.includes("none") ? "none! 5" : "missing_secret");
  },
);

test("settings gate a server's tools, and a waiting run is answered without starting it", async () => {
  const { json, lines } = project({
    ...settings({ a: ours() }, { tools: { "a.*": { wait: true } } }),
    "a.yaml": "steps: { it: { call: a.pay } }",
  });
  const { questions } = (await json("run", "a.yaml")).json;
  expect((await json("answer", questions[0].id, "reject")).json.error.code).toBe("rejected");
  expect([lines("pids").length, lines("calls")]).toEqual([1, []]);
});

test("a gate on a tool that the server lacks is an error", async () => {
  const { call } = await bench(settings({ a: ours() }, { tools: { "a.pya": { wait: true } } }));
  await expect(call("a.pay")).rejects.toMatchObject({ problems: [{ code: "unknown_setting" }] });
});

test("stubs keep a server from starting", async () => {
  const { root, lines } = project(settings({ a: { ...ours(), env: { TOKEN: { $secret: "UNSET" } } } }));
  const engine = await open({ project: root, stubs: { names: ["a.pay"], real: () => false, run: (name) => name } });
  expect([(await engine.run({ steps: { it: { call: "a.pay" } } })).output, lines("pids")]).toEqual(["a.pay", []]);
});

test("holdfast mcp adds, lists, inspects and removes servers, keeping the file's comments", async () => {
  const before = "# Ours\nlimits: { turns: 3 }\n";
  const { holdfast, json, read } = project({ "holdfast.yaml": before, ".env": "MY_TOKEN=planted-token" });
  expect(
    (await holdfast("mcp", "add", "a", "--env", "TOKEN=${MY_TOKEN}", "--", command, ...ours("--flag").args)).code,
  ).toBe(0);
  expect(read("holdfast.yaml")).toContain("$secret: MY_TOKEN");
  expect((await holdfast("mcp", "add", "a", "other")).code).toBe(2);
  expect((await json("mcp", "list")).json).toMatchObject([
    { name: "a", transport: "stdio", target: expect.stringMatching(/--flag$/) },
  ]);
  expect((await holdfast("mcp", "tools", "a")).stdout).toMatch(
    /^a.token +idempotent +The token tool\na.pay +The pay tool/,
  );
  await holdfast("mcp", "remove", "a");
  expect(read("holdfast.yaml")).toBe(before);
  expect((await json("mcp", "tools", "a")).json.error.code).toBe("unknown_server");
});

test("a slow server outlasts the header timeout of Node's fetch, and meets only its own", async () => {
  const server = await serve(async ({ method: verb, body }, response) => {
    const { id, method, params } = verb === "POST" ? JSON.parse(body) : {};
    if (id === undefined) return response.writeHead(verb === "POST" ? 202 : 405).end();
    if (method === "tools/call") await new Promise((resolve) => setTimeout(resolve, 2500));
    const result = {
      initialize: {
        protocolVersion: params?.protocolVersion,
        capabilities: { tools: {} },
        serverInfo: { name: "a", version: "1" },
      },
      "tools/list": { tools: [{ name: "work", inputSchema: { type: "object" } }] },
      "tools/call": { content: [{ type: "text", text: "At last" }] },
    }[method];
    return { jsonrpc: "2.0", id, result };
  });
  // The process's own limit is lowered from 300 s, so that the test need not wait it out.
  const here = project({
    "holdfast.yaml": { mcp: { slow: { url: server.url, timeout: "10m" } } },
    "flow.json": { steps: { lower: { call: "lower" }, work: { after: "lower", call: "slow.work" } } },
    "tools.mjs": `export function lower() {
      const key = Symbol.for("undici.globalDispatcher.1");
      globalThis[key] = new globalThis[key].constructor({ headersTimeout: 100 });
    }`,
  });
  expect((await here.json("run", "flow.json")).json.output).toBe("At last");
});

test("with `per_run`, a run has a server to itself until it ends", async () => {
  const { engine, lines } = await bench(settings({ a: { ...ours(), per_run: true } }));
  const look = { call: "a.look" };
  const workflow = {
    steps: { first: look, pause: { after: "first", ask: "Go on?" }, last: { ...look, after: "pause.approve" } },
  };
  const [one] = [await engine.run(workflow), await engine.run(workflow)];
  await engine.answer(one.questions[0].id, { action: "approve" });
  const pids = lines("pids").slice(-2);
  await eventually(() => !isRunning(pids[0]));
  // One more has listed the tools.
  expect([lines("pids").length, isRunning(pids[1])]).toEqual([3, true]);
});
