import { manualClock } from "holdfast/testing";
import { expect, test } from "vitest";
import { mounted, shop } from "../server/support.js";
import { filesOf, runTranscripts } from "../support/docs.js";
import { open } from "../support/engine.js";
import { eventually, project } from "../support/project.js";
import { queueContract } from "./contract.js";

queueContract(async () => undefined);

const asking = (queue, more) => ({
  inputs: { who: { type: "string", default: "acme" } },
  queue,
  steps: { ok: { ask: "For ${inputs.who}?", actions: [] } },
  ...more,
});

test.each([
  ["key: ${inputs.custmer}", "unknown_input", 17],
  ["key: ${steps.a}", "unknown_step", 16],
  ["key: ${state.a}", "bad_expression", 10],
  ["key: ${run.id}", "unknown_field", 14],
  ["key: ${inputs.tags}", "wrong_type", 8],
  ["key: ${inputs.customer +}", "bad_expression", 27],
  ['key: "a\\nb"', "bad_value", 8],
  ["concurrency: 0", "bad_value", 16],
  ["busy: skip", "bad_value", 9],
  ["priority: ${inputs.customer}", "wrong_type", 13],
  ["priority: 1.5", "bad_value", 13],
  ["limit: 2", "unknown_key", 3],
])("the checker refuses a queue with %s, at its place", async (line, code, column) => {
  const yaml = `inputs: { customer: string, tags: array }\nqueue:\n  ${line}\nsteps:\n  a: { value: "\${inputs}" }\n`;
  const { problems } = await (await open({ project: project({ "workflows/w.yaml": yaml }).root })).check();
  expect(problems).toContainEqual(expect.objectContaining({ code, severity: "error", line: 3, column }));
});

test("an input that only the key reads counts as read", async () => {
  const workflow = { inputs: { who: "string" }, queue: { key: "${inputs.who}" }, steps: { a: { value: 1 } } };
  expect((await (await open()).check(workflow)).problems).toEqual([]);
});

test("a workflow with a queue cannot be a step of another", async () => {
  const app = project({
    "workflows/inner.yaml": asking({}),
    "workflows/outer.yaml": { steps: { a: { workflow: "inner" } } },
  });
  expect((await app.json("check")).json.problems).toMatchObject([
    { code: "queued_workflow", file: "workflows/outer.yaml" },
  ]);
});

test.each([{ id: "" }, { id: null }, { id: {} }, { id: "a\nb" }, { id: "x".repeat(301) }, {}])(
  "no run starts if its key comes from %j",
  async (order) => {
    const engine = await open();
    const workflow = { inputs: { order: "object" }, queue: { key: "${inputs.order.id}" }, steps: { a: { value: 1 } } };
    await expect(engine.run(workflow, { order })).rejects.toMatchObject({
      code: "bad_inputs",
      message: expect.stringContaining("queue"),
    });
    expect(await engine.list()).toEqual([]);
  },
);

test("a key may be a number, or the run's user", async () => {
  const engine = await open();
  const byUser = asking({ key: "${run.user}" }, { name: "by-user" });
  const runs = [];
  for (const user of ["ann", "bob", "ann"]) runs.push(await engine.run(byUser, {}, { user }));
  for (const who of ["abc", "xyz"]) runs.push(await engine.run(asking({ key: "${size(inputs.who)}" }), { who }));
  expect(runs.map(({ waitingFor }) => waitingFor?.key)).toEqual([undefined, undefined, "ann", undefined, "3"]);
});

test("a chat waits in its workflow's queue", async () => {
  const engine = await open();
  await engine.chat(asking({}), "one", { session: "a" });
  expect((await engine.chat(asking({}), "two", { session: "b" })).waitingFor).toMatchObject({ type: "queue" });
  expect((await engine.chat(asking({}), "three", { session: "b" })).waitingFor).toEqual({
    type: "session",
    key: "b",
    place: 1,
  });
});

test("only `get` counts a place past 1,000", async () => {
  const engine = await open();
  const workflow = asking({});
  await Promise.all(Array.from({ length: 1200 }, () => engine.run(workflow, {}, { detach: true })));
  const [last] = await engine.list({ limit: 1 });
  expect([last.waitingFor.place, (await engine.get(last.id)).waitingFor.place]).toEqual([null, 1199]);
});

test("the API gives a run's place, refuses with 409, and moves the queue on", async () => {
  const server = await mounted({
    ...shop(),
    "workflows/w.yaml": asking({}),
    "workflows/one.yaml": asking({ busy: "refuse" }),
  });
  const first = await server.run("w", {});
  const { id } = await server.run("w", {});
  expect((await server.get(`/v1/runs/${id}`)).body.waitingFor).toEqual({ type: "queue", key: "", place: 1 });
  await server.post(`/v1/runs/${first.id}/cancel`);
  await eventually(async () => (await server.get(`/v1/runs/${id}`)).body.questions.length === 1);
  await server.run("one", {});
  expect(await server.post("/v1/workflows/one/runs", { inputs: {} })).toMatchObject({
    status: 409,
    body: { error: { code: "queue_busy" } },
  });
});

test("a webhook that is refused gets 409, so that its sender tries again", async () => {
  const triggers = { t: { webhook: "bearer", secret: { $secret: "HOOK_SECRET" }, with: { who: "${body.who}" } } };
  const server = await mounted({
    ...shop(),
    "workflows/w.yaml": asking({ key: "${inputs.who}", busy: "refuse" }, { triggers }),
  });
  const answers = [];
  for (const [event, who] of [
    ["1", "ann"],
    ["2", "ann"],
    ["3", "bob"],
    ["1", "ann"],
  ]) {
    const headers = { authorization: "Bearer the-hook-secret", "idempotency-key": event };
    answers.push((await server.send("/signed/hooks/w/t", { as: null, body: { who }, headers })).status);
  }
  expect(answers).toEqual([202, 409, 202, 202]);
});

test.each([
  ["refuse", ["01:00", "04:00"]],
  ["queue", ["01:00", "02:00", "03:00", "04:00"]],
])("with busy: %s, a schedule whose last run is still going has runs at %j", async (busy, times) => {
  const clock = manualClock(Date.parse("2030-01-01T00:30:00Z"));
  let ticks = 0;
  const at = (time, callback) => {
    ticks++;
    return clock.at(time, callback);
  };
  const files = { ...shop(), "workflows/w.yaml": asking({ busy }, { triggers: { t: { cron: "@hourly" } } }) };
  const { engine } = await mounted(files, { clock: { ...clock, at } });
  const pass = async (minutes) => {
    await eventually(() => ticks > 0);
    ticks = 0;
    clock.advance(minutes * 60_000);
    await eventually(() => ticks > 0);
  };
  for (const minutes of [30, 60, 60]) await pass(minutes);
  const [question, ...more] = await eventually(() => engine.questions().then((open) => open.length > 0 && open));
  expect(more).toEqual([]);
  await engine.answer(question.id, { text: "yes" });
  await pass(60);
  expect((await engine.list()).map(({ id }) => id.slice(-9, -4)).reverse()).toEqual(times);
});

test("the examples of docs/guides/queues.md run as shown", async () => {
  expect(await runTranscripts("docs/guides/queues.md", project(filesOf("docs/guides/queues.md")))).toBeGreaterThan(0);
});
