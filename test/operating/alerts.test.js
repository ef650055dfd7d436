import { inMemory, verifyWebhook } from "holdfast";
import { manualClock } from "holdfast/testing";
import { expect, test } from "vitest";
import { receiver } from "../questions/support.js";
import { mounted, shop } from "../server/support.js";
import { open } from "../support/engine.js";
import { eventually, project } from "../support/project.js";
import { mailServer } from "./smtp.js";

const FAILING = { name: "order", steps: { check: { fail: "Out of stock <!channel>" } } };
const ASKING = { steps: { ok: { ask: "Go?" } } };

test("a failed run is announced once by each kind that asks, and its questions are not", async () => {
  const [hook, slack, smtp] = [await receiver(), await receiver(), await mailServer()];
  const [questions, runs] = [inMemory(), ["failed"]];
  const announce = [
    { webhook: hook.url, secret: "the-secret", runs },
    { slack: slack.url, runs },
    { email: smtp.url, from: "holdfast@shop.test", to: ["ops@shop.test"], runs },
    questions,
  ];
  const home = project({ "holdfast.yaml": { server: { url: "https://shop.test" } } });
  const engine = await open({ project: home.root, announce, clock: manualClock() });
  await engine.run(FAILING, {}, { id: "a#1" });
  await engine.run({ steps: { a: { value: 1 } } });
  await engine.cancel((await engine.run(ASKING)).id);
  await engine.get("a#1");
  expect(await engine.deliver()).toEqual([]);

  expect(hook.requests.map(({ body, headers }) => verifyWebhook("the-secret", body, headers))).toEqual([
    {
      type: "run.failed",
      event_id: expect.stringMatching(/^\w{26}$/),
      at: "2030-01-01T00:00:00.000Z",
      workflow: "order",
      run_id: "a#1",
      trigger: null,
      error: { code: expect.any(String), message: "Out of stock <!channel>", path: "check" },
      url: "https://shop.test/#/runs/a%231",
    },
  ]);
  const [{ json }, ...more] = slack.requests;
  expect([json.text, more]).toEqual(["The run a#1 of order failed", []]);
  expect(json.blocks[1].text).toMatchObject({ type: "plain_text", text: expect.stringContaining("<!channel>") });
  expect(smtp.mails).toMatchObject([
    { subject: "The run a#1 of order failed", text: expect.stringMatching(/^> .*Out of stock/m) },
  ]);
  expect(questions.events.map(({ type }) => type)).toEqual(["wait.created", "wait.withdrawn"]);
});

test("each ending can be asked for, beside questions, and a second failure is a second alert", async () => {
  const heard = inMemory();
  const engine = await open({ announce: { ...heard, runs: ["failed", "completed", "cancelled"], only: ["created"] } });
  const steps = [
    () => engine.run(FAILING, {}, { id: "a" }),
    () => engine.resume("a"),
    () => engine.run({ steps: { a: { value: 1 } } }),
    () => engine.run(ASKING, {}, { id: "b" }),
    () => engine.cancel("b"),
  ];
  for (const step of steps) await step().then(() => engine.deliver());
  expect(heard.events.map(({ type }) => type)).toEqual([
    "run.failed",
    "run.failed",
    "run.completed",
    "wait.created",
    "run.cancelled",
  ]);
  expect(heard.events[0].event_id).not.toBe(heard.events[1].event_id);
});

test("an alert outlives its process, and a run that keeps killing its process has one", async () => {
  const hook = await receiver();
  hook.reply = (response) => response.writeHead(503).end();
  const home = project({
    "holdfast.yaml": { limits: { recoveries: 1 }, announce: [{ webhook: hook.url, runs: ["failed"] }] },
    "tools.mjs": 'export const die = () => process.kill(process.pid, "SIGKILL");',
    "workflows/w.yaml": { steps: { a: { call: "die", idempotent: true } } },
  });
  await home.holdfast("run", "w", "--id", "r");
  await eventually(async () => (await home.holdfast("resume", "r")).code === 1);
  hook.reply = (response) => response.end();
  const engine = await open({ project: home.root, store: undefined, clock: manualClock(Date.now() + 600_000) });
  expect(await engine.deliver()).toEqual([]);
  expect(hook.requests.length).toBeGreaterThan(1);
  expect(new Set(hook.requests.map(({ headers }) => headers["x-agent-wait-dedupe-key"])).size).toBe(1);
  expect(hook.requests.at(-1).json).toMatchObject({ run_id: "r", error: { code: "limit_recoveries" } });
});

test("a schedule that cannot start is announced once, and so is one whose file has errors", async () => {
  const [heard, clock] = [inMemory(), manualClock(Date.parse("2030-01-01T00:00:59Z"))];
  const files = {
    ...shop(),
    "workflows/nightly.yaml": {
      inputs: { n: "integer" },
      triggers: { tick: { cron: "* * * * *", with: { n: "${int(time)}" } } },
      steps: { a: { value: "${inputs.n}" } },
    },
    "workflows/broken.yaml": { triggers: { tick: { cron: "@daily" } }, steps: { a: { value: "${nothing}" } } },
    "workflows/unscheduled.yaml": { steps: { a: { value: "${nothing}" } } },
  };
  const { engine, logged } = await mounted(files, { clock, announce: { ...heard, runs: ["failed"] } });
  for (let second = 0; second < 5; second++) {
    clock.advance(1000);
    await eventually(() => logged.some((line) => line.includes("cannot start its run")) && heard.events.length > 1);
  }
  await engine.deliver();
  expect(heard.events).toMatchObject([
    { type: "schedule.failed", workflow: "broken", trigger: null, run_id: null, error: { code: "bad_definition" } },
    {
      type: "schedule.failed",
      workflow: "nightly",
      trigger: "tick",
      at: "2030-01-01T00:01:00.000Z",
      error: { code: "expression_failed" },
    },
  ]);
});

test("the log has an error's code, and its message only at debug", async () => {
  for (const log of [true, "debug"]) {
    const home = project({
      "holdfast.yaml": { announce: [{ log, runs: ["failed"] }] },
      "workflows/order.yaml": FAILING,
    });
    const line = JSON.parse(/^holdfast (\{.*)$/m.exec((await home.holdfast("run", "order")).stderr)[1]);
    expect([line.event, line.message]).toEqual(["run.failed", log === true ? undefined : "Out of stock <!channel>"]);
  }
});

test.each([
  [{ log: true, runs: ["failed"], tags: { desk: "a" } }, /sends none/],
  [{ dynamodb: "waits", runs: ["failed"] }, /table of questions/],
  [{ log: true, runs: ["faild"] }, /failed/],
])("the settings %j are refused", async (announce, message) => {
  await expect(open({ announce })).rejects.toThrow(message);
});
