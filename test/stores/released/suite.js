import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { tool } from "holdfast";
import { createHandler } from "holdfast/server";
import { manualClock, scriptedModel } from "holdfast/testing";
import { expect, test } from "vitest";
import { open } from "../../support/engine.js";
import { eventually, project } from "../../support/project.js";
import { vendor } from "../../support/vendor.js";
import { answer, contents, DANA, FILES, MADE_ON, PIXEL, parts } from "./project.js";

// What today's build must make of the stores that release 0.1.0 wrote. Every test lists all the calls that it causes, so
// a repeated one fails it. It uses only the public surface.

export function fixture(extension) {
  return gunzipSync(readFileSync(new URL(`../fixtures/released/0.1.0.${extension}.gz`, import.meta.url)));
}

const DAY = 86_400_000;
const completed = (output) => ({ status: "completed", output });

/** `restore` makes a new copy of the stored database, and gives its path or URL. */
export function releasedStoreTests(kind, restore) {
  /** By default the project is empty, so each run has only the definition that it stored. */
  async function reopen({ days = 1, files, ...options } = {}) {
    const { calls, tools, model } = parts({ tool, scriptedModel });
    const clock = manualClock(MADE_ON + days * DAY);
    const engine = await open({
      project: project(files).root,
      store: await restore(),
      tools,
      model,
      clock,
      ...options,
    });
    const sentAt = (at) => JSON.stringify(model.requests.findLast(({ path }) => path === at).messages);
    return { engine, calls, sentAt };
  }

  test("its runs, events, questions, plans, calls, history, artifacts and memories read as they did", async () => {
    const { engine, calls } = await reopen();
    const [then, now] = [JSON.parse(fixture("json"))[kind], await contents(engine)];
    expect(Object.keys(now.runs)).toEqual(Object.keys(then.runs));
    expect(now).toMatchObject(then);
    expect((await engine.artifacts.get("list", DANA)).content).toBe("one tin");
    expect([...(await engine.artifacts.get("bytes", DANA)).content]).toEqual([0, 255, 128]);
    expect(await engine.memory.search("tea", { agent: "assistant", user: "kim" })).toEqual([]);
    expect(calls).toEqual([]);
  });

  test("its runs are found by user, session and time, and its forks name their parent, before and after the upgrade", async () => {
    const { engine } = await reopen();
    const found = async () => ({
      session: await engine.list({ ...DANA, since: new Date(MADE_ON) }),
      earlier: await engine.list({ until: new Date(MADE_ON) }),
      labelled: await engine.list({ labels: { customer: "acme" } }),
      forks: (await engine.list()).flatMap(({ id, parent }) => (parent ? `${id} of ${parent}` : [])),
    });
    const before = await found();
    expect(before).toMatchObject({ earlier: [], labelled: [], forks: ["fork-from of parent", "fork of parent"] });
    expect(before.session.length).toBeGreaterThan(1);
    for (const run of before.session) expect(run).toMatchObject({ ...DANA, labels: {} });
    await engine.run({ steps: { one: { value: 1 } } });
    expect(await found()).toMatchObject(before);
  });

  test("its answers are in the history of those who gave them", async () => {
    const { engine } = await reopen();
    const answers = [];
    for (const { id } of await engine.list())
      for await (const event of engine.events(id, { live: false }))
        if (/^question\.(voted|answered)$/.test(event.type) && event.decision.by) answers.push(event);
    const { by } = answers[0].decision;
    const { fetch, close } = await createHandler(engine, { token: "token", as: by, work: false });
    const reply = await fetch(
      new Request("http://localhost/v1/inbox/history", { headers: { authorization: "Bearer token" } }),
    );
    close();
    const { items } = await reply.json();
    // One more was given while its run was parked, and is in no journal yet.
    const own = answers.filter(({ decision }) => decision.by === by).map(({ id }) => id);
    expect(items.map(({ id }) => id)).toEqual(expect.arrayContaining(own));
    for (const { id, answer } of items)
      expect((await engine.question(id)).decisions).toContainEqual(expect.objectContaining({ by, ...answer }));
  });

  test("its open questions are counted by kind, age and deadline", async () => {
    const now = new Date(MADE_ON).getTime() + 400 * 86_400_000;
    const questions = await (await reopen()).engine.questions();
    const { engine } = await reopen({ clock: manualClock(now) });
    const isOverdue = ({ askedAt, expiresAt, remind }) =>
      Date.parse(expiresAt) <= now || Date.parse(askedAt) + remind <= now;
    expect(questions.filter(isOverdue).length).toBeGreaterThan(0);
    expect((await engine.stats()).questions).toEqual({
      open: questions.length,
      overdue: questions.filter(isOverdue).length,
      unknownOutcomes: questions.filter(({ kind }) => kind === "unknown-outcome").length,
      oldestSeconds: (now - Date.parse(questions[0].askedAt)) / 1000,
    });
  });

  test("to resume a run that waits or has ended calls nothing, and keeps its questions", async () => {
    const { engine, calls } = await reopen();
    const resting = (await engine.list()).filter(({ status, id }) => status !== "running" && id !== "thinking");
    expect(resting).toHaveLength(23);
    for (const { id, status, output, questions } of resting)
      expect(await engine.resume(id, { failed: false })).toMatchObject({ id, status, output, questions });
    expect(calls).toEqual([]);
  });

  test("an agent goes on in the middle of its turn, after a route and a judge", async () => {
    const { engine, calls, sentAt } = await reopen();
    const run = await answer(engine, "ticket");
    expect(run).toMatchObject({ ...completed({ reply: "Settled." }), usage: { input: 100, output: 20 } });
    expect(calls).toEqual([
      "refund ticket/settle/turn[1]/tool[1]/turn[0]/tool[0]",
      "model settle/turn[1]/tool[1]/turn[1]",
      "model settle/turn[2]",
    ]);
    for (const said of ["Wants a refund of A-1.", PIXEL, "A-1 cost 70 €", "A-2 cost 70 €", "Billing has refunded it."])
      expect(sentAt("settle/turn[2]")).toContain(said);
  });

  test("a vendor gets back the thinking that it signed", async () => {
    const { dotenv, requests } = await vendor(["It is refunded."]);
    const { engine, calls } = await reopen({ files: { ".env": dotenv }, model: undefined });
    expect(await answer(engine, "thinking")).toMatchObject(completed("It is refunded."));
    expect(calls).toEqual(["refund thinking/reply/turn[0]/tool[0]"]);
    expect(requests).toHaveLength(1);
    expect(requests[0].messages[1]).toMatchObject({ thinking: "It needs a refund.", signature: "signed+ü==" });
  });

  const REST_OF_TEAM = [
    "model report/tasks/refund/turn[1]",
    "model report/tasks/check/turn[0]",
    "model report/tasks/check/turn[1]",
    "model report/tasks/result/turn[0]",
  ];

  test("a team keeps its plan, its finished task and its notes", async () => {
    const { engine, calls, sentAt } = await reopen();
    expect(await answer(engine, "team")).toMatchObject(completed("B-7 is settled."));
    expect(calls).toEqual(["refund team/report/tasks/refund/turn[0]/tool[0]", ...REST_OF_TEAM]);
    expect(sentAt("report/tasks/check/turn[1]")).toContain("It is late.");
    expect(sentAt("report/tasks/result/turn[0]")).toContain("It cost 70.");
  });

  test("a plan that waits for approval is not planned again", async () => {
    const { engine, calls } = await reopen();
    await answer(engine, "team-plan");
    expect(await answer(engine, "team-plan")).toMatchObject(completed("B-7 is settled."));
    expect(calls).toEqual([
      "model report/tasks/facts/turn[0]",
      "find team-plan/report/tasks/facts/turn[0]/tool[0]",
      "model report/tasks/facts/turn[1]",
      "model report/tasks/refund/turn[0]",
      "refund team-plan/report/tasks/refund/turn[0]/tool[0]",
      ...REST_OF_TEAM,
    ]);
  });

  test("a quorum keeps its vote, and who cast it", async () => {
    const { engine, calls } = await reopen();
    await expect(answer(engine, "quorum")).rejects.toMatchObject({ code: "already_answered" });
    expect(await answer(engine, "quorum", { action: "approve" }, "lee")).toMatchObject(completed("paid 500"));
    expect(calls).toEqual(["pay quorum/paid"]);
  });

  test("a session's queued run takes its turn, with the history, the memory and the artifact", async () => {
    const { engine, calls, sentAt } = await reopen();
    expect(await answer(engine, "chat-2")).toMatchObject(completed("Done: Refund C-3."));
    await engine.sessions.settled();
    expect(await engine.get("chat-3")).toMatchObject(completed("Done: Which tea is on my list?"));
    expect(calls).toEqual([
      "refund chat-2/reply/turn[0]/tool[0]",
      "model reply/turn[1]",
      "model reply/turn[0]",
      "model reply/turn[1]",
    ]);
    const sent = sentAt("reply/turn[1]");
    expect(sent).toMatch(/Done: I like tea\..*refunded C-3.*Dana likes tea.*Which tea.*read_artifact.*one tin/);
  });

  test("a new message waits behind the session's stored runs", async () => {
    const { engine, calls } = await reopen({ files: FILES });
    const run = await engine.run("help", { message: "Refund C-3." }, DANA);
    expect(run).toMatchObject({ status: "waiting", questions: [] });
    expect(calls).toEqual([]);
  });

  test("a fork keeps what it took from its parent", async () => {
    const { engine, calls } = await reopen();
    expect(await answer(engine, "fork")).toMatchObject(completed("Dear, it is paid"));
    expect(calls).toEqual(["send fork/told"]);
  });

  test("a fork that asked about its parent's payment takes that result, and pays nothing", async () => {
    const { engine, calls } = await reopen();
    await answer(engine, "fork-from", { action: "done" });
    expect(await answer(engine, "fork-from")).toMatchObject(completed("Hello, it is paid"));
    expect(calls).toEqual(["model worded/turn[0]", "send fork-from/told"]);
  });

  test("a stored parent and its stored fork know each other's new calls", async () => {
    const { engine, calls } = await reopen();
    await answer(engine, "fork");
    expect((await answer(engine, "parent")).questions).toMatchObject([{ kind: "unknown-outcome", path: "told" }]);
    expect(calls).toEqual(["send fork/told"]);
  });

  test("a new fork reuses a stored run's calls, and asks before it pays again", async () => {
    const { engine, calls } = await reopen({ files: FILES });
    // With other inputs, a call is reused only if today's build would send what the release sent.
    const reworded = await engine.fork("parent", { inputs: { greeting: "Hi" } });
    expect(reworded.questions).toMatchObject([{ kind: "ask", path: "review" }]);
    const again = await engine.fork("parent", { from: "paid" });
    expect(again.questions).toMatchObject([{ kind: "unknown-outcome", path: "paid" }]);
    expect(calls).toEqual([]);
    expect(await engine.fork("ticket-done", { from: "settle/turn[2]" })).toMatchObject(
      completed({ reply: "Settled." }),
    );
    expect(calls).toEqual(["model settle/turn[2]"]);
  });

  test("a stored run migrates to a definition with one more step", async () => {
    const more = "\n  logged: { after: settle, call: send, with: { text: logged } }";
    const files = { ...FILES, "workflows/ticket.yaml": FILES["workflows/ticket.yaml"] + more };
    const { engine, calls } = await reopen({ files });
    expect(await engine.migrate({ runs: ["ticket"] })).toMatchObject([{ status: "migrated", voided: [] }]);
    expect(calls).toEqual([]);
    expect(await answer(engine, "ticket")).toMatchObject(completed("logged"));
    expect(calls).toHaveLength(4);
  });

  test("a loop goes on from the state that its passes wrote", async () => {
    const { engine, calls } = await reopen();
    const paid = ["paid 6", "paid 12", "paid 24", "paid 48"];
    expect(await answer(engine, "instalments")).toMatchObject(completed({ paid, total: 96 }));
    expect(calls).toEqual(["pay instalments/months[2]/one", "pay instalments/months[3]/one"]);
  });

  test("a cycle goes on from its second visit", async () => {
    const { engine, calls } = await reopen();
    await answer(engine, "revised", { action: "revise", text: "Warmer." });
    expect(await answer(engine, "revised", { action: "publish" })).toMatchObject(completed("Draft 3. Warmer."));
    expect(calls).toEqual(["send revised/draft@3"]);
  });

  test("gates in a sub-workflow and on a detached call release their calls once", async () => {
    const { engine, calls } = await reopen();
    await answer(engine, "order");
    expect(await answer(engine, "order", { action: "approve" }, "lee")).toMatchObject(completed("paid 500"));
    expect(await answer(engine, "later")).toMatchObject(completed("pending_approval"));
    expect(calls).toEqual(["pay order/payout/paid", "pay later/asked/detached"]);
  });

  test("a failed run repeats only the call that failed", async () => {
    const { engine, calls } = await reopen();
    expect(await engine.resume("shipment")).toMatchObject(completed("shipped"));
    expect(calls).toEqual(["ship shipment/shipped"]);
  });

  test("after SIGKILL, the call that is not idempotent is asked about, and the unread answer counts", async () => {
    const { engine, calls } = await reopen();
    const { questions } = await engine.resume("killed");
    expect(questions).toMatchObject([{ kind: "unknown-outcome", path: "wired" }]);
    const run = await answer(engine, "killed", { action: "done", value: "by hand" });
    expect(run).toMatchObject(completed("by hand, booked, it is paid"));
    expect(calls.toSorted()).toEqual(["book killed/booked", "model worded/turn[0]", "send killed/told"]);
  });

  test("a kept signal is taken, a used one stays used, and a new one finds its question", async () => {
    const { engine } = await reopen();
    const signal = (order) => engine.signal(`payment:${order}`, { action: "declined" }, { id: "event-1" });
    for (const order of ["used", "kept"]) expect(await signal(order)).toMatchObject({ status: "duplicate" });
    expect(await answer(engine, "signal-kept")).toMatchObject(completed("paid"));
    expect(await signal("awaited")).toMatchObject({ status: "used", run: completed("declined") });
  });

  test("a run's id is still safe to repeat", async () => {
    const { engine, calls } = await reopen({ files: FILES });
    const run = await engine.run("ticket", { text: "Refund A-1, please." }, { id: "ticket-done" });
    expect(run).toMatchObject(completed({ reply: "Settled." }));
    expect(calls).toEqual([]);
  });

  test("a worker finds the queued and killed runs, and the sleep, retry and deadline that fell due", async () => {
    const { engine, calls } = await reopen({ days: 31 });
    void engine.work();
    const outputs = { queued: "shipped", reminder: "second", retried: "shipped", deadline: "reject" };
    for (const [id, output] of Object.entries(outputs))
      expect(await eventually(async () => (await engine.get(id)).output)).toBe(output);
    await eventually(async () => (await engine.get("killed")).status === "waiting");
    expect(calls.toSorted()).toEqual([
      "book killed/booked",
      "model worded/turn[0]",
      "pay queued/paid",
      "send reminder/second",
      "ship queued/shipped",
      "ship retried/shipped",
    ]);
  });
}
