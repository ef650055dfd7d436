import { once } from "node:events";
import { request } from "node:http";
import { createHandler } from "holdfast/server";
import { expect, test } from "vitest";
import { eventsOf, open } from "../support/engine.js";
import { listen, mounted, shop, TOKEN } from "./support.js";

async function operationsOf(server) {
  const { paths } = (await server.get("/v1/openapi.json")).body;
  return Object.entries(paths).flatMap(([path, methods]) =>
    Object.keys(methods).map((method) => [method.toUpperCase(), path]),
  );
}

test("every route but /health and the console's files refuses a request with no token and no signature", async () => {
  const files = shop();
  files["workflows/echo.yaml"].triggers = {
    x: { webhook: "github", secret: { $secret: "HOOK_SECRET" }, with: { text: "a" } },
  };
  const server = await mounted(files);
  const operations = await operationsOf(server);
  expect(operations.length).toBeGreaterThan(25);
  for (const [method, template] of operations) {
    const path = template.replace("{workflow}", "echo").replace(/\{\w+\}/g, "x");
    for (const as of [null, "nobody"])
      expect([method, path, (await server.send(path, { method, as })).status]).toEqual([
        method,
        path,
        path === "/health" ? 200 : 401,
      ]);
  }
  expect((await server.get(`/v1/runs?token=${TOKEN}`, null)).status).toBe(401);
  const page = await server.get("/", null);
  expect(page.body).toContain("<title>Holdfast</title>");
  expect(page.headers.get("content-security-policy")).toContain("default-src 'none'");
  expect((await server.get("/.env", null)).status).toBe(404);
});

test("GET and HEAD change nothing", async () => {
  const server = await mounted();
  const { id, questions } = await server.run("refund", { amount: 41000 });
  const before = await eventsOf(server.engine, id);
  for (const [, template] of await operationsOf(server)) {
    const path = template
      .replace("runs/{id}", `runs/${id}`)
      .replace("{id}", questions[0].id)
      .replace("{name}", "refund");
    for (const method of ["GET", "HEAD"])
      for (const as of ["admin", "dana"]) await (await server.raw(path, { method, as })).body?.cancel();
  }
  expect(await eventsOf(server.engine, id)).toEqual(before);
  expect(await server.engine.list()).toHaveLength(1);
  const reply = await server.get(`/v1/questions/${questions[0].id}/answer`);
  expect([reply.status, reply.headers.get("allow")]).toEqual([405, "POST"]);
});

test("an approver sees and answers their own questions, and can do nothing else", async () => {
  const ask = (more) => ({ steps: { a: { ask: "Sign?", ...more } } });
  const server = await mounted({
    ...shop(),
    "workflows/legal.yaml": ask({ approvers: ["legal"] }),
    "workflows/open.yaml": ask(),
  });
  const others = [await server.run("legal"), await server.run("open")];
  const { id, questions } = await server.run("refund", { amount: 41000 });
  expect((await server.get("/v1/questions?limit=1", "dana")).body).toEqual(questions);
  for (const other of others) {
    expect((await server.get(`/v1/questions/${other.questions[0].id}`, "dana")).status).toBe(404);
    expect(
      (await server.post(`/v1/questions/${other.questions[0].id}/answer`, { action: "approve" }, "dana")).status,
    ).toBe(403);
  }
  const allowed = /^\/(health|signed|v1\/(me|openapi|questions|inbox))/;
  for (const [method, template] of (await operationsOf(server)).filter(([, path]) => !allowed.test(path))) {
    const path = template.replace("{id}", id).replace("{name}", "refund");
    expect([path, (await server.send(path, { method, as: "dana" })).status]).toEqual([path, 403]);
  }
  const reply = await server.post(`/v1/questions/${questions[0].id}/answer?wait=true`, { action: "approve" }, "dana");
  expect(reply.body).toEqual({ id, workflow: "refund", status: "completed" });
});

test("who answers comes from the token alone, and an administrator is not every approver", async () => {
  const server = await mounted();
  const [{ id }] = (await server.run("refund", { amount: 41000 })).questions;
  const answer = async (body, as) =>
    (await server.post(`/v1/questions/${id}/answer`, { action: "approve", ...body }, as)).status;
  expect([
    await answer({ by: "dana" }),
    await answer({ roles: ["finance"] }),
    await answer({}),
    await answer({}, "vera"),
  ]).toEqual([400, 400, 403, 403]);
  expect(await answer({}, "erik")).toBe(200);
  expect((await server.get(`/v1/questions/${id}`)).body.decisions).toMatchObject([{ by: "erik" }]);
});

test("a runner has only their own runs, and a viewer changes none", async () => {
  const server = await mounted();
  const { id } = await server.run("refund", { amount: 41000 }, "rita");
  const own = await server.run("echo", { text: "a" }, "rolf");
  expect((await server.get("/v1/runs", "rolf")).body).toEqual([own]);
  for (const part of ["", "/events", "/graph", "/calls"])
    expect((await server.get(`/v1/runs/${id}${part}`, "rolf")).status).toBe(404);
  for (const part of ["cancel", "resume", "fork"]) {
    expect((await server.post(`/v1/runs/${id}/${part}`, {}, "rolf")).status).toBe(404);
    expect((await server.post(`/v1/runs/${id}/${part}`, {}, "vera")).status).toBe(403);
  }
  expect((await server.post("/v1/workflows/refund/runs", { id, inputs: { amount: 41000 } }, "rolf")).status).toBe(409);
  expect((await server.get(`/v1/runs/${id}`, "vera")).body.status).toBe("waiting");
  expect((await server.post(`/v1/runs/${id}/cancel`, {}, "rita")).body.status).toBe("cancelled");
});

test("whoever began a run may answer its agent, and may approve only as its named owner", async () => {
  const steps = {
    reply: { prompt: "Ask.", tools: ["ask_user"] },
    sign: { ask: "Sign?" },
    mine: { ask: "Sure?", approvers: ["owner"] },
  };
  const server = await mounted({
    ...shop(),
    "workflows/asks.yaml": { steps },
    "replies.yaml": [{ calls: [{ tool: "ask_user", args: { question: "Which?" } }] }],
  });
  const { questions } = await server.run("asks", {}, "rita");
  const paths = async (as) => (await server.get("/v1/questions?yours=true", as)).body.map(({ path }) => path).sort();
  expect([await paths("rita"), await paths("rolf"), await paths("admin")]).toEqual([
    ["mine", "reply/turn[0]/tool[0]"],
    [],
    ["reply/turn[0]/tool[0]", "sign"],
  ]);
  const { id } = questions.find(({ path }) => path === "mine");
  expect((await server.post(`/v1/questions/${id}/answer`, { action: "approve" }, "rita")).status).toBe(200);
});

test("an admin, and not the owner who approved a call, says what became of it", async () => {
  let calls = 0;
  // A result that is not JSON leaves the call's outcome in doubt.
  const send = () => (++calls === 1 ? new Map() : "sent");
  const steps = { sent: { call: "send", wait: { approvers: ["owner"] } } };
  const server = await mounted({ ...shop(), "workflows/send.yaml": { steps } }, { tools: { send } });
  const answer = ({ questions }, action, as) =>
    server.post(`/v1/questions/${questions[0].id}/answer?wait=true`, { action }, as);
  const gated = await server.run("send", {}, "rita");
  expect((await answer(gated, "approve", "admin")).status).toBe(403);
  await answer(gated, "approve", "rita");
  await server.until(gated.id, "failed");
  const doubted = await server.engine.resume(gated.id);
  expect(doubted.questions).toMatchObject([{ kind: "unknown-outcome", approvers: ["owner"] }]);
  expect([(await answer(doubted, "retry", "rita")).status, calls]).toEqual([403, 1]);
  expect((await answer(doubted, "retry", "admin")).status).toBe(200);
  expect([(await server.until(gated.id, "completed")).output, calls]).toEqual(["sent", 2]);
});

test("a client names a workflow, and cannot send a path or a definition", async () => {
  const server = await mounted({ ...shop(), "drafts/hidden.yaml": { steps: { a: { value: 1 } } } });
  for (const name of [
    "drafts/hidden.yaml",
    server.home.path("drafts/hidden.yaml"),
    "workflows/echo.yaml",
    "constructor",
  ]) {
    expect((await server.post(`/v1/workflows/${encodeURIComponent(name)}/runs`)).status).toBe(404);
    expect(
      (await server.post("/v1/chat/completions", { model: name, messages: [{ role: "user", content: "a" }] })).status,
    ).toBe(404);
  }
  const { id } = await server.run("echo", { text: "a" });
  expect((await server.post(`/v1/runs/${id}/fork`, { workflow: "drafts/hidden.yaml" })).status).toBe(400);
  expect((await server.post("/v1/workflows/echo/runs", { steps: { a: { value: 1 } } })).status).toBe(400);
});

test("a URL in a request's inputs cannot reach a private address", async () => {
  let reached = 0;
  const url = await listen((_request, response) => response.end(String(++reached)));
  const steps = { page: { call: "http", with: { url: "${inputs.url}" } } };
  const server = await mounted({ ...shop(), "workflows/get.yaml": { inputs: { url: "string" }, steps } });
  expect([(await server.run("get", { url })).status, reached]).toEqual(["failed", 0]);
  expect([(await server.engine.run("get", { url }, { trusted: true })).status, reached]).toEqual(["completed", 1]);
});

async function statusOf(url, headers, chunks) {
  const sent = request(url, {
    method: chunks ? "POST" : "GET",
    headers: { authorization: `Bearer ${TOKEN}`, ...headers },
  });
  for (const chunk of chunks ?? []) sent.write(chunk);
  const [response] = await once(sent.end(), "response");
  return response.resume().statusCode;
}

test("a wrong host and another site's page are refused, unless the settings name them", async () => {
  const server = await mounted(
    shop({ server: { url: "https://runs.example.com", hosts: ["Inside"], origins: ["https://app.example.com"] } }),
  );
  const status = (headers) => statusOf(`${server.url}/v1/runs`, headers);
  for (const host of ["localhost:1", "[::1]:1", "runs.example.com", "inside:80"])
    expect(await status({ host })).toBe(200);
  for (const host of ["other.example", "localhost.other.example", "127.0.0.1.other.example"])
    expect(await status({ host })).toBe(403);
  for (const origin of [server.url, "https://runs.example.com", "https://app.example.com"])
    expect(await status({ origin })).toBe(200);
  for (const origin of ["https://other.example", "http://127.0.0.1:1", "null"])
    expect(await status({ origin })).toBe(403);
  for (const site of ["cross-site", "same-site"]) expect(await status({ "sec-fetch-site": site })).toBe(403);
  const allowed = async (origin) =>
    (await server.send("/v1/runs", { method: "OPTIONS", as: null, headers: { origin } })).headers.get(
      "access-control-allow-origin",
    );
  expect([await allowed("https://app.example.com"), await allowed("https://other.example")]).toEqual([
    "https://app.example.com",
    null,
  ]);
});

test("a body past the limit is refused, whether or not it says how long it is", async () => {
  const server = await mounted(shop({ server: { body_limit: 1000 } }));
  const body = (size) => JSON.stringify({ inputs: { text: "x".repeat(size) } });
  expect(await server.post("/v1/workflows/echo/runs", body(1000))).toMatchObject({
    status: 413,
    body: { error: { code: "limit_body" } },
  });
  const chunked = (text) => statusOf(`${server.url}/v1/workflows/echo/runs`, {}, [text.slice(0, 500), text.slice(500)]);
  expect([await chunked(body(1000)), await chunked(body(900))]).toEqual([413, 202]);
});

test("mounted in an application, it takes that application's users and its path", async () => {
  const authenticate = ({ headers }) => {
    if (headers.get("cookie") === "broken") throw new Error("the session store's password is wrong");
    return headers.get("cookie") === "ada" ? { name: "ada", roles: ["runner"] } : null;
  };
  const server = await mounted(shop(), { handler: { authenticate, basePath: "/flows/" } });
  const me = (cookie) => server.send("/flows/v1/me", { as: null, headers: { cookie } });
  expect((await me("ada")).body).toEqual({ name: "ada", roles: ["runner"], rights: ["browse", "start", "chat"] });
  expect((await me("eve")).status).toBe(401);
  const broken = await me("broken");
  expect([
    broken.status,
    JSON.stringify(broken.body).includes("password"),
    server.logged.join().includes("password"),
  ]).toEqual([500, false, true]);
  expect((await server.get("/flows", null)).headers.get("location")).toBe("/flows/");
  expect((await server.get("/flows/console.js", null)).status).toBe(200);
  expect((await server.get("/v1/me")).status).toBe(404);
});

test("a handler is not made if nobody could sign in, or if a token is missing or shared", async () => {
  await expect(createHandler(await open())).rejects.toThrow(/Nobody could sign in/);
  const users = (name) => ({ users: { ada: { token: { $secret: name } } } });
  await expect(mounted(shop(users("UNSET")))).rejects.toThrow(/UNSET is not set/);
  await expect(mounted(shop(users("HOLDFAST_TOKEN")))).rejects.toThrow(/admin and ada have one token/);
});
