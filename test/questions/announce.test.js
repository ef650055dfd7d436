import fc from "fast-check";
import { inMemory, verifySignature, verifyWebhook } from "holdfast";
import { manualClock } from "holdfast/testing";
import { Webhook } from "standardwebhooks";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { latch, open } from "../support/engine.js";
import { eventually, project } from "../support/project.js";
import { APPROVE, codeOf, HOUR, paying, REJECT, receiver } from "./support.js";

const PAY = parse("steps: { pay: { call: pay, with: { order: Å-1, amount: 9.5 } } }");
const ASK_SOURCE = "steps: { ok: { ask: Go? } }";
const ASK = parse(ASK_SOURCE);
const SECRET = `whsec_${Buffer.from("a secret of the tests' own").toString("base64")}`;
const keysOf = ({ requests }) => requests.map(({ headers }) => headers["x-agent-wait-dedupe-key"]);

describe("the envelope", () => {
  test("wait.created has agent-wait's keys, order, spacing and headers", async () => {
    const hook = await receiver();
    const wait = {
      timeout: "2d",
      default: "reject",
      answer_ttl: "1h",
      tags: { desk: "payables" },
      correlation: "bank:tx:1",
    };
    const { clock, restart } = paying(wait);
    clock.advance(999);
    const headers = { "x-team": "a", "X-Agent-Wait-Event": "mine" };
    const engine = await restart({ announce: { webhook: hook.url, secret: SECRET, headers } });
    const [{ id }] = (await engine.run(PAY, {}, { id: "acct-17" })).questions;
    expect(await engine.deliver()).toEqual([]);

    const [{ body, json, headers: sent }] = hook.requests;
    expect(json.event_id).toMatch(/^01Q3DCBDZ7[0-9A-HJKMNP-TV-Z]{16}$/);
    expect(body).toBe(
      `{"type": "wait.created", "event_id": "${json.event_id}", "thread_id": "acct-17", "question_id": "${id}", ` +
        `"question": {"function": "pay", "args": {"order": "Å-1", "amount": 9.5}}, "allowed_actions": ["approve", "reject"], ` +
        `"expires_at": "2030-01-03T00:00:00Z", "default": {"action": "reject"}, "answer_ttl": "PT1H", "source": {"function": "pay"}, ` +
        `"reply_to": null, "reply_with": {"thread_id": "acct-17", "question_id": "${id}", "answer": null}, ` +
        `"correlation": {"provider": "bank", "id": "tx:1"}, "tags": {"desk": "payables"}}`,
    );
    expect(sent).toMatchObject({
      "content-type": "application/json",
      "x-agent-wait-event": "wait.created",
      "x-agent-wait-dedupe-key": `wait.created:${id}`,
      "x-team": "a",
    });
    expect(verifySignature(SECRET, body, sent["x-agent-wait-signature"])).toBe(true);
    expect(new Webhook(SECRET).verify(body, sent)).toEqual(json);
    expect((await engine.answer({ ...verifyWebhook(SECRET, body, sent).reply_with, answer: APPROVE })).status).toBe(
      "completed",
    );
  });

  test("each way that a question closes is announced after it, even by a process that has no announcers", async () => {
    const memory = inMemory();
    const { clock, restart } = paying({ timeout: "1h", default: "reject", quorum: 2 });
    const first = await restart({ announce: memory });
    const runs = [await first.run(PAY), await first.run(PAY), await first.run(PAY)];
    const bare = await restart();
    for (const by of ["dana", "kim"]) await bare.answer(runs[0].questions[0].id, { ...APPROVE, text: "Fine" }, { by });
    await bare.cancel(runs[1].id);
    clock.advance(2 * HOUR);
    await bare.resume(runs[2].id);
    await (await restart({ announce: memory })).deliver();
    expect(memory.events.slice(3)).toMatchObject([
      {
        type: "wait.answered",
        thread_id: runs[0].id,
        answer: { action: "approve", text: "Fine" },
        answered_by: ["dana", "kim"],
      },
      { type: "wait.withdrawn", thread_id: runs[1].id, answer: null, answered_by: [] },
      { type: "wait.expired", thread_id: runs[2].id, answer: REJECT, closed_at: "2030-01-01T01:00:00Z" },
    ]);
  });

  test("an ask carries what it shows, and free text has agent-wait's one action", async () => {
    const memory = inMemory();
    const engine = await open({ announce: [memory] });
    await engine.run(parse("steps: { why: { ask: Why?, show: { n: 1 }, actions: [] } }"));
    await engine.deliver();
    expect(memory.last()).toMatchObject({
      question: { text: "Why?", show: { n: 1 } },
      allowed_actions: ["resume"],
      source: { step: "why" },
    });
  });

  test("an approval link goes only to someone who may answer, and a callback only with a correlation", async () => {
    const [dana, kim, plain, api] = [inMemory(), inMemory(), inMemory(), await receiver()];
    const { restart } = paying(
      { approvers: ["finance"], correlation: "bank:1" },
      {
        "holdfast.yaml": "users: { dana: { roles: [finance] } }",
        ".env": `HOLDFAST_URL=http://127.0.0.1:1\nHOLDFAST_SIGNING_KEY=${"k".repeat(32)}`,
      },
    );
    const announce = [
      { ...dana, name: "dana", approver: "dana" },
      { ...kim, name: "kim", approver: "kim", callback: true },
      { slack: api.url, approver: "dana", only: ["created"] },
      plain,
    ];
    const engine = await restart({ announce });
    await engine.cancel((await engine.run(PAY)).id);
    await engine.deliver();
    await engine.run(ASK);
    expect(await engine.deliver()).toEqual([]);
    const linksOf = ({ events }) =>
      events.map((event) =>
        Object.keys(event)
          .filter((key) => key.includes("_url"))
          .join(),
      );
    expect([dana, kim, plain].map(linksOf)).toEqual([
      ["approval_url", "", "approval_url"],
      ["callback_urls", "", "approval_url"],
      ["", "", ""],
    ]);
    expect(Object.keys(kim.events[0].callback_urls)).toEqual(["approve", "reject"]);
    expect(api.requests[0].body).toContain(dana.events[0].approval_url);
  });

  test("reminders keep their times and the deadline, and those missed in downtime become one", async () => {
    const memory = inMemory();
    const { clock, restart } = paying({ remind: "1h", timeout: "10h" });
    let engine = await restart({ announce: memory });
    const run = await engine.run(PAY);
    for (const hours of [0.5, 0.5, 0, 3.5, 0.5, 5]) {
      await engine.close();
      clock.advance(hours * HOUR);
      engine = await restart({ announce: memory });
      await engine.resume(run.id, { failed: false });
    }
    await engine.deliver();
    expect(memory.events.map(({ type, reminder }) => reminder ?? type)).toEqual([
      "wait.created",
      1,
      4,
      5,
      "wait.expired",
    ]);
    expect(new Set(memory.events.map((event) => `${event.question_id} ${event.expires_at}`)).size).toBe(1);
    expect(new Set(memory.events.map((event) => event.event_id)).size).toBe(5);
  });
});

describe("signatures", () => {
  test("agent-wait's vector verifies, and nothing near it does", () => {
    const header = "sha256=3af007ed82fd250c41e3ccf714fac4068641ac6ed7b90910c62345f0f9137b0e";
    expect(verifySignature("k", '{"a": 1}', header)).toBe(true);
    for (const wrong of [header.slice(7), header.toUpperCase(), "", null, undefined])
      expect(verifySignature("k", '{"a": 1}', wrong)).toBe(false);
    expect(verifySignature("k", '{"a":1}', header)).toBe(false);
    expect(() => verifySignature("", "{}", header)).toThrow(/secret is empty/);
    expect(() => verifySignature("k", { a: 1 }, header)).toThrow(/raw body/);
  });

  test("what the Standard Webhooks library signs verifies, until it is old or changed", () => {
    const now = Date.parse("2030-01-01T00:00:00Z");
    const property = fc.property(fc.string({ unit: "grapheme" }), (note) => {
      const body = JSON.stringify({ note });
      const signature = new Webhook(SECRET).sign("id", new Date(now), body);
      const headers = {
        "Webhook-Id": "id",
        "webhook-timestamp": String(now / 1000),
        "webhook-signature": `v1,old ${signature}`,
      };
      expect(verifyWebhook(SECRET, Buffer.from(body), new Headers(headers), { now })).toEqual({ note });
      const refused = (changes, at = now, text = body) =>
        expect(() => verifyWebhook(SECRET, text, { ...headers, ...changes }, { now: at })).toThrow(
          expect.objectContaining({ code: "bad_signature" }),
        );
      refused({}, now + 301_000);
      refused({}, now - 301_000);
      refused({}, now, `${body} `);
      refused({ "webhook-timestamp": String(now / 1000 + 301) }, now + 301_000);
      refused({ "Webhook-Id": "other" });
      refused({ "webhook-signature": undefined });
    });
    fc.assert(property, { seed: 3, numRuns: 25 });
  });
});

describe("the outbox", () => {
  test("while the receiver is down it backs off, across restarts, and then delivers in order under the same keys", async () => {
    const hook = await receiver();
    let status = 503;
    hook.reply = (response) => response.writeHead(status).end();
    const { clock, restart } = paying(true);
    const again = async () => (await restart({ announce: { webhook: hook.url } })).deliver();
    const engine = await restart({ announce: { webhook: hook.url } });
    const [{ id }] = (await engine.run(PAY)).questions;
    expect((await engine.answer(id, APPROVE)).status).toBe("completed");
    expect(await engine.deliver()).toMatchObject([
      { announcer: "webhook", question: id, attempts: 1, message: expect.stringContaining("503") },
    ]);

    const attempts = [];
    for (const wait of [0, 1000, 1000, 1000, 2000, 2000]) {
      clock.advance(wait);
      await again();
      attempts.push(hook.requests.length);
    }
    expect(attempts).toEqual([1, 2, 2, 3, 3, 4]);
    status = 204;
    clock.advance(HOUR);
    expect(await again()).toEqual([]);
    clock.advance(HOUR);
    await again();
    expect(keysOf(hook)).toEqual([...Array(5).fill(`wait.created:${id}`), `wait.answered:${id}`]);
    expect(new Set(hook.requests.slice(0, 5).map(({ body }) => body)).size).toBe(1);
  });

  test("killed between the question's commit and its delivery, it still arrives", async () => {
    const hook = await receiver();
    const home = project({
      "holdfast.yaml": { announce: [{ webhook: hook.url }] },
      "w.yaml": ASK_SOURCE,
      "app.mjs": `
        import { createEngine } from ${JSON.stringify(import.meta.resolve("holdfast"))};
        const engine = await createEngine();
        engine.on(({ type }) => type === "question.raised" && process.kill(process.pid, "SIGKILL"));
        await engine.run("w.yaml");`,
    });
    expect((await home.spawn(process.execPath, ["app.mjs"]).done).signal).toBe("SIGKILL");
    const [{ id }] = (await home.json("questions")).json;
    expect(hook.requests).toEqual([]);
    await home.holdfast("resume");
    expect(keysOf(hook)).toEqual([`wait.created:${id}`]);
  });

  test("killed in the middle of a delivery, a worker sends it again with the same dedupe key", async () => {
    const hook = await receiver();
    const { reply } = hook;
    hook.reply = () => {};
    const home = project({
      "holdfast.yaml": { announce: [{ webhook: hook.url, timeout: "5m" }] },
      "w.yaml": ASK_SOURCE,
    });
    const { child, done } = home.start(["run", "w.yaml"]);
    await eventually(() => hook.requests.length === 1);
    child.kill("SIGKILL");
    await done;
    hook.reply = reply;
    const engine = await open({ project: home.root, store: undefined, clock: manualClock(Date.now() + HOUR) });
    void engine.work();
    await eventually(() => hook.requests.length === 2);
    const [{ id }] = await engine.questions();
    expect(keysOf(hook)).toEqual([`wait.created:${id}`, `wait.created:${id}`]);
  });

  test("an announcer that hangs or throws neither delays the run nor holds up another", async () => {
    const [memory, release] = [inMemory(), latch()];
    const broken = () => {
      throw new Error("No.");
    };
    const engine = await open({ announce: [{ name: "stuck", deliver: () => release }, broken, memory] });
    const run = await engine.run(ASK);
    expect((await engine.answer(run.questions[0].id, APPROVE)).status).toBe("completed");
    await eventually(() => memory.events.length === 2);
    release.open();
    expect(await engine.deliver()).toMatchObject([{ announcer: "broken", message: "No." }]);
  });

  test("an attempt ends at its timeout, a redirect is not followed, and Retry-After is kept to", async () => {
    const [clock, hook, elsewhere] = [manualClock(), await receiver(), await receiver()];
    hook.reply = (response) => response.writeHead(307, { location: elsewhere.url, "retry-after": "60" }).end();
    const engine = await open({
      clock,
      announce: [{ webhook: hook.url }, { deliver: () => latch(), timeout: "20ms" }],
    });
    await engine.run(ASK);
    const messages = (await engine.deliver()).map(({ message }) => message);
    expect(messages.sort()).toEqual([expect.stringContaining("status 307"), "There was no reply in 0.02s."]);
    clock.advance(59_000);
    await engine.deliver();
    expect([hook.requests.length, elsewhere.requests.length]).toEqual([1, 0]);
    clock.advance(1000);
    await engine.deliver();
    expect(hook.requests).toHaveLength(2);
  });

  test("what is too large for a receiver arrives without its largest parts, and says which", async () => {
    const hook = await receiver();
    const isSmall = ({ body }) => body.length < 5000;
    hook.reply = (response) => response.writeHead(isSmall(hook.requests.at(-1)) ? 204 : 413).end();
    const engine = await open({ announce: { webhook: hook.url } });
    const [{ id }] = (await engine.run({ steps: { ok: { ask: "Go?", show: "x".repeat(9000) } } })).questions;
    await engine.answer(id, { ...APPROVE, text: "y".repeat(6000) });
    expect(await engine.deliver()).toEqual([]);
    expect(hook.requests.filter(isSmall).map(({ json }) => json)).toMatchObject([
      { type: "wait.created", question_id: id, question: null, omitted: ["question"] },
      { type: "wait.answered", question: null, answer: null, omitted: ["question", "answer"] },
    ]);
  });

  test("announcers are chosen by tag and by event, and two engines deliver each notice once", async () => {
    const [payables, closings] = [inMemory(), inMemory()];
    const announce = [
      { name: "payables", deliver: payables.deliver, tags: { desk: ["payables", "treasury"], urgent: true } },
      { name: "closings", deliver: closings.deliver, only: ["withdrawn"] },
    ];
    const { restart } = paying(false);
    const [one, other] = [await restart({ announce }), await restart({ announce }, { keep: true })];
    const desks = Array.from({ length: 60 }, (_, index) => ["payables", "legal", "treasury"][index % 3]);
    const workflow = parse(`
      inputs: { desks: array }
      steps: { all: { each: inputs.desks, steps: { a: { ask: Go?, tags: { desk: "\${item}", urgent: true } } } } }`);
    await one.cancel((await one.run(workflow, { desks })).id);
    await Promise.all([one.deliver(), other.deliver()]);
    await one.deliver();
    expect([payables.of("created").length, payables.of("withdrawn").length, closings.events.length]).toEqual([
      40, 40, 60,
    ]);
  });

  test.each([
    [[{ webhook: "example" }], /http or https URL/],
    [[{ webhook: "http://127.0.0.1/", secert: "x" }], /Did you mean "secret"/],
    [[{ slack: "#approvals" }], /needs a token/],
    [[{ log: true }, { log: "debug" }], /Give each a different "name"/],
  ])("faulty settings are refused at the start: %j", async (announce, message) => {
    await expect(open({ announce })).rejects.toThrow(message);
    await expect(open({ project: project({ "holdfast.yaml": { announce } }).root })).rejects.toThrow(message);
  });
});

describe("the command", () => {
  test("it delivers before it exits on a waiting run, through the log and a function of the project", async () => {
    const home = project({
      "holdfast.yaml": "announce: [{ log: true }, { deliver: notify }]",
      "tools.mjs": `import { writeFileSync } from "node:fs";
        export const notify = (envelope, { question }) => writeFileSync("heard", envelope.type + " " + question.approvers);`,
      "w.yaml": "steps: { ok: { ask: Fire Kim?, approvers: [hr] } }",
    });
    const { code, stderr, json } = await home.json("run", "w.yaml");
    expect([code, home.read("heard")]).toEqual([3, "wait.created hr"]);
    const logged = JSON.parse(/^agent-wait (.*)$/m.exec(stderr)[1]);
    expect(Object.keys(logged).join(" ")).toBe("event event_id thread_id question_id allowed_actions expires_at tags");
    expect(logged.question_id).toBe(json.questions[0].id);
  });

  test("it says when delivery failed, without the secret, and still exits as waiting", async () => {
    const hook = await receiver();
    hook.reply = (response) => response.writeHead(500).end();
    const announce = "announce: [{ webhook: { $secret: HOOK } }, { slack: '#x', token: { $secret: UNSET } }]";
    const home = project({ "holdfast.yaml": announce, ".env": `HOOK=${hook.url}/hush-hush`, "w.yaml": ASK_SOURCE });
    const { code, stderr } = await home.holdfast("run", "w.yaml");
    expect(code).toBe(3);
    expect(stderr).toMatch(/q_\w+ was not announced to webhook: .*status 500/);
    expect(stderr).toMatch(/not announced to slack: The secret UNSET is not set/);
    expect(stderr).not.toContain("hush-hush");
    expect(hook.requests[0].url).toBe("/hush-hush");
  });
});

describe("Slack", () => {
  const slackEngine = async () => {
    const api = await receiver();
    const { restart } = paying({ approvers: ["finance"] });
    return { api, engine: await restart({ announce: { slack: "#approvals", token: "xoxb-test", base_url: api.url } }) };
  };
  const buttonsOf = ({ json }) => json.blocks.find(({ type }) => type === "actions")?.elements;

  test("a button's value is an answer message, and the outcome follows", async () => {
    const { api, engine } = await slackEngine();
    await engine.run(PAY);
    await engine.deliver();
    const [posted] = api.requests;
    expect(posted).toMatchObject({
      url: "/chat.postMessage",
      headers: { authorization: "Bearer xoxb-test" },
      json: { channel: "#approvals" },
    });
    expect(posted.body).toMatch(/A call to pay.*Å-1.*For: finance/);
    const click = JSON.parse(buttonsOf(posted)[0].value);
    expect(await codeOf(engine.answer(click, { by: "mallory" }))).toBe("not_approver");
    expect((await engine.answer(click, { by: "dana", roles: ["finance"] })).status).toBe("completed");
    await engine.deliver();
    expect(api.requests[1].json.text).toBe('Answered "approve" by dana: A call to pay');
    expect(buttonsOf(api.requests[1])).toBeUndefined();
  });

  test("text stays text within Slack's limits, and what is cut short has no buttons", async () => {
    const { api, engine } = await slackEngine();
    const workflow = parse(
      `{ inputs: { text: string }, steps: { a: { ask: "<!channel> ok?", show: "\${inputs.text}" } } }`,
    );
    for (const text of ["<@U1> \u202e😀".repeat(400), "x".repeat(50_000)]) {
      await engine.run(workflow, { text });
      await engine.deliver();
    }
    for (const { json, body } of api.requests) {
      expect(json.text).toBe("&lt;!channel&gt; ok?");
      expect(body).not.toMatch(/"type":"mrkdwn"|\u202e|\\ud83d/);
      expect(body.length).toBeLessThan(13_000);
      for (const { text } of json.blocks) if (text) expect(text.text.length).toBeLessThanOrEqual(3000);
    }
    expect(api.requests.map((request) => buttonsOf(request)?.length)).toEqual([2, undefined]);
  });

  test("an error that comes with status 200 is a failure, and an incoming webhook needs no token", async () => {
    const { api, engine } = await slackEngine();
    api.reply = (response) => response.end('{"ok": false, "error": "channel_not_found"}');
    await engine.run(PAY);
    expect(await engine.deliver()).toMatchObject([{ message: expect.stringContaining("channel_not_found") }]);

    api.reply = (response) => response.end("ok");
    const hooked = await open({ announce: { slack: `${api.url}/services/T/B/x` } });
    await hooked.run(ASK);
    expect(await hooked.deliver()).toEqual([]);
    expect(buttonsOf(api.requests[1])).toHaveLength(2);

    api.reply = (response) => response.writeHead(410).end("channel_is_archived");
    await hooked.run(ASK);
    expect(await hooked.deliver()).toMatchObject([{ message: expect.stringContaining("channel_is_archived") }]);
  });

  test("after a short burst it posts one message a second, since Slack may drop more without a word", async () => {
    const { api, engine } = await slackEngine();
    const began = performance.now();
    await Promise.all(Array.from({ length: 5 }, () => engine.run(PAY)));
    expect([await engine.deliver(), api.requests.length]).toEqual([[], 5]);
    expect(performance.now() - began).toBeGreaterThan(1900);
  });
});
