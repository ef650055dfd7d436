import { expect, test } from "vitest";
import { withFile } from "../stores/sqlite-file.js";
import { latch } from "../support/engine.js";
import { eventually } from "../support/project.js";
import { mounted, shop, streamingModel } from "./support.js";

const said = (text, id = "chat-1") => ({ id, messages: [{ id: "m", role: "user", parts: [{ type: "text", text }] }] });
const goOn = (run, id = "chat-1") => ({ id, messages: [{ id: "a", role: "assistant", parts: [], metadata: { run } }] });

test("cancelling shows a chat user nothing of the run", async () => {
  const { engine, post } = await mounted();
  const { id } = await engine.run("echo", { text: "risk score 93" }, { user: "cleo" });
  expect((await post(`/v1/runs/${id}/cancel`, {}, "cleo")).body).toEqual({ id, workflow: "echo", status: "completed" });
  expect((await post(`/v1/runs/${id}/cancel`)).body.output).toBe("risk score 93");
});

test("a chat goes on only with a run of that chat", async () => {
  const { engine, post } = await mounted();
  for (const session of [undefined, "chat-1"]) {
    const { id } = await engine.run("echo", { text: "risk score 93" }, { user: "cleo", session });
    const { status, body } = await post("/v1/chats/support", goOn(id), "cleo");
    expect([status, JSON.stringify(body).includes("risk score")]).toEqual([404, false]);
  }
  const run = /"run":"(.*?)"/.exec((await post("/v1/chats/support", said("Hi"), "cleo")).body)[1];
  expect((await post("/v1/chats/support", goOn(run), "cleo")).body).toContain("Hello.");
  expect((await post("/v1/chats/support", goOn(run), "carl")).status).toBe(404);
});

test("an id that is another user's tells nothing of their run", async () => {
  const { post } = await mounted();
  await post("/v1/workflows/refund/runs?wait=true", { id: "r", inputs: { amount: 7 } }, "rita");
  const tries = [
    ["refund", { amount: 7 }],
    ["refund", { amount: 8 }],
    ["echo", { text: "x" }],
  ].map(([name, inputs]) => post(`/v1/workflows/${name}/runs`, { id: "r", inputs }, "rolf"));
  for (const { status, body } of await Promise.all(tries))
    expect([status, body.error.message]).toEqual([409, "The run r exists, and is another user's. Choose another id."]);
});

test("a runner cannot spend an approver's answer again in a fork", async () => {
  const files = shop();
  files["workflows/invoice.yaml"] = {
    inputs: { order: "string", amount: "number" },
    steps: {
      check: { ask: "Pay ${inputs.order}?", approvers: ["finance"] },
      paid: { after: "check.approve", call: "pay", with: { order: "${inputs.order}", amount: "${inputs.amount}" } },
    },
  };
  const { home, post, run } = await mounted(files);
  const { id, questions } = await run("invoice", { order: "A-1", amount: 0 }, "rita");
  const fork = (of, as, body = { inputs: { amount: 20000 } }) => post(`/v1/runs/${of}/fork?wait=true`, body, as);
  expect((await fork((await run("echo", { text: "a" }, "rita")).id, "rita", {})).status).toBe(200);
  await post(`/v1/questions/${questions[0].id}/answer?wait=true`, { action: "approve" }, "dana");
  const { status } = await fork(id, "rita");
  expect([status, home.lines("ledger")]).toEqual([403, []]);

  const repaired = await fork(id, "admin", { inputs: { amount: 5 } });
  expect(repaired.body.status).toBe("completed");
  expect((await fork(repaired.body.id, "rita")).status).toBe(403);
});

test("a person who is named like a role does not have it", async () => {
  const authenticate = (request) => ({ name: request.headers.get("x-name"), roles: ["chat"] });
  const { home, run, send } = await mounted(shop(), { handler: { authenticate } });
  const [{ id }] = (await run("refund", { amount: 41000 })).questions;
  const finance = { as: null, headers: { "x-name": "finance" } };
  const { status } = await send(`/v1/questions/${id}/answer?wait=true`, { ...finance, body: { action: "approve" } });
  expect([status, home.lines("ledger")]).toEqual([401, []]);
  for (const name of ["admin", "callback", "viewer"])
    expect((await send("/v1/me", { as: null, headers: { "x-name": name } })).status).toBe(401);
  expect((await send("/v1/me", { as: null, headers: { "x-name": "dana" } })).body.roles).toContain("finance");
});

test("no refusal says where the store is", async () => {
  const { engine, get, post, logged } = await mounted();
  await engine.run("echo", { text: "x" });
  const replies = [
    await get("/v1/questions/q_1", "cleo"),
    await post("/v1/questions/q_1/answer", { action: "a" }, "cleo"),
  ];
  await withFile(await engine.internal.location(), (database) => database.exec("DROP TABLE questions"));
  replies.push(await get("/v1/questions", "cleo"));
  expect(replies.map(({ status }) => status)).toEqual([404, 404, 503]);
  expect(JSON.stringify(replies)).not.toContain(await engine.internal.location());
  expect(logged.join()).toContain("no such table");
});

test("a reply that a hook may change is not streamed", async () => {
  const files = shop();
  files["tools.mjs"] += "\nexport const redact = tool({ idempotent: true, run: () => ({ output: '[removed]' }) });";
  files["agents/support.prompt.md"] = "---\nafter_run: redact\n---\nYou help.";
  const { post } = await mounted(files, { model: streamingModel(() => ["card 4242"]) });
  const completion = { model: "support", stream: true, messages: [{ role: "user", content: "Hi" }] };
  for (const { body } of [
    await post("/v1/chats/support", said("Hi"), "cleo"),
    await post("/v1/chat/completions", completion, "cleo"),
  ])
    expect([body.includes("[removed]"), body.includes("4242")]).toEqual([true, false]);
});

test("one user has only so many runs going, by whatever route they start them", async () => {
  const reply = latch();
  const files = shop({ server: { chat: ["support"], runs_per_user: 2 } });
  files["workflows/slow.yaml"] = { steps: { a: { prompt: "Hi" } } };
  const { post, run } = await mounted(files, { model: streamingModel(() => [reply, "Hello."]) });
  const { id } = await run("echo", { text: "x" }, "rita");
  const start = async (as) => (await post("/v1/workflows/slow/runs", {}, as)).status;
  expect((await Promise.all(["rita", "rita", "rita", "rita"].map(start))).sort()).toEqual([202, 202, 429, 429]);
  for (const [path, body] of [
    ["/v1/chats/support", said("Hi")],
    ["/v1/chat/completions", { model: "support", messages: [{ role: "user", content: "Hi" }] }],
    [`/v1/runs/${id}/fork`, {}],
    [`/v1/runs/${id}/resume`, {}],
  ])
    expect((await post(path, body, "rita")).status).toBe(429);
  expect(await Promise.all(["rolf", "admin", "admin", "admin"].map(start))).toEqual([202, 202, 202, 202]);
  reply.open();
  await eventually(async () => (await start("rita")) === 202);
});

test("messages that wait for their turn count towards that share, and do not keep an answer out", async () => {
  const files = shop({ server: { runs_per_user: 2 } });
  files["workflows/sure.yaml"] = { steps: { a: { ask: "Sure?", approvers: ["owner"] } } };
  files["workflows/nap.yaml"] = { steps: { a: { sleep: "1d" } } };
  const { post, until } = await mounted(files);
  const send = (name, session) =>
    post(`/v1/workflows/${name}/runs?wait=true`, { session, inputs: name === "echo" ? { text: "a" } : {} }, "rita");
  for (const session of ["a", "b", "c"]) expect((await send("nap", session)).status).toBe(200);
  const [question] = (await send("sure", "s")).body.questions;
  const queued = [await send("echo", "s"), await send("echo", "s")];
  expect(queued.map(({ body }) => body.status)).toEqual(["waiting", "waiting"]);
  expect([(await send("echo", "s")).status, (await send("echo")).status]).toEqual([429, 429]);

  expect((await post(`/v1/questions/${question.id}/answer?wait=true`, { action: "approve" }, "rita")).status).toBe(200);
  for (const { body } of queued) await until(body.id, "completed");
  expect((await send("echo", "s")).body.status).toBe("completed");
});

test("a user cannot pass that share by parking runs, and answering them all at once", async () => {
  const reply = latch();
  const files = shop({ server: { runs_per_user: 2 } });
  const steps = { a: { ask: "Sure?", approvers: ["owner"] }, b: { after: "a.approve", prompt: "Hi" } };
  const { post, run } = await mounted(
    { ...files, "workflows/sure.yaml": { steps } },
    { model: streamingModel(() => [reply, "Hello."]) },
  );
  const parked = [await run("sure", {}, "rita"), await run("sure", {}, "rita"), await run("sure", {}, "rita")];
  const statuses = [];
  for (const { questions } of parked)
    statuses.push((await post(`/v1/questions/${questions[0].id}/answer`, { action: "approve" }, "rita")).status);
  reply.open();
  expect(statuses).toEqual([200, 200, 429]);
});

test("another user's run is refused exactly as one that does not exist, whatever its id holds", async () => {
  const { engine, get } = await mounted();
  await engine.run("echo", { text: "x" }, { id: "theirs" });
  const refusal = async (id, as) => (await get(`/v1/runs/${encodeURIComponent(id)}`, as)).body;
  for (const id of ["none", 'a" in\nb']) expect(await refusal(id)).toEqual(await refusal("theirs", "rita"));
});

test("a fault in the middle of a chat's stream is kept from the client, and is in the log", async () => {
  const { engine, post, logged } = await mounted();
  const events = engine.events.bind(engine);
  engine.events = (id, options) => {
    if (options.deltas) throw new Error("the inner cause");
    return events(id, options);
  };
  const completion = { model: "support", stream: true, messages: [{ role: "user", content: "Hi" }] };
  for (const [path, request] of [
    ["/v1/chats/support", said("Hi")],
    ["/v1/chat/completions", completion],
  ]) {
    const { body } = await post(path, request, "cleo");
    expect([body.includes("log has the cause"), body.includes("inner cause")]).toEqual([true, false]);
    expect(logged.splice(0).join()).toContain("the inner cause");
  }
});

test("a key that the server lacks is not the client's fault", async () => {
  const { post } = await mounted(shop({ model: "anthropic/claude-sonnet-4-5" }));
  expect(await post("/v1/chats/support", said("Hi"))).toMatchObject({
    status: 503,
    body: { error: { code: "missing_key" } },
  });
});
