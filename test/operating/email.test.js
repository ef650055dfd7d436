import { manualClock } from "holdfast/testing";
import { expect, test } from "vitest";
import { mounted, shop } from "../server/support.js";
import { filesOf } from "../support/docs.js";
import { open } from "../support/engine.js";
import { project } from "../support/project.js";
import { mailServer } from "./smtp.js";

const USERS = {
  dana: { roles: ["finance"], email: "dana@shop.test" },
  erik: { roles: ["finance"], email: "erik@shop.test" },
  vera: { roles: ["viewer"], email: "vera@shop.test" },
};
const FROM = "Holdfast <holdfast@shop.test>";
const tokenIn = ({ text }) => /^https:\/\/shop\.test\/#\/link\/(\S+)$/m.exec(text)?.[1];
const asking = (keys) => ({ steps: { ok: { ask: "Ship it?", ...keys } } });

async function mailing({ announcer, users = USERS, smtp: options } = {}) {
  const [smtp, clock] = [await mailServer(options), manualClock()];
  const announce = [{ email: smtp.url, from: FROM, ...announcer }];
  const server = await mounted(shop({ users, server: { url: "https://shop.test" }, announce }), { clock });
  const ask = async (workflow, options) => {
    const run = await server.engine.run(workflow, {}, options);
    return { id: run.questions[0].id, failures: await server.engine.deliver() };
  };
  return { ...server, smtp, clock, ask };
}

test("each approver gets their own link, with what is asked, why and by when", async () => {
  const { smtp, engine, run, post, home } = await mailing();
  const { id, questions } = await run("refund", { amount: 41000 });
  await engine.deliver();
  expect(smtp.mails.map(({ rcpt }) => rcpt)).toEqual([["dana@shop.test"], ["erik@shop.test"]]);
  const [dana, erik] = smtp.mails;
  expect([dana.subject, dana.html, dana.from.value]).toEqual([
    "A call to pay",
    false,
    [{ name: "Holdfast", address: "holdfast@shop.test" }],
  ]);
  expect(dana.text).toContain('>   "amount": 41000');
  expect(dana.text).toContain("Answer by Thu, 03 Jan 2030 00:00 UTC.");
  expect(tokenIn(dana)).not.toBe(tokenIn(erik));

  expect((await post(`/signed/approvals/${tokenIn(erik)}`, { action: "approve" }, null)).status).toBe(200);
  await engine.resume(id);
  expect(home.lines("ledger")).toHaveLength(1);
  expect((await engine.question(questions[0].id)).decisions).toMatchObject([{ by: "erik" }]);
  await engine.deliver();
  const [, closing] = smtp.to("dana@shop.test");
  expect([closing.subject, tokenIn(closing)]).toEqual(['Answered "approve" by erik: A call to pay', undefined]);
  expect(closing.references).toBe(dana.references);
});

test("two people's links make a quorum, and the reason is given", async () => {
  const { smtp, ask, post, engine } = await mailing();
  const { id } = await ask(asking({ approvers: ["finance"], quorum: 2, reason: "It is over the limit." }));
  const [dana, erik] = smtp.mails;
  expect(dana.text).toMatch(/Why:\n> It is over the limit\.\n\n2 people must approve\./);
  for (const mail of [dana, erik]) await post(`/signed/approvals/${tokenIn(mail)}`, { action: "approve" }, null);
  expect((await engine.question(id)).decisions.map(({ by }) => by)).toEqual(["dana", "erik"]);
});

test("nobody gets a link who may not answer: not whoever started the run, nor someone who is only told", async () => {
  const { smtp, ask } = await mailing({ announcer: { to: ["vera", "list@shop.test"] } });
  await ask(asking({ approvers: ["finance"] }), { user: "dana" });
  expect(smtp.mails.map((mail) => [mail.rcpt[0], tokenIn(mail) !== undefined])).toEqual([
    ["erik@shop.test", true],
    ["vera@shop.test", false],
    ["list@shop.test", false],
  ]);
  expect(smtp.mails[1].text).toContain("https://shop.test/#/inbox");
});

test("a customer who must confirm is written to, and is not told who else answered", async () => {
  const { smtp, ask, engine } = await mailing();
  const { id } = await ask(asking({ approvers: ["owner", "user:dana"] }), { user: "cleo@home.test" });
  expect(tokenIn(smtp.to("cleo@home.test")[0])).toBeDefined();
  await engine.answer(id, { action: "approve" }, { by: "dana" });
  await engine.deliver();
  expect([smtp.to("cleo@home.test").length, smtp.to("dana@shop.test").length]).toEqual([1, 2]);
});

test("users' text stays text in the subject, the body and the list of recipients", async () => {
  const { smtp, ask } = await mailing();
  const text = "=?utf-8?B?UGFpZA==?= <b>Å</b>\r\nBcc: thief@else.test\r\n.\r\nhttps://else.test/#/link/x \u202e";
  await ask(asking({ ask: text, approvers: ["user:dana", "user:a@else.test, b@else.test", "owner"] }), {
    user: "x@else.test>\nBcc: y@else.test",
  });
  expect(smtp.mails.map(({ rcpt }) => rcpt)).toEqual([["dana@shop.test"]]);
  const [{ subject, html, bcc, text: body }] = smtp.mails;
  expect([html, bcc]).toEqual([false, undefined]);
  expect(subject).toContain("<b>Å</b>");
  expect(subject).not.toMatch(/Paid|[\r\n\u202e]/);
  expect(body.split("\n").filter((line) => /else\.test|<b>/.test(line) && !line.startsWith("> "))).toEqual([]);
  expect(body).toContain("\\u202e");
});

test("a mailbox that is full is tried again, and the others are not written to twice", async () => {
  const { smtp, ask, clock, engine } = await mailing();
  smtp.refuse["dana@shop.test"] = 452;
  const { failures } = await ask(asking({ approvers: ["finance"] }));
  expect(failures).toMatchObject([{ announcer: "email", message: expect.stringContaining("452") }]);
  smtp.refuse = {};
  clock.advance(60_000);
  expect(await engine.deliver()).toEqual([]);
  expect(smtp.mails.map(({ rcpt }) => rcpt[0])).toEqual(["erik@shop.test", "dana@shop.test"]);
});

test("an address that does not exist holds up nobody else, but a question that nobody got stays undelivered", async () => {
  const { smtp, ask } = await mailing({ users: { ...USERS, finn: { roles: ["legal"] } } });
  smtp.refuse["dana@shop.test"] = 550;
  expect((await ask(asking({ approvers: ["finance"] }))).failures).toEqual([]);
  expect(smtp.mails.map(({ rcpt }) => rcpt[0])).toEqual(["erik@shop.test"]);
  for (const [approver, cause] of [
    ["user:dana", /refused dana@shop.test: 550/],
    ["legal", /finn has no address/],
    ["role:board", /Nobody under "users" may answer for role:board/],
  ])
    expect((await ask(asking({ approvers: [approver] }))).failures).toMatchObject([
      { message: expect.stringMatching(cause) },
    ]);
});

test("nothing is sent in clear to a server that is not known to be on this machine", async () => {
  const smtp = await mailServer();
  // Another spelling of the loopback address, which is not recognised as that.
  const engine = await open({
    announce: { email: `smtp://[::ffff:127.0.0.1]:${smtp.port}`, from: FROM, to: ["a@shop.test"], runs: ["completed"] },
  });
  await engine.run({ steps: { a: { value: 1 } } });
  expect(await engine.deliver()).toMatchObject([{ message: expect.stringContaining("STARTTLS") }]);
  expect(smtp.mails).toEqual([]);
});

test("the example of docs/guides/email.md signs in to its server, and a wrong password is reported without it", async () => {
  const onAuth = ({ username, password }, _session, done) =>
    password === "p@ss-word" ? done(null, { user: username }) : done(new Error("Wrong password"));
  const smtp = await mailServer({ onAuth, authOptional: false, allowInsecureAuth: true });
  const files = { ...filesOf("docs/guides/email.md"), "workflows/w.yaml": asking({ approvers: ["finance"] }) };
  const env = (password) => ({
    SMTP_URL: `smtp://app:${password}@127.0.0.1:${smtp.port}`,
    HOLDFAST_SIGNING_KEY: "k".repeat(32),
  });
  const { stderr } = await project(files, env("not-the-one")).holdfast("run", "w");
  expect([/535/.test(stderr), stderr.includes("not-the-one")]).toEqual([true, false]);
  await project(files, env("p%40ss-word")).holdfast("run", "w");
  expect(smtp.mails.map(({ user, rcpt }) => [user, ...rcpt])).toEqual([
    ["app", "dana@example.com"],
    ["app", "erik@example.com"],
  ]);
});

test.each([
  [{ email: "smtp://app:secret@mail.test", from: FROM }, /no password in it/],
  [{ email: "smtp://mail.test" }, /"from"/],
  [{ email: "smtp://mail.test", from: FROM, runs: ["failed"] }, /somebody to write to/],
  [{ email: "smtp://mail.test", from: FROM, approver: "dana" }, /link itself/],
])("the settings %j are refused", async (announce, message) => {
  await expect(open({ announce })).rejects.toThrow(message);
});
