import { Validator } from "@cfworker/json-schema";
import { expect, test } from "vitest";
import { latch } from "../support/engine.js";
import { eventually } from "../support/project.js";
import { all, eventsIn, mounted, shop, streamingModel } from "./support.js";

test("a run starts, waits, takes one edited answer and finishes", async () => {
  const server = await mounted();
  const started = await server.post("/v1/workflows/refund/runs", { inputs: { amount: 41000 } });
  expect(started).toMatchObject({ status: 202, body: { workflow: "refund", output: null } });
  const { questions } = await server.until(started.body.id, "waiting");
  expect((await server.get("/v1/questions")).body).toEqual(questions);

  const path = `/v1/questions/${questions[0].id}/answer`;
  expect(await server.post(path, { action: "approve", args: { amount: 0 } }, "dana")).toMatchObject({
    status: 400,
    body: { error: { code: "bad_answer" } },
  });
  const answers = await Promise.all(
    ["dana", "erik"].map((as) => server.post(path, { action: "approve", args: { amount: 30000 } }, as)),
  );
  expect(answers.map(({ status }) => status).sort()).toEqual([200, 409]);
  expect((await server.until(started.body.id, "completed")).output).toEqual({ paid: 30000 });
  expect(server.home.lines("ledger")).toHaveLength(1);
});

test("an id starts one run however often it is sent, and is refused for other inputs", async () => {
  const server = await mounted();
  const start = (amount) => server.post("/v1/workflows/refund/runs?wait=true", { id: "order#7?", inputs: { amount } });
  for (const { body } of await Promise.all([5, 5, 5, 5].map(start))) expect(body.output).toEqual({ paid: 5 });
  expect(await start(6)).toMatchObject({ status: 409, body: { error: { code: "id_conflict" } } });
  expect((await server.get(`/v1/runs/${encodeURIComponent("order#7?")}`)).body.status).toBe("completed");
  expect(server.home.lines("ledger")).toHaveLength(1);
});

test("a number in a body is never rounded", async () => {
  const server = await mounted();
  const start = (name, key) =>
    server.post(`/v1/workflows/${name}/runs?wait=true`, `{"inputs": {"${key}": 12345678901234567891}}`);
  expect((await start("echo", "text")).body.output).toBe("12345678901234567891");
  expect((await start("refund", "amount")).status).toBe(400);
});

test("runs are listed newest first, by page and by filter", async () => {
  const server = await mounted();
  const ids = [];
  for (const text of "abc") ids.unshift((await server.run("echo", { text })).id);
  const waiting = await server.run("refund", { amount: 41000 });
  const listed = async (query) => (await server.get(`/v1/runs?${query}`)).body.map(({ id }) => id);
  expect(await listed("workflow=echo&limit=2")).toEqual(ids.slice(0, 2));
  expect(await listed(`workflow=echo&after=${ids[1]}`)).toEqual(ids.slice(2));
  expect(await listed("status=waiting")).toEqual([waiting.id]);
});

test("a run is cancelled, resumed and forked, and none of these waits for the work", async () => {
  const hold = latch();
  let calls = 0;
  const flaky = async () => (++calls === 1 ? Promise.reject(new Error("down")) : hold.then(() => "up"));
  const files = { ...shop(), "workflows/flaky.yaml": { steps: { a: { call: "flaky", idempotent: true } } } };
  const server = await mounted(files, { tools: { flaky } });
  const waiting = await server.run("refund", { amount: 41000 });
  expect((await server.post(`/v1/runs/${waiting.id}/cancel`)).body).toMatchObject({
    status: "cancelled",
    questions: [],
  });

  const failed = await server.run("flaky");
  expect(failed.status).toBe("failed");
  expect((await server.post(`/v1/runs/${failed.id}/resume`)).body.status).toBe("running");
  const fork = await server.post(`/v1/runs/${failed.id}/fork`, { from: "a", id: "second" });
  expect(fork).toMatchObject({ status: 202, body: { id: "second", status: "running" } });
  hold.open();
  for (const id of [failed.id, "second"]) expect((await server.until(id, "completed")).output).toBe("up");
  expect((await server.post(`/v1/runs/${failed.id}/fork`, { id: waiting.id })).status).toBe(409);
  const changed = await server.post(`/v1/runs/${waiting.id}/fork?wait=true`, { latest: true, inputs: { amount: 7 } });
  expect(changed.body.output).toEqual({ paid: 7 });
});

test("a signal that comes first is kept, and used once", async () => {
  const steps = { got: { ask: "Shipped?", actions: [], correlation: "order/1" } };
  const server = await mounted({ ...shop(), "workflows/ship.yaml": { steps } });
  const signal = () => server.post("/v1/signals/order%2F1", { id: "e1", text: "yes" });
  expect([(await signal()).body.status, (await signal()).body.status]).toEqual(["kept", "duplicate"]);
  expect((await server.run("ship")).output).toMatchObject({ text: "yes", by: "admin" });
});

test.each([
  ["/v1/workflows/echo/runs", "{", 400, /not JSON/],
  ["/v1/workflows/echo/runs", "[]", 400, /body.*object/],
  ["/v1/workflows/echo/runs", { input: {} }, 400, /"input"/],
  ["/v1/workflows/echo/runs", { inputs: { text: 1 } }, 400, /inputs\.text/],
  ["/v1/workflows/echo/runs", `{"inputs":{"text":${"[".repeat(50_000)}${"]".repeat(50_000)}}}`, 400, /nested/],
  ["/v1/workflows/echo/runs", { inputs: { text: "" }, id: "cron:a:b:c" }, 400, /cannot start with/],
  ["/v1/workflows/ecko/runs", {}, 404, /Did you mean "echo"/],
  ["/v1/runs?status=done", undefined, 400, /query\.status/],
  ["/v1/runs?limit=0", undefined, 400, /query\.limit/],
  ["/v1/runs?staus=failed", undefined, 400, /"staus"/],
  ["/v1/runs/none", undefined, 404, /no such run/],
  ["/v1/runs/none/events", undefined, 404, /no such run/],
  ["/v1/questions/none/answer", { action: "approve" }, 404, /no such question/],
  ["/v1/nothing", undefined, 404, /no such path/],
])("a bad request is refused with its cause: %s %#", async (path, body, status, message) => {
  const server = await mounted();
  const reply = await server.send(path, { body });
  expect([reply.status, reply.body.error.message]).toEqual([status, expect.stringMatching(message)]);
  expect((await server.get("/v1/runs")).body).toEqual([]);
});

test("a stream that is cut after any event rejoins with nothing lost or repeated", async () => {
  const server = await mounted();
  const { id } = await server.run("refund", { amount: 5 });
  const from = (last) => server.raw(`/v1/runs/${id}/events`, { headers: last ? { "last-event-id": last } : {} });
  const events = await all(eventsIn(await from()));
  expect(events.at(-1).type).toBe("run.completed");
  for (const [index, { sentAs }] of events.slice(0, -1).entries())
    expect(await all(eventsIn(await from(sentAs)))).toEqual(events.slice(index + 1));
  expect((await from(events.at(-1).sentAs)).status).toBe(204);
});

test("a stream stays open through a wait, unless told otherwise", async () => {
  const server = await mounted();
  const { id, questions } = await server.run("refund", { amount: 41000 });
  const whole = all(eventsIn(await server.raw(`/v1/runs/${id}/events`)));
  expect((await all(eventsIn(await server.raw(`/v1/runs/${id}/events?follow=false`)))).at(-1).type).toBe("run.waiting");
  await server.post(`/v1/questions/${questions[0].id}/answer`, { action: "approve" }, "dana");
  expect((await whole).at(-1).type).toBe("run.completed");
});

test("a reader that joins in the middle of a reply gets its text, and leaving cancels nothing", async () => {
  const [begun, hold] = [latch(), latch()];
  const model = streamingModel(function* () {
    yield "One ";
    begun.open();
    yield* [hold, "two"];
  });
  const server = await mounted({ ...shop(), "workflows/say.yaml": { steps: { a: { prompt: "Count." } } } }, { model });
  const { id } = (await server.post("/v1/workflows/say/runs")).body;
  await begun;
  let delta;
  for await (delta of eventsIn(await server.raw(`/v1/runs/${id}/events`))) if (delta.type === "model.delta") break;
  expect(delta).toMatchObject({ text: "One ", sentAs: undefined });
  hold.open();
  expect((await server.until(id, "completed")).output).toBe("One two");
  expect((await server.get(`/v1/runs/${id}/calls?path=a`)).body).toMatchObject([
    { kind: "model", usage: { input: 120 } },
  ]);
});

test("the journal is read no faster than the client reads the stream", async () => {
  const steps = { a: { loop: 600, steps: { b: { call: "page" } }, output: 1 } };
  const server = await mounted(
    { ...shop(), "workflows/long.yaml": { steps } },
    { tools: { page: () => "x".repeat(5000) } },
  );
  const { id } = await server.run("long");
  let taken = 0;
  const events = server.engine.events.bind(server.engine);
  server.engine.events = async function* (...args) {
    for await (const event of events(...args)) yield ++taken && event;
  };
  const request = new Request(`${server.url}/v1/runs/${id}/events`, {
    headers: { authorization: "Bearer token-of-vera" },
  });
  const response = await server.handler.fetch(request);
  for (let turn = 0; turn < 200; turn++) await new Promise(setImmediate);
  expect(taken).toBeLessThan(100);
  expect((await all(eventsIn(response))).length).toBeGreaterThan(2400);
});

test("an edit is picked up, and a broken one is reported while the last good version runs", async () => {
  const server = await mounted();
  const said = async () => (await server.run("echo", { text: "a" })).output;
  server.home.write({ "workflows/echo.yaml": "inputs: {text: string}\nsteps:\n  said:\n    value: ${inputs.text}!" });
  await eventually(async () => (await said()) === "a!");

  server.home.write({ "workflows/echo.yaml": "steps: [" });
  await eventually(() => server.logged.join().includes("echo has errors. Its last good version stays"));
  expect((await server.get("/v1/workflows/echo/check")).body).toMatchObject({
    ok: false,
    problems: [{ code: "bad_yaml" }],
  });
  expect(await said()).toBe("a!");

  server.home.write({
    "tools.mjs": "export const = ",
    "workflows/deep/new.yaml": { steps: { a: { value: "${steps.b}" } } },
  });
  await eventually(async () => !(await server.get("/v1/workflows/refund/check")).body.ok);
  expect((await server.run("refund", { amount: 5 })).output).toEqual({ paid: 5 });
  expect((await server.post("/v1/workflows/new/runs")).status).toBe(422);
  server.home.remove("workflows/echo.yaml");
  await eventually(async () => (await server.get("/v1/workflows/echo")).status === 404);
});

test("what the API gives fits its OpenAPI document", async () => {
  const server = await mounted();
  const { id, questions } = await server.run("refund", { amount: 41000 });
  const variants = { today: {}, loud: { inputs: { text: "HI" } } };
  const echo = { data: "rows.json", variants, scores: { same: "output == row.text" } };
  server.home.write({ "evals/echo.eval.yaml": echo, "rows.json": [{ text: "hi" }] });
  const { evals } = (await server.home.json("eval")).json;
  const document = (await server.get("/v1/openapi.json")).body;
  const checked = [];
  for (const [template, { get }] of Object.entries(document.paths)) {
    const schema = get?.responses["2XX"].content["application/json"]?.schema;
    if (!schema || template.startsWith("/signed")) continue;
    const path = template
      .replace("runs/{id}", `runs/${id}`)
      .replace("evals/{id}", `evals/${evals[0].id}`)
      .replace("{id}", questions[0].id)
      .replace("models/{name}", "models/support")
      .replace("chats/{name}", "chats/support")
      .replace("{name}", "refund");
    const { body } = await server.get(path);
    const { errors } = new Validator({ ...schema, components: document.components }, "2020-12").validate(body);
    expect([path, errors]).toEqual([path, []]);
    checked.push(path);
  }
  expect(checked.length).toBeGreaterThan(12);
});
