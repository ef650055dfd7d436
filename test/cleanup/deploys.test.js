import { tool, UnknownOutcome } from "holdfast";
import { manualClock, scriptedModel } from "holdfast/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { approve, code, restarts } from "../flow/support.js";
import { open } from "../support/engine.js";
import { project } from "../support/project.js";

const KEEP = { ask: "Keep it?" };
const CENTS = { cents: 500 };
const lose = () => Promise.reject(new UnknownOutcome("No reply"));
const fail = () => Promise.reject(new Error("The bank is closed"));

/** The ways to pay and then ask. Each gives its YAML steps, or its code. `options` are those of the paying step. */
const FORMS = {
  "a YAML step": (options) => ({ pay: { call: "pay", with: CENTS, ...options } }),
  "a YAML agent": (options) => ({ pay: { prompt: "Go", tools: ["pay", "other"], ...options } }),
  "a call in code": (options) => (flow) => flow.call("pay", "pay", CENTS, options),
  "an agent in code": (options) => (flow) => flow.prompt("pay", { prompt: "Go", tools: ["pay", "other"], ...options }),
};

/** A shop whose every deploy is a new engine. `faults` has what the next payment or refund does once it is in `log`. */
function shop(form) {
  const here = project();
  const clock = manualClock();
  const log = [];
  const faults = {};
  const act = (name) => async (_args, ctx) => {
    log.push(name);
    const fault = faults[name];
    delete faults[name];
    await fault?.();
    return ctx?.key ?? "receipt";
  };
  // It pays until it hears that it has.
  const model = scriptedModel(({ turn, text }) =>
    text.includes("/pay/") ? "Paid" : { calls: [{ tool: "pay", args: turn === 0 ? CENTS : { cents: 400 } }] },
  );
  let engine;
  async function deploy(keys = {}, options = { undo: true }) {
    const input = z.object({ cents: z.int() });
    const pay = tool({ input, run: act("pay"), undo: act("refund"), ...keys });
    const tools = { pay, other: tool({ input, run: act("other"), undo: () => {} }) };
    const paying = FORMS[form](options);
    const inCode = typeof paying === "function";
    const run = async (flow) => [await paying(flow), await flow.ask("keep", KEEP)];
    if (!inCode) here.write({ "workflows/shop.yaml": { steps: { ...paying, keep: { needs: ["pay"], ...KEEP } } } });
    await engine?.close();
    const workflows = inCode ? [code(run, "shop")] : [];
    engine = await open({ project: here.root, store: here.path("runs.db"), tools, workflows, model, clock });
    return engine;
  }
  const start = async (...version) => (await deploy(...version)).run("shop", {}, { id: "r" });
  return { log, faults, act, clock, deploy, start };
}

const UNKNOWN = [{ kind: "unknown-outcome" }];
const LATER = { undo: true, retry: { times: 1, delay: "1h" } };

describe.each(["a YAML step", "a call in code"])("%s whose reply was lost", (form) => {
  async function asleep(keys, options) {
    const bank = shop(form);
    bank.faults.pay = lose;
    await bank.start(keys, { ...LATER, ...options });
    return bank;
  }

  test("is not repeated because its tool has become idempotent", async () => {
    const { log, clock, deploy } = await asleep();
    clock.advance("2h");
    const { questions } = await (await deploy({ idempotent: true }, LATER)).resume("r");
    expect([questions, log]).toMatchObject([UNKNOWN, ["pay"]]);
  });

  test("is not repeated by a clean-up once its tool is no longer idempotent", async () => {
    const { log, deploy } = await asleep({ idempotent: true });
    const { questions } = await (await deploy({}, LATER)).cancel("r");
    expect([questions, log]).toMatchObject([UNKNOWN, ["pay"]]);
  });

  test("is repeated by a clean-up if its step says that it is idempotent", async () => {
    const { log, deploy } = await asleep({}, { idempotent: true });
    await (await deploy({}, { ...LATER, idempotent: true })).cancel("r");
    expect(log).toEqual(["pay", "pay", "refund"]);
  });

  test("is still undone when its tool refuses those arguments", async () => {
    const { log, deploy } = await asleep();
    const engine = await deploy({ input: z.object({ cents: z.int().max(400) }) }, LATER);
    const [question] = (await engine.cancel("r")).questions;
    const { undo } = await engine.answer(question.id, { action: "done", value: "receipt" });
    expect([undo.undone, log]).toEqual([["pay"], ["pay", "refund"]]);
  });

  test.each([
    ["its reconcile", { reconcile: () => ({ done: "receipt" }) }, LATER],
    ["a person, into code with no undo", {}, {}],
  ])("is not refunded under a fork that took it from %s", async (_from, keys, options) => {
    const { log, deploy } = await asleep();
    const engine = await deploy(keys, options);
    const fork = await engine.fork("r", { latest: true });
    if (!keys.reconcile) await engine.answer(fork.questions[0].id, { action: "done", value: "receipt" });
    const parent = await deploy(keys, LATER);
    const [question] = (await parent.cancel("r")).questions;
    if (question) await parent.answer(question.id, { action: "done", value: "receipt" });
    expect([await parent.get("r"), log]).toMatchObject([{ status: "cancelled", undo: { standing: ["pay"] } }, ["pay"]]);
  });
});

test("a clean-up does not repeat a call whose step in code no longer says that it is idempotent", async () => {
  const { log, faults, start, deploy } = shop("a call in code");
  faults.pay = lose;
  await start({}, { ...LATER, idempotent: true });
  expect([(await (await deploy({}, LATER)).cancel("r")).questions, log]).toMatchObject([UNKNOWN, ["pay"]]);
});

describe.each(["a YAML agent", "an agent in code"])("%s whose tool refuses a call that may have been made", (form) => {
  test.each([
    [{ action: "done", value: "r/pay/1" }, ["pay"]],
    [{ action: "retry" }, ["pay", "pay"]],
  ])("hears what a person says: %j", async (answer, paid) => {
    const { log, faults, start, deploy } = shop(form);
    faults.pay = lose;
    const { questions } = await start();
    const engine = await deploy({ input: z.object({ cents: z.int().max(400) }) });
    const run = await engine.answer(questions[0].id, answer);
    expect([run.questions, log]).toMatchObject([[{ path: "keep" }], paid]);
  });
});

test("an undo whose reply was lost is not repeated because it has become idempotent", async () => {
  const { log, faults, act, start, deploy } = shop("a YAML step");
  faults.refund = lose;
  await start();
  await (await deploy()).cancel("r");
  const { questions } = await (await deploy({ undo: { run: act("refund"), idempotent: true } })).resume("r");
  expect([questions, log]).toMatchObject([UNKNOWN, ["pay", "refund"]]);
});

test.each([
  ["by its key", { idempotent: true }],
  ["from its reconcile", { reconcile: () => ({ done: "receipt" }) }],
])("a fork does not take a payment %s once its refund has begun", async (_how, keys) => {
  const { log, faults, start, deploy } = shop("a YAML step");
  faults.refund = lose;
  await start(keys);
  const engine = await deploy(keys);
  await engine.cancel("r");
  const { questions } = await engine.fork("r");
  expect([questions, log]).toMatchObject([[{ reason: expect.stringContaining("begun to undo") }], ["pay", "refund"]]);
});

describe("a gate that is removed while its question is open", () => {
  async function answered(form, answer) {
    const paid = [];
    const run = ({ cents }, { key }) => paid.push(cents) && key;
    const { start, deploy } = shop(form);
    const { questions } = await start({ run, wait: true });
    await (await deploy({ run })).answer(questions[0].id, answer);
    return paid;
  }

  test.each(Object.keys(FORMS))("still stops the call of %s that is rejected", async (form) => {
    expect(await answered(form, { action: "reject" })).not.toContain(500);
  });

  test("still applies an edit", async () => {
    expect(await answered("a YAML step", { action: "approve", args: { cents: 100 } })).toEqual([100]);
  });

  test("still stops an undo that is rejected", async () => {
    const { log, act, start, deploy } = shop("a call in code");
    await start({ undo: { run: act("refund"), wait: true } });
    const { questions } = await (await deploy({ undo: { run: act("refund"), wait: true } })).cancel("r");
    const { undo } = await (await deploy()).answer(questions[0].id, { action: "reject" });
    expect([undo.standing, log]).toEqual([["pay"], ["pay"]]);
  });
});

describe("a dry run", () => {
  const verdicts = async (engine) => (await engine.migrate({ dryRun: true })).map(({ status }) => status);

  test.each(Object.keys(FORMS))("finds that the tool of %s has lost its undo, also in a failed run", async (form) => {
    const { log, faults, start, deploy } = shop(form);
    faults.refund = fail;
    await start();
    expect(await verdicts(await deploy({ undo: undefined }))).toEqual(["incompatible"]);
    expect(await (await deploy()).cancel("r")).toMatchObject({ status: "failed", undo: { owed: true } });
    expect(await verdicts(await deploy())).toEqual([]);
    expect(await verdicts(await deploy({ undo: undefined }))).toEqual(["incompatible"]);
    await (await deploy()).resume("r");
    expect(log).toEqual(["pay", "refund", "refund"]);
  });

  test("finds that a YAML agent's call that waits for a permit has lost its undo", async () => {
    const throttle = { rate: "1/h" };
    const { start, deploy } = shop("a YAML agent");
    await start({ throttle });
    await (await deploy({ throttle })).run("shop");
    expect(await verdicts(await deploy({ throttle, undo: undefined }))).toEqual(["incompatible", "incompatible"]);
  });

  test("finds that a call at a gate or in a retry has lost its undo", async () => {
    for (const keys of [{ wait: true }, { run: fail }]) {
      const { act, start, deploy } = shop("a call in code");
      await start(keys, LATER);
      expect(await verdicts(await deploy(keys, { ...LATER, undo: act("refund") }))).toEqual(["current"]);
      expect(await verdicts(await deploy(keys, { ...LATER, undo: false }))).toEqual(["incompatible"]);
    }
  });
});

test("a call at a gate is left to a process whose tool still has its undo", async () => {
  const { start, deploy } = shop("a call in code");
  await start({ wait: true });
  await expect(approve(await deploy({ wait: true, undo: undefined }))).rejects.toMatchObject({ code: "code_missing" });
  expect((await (await deploy({ wait: true })).resume("r")).questions).toMatchObject([{ path: "keep" }]);
});

test.each(["a YAML step", "a call in code"])("a run says why the clean-up of %s is held", async (form) => {
  const { log, start, deploy } = shop(form);
  await start();
  await expect((await deploy({ undo: undefined })).cancel("r")).rejects.toMatchObject({ code: "code_missing" });
  const engine = await deploy();
  expect((await engine.get("r")).held).toMatchObject({ code: "code_missing" });
  await engine.resume("r");
  expect([(await engine.get("r")).held, log]).toEqual([undefined, ["pay", "refund"]]);
});

test("an answer to a run whose code has changed leaves no rejection unhandled", async () => {
  const steps = { sub: { workflow: "child" }, stop: { needs: ["sub"], fail: "No" } };
  const restart = restarts({}, project({ "workflows/shop.yaml": { steps } }));
  const child = (options) => code((flow) => flow.step("pay", () => 1, options), "child");
  await (await restart(child({ undo: { run: () => {}, wait: true } }))).run("shop");
  // Vitest fails on one.
  await expect(approve(await restart(child()))).rejects.toMatchObject({ code: "code_changed" });
});
