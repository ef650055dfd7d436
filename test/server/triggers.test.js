import { createHmac } from "node:crypto";
import { text as bodyOf } from "node:stream/consumers";
import fc from "fast-check";
import { manualClock } from "holdfast/testing";
import { expect, test } from "vitest";
import { latch, open } from "../support/engine.js";
import { eventually, project } from "../support/project.js";
import { listen, mounted, shop } from "./support.js";

const HOUR = 3_600_000;
const SECRET = { $secret: "HOOK_SECRET" };
const triggered = (trigger) => ({
  inputs: { text: "string" },
  triggers: { t: trigger },
  steps: { a: { value: "${inputs.text}" } },
});
const withTrigger = (trigger) => ({ ...shop(), "workflows/w.yaml": triggered(trigger) });
const scheduled = (keys) => withTrigger({ ...keys, with: { text: "${time}" } });
const timesOf = async ({ engine }) =>
  (await engine.list({ limit: 1000 })).map(({ id }) => id.replace("cron:w:t:", "")).sort();

/** A clock whose `pass` resolves once each of `servers` has looked at the new time. */
function tickingClock(start) {
  const clock = manualClock(Date.parse(start));
  let armed = 0;
  const at = (time, callback) => {
    if (time === clock.now() + 1000) armed++;
    return clock.at(time, callback);
  };
  const pass = (milliseconds, servers = 1) => {
    armed = 0;
    clock.advance(milliseconds);
    return eventually(() => armed >= servers);
  };
  return { ...clock, at, pass };
}

test.each([
  [{ cron: "61 * * * *", with: { text: "a" } }, "bad_trigger", /minute: 61/],
  [{ cron: "0 0 30 2 *", with: { text: "a" } }, "bad_trigger", /no date fits/],
  [{ cron: "@daily", timezone: "Oslo", with: { text: "a" } }, "bad_trigger", /not a time zone/],
  [{ cron: "@daily" }, "bad_arguments", /lacks "text"/],
  [{ cron: "@daily", with: { text: "a", txt: "a" } }, "bad_arguments", /txt/],
  [{ cron: "@daily", with: { text: "${body.a}" } }, "unknown_root", /"body"/],
  [{ cron: "@daily", with: { text: "${inputs.text}" } }, "bad_trigger", /cannot read them/],
  [{ cron: "@daily", with: { text: "${state.a}" } }, "bad_trigger", /cannot read them/],
  [{ cron: "@daily", misssed: "all", with: { text: "a" } }, "unknown_key", /misssed/],
  [{ schedule: "@daily" }, "bad_trigger", /what starts it/],
  [{ webhook: "github", with: { text: "a" } }, "missing_key", /"secret"/],
  [{ webhook: "github", secret: "hunter2", with: { text: "a" } }, "bad_value", /must name a secret/],
  [{ webhook: "github", secret: SECRET, id: "body.id", with: { text: "a" } }, "bad_trigger", /same for every delivery/],
  [{ webhook: "github", secret: SECRET, if: "body.a ===1", with: { text: "a" } }, "bad_expression", /not valid/],
])("the checker refuses the trigger %j", async (trigger, code, message) => {
  const { ok, problems } = await (await open()).check(triggered(trigger));
  expect([ok, problems]).toEqual([
    false,
    expect.arrayContaining([expect.objectContaining({ code, message: expect.stringMatching(message) })]),
  ]);
});

test("an input that a trigger fills still has to be read", async () => {
  const workflow = { ...triggered({ cron: "@daily", with: { text: "${time}" } }), steps: { a: { value: 1 } } };
  expect((await (await open()).check(workflow)).problems).toMatchObject([{ code: "unused_input" }]);
});

test("a schedule keeps its time zone through a change of the clocks, and two servers fire it once", async () => {
  const clock = tickingClock("2030-10-26T00:00:00Z");
  const home = project(scheduled({ cron: "30 2 * * *", timezone: "Europe/Oslo" }));
  const [server] = [await mounted(home, { clock }), await mounted(home, { clock })];
  for (let hour = 0; hour < 50; hour++) await clock.pass(hour === 0 ? HOUR / 2 : HOUR, 2);
  expect(await timesOf(server)).toEqual(["2030-10-26T00:30:00Z", "2030-10-27T00:30:00Z", "2030-10-28T01:30:00Z"]);
  expect((await server.until("cron:w:t:2030-10-26T00:30:00Z", "completed")).output).toBe("2030-10-26T00:30:00Z");
  expect(server.logged).toEqual([]);
});

test("after any downtime, `missed` decides which instants get a run", async () => {
  const downtimes = fc.oneof(fc.integer({ min: 1, max: 600 }), fc.integer({ min: 1, max: 2_000_000 }));
  const property = async (missed, every, down) => {
    const start = Date.parse("2030-01-01T00:00:00Z");
    const clock = tickingClock("2029-12-31T23:59:59Z");
    const home = project(scheduled({ cron: `*/${every} * * * *`, missed }));
    const first = await mounted(home, { clock });
    await clock.pass(1000);
    await first.stop();
    clock.advance(down * 60_000);

    const passed = Math.floor(down / every);
    const kept = Math.min(
      passed,
      { skip: 0, last: 1, all: 100 }[missed] + (down % every === 0 && missed !== "last" ? 1 : 0),
    );
    const numbers = [0, ...Array.from({ length: kept }, (_, index) => passed - kept + index + 1)];
    const second = await mounted(home, { clock });
    expect(await timesOf(second)).toEqual(
      numbers.map((n) => new Date(start + n * every * 60_000).toISOString().replace(".000", "")),
    );
    await second.stop();
  };
  await fc.assert(
    fc.asyncProperty(fc.constantFrom("skip", "last", "all"), fc.constantFrom(1, 5, 30), downtimes, property),
    { seed: 11, numRuns: 20 },
  );
});

test("a schedule that is new or edited has missed nothing", async () => {
  const clock = tickingClock("2030-01-01T12:00:30Z");
  const server = await mounted(scheduled({ cron: "@daily", missed: "all" }), { clock });
  await clock.pass(3 * HOUR);
  server.home.write(scheduled({ cron: "@hourly", missed: "all" }));
  await eventually(async () => (await server.get("/v1/workflows/w")).body.triggers[0].cron === "@hourly");
  await clock.pass(1000);
  await clock.pass(HOUR);
  expect(await timesOf(server)).toEqual(["2030-01-01T16:00:00Z"]);
});

const hmac = (secret, text, encoding = "hex") => createHmac("sha256", secret).update(text).digest(encoding);
const seconds = (age = 0) => String(Math.floor(Date.now() / 1000) - age);
const SIGNERS = {
  github: (secret, body) => ({
    "x-hub-signature-256": `sha256=${hmac(secret, body)}`,
    "x-github-delivery": String(Math.random()),
  }),
  stripe: (secret, body, _id, time) => ({
    "stripe-signature": `t=${time},v1=00,v1=${hmac(secret, `${time}.${body}`)}`,
  }),
  standard: (secret, body, id, time) => ({
    "webhook-id": id,
    "webhook-timestamp": time,
    "webhook-signature": `v1,${hmac(secret, `${id}.${time}.${body}`, "base64")}`,
  }),
  bearer: (secret, _body, id) => ({ authorization: `Bearer ${secret}`, "idempotency-key": id }),
};

test.each(Object.keys(SIGNERS))(
  "a %s webhook starts one run for each signed event that its `if` lets through",
  async (webhook) => {
    const server = await mounted(
      withTrigger({ webhook, secret: SECRET, if: 'body.action == "opened"', with: { text: "${body.title}" } }),
    );
    const deliver = (id, { action = "opened", secret = "the-hook-secret", age } = {}) => {
      const body = JSON.stringify({ id, action, title: "Größe ${run.id}" });
      return server.send("/signed/hooks/w/t", {
        as: null,
        body,
        headers: SIGNERS[webhook](secret, body, id, seconds(age)),
      });
    };
    expect((await deliver("e0", { secret: "another" })).status).toBe(401);
    if (webhook === "stripe" || webhook === "standard") expect((await deliver("e0", { age: 400 })).status).toBe(401);
    expect(await deliver("e0", { action: "closed" })).toMatchObject({ status: 200, body: { run: null } });
    const runs = (await Promise.all(["e1", "e1", "e2", "e1"].map((id) => deliver(id)))).map(({ body }) => body.run);
    expect(new Set(runs).size).toBe(2);
    expect(await server.engine.list()).toHaveLength(2);
    expect((await server.until(runs[0], "completed")).output).toBe("Größe ${run.id}");
  },
);

test("GitHub's ping of a new webhook starts no run", async () => {
  const server = await mounted(withTrigger({ webhook: "github", secret: SECRET, with: { text: "${body.zen}" } }));
  const body = JSON.stringify({ zen: "Hello", hook_id: 1 });
  const headers = { ...SIGNERS.github("the-hook-secret", body), "x-github-event": "ping" };
  const reply = await server.send("/signed/hooks/w/t", { as: null, body, headers });
  expect([reply.status, reply.body, await server.engine.list()]).toEqual([200, { run: null }, []]);
});

test("events whose 64-bit ids differ in their last digit start a run each", async () => {
  const trigger = { webhook: "bearer", secret: SECRET, id: "${body.id}", with: { text: "Order ${body.id}" } };
  const server = await mounted(withTrigger(trigger));
  const headers = { authorization: "Bearer the-hook-secret" };
  for (const id of ["9007199254740992", "9007199254740993"]) {
    const { run } = (await server.send("/signed/hooks/w/t", { as: null, body: `{"id": ${id}}`, headers })).body;
    expect((await server.until(run, "completed")).output).toBe(`Order ${id}`);
  }
});

test("a webhook takes a form and its own id, never shows its secret, and logs an event that does not fit", async () => {
  const text = "${body.name} ${headers.?authorization.orValue('-')}";
  const server = await mounted(withTrigger({ webhook: "bearer", secret: SECRET, id: "${body.order}", with: { text } }));
  const headers = { authorization: "Bearer the-hook-secret", "content-type": "application/x-www-form-urlencoded" };
  const deliver = (body) => server.send("/signed/hooks/w/t", { as: null, body, headers });
  const { run } = (await deliver("order=a/b+1&name=Ada")).body;
  expect((await deliver(`payload=${encodeURIComponent('{"order":"a/b 1","name":"Ada"}')}`)).body).toEqual({ run });
  expect((await server.until(run, "completed")).output).toBe("Ada -");
  expect((await deliver("name=Ada")).status).toBe(400);
  expect(server.logged).toEqual([expect.stringMatching(/refused an event.*no "order"/)]);
});

const SITE = { server: { url: "https://runs.example.com" } };

function pressButton(server, { user, button, response_url, secret = "slack-signing-secret", age }) {
  const payload = { type: "block_actions", user: { id: user }, response_url, actions: [button] };
  const body = `payload=${encodeURIComponent(JSON.stringify(payload))}`;
  const time = seconds(age);
  const headers = {
    "content-type": "application/x-www-form-urlencoded",
    "x-slack-request-timestamp": time,
    "x-slack-signature": `v0=${hmac(secret, `v0:${time}:${body}`)}`,
  };
  return server.send("/signed/slack", { as: null, body, headers });
}

test("a press is acknowledged though its answer is slow, and Slack is told the outcome later", async () => {
  const posted = [];
  const slack = await listen(async (request, response) =>
    response.end(String(posted.push(JSON.parse(await bodyOf(request))))),
  );
  const server = await mounted(shop({ announce: [{ slack, only: ["created"] }] }));
  await server.run("refund", { amount: 41000 });
  const [button] = (await eventually(() => posted[0])).blocks.find(({ type }) => type === "actions").elements;
  const [answer, slow] = [server.engine.answer.bind(server.engine), latch()];
  server.engine.answer = (...given) => slow.then(() => answer(...given));
  expect((await pressButton(server, { user: "U_dana", button, response_url: slack })).status).toBe(200);
  slow.open();
  expect((await eventually(() => posted[1])).blocks[0].text.text).toMatch(/is recorded/);
});

test("a button in Slack is the answer of the user with that Slack id, and of nobody else", async () => {
  const posted = [];
  const slack = await listen(async (request, response) =>
    response.end(String(posted.push(JSON.parse(await bodyOf(request))))),
  );
  const server = await mounted(shop({ announce: [{ slack }] }));
  const { id } = await server.run("refund", { amount: 41000 });
  const [button] = (await eventually(() => posted[0])).blocks.find(({ type }) => type === "actions").elements;
  const press = async (user, signing) => {
    const before = posted.length;
    const { status } = await pressButton(server, { user, button, response_url: slack, ...signing });
    return status !== 200
      ? status
      : (await eventually(() => posted.slice(before).find((reply) => reply.response_type))).blocks[0].text.text;
  };
  expect([await press("U_dana", { secret: "another" }), await press("U_dana", { age: 400 })]).toEqual([401, 401]);
  expect(await press("U_stranger")).toMatch(/does not know who you are/);
  expect(await press("U_vera")).toMatch(/Only finance may answer/);
  expect(await press("U_dana")).toBe('Your answer, "approve", is recorded as dana\'s.');
  expect(await press("U_erik")).toMatch(/already answered "approve" by dana/);
  await server.until(id, "completed");
});

test("a button in Slack approves only the arguments that its message shows", async () => {
  const posted = [];
  const slack = await listen(async (request, response) =>
    response.end(String(posted.push(JSON.parse(await bodyOf(request))))),
  );
  const steps = {
    paid: { call: "pay", with: { order: "A-1", amount: 5 }, wait: { approvers: ["finance"], quorum: 2 } },
  };
  const server = await mounted({
    ...shop({ announce: [{ slack, only: ["created"] }] }),
    "workflows/w.yaml": { steps },
  });
  const { id, questions } = await server.run("w");
  await server.post(`/v1/questions/${questions[0].id}/answer`, { action: "approve", args: { amount: 9 } }, "dana");
  await eventually(() => posted.length === 2);
  expect(JSON.stringify(posted[1])).toMatch(/Edited: .*amount\W+9.*Approved by dana. 1 more must approve/);
  const press = ({ blocks }) =>
    pressButton(server, {
      user: "U_erik",
      button: blocks.find(({ type }) => type === "actions").elements[0],
      response_url: slack,
    });
  await press(posted[0]);
  expect((await eventually(() => posted[2])).blocks[0].text.text).toMatch(/dana has edited/);
  await press(posted[1]);
  await server.until(id, "completed");
  expect(server.home.lines("ledger")).toEqual(['{"order":"A-1","amount":9}']);
});

test("an approval link answers one question as one person, until it expires, and opening it does nothing", async () => {
  const heard = [];
  const webhook = await listen(async (request, response) =>
    response.end(String(heard.push(JSON.parse(await bodyOf(request))))),
  );
  const clock = manualClock();
  const server = await mounted(shop({ ...SITE, announce: [{ webhook, approver: "dana" }] }), { clock });
  const linked = async () => {
    const { id } = await server.run("refund", { amount: 41000 });
    const link = (await eventually(() => heard.find(({ thread_id }) => thread_id === id))).approval_url;
    return { id, path: link.replace("https://runs.example.com/#/link/", "/signed/approvals/") };
  };
  const [first, second] = [await linked(), await linked()];
  expect((await server.get(first.path, null)).body).toMatchObject({ approver: "dana", state: "open", run: first.id });
  const mixed = `${second.path.split(".")[0]}.${first.path.split(".")[1]}`;
  for (const path of [mixed, first.path.replace("approvals", "callbacks")])
    expect((await server.post(path, { action: "approve" }, null)).status).toBe(401);
  expect((await server.post(first.path, { action: "approve" }, null)).status).toBe(200);
  expect((await server.post(first.path, { action: "reject" }, null)).status).toBe(409);
  expect((await server.get(first.path, null)).body.decisions).toMatchObject([{ by: "dana", action: "approve" }]);
  clock.advance(48 * HOUR);
  expect((await server.post(second.path, { action: "approve" }, null)).status).toBe(410);
});

test("a callback URL signals its correlation once, even before the wait", async () => {
  const replies = [];
  let server;
  const order = async ({ url }) => {
    for (const _ of [1, 2]) replies.push((await server.post(new URL(url).pathname, { eta: 3 }, null)).body.status);
  };
  const steps = {
    url: { call: "callback_url", with: { correlation: "${run.id}" } },
    order: { call: "order", with: { url: "${steps.url}" } },
    done: { after: "order", ask: "Shipped?", actions: [], schema: { type: "object" }, correlation: "${run.id}" },
  };
  server = await mounted({ ...shop(SITE), "workflows/buy.yaml": { steps } }, { tools: { order } });
  expect((await server.run("buy")).output).toMatchObject({ value: { eta: 3 }, by: "callback" });
  expect(replies).toEqual(["kept", "duplicate"]);
});

/** A server that announces to a webhook of the test's own. `start` gives a new run with its announcement. */
async function announcing(announcer, ask) {
  const heard = [];
  const webhook = await listen(async (request, response) =>
    response.end(String(heard.push(JSON.parse(await bodyOf(request))))),
  );
  const files = shop({ ...SITE, announce: [{ webhook, ...announcer }] });
  const server = await mounted({ ...files, "workflows/w.yaml": { steps: { a: { ask: "Send?", ...ask } } } });
  const start = async () => {
    const run = await server.run("w");
    return { run, told: await eventually(() => heard.find(({ thread_id }) => thread_id === run.id)) };
  };
  return { server, start };
}

test("an announcement's callback answers its own question, and no later one of that correlation", async () => {
  const { server, start } = await announcing({ callback: true }, { correlation: "order-1" });
  const callBack = ({ told }, action) => server.post(new URL(told.callback_urls[action]).pathname, {}, null);
  const first = await start();
  await server.post(`/v1/questions/${first.run.questions[0].id}/answer?wait=true`, { action: "reject" });
  const second = await start();
  expect((await callBack(first, "approve")).status).toBe(409);
  expect((await server.get(`/v1/runs/${second.run.id}`)).body.status).toBe("waiting");
  for (const status of ["used", "duplicate"]) expect((await callBack(second, "approve")).body).toEqual({ status });
  expect((await callBack(second, "reject")).status).toBe(409);
  expect((await server.until(second.run.id, "completed")).output).toMatchObject({ action: "approve", by: "callback" });
});

test("a link for a whole role is no vote in a quorum, since its holder has a vote of their own", async () => {
  const { start } = await announcing({ approver: "finance" }, { approvers: ["finance"], quorum: 2 });
  expect((await start()).told.approval_url).toBeUndefined();
});
