import { expect, test } from "vitest";
import { parse } from "yaml";
import { eventsOf, open } from "../support/engine.js";
import { project } from "../support/project.js";
import { APPROVE, codeOf, HOUR, paying, REJECT } from "./support.js";

const SOURCE = `
inputs: { order: any }
steps:
  paid: { ask: Paid?, correlation: "\${inputs.order}", timeout: 1h }`;
const WAITS = parse(SOURCE);

test("a signal sent before the wait is kept across a restart, and used once", async () => {
  const { restart } = paying(false);
  expect(await (await restart()).signal("A-1", { ...APPROVE, text: "ch_1" }, { by: "bank" })).toEqual({
    status: "kept",
    run: null,
  });
  const engine = await restart();
  expect((await engine.run(WAITS, { order: "B-2" })).status).toBe("waiting");
  const runs = await Promise.all([1, 2, 3].map(() => engine.run(WAITS, { order: "A-1" })));
  expect(runs.map(({ status }) => status).sort()).toEqual(["completed", "waiting", "waiting"]);
  expect(runs.find(({ output }) => output).output).toMatchObject({ action: "approve", text: "ch_1", by: "bank" });
});

test("a signal answers the oldest open question of its correlation, which can differ by item", async () => {
  const engine = await open();
  const workflow = parse(
    `steps: { all: { each: "[7, 8, 7]", steps: { a: { ask: Paid?, correlation: "\${item}" } } } }`,
  );
  await engine.run(workflow);
  expect((await engine.signal(7, REJECT)).run.questions.map(({ path }) => path)).toEqual(["all[1]/a", "all[2]/a"]);
  await engine.signal("7", APPROVE);
  const { status, run } = await engine.signal("8", APPROVE);
  expect([status, run.output.map(({ action }) => action)]).toEqual(["used", ["reject", "approve", "approve"]]);
});

test("a signal that is delivered twice with one id answers one question", async () => {
  const engine = await open();
  await engine.run(WAITS, { order: "A" });
  const second = await engine.run(WAITS, { order: "A" });
  const statuses = [];
  for (const correlation of ["A", "A", "B", "B"])
    statuses.push((await engine.signal(correlation, APPROVE, { id: "evt_1" })).status);
  expect(statuses).toEqual(["used", "duplicate", "kept", "duplicate"]);
  expect((await engine.get(second.id)).status).toBe("waiting");
});

test("a signal that races with its question, from another engine, is never lost or doubled", async () => {
  const { restart } = paying(false);
  const [one, other] = [await restart(), await restart({}, { keep: true })];
  const orders = Array.from({ length: 40 }, (_, index) => `order-${index}`);
  const after = async (turns, act) => {
    for (let turn = 0; turn < turns; turn++) await new Promise(setImmediate);
    return act();
  };
  await one.run(WAITS, { order: "warm" });
  for (const [index, order] of orders.entries())
    await Promise.all([
      after(2, () => one.run(WAITS, { order }, { id: order })),
      after(index % 8, () => other.signal(order, APPROVE)),
    ]);
  for (const order of orders) {
    expect((await one.get(order)).status).toBe("completed");
    expect((await one.run(WAITS, { order })).status).toBe("waiting");
  }
});

test("signals that are sent at once, under one correlation, leave no run answered but undriven", async () => {
  const engine = await open();
  for (let count = 0; count < 12; count++) await engine.run(WAITS, { order: "A" });
  const sent = await Promise.all(Array.from({ length: 12 }, () => engine.signal("A", APPROVE)));
  expect(sent.map(({ status }) => status)).toEqual(Array(12).fill("used"));
  expect(await engine.list({ status: "completed" })).toHaveLength(12);
});

test("a signal is held to the policy: refused if its question is open, passed over with a warning if it was kept", async () => {
  const { paid, restart } = paying({ approvers: ["bank"], correlation: ({ order }) => `pay:${order}` });
  const engine = await restart();
  await engine.signal("pay:A", APPROVE, { by: "mallory" });
  const run = await engine.run(parse("steps: { pay: { call: pay, with: { order: A, amount: 5 } } }"));
  expect(await eventsOf(engine, run.id)).toContainEqual(
    expect.objectContaining({ type: "warning", code: "signal_refused" }),
  );
  expect(await codeOf(engine.signal("pay:A", APPROVE, { by: "mallory" }))).toBe("not_approver");
  expect(await codeOf(engine.signal("pay:A", { action: "ok" }, { by: "bank" }))).toBe("bad_answer");
  expect(paid).toEqual([]);
  expect((await engine.signal("pay:A", APPROVE, { by: "bank" })).run.status).toBe("completed");
});

test("a kept approval ages from when it was sent, and a late signal does not answer a question past its deadline", async () => {
  const { clock, restart } = paying(false);
  const engine = await restart();
  await engine.signal("A", APPROVE);
  const late = await engine.run(WAITS, { order: "B" });
  clock.advance(HOUR);
  expect((await engine.run(parse("steps: { a: { ask: Paid?, correlation: A, answer_ttl: 1h } }"))).status).toBe(
    "waiting",
  );
  expect((await engine.signal("B", APPROVE)).status).toBe("kept");
  expect((await engine.resume(late.id)).error.code).toBe("expired");
});

test("a correlation that is blank, too long or no text is refused", async () => {
  const engine = await open();
  for (const order of [null, "", "a\0b", { id: 1 }, "x".repeat(501)]) {
    expect((await engine.run(WAITS, { order })).error.code).toBe("bad_correlation");
    expect(await codeOf(engine.signal(order, APPROVE))).toBe("bad_correlation");
  }
});

test("the command sends a signal before or after the wait", async () => {
  const home = project({ "w.yaml": SOURCE });
  expect(await home.json("signal", "A", "approve")).toMatchObject({ code: 0, json: { status: "kept" } });
  expect((await home.json("run", "w.yaml", "-i", "order=A")).json.status).toBe("completed");
  expect((await home.json("run", "w.yaml", "-i", "order=A")).code).toBe(3);
  expect((await home.json("signal", "A", "reject", "--as", "bank")).json.output).toMatchObject({
    action: "reject",
    by: "bank",
  });
});
