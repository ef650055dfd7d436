import { manualClock, scriptedModel } from "holdfast/testing";
import OpenAI from "openai";
import { expect, test } from "vitest";
import { latch } from "../support/engine.js";
import { eventually } from "../support/project.js";
import { listen, mounted, shop, streamingModel, tokenOf } from "./support.js";

const completion = (model, content = "Hi", more) => ({ model, messages: [{ role: "user", content }], ...more });
const uiMessage = (text = "Hi", id = "chat-1") => ({
  id,
  messages: [{ id: "m", role: "user", parts: [{ type: "text", text }] }],
});

/** A server that offers the role `chat` the workflow `help`, which has these keys. */
function serve(keys, { limits, files, settings, ...options } = {}) {
  const project = shop({ server: { chat: ["help"], chat_limits: limits }, ...settings });
  return mounted({ ...project, ...files, "workflows/help.yaml": { inputs: { message: "string" }, ...keys } }, options);
}

/** What a user gets for one message by each route, as text. */
async function everyReply({ post }, as = "cleo") {
  const replies = [
    await post("/v1/chat/completions", completion("help"), as),
    await post("/v1/chat/completions", completion("help", "Hi", { stream: true }), as),
    await post("/v1/chats/help", uiMessage(), as),
  ];
  return replies.map(({ body }) => (typeof body === "string" ? body : JSON.stringify(body)));
}

const draft = { prompt: "${inputs.message}" };
const review = { ask: "Send it?", approvers: ["finance"], actions: ["approve"] };
const output = "${steps.draft}";

test.each([
  ["a review of it", { review: { ...review, show: output } }],
  ["a question beside it", { review }],
  ["a check that fails", { check: { value: "${int(steps.draft)}" } }],
  ["a gated call", { paid: { call: "pay", with: { order: output, amount: 41000 } } }],
])("a draft is not streamed ahead of %s", async (_, steps) => {
  const server = await serve({ steps: { draft, ...steps }, output }, { model: streamingModel(() => ["We admit"]) });
  expect((await everyReply(server)).filter((reply) => reply.includes("admit"))).toEqual([]);
  expect((await server.engine.list()).map(({ usage }) => usage.output)).toEqual([30, 30, 30]);
});

test("a customer gets only the draft that was approved, once it is", async () => {
  const model = streamingModel(({ prompt }) => [JSON.stringify(prompt).includes("Softer") ? "We regret" : "We admit"]);
  const steps = {
    draft: { again: "review.revise", prompt: "${inputs.message} ${feedback}" },
    review: { ...review, show: output, actions: ["send", "revise"] },
  };
  const { engine, post } = await serve({ steps, output }, { model });
  let seen = (await post("/v1/chats/help", uiMessage(), "cleo")).body;
  for (const answer of [{ action: "revise", text: "Softer" }, { action: "send" }]) {
    expect(seen).not.toContain("We ");
    await post(`/v1/questions/${(await engine.questions())[0].id}/answer`, answer, "dana");
    seen += (await post("/v1/chats/help", uiMessage(), "cleo")).body;
  }
  expect(seen.match(/We \w+/g)).toEqual(["We regret"]);
});

test("a draft that was cut off is not given in place of its review", async () => {
  const doStream = async () => ({
    stream: ReadableStream.from([
      { type: "text-delta", id: "0", delta: "We admit" },
      { type: "finish", finishReason: "length", usage: { inputTokens: 1, outputTokens: 1 } },
    ]),
  });
  const server = await serve(
    { steps: { draft, review: { ...review, show: output } }, output },
    { model: { ...streamingModel(), doStream } },
  );
  for (const reply of await everyReply(server)) expect(reply).toMatch(/^(?!.*admit).*The run failed/s);
  expect((await server.engine.list())[0].error.code).toBe("reply_cut_off");
});

test("a reply is still streamed from a branch, and as soon as a check beside it has passed", async () => {
  const [written, heard] = [latch(), latch()];
  const steps = {
    kind: { route: "a", to: ["a", "b"] },
    check: { call: "moderate" },
    a: { after: "kind.a", ...draft },
    b: { after: "kind.b", ...draft },
  };
  const model = streamingModel(function* () {
    yield "Dear ";
    written.open();
    yield heard;
    yield "Ada";
  });
  const { url } = await serve({ steps }, { model, tools: { moderate: () => written } });
  const client = new OpenAI({ baseURL: `${url}/v1`, apiKey: tokenOf("cleo") });
  const pieces = [];
  await client.chat.completions
    .stream(completion("help"))
    .on("content", (piece) => pieces.push(piece) && heard.open())
    .done();
  expect(pieces).toEqual(["Dear ", "Ada"]);
});

const keyed = {
  call: "http",
  with: { url: "https://shop.example/${inputs.message}", headers: { a: { $secret: "PAYROLL" } } },
};

test.each([
  ["a secret's name", { a: keyed }, "PAYROLL"],
  ["a model's key", { a: { ...draft, model: "anthropic/some-model" } }, "ANTHROPIC_API_KEY"],
  ["another program's words", { a: { call: "crm.find", with: { q: "${inputs.message}" } } }, "DB-7"],
])("%s is in the log, and in no refusal that the public gets", async (_, steps, inside) => {
  const mcp = { crm: { command: process.execPath, args: ["-e", "console.error('no DB-' + 7); process.exit(1)"] } };
  const triggers = { t: { webhook: "bearer", secret: { $secret: "HOOK_SECRET" }, with: { message: "Hi" } } };
  const server = await serve({ steps, triggers }, { settings: { mcp } });
  const headers = { authorization: "Bearer the-hook-secret" };
  const hook = await server.send("/signed/hooks/help/t", { as: null, body: {}, headers });
  // A sender tries again after this status.
  expect(hook.status).toBe(503);
  for (const reply of [...(await everyReply(server)), JSON.stringify(hook.body)]) {
    expect(reply).toContain("log has the cause");
    expect(reply).not.toContain(inside);
  }
  expect(server.logged.filter((line) => line.includes(inside))).toHaveLength(4);
  for (const reply of await everyReply(server, "rita")) expect(reply).toContain(inside);
});

test("the role chat is never told who approves, or which secret a call uses", async () => {
  const wait = { approvers: ["owner", "finance"], tags: { desk: "fraud" } };
  const steps = { sure: { ...keyed, wait }, staff: { ask: "Is it fraud?", approvers: ["finance"] } };
  const server = await serve({ steps }, { secrets: { PAYROLL: "a-long-value" } });
  const replies = await everyReply(server);
  const [own] = (await server.get("/v1/questions", "cleo")).body;
  expect(own).toMatchObject({ kind: "gate", question: { args: { url: "https://shop.example/Hi" } } });
  const theirs = (await server.engine.questions()).find(({ path }) => path === "staff");
  const answer = (id, as) => server.post(`/v1/questions/${id}/answer`, { action: "reject" }, as);
  await answer(own.id, "dana");
  const later = [
    await answer(theirs.id, "cleo"),
    await answer(own.id, "cleo"),
    await server.get(`/v1/questions/${own.id}`, "cleo"),
  ];
  expect(later.map(({ status }) => status)).toEqual([403, 409, 200]);
  expect(JSON.stringify([replies, own, later.map(({ body }) => body)])).not.toMatch(/finance|dana|fraud|PAYROLL/);
  expect((await answer(own.id, "erik")).body.error.message).toContain("dana");
});

test("nor who has edited a call that they are asked to confirm too", async () => {
  const wait = { approvers: ["owner", "finance"], quorum: 2 };
  const { get, post } = await serve({
    steps: { a: { call: "pay", with: { order: "${inputs.message}", amount: 9 }, wait } },
  });
  const [id] = (await post("/v1/chat/completions", completion("help"), "cleo")).body.holdfast.questions;
  await post(`/v1/questions/${id}/answer`, { action: "approve", args: { amount: 5 } }, "dana");
  const stale = (await post(`/v1/questions/${id}/answer`, { action: "approve", revision: 0 }, "cleo")).body;
  const { body } = await get(`/v1/questions/${id}`, "cleo");
  expect([stale.error.code, body.question.args.amount]).toEqual(["question_changed", 5]);
  expect(JSON.stringify([stale, body])).not.toMatch(/dana|finance/);
});

const asks = { steps: { a: { ask: "Refund ${inputs.message}?", approvers: ["finance"] } } };

test("one user can leave 20 questions open, however fast they write and across a restart, for a day", async () => {
  const clock = manualClock();
  const first = await serve(asks, { clock });
  const send = async ({ post }, as = "cleo") => (await post("/v1/chat/completions", completion("help"), as)).status;
  await Promise.all(Array.from({ length: 30 }, () => send(first)));
  while ((await send(first)) === 200);
  const questions = await first.engine.questions();
  expect(questions).toHaveLength(20);
  await first.stop();

  const server = await mounted(first.home, { clock });
  expect([await send(server), await send(server, "carl"), await send(server, "rita")]).toEqual([429, 200, 200]);
  expect((await server.post("/v1/chats/help", uiMessage(), "cleo")).body.error.code).toBe("limit_runs");
  await server.post(`/v1/questions/${questions[0].id}/answer?wait=true`, { action: "reject" }, "dana");
  expect([await send(server), await send(server)]).toEqual([200, 429]);
  await clock.advance("25h");
  expect(await send(server)).toBe(200);
});

test("to cancel each run does not let a user send without end", async () => {
  const clock = manualClock();
  const { post } = await serve(asks, { clock, limits: { per_minute: 3 } });
  const send = async () => {
    const { body } = await post("/v1/chat/completions", completion("help"), "cleo");
    return body.error?.code ?? (await post(`/v1/runs/${body.id}/cancel`, {}, "cleo")).body.status;
  };
  expect([await send(), await send(), await send(), await send()]).toEqual([
    ...Array(3).fill("cancelled"),
    "limit_rate",
  ]);
  await clock.advance("1m");
  expect(await send()).toBe("cancelled");
});

test("a long message, history or answer from the role chat reaches no model", async () => {
  const model = scriptedModel([{ text: "Hello." }]);
  const steps = {
    sure: { ask: "Why?", approvers: ["owner"], actions: [] },
    a: { prompt: "${inputs.message} ${steps.sure.text}" },
  };
  const { post } = await serve({ steps }, { model });
  const long = "é".repeat(16_001);
  const [question] = (await post("/v1/chat/completions", completion("help", long.slice(1)), "cleo")).body.holdfast
    .questions;
  for (const [path, body] of [
    ["/v1/chat/completions", completion("help", long)],
    ["/v1/chat/completions", { model: "help", messages: Array(10).fill({ role: "user", content: long.slice(1) }) }],
    ["/v1/chats/help", uiMessage(long)],
    [`/v1/questions/${question}/answer?wait=true`, { text: long }],
  ])
    expect(await post(path, body, "cleo")).toMatchObject({ status: 413, body: { error: { code: "limit_message" } } });
  expect(model.requests).toEqual([]);
  expect((await post("/v1/chat/completions", completion("help", long), "rita")).status).toBe(200);
});

const pays = { steps: { paid: { call: "pay", with: { order: "${inputs.message}", amount: 5 } } } };

test("the openai client's own retry of a lost reply does not pay again, and a new message does", async () => {
  const { handler, home } = await serve(pays);
  let lost = 0;
  const url = await listen((request, response) => {
    if (lost++ === 0) response.writeHead = () => response.destroy();
    handler.listener(request, response);
  });
  const client = new OpenAI({ baseURL: `${url}/v1`, apiKey: tokenOf("cleo") });
  await client.chat.completions.create(completion("help"));
  expect([lost, home.lines("ledger").length]).toEqual([2, 1]);
  await client.chat.completions.create(completion("help"));
  expect(home.lines("ledger")).toHaveLength(2);
});

test("to regenerate a message whose run has not ended starts no other", async () => {
  const { engine, post } = await serve(asks);
  const send = (trigger) => post("/v1/chats/help", { ...uiMessage(), trigger }, "cleo");
  await send("submit-message");
  await send("regenerate-message");
  const runs = await engine.list();
  expect(runs).toHaveLength(1);
  await engine.cancel(runs[0].id);
  await send("regenerate-message");
  await eventually(async () => (await engine.list()).length === 2);
});

test("a key that a query or a body does not have is refused with the nearest, and so is a repeated one", async () => {
  const { get, post } = await serve(asks);
  const messages = [
    await get("/v1/runs?statuss=failed"),
    await get("/v1/runs?status=failed&status=waiting"),
    await post("/v1/workflows/help/runs", { input: {} }),
    await post("/v1/chats/help", { ...uiMessage(), system: "Be brief." }),
  ].map(({ status, body }) => `${status} ${body.error.message}`);
  expect(messages).toEqual([
    expect.stringMatching(/^400 .*Did you mean "status"/),
    expect.stringMatching(/^400 .*"status" more than once/),
    expect.stringMatching(/^400 .*Did you mean "inputs"/),
    expect.stringMatching(/^400 .*"system"/),
  ]);
});

test("a message that is refused is not answered with the reply to an earlier one that was the same", async () => {
  const { handler } = await serve(pays, { limits: { per_minute: 1 }, clock: manualClock() });
  let requests = 0;
  const url = await listen((request, response) => {
    requests++;
    handler.listener(request, response);
  });
  const client = new OpenAI({ baseURL: `${url}/v1`, apiKey: tokenOf("cleo") });
  await client.chat.completions.create(completion("help"));
  await expect(client.chat.completions.create(completion("help"))).rejects.toMatchObject({ status: 429 });
  // A retry that got past the limit would have been taken for a repeat of the first message.
  expect(requests).toBe(2);
});
