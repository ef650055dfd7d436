import { renameSync } from "node:fs";
import { tool, UnknownOutcome } from "holdfast";
import { scriptedModel } from "holdfast/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { eventsOf, latch, open } from "../support/engine.js";
import { eventually, project } from "../support/project.js";
import { approve, code, logging, restarts } from "./support.js";

const echo = (args) => args;

/** An order of these steps. `waits` is its question. */
function order(log, ...names) {
  const steps = {
    waits: (flow) => flow.ask("ok", { ask: "Ship?" }),
    reworded: (flow) => flow.ask("ok", { ask: "Ship it?" }),
    "pay 5": (flow) => flow.call("pay", echo, { cents: 5, order: "a" }),
    "pay 5 again": (flow) => flow.call("pay", echo, { order: "a", cents: 5 }),
    "pay 6": (flow) => flow.call("pay", echo, { cents: 6, order: "a" }),
    ab: (flow) => flow.each("all", ["a", "b"], (_item, flow) => flow.step("pay", logging(log))),
    ba: (flow) => flow.each("all", ["b", "a"], (_item, flow) => flow.step("pay", logging(log))),
    "ab throws": (flow) => flow.each("all", ["a", "b"], steps.throws),
    throws: () => Promise.reject(new Error("A bug")),
  };
  return code(async (flow) => {
    for (const name of names) await (steps[name]?.(flow) ?? flow.step(name, logging(log)));
    return "done";
  });
}

describe("code that has changed under a waiting run", () => {
  test.each([
    ["a renamed step", ["pay", "waits"], ["charge", "waits"], /step "pay".*step "charge" first/],
    ["a removed step", ["hold", "pay", "waits"], ["hold", "waits"], /step "pay"/],
    ["an inserted step", ["pay", "waits"], ["check", "pay", "waits"], /step "pay".*step "check" first/],
    ["reordered steps", ["hold", "pay", "waits"], ["pay", "hold", "waits"], /step "hold"/],
    ["a removed question", ["pay", "waits"], ["pay"], /step "ok"/],
    ["another kind", ["pay", "waits"], ["pay 5", "waits"], /"pay" was a flow.step, and is now a flow.call/],
    ["other arguments", ["pay 5", "waits"], ["pay 6", "waits"], /"pay" now has other arguments/],
    ["other items", ["ab", "waits"], ["ba", "waits"], /"all" now has other items/],
    ["another question", ["pay", "waits"], ["pay", "reworded"], /"ok" now has a different prompt or question/],
    ["an early throw", ["pay", "waits"], ["throws"], /step "pay".*fails before that: A bug\./],
    ["an early throw in an item", ["ab", "waits"], ["ab throws", "waits"], /"all\[0\]\/pay".*before that: A bug\./],
  ])("%s holds the run as it is, and a dry run says so beforehand", async (_change, before, after, message) => {
    const log = [];
    const restart = restarts();
    const { id } = await (await restart()).run(order(log, ...before, "ship"));
    const [made, changed] = [[...log], order(log, ...after, ...(after.includes("waits") ? ["ship"] : []))];

    let engine = await restart(changed);
    const events = await eventsOf(engine, id);
    const fault = { message: expect.stringMatching(message) };
    expect(await engine.migrate({ dryRun: true })).toMatchObject([{ status: "incompatible", fault }]);
    await expect(approve(engine)).rejects.toMatchObject({ code: "code_changed", run: id, ...fault });
    expect([await eventsOf(engine, id), log]).toEqual([events, made]);

    engine = await restart(order(log, ...before, "ship"));
    expect(await engine.list()).toMatchObject([{ status: "waiting", held: { code: "code_changed", ...fault } }]);
    expect([(await engine.resume(id)).output, log]).toEqual(["done", [...made, `${id}/ship`]]);
    expect(await engine.get(id)).not.toHaveProperty("held");
  });

  test.each([
    ["code_changed", (here, source) => here.write({ "w.workflow.mjs": source.replace('"pay"', '"charge"') })],
    ["code_missing", (here) => here.remove("w.workflow.mjs")],
  ])("the command says that a run is held with %s", async (code, change) => {
    const source = `import { workflow } from "holdfast";
      export default workflow({ run: (_, flow) => flow.step("pay", () => 1).then(() => flow.ask("ok", { ask: "Ship?" })) });`;
    const here = project({ "w.workflow.mjs": source });
    const { json } = await here.json("run", "w.workflow.mjs", "--id", "r");
    change(here, source);
    await here.json("answer", json.questions[0].id, "approve");
    expect((await here.holdfast("show", "r")).stdout).toContain(`Held with ${code}: `);
    expect((await here.holdfast("runs")).stdout).toMatch(new RegExp(`HELD\\n.*${code}`));
  });

  const refund = () => "refunded";
  const paying = (own, undo) =>
    code(async (flow) => {
      await flow.call("pay", tool({ run: echo, ...(own && { undo: refund }) }), {}, { undo });
      await flow.ask("ok", { ask: "Ship?" });
    });
  test.each([
    ["a function in place of the tool's undo", paying(true, true), paying(true, refund)],
    ["the tool's undo in place of a function", paying(true, refund), paying(true, true)],
    ["a tool that has lost its undo", paying(true, true), paying(false, true)],
  ])("a dry run finds %s, which would hold a clean-up", async (_change, before, after) => {
    const restart = restarts();
    await (await restart()).run(before, {}, { id: "r" });
    expect(await (await restart(before)).migrate({ dryRun: true })).toMatchObject([{ status: "current" }]);
    const engine = await restart(after);
    expect(await engine.migrate({ dryRun: true })).toMatchObject([{ status: "incompatible", fault: { path: "pay" } }]);
    await expect(engine.cancel("r")).rejects.toMatchObject({ code: "code_missing" });
    expect((await (await restart(before)).resume("r")).undo.undone).toEqual(["pay"]);
  });

  test("a finished sub-workflow whose file has moved is still undone", async () => {
    const child = `import { workflow } from "holdfast";
      export default workflow({ run: (_, flow) => flow.step("pay", () => 1, { undo: () => {} }) });`;
    const here = project({ "workflows/child.workflow.mjs": child });
    const parent = code((flow) => flow.workflow("sub", "child").then(() => flow.ask("ok", { ask: "Ship?" })));
    const restart = restarts({}, here);
    await (await restart()).run(parent, {}, { id: "r" });
    renameSync(here.path("workflows/child.workflow.mjs"), here.path("workflows/child.workflow.mts"));
    expect((await (await restart(parent)).cancel("r")).undo.undone).toEqual(["sub/pay"]);
  });

  describe("the tools of an agent that has paid", () => {
    function shop(run = () => "paid") {
      const log = [];
      const input = z.object({ cents: z.int() });
      const tools = {
        pay: tool({ input, run, undo: (receipt) => log.push(`refund ${receipt}`) }),
        ship: tool({ input, wait: true, run: ({ cents }) => log.push(`ship ${cents}`), undo: () => {} }),
        look: tool({ input, run: echo }),
      };
      const calling = (turn, name) => ({ turn, calls: [{ tool: name, args: { cents: 5 } }] });
      const model = scriptedModel([calling(0, "pay"), calling(1, "ship"), { text: "Done" }]);
      const offering = (...names) =>
        code(async (flow) => {
          await flow.prompt("agent", { prompt: "Go", tools: names, undo: true });
          await flow.ask("ok", { ask: "Keep it?" });
        });
      const restart = restarts({ model, tools });
      return { log, model, offering, restart };
    }

    test("may grow and be reordered under an open gate and an undo", async () => {
      const { log, offering, restart } = shop();
      const { questions } = await (await restart()).run(offering("pay", "ship"), {}, { id: "r" });
      const engine = await restart(offering("look", "ship", "pay"));
      expect(await engine.migrate({ dryRun: true })).toMatchObject([{ status: "current" }]);
      await (await restart(offering("ship", "look", "pay"))).answer(questions[0].id, {
        action: "approve",
        args: { cents: 4 },
      });
      await (await restart(offering("look", "ship", "pay"))).cancel("r");
      expect(log).toEqual(["ship 4", "refund paid"]);
    });

    test("may lose the one that paid, and the payment stays on record with its undo", async () => {
      const { log, model, offering, restart } = shop();
      await (await restart()).run(offering("pay", "ship"), {}, { id: "r" });
      const engine = await restart(offering("ship"));
      expect(await engine.migrate({ dryRun: true })).toMatchObject([{ status: "incompatible" }]);
      await approve(engine);
      expect(model.requests.at(-1).text).toContain("paid");
      await (await restart(offering("pay", "ship"))).cancel("r");
      expect(log).toEqual(["ship 5", "refund paid"]);
    });

    test("hold the run if they lose one whose outcome is unknown", async () => {
      const { model, offering, restart } = shop(() => Promise.reject(new UnknownOutcome("No reply")));
      const { questions } = await (await restart()).run(offering("pay", "ship"), {}, { id: "r" });
      const engine = await restart(offering("ship"));
      await expect(engine.answer(questions[0].id, { action: "retry" })).rejects.toMatchObject({ code: "code_missing" });
      expect(model.requests).toHaveLength(1);
    });
  });

  test("a change after the point that the run has come to, or in the order of keys, lets it go on", async () => {
    const log = [];
    const restart = restarts();
    await (await restart()).run(order(log, "pay 5", "waits", "ship"), {}, { id: "r" });
    const engine = await restart(order(log, "pay 5 again", "waits", "pack", "send"));
    expect(await engine.migrate({ dryRun: true })).toMatchObject([{ status: "current" }]);
    expect([(await approve(engine)).output, log]).toEqual(["done", ["r/pack", "r/send"]]);
  });

  test("--keep-answers asks a reworded question again", async () => {
    const restart = restarts();
    await (await restart()).run(order([], "pay", "waits"));
    const reworded = order([], "pay", "reworded");
    expect(await (await restart(reworded)).migrate({ keepAnswers: true })).toMatchObject([{ status: "migrated" }]);
    const engine = await restart(reworded);
    expect(await engine.questions()).toMatchObject([{ question: "Ship it?" }]);
    expect((await approve(engine)).output).toBe("done");
  });

  test("--keep-answers frees a run that an answer has found to be reworded", async () => {
    const restart = restarts();
    await (await restart()).run(order([], "pay", "waits"), {}, { id: "r" });
    const reworded = order([], "pay", "reworded");
    await expect(approve(await restart(reworded))).rejects.toMatchObject({ code: "code_changed" });
    const engine = await restart(reworded);
    expect(await engine.migrate({ keepAnswers: true })).toMatchObject([{ status: "migrated" }]);
    expect((await engine.get("r")).output).toBe("done");
  });

  test("a dry run also lists a run that is under way, if the new code would hold it", async () => {
    const here = project();
    const [began, done] = [latch(), latch()];
    const version = (name) =>
      code(async (flow) => [await flow.step(name, () => 1), await flow.step("slow", () => began.open() ?? done)]);
    const on = (name) => open({ project: here.root, store: here.path("runs.db"), workflows: [version(name)] });
    const running = (await on("pay")).run("code", {}, { id: "r" });
    await began;
    const found = [
      await (await on("pay")).migrate({ dryRun: true }),
      await (await on("charge")).migrate({ dryRun: true }),
    ];
    done.open();
    expect(found).toMatchObject([[], [{ run: "r", status: "incompatible", fault: { path: "pay" } }]]);
    expect((await running).status).toBe("completed");
  });

  test("flow.patched keeps old runs on the old steps, in forks too", async () => {
    const log = [];
    const patched = code(async (flow) => {
      await flow.ask("first", { ask: "Begin?" });
      await flow.step(flow.patched("charge") ? "charge" : "pay", logging(log));
      await flow.ask("ok", { ask: "Ship?" });
      return flow.patched("charge");
    });
    const old = code(async (flow) => {
      await flow.ask("first", { ask: "Begin?" });
      await flow.step("pay", logging(log));
      await flow.ask("ok", { ask: "Ship?" });
    });
    const restart = restarts();
    let engine = await restart();
    await engine.run(old, {}, { id: "past" });
    await approve(engine, "first");
    await engine.run(old, {}, { id: "short" });
    await approve(await restart(patched), "first");
    engine = await restart(patched);
    expect([(await approve(engine)).output, (await approve(engine)).output]).toEqual([false, true]);
    expect([(await engine.fork("past")).output, (await engine.fork("short")).output]).toEqual([false, true]);
    expect(log).toEqual(["past/pay", "short/charge"]);
  });

  test("a step that failed and left nothing behind may be fixed in any way, and other changes leave the run failed", async () => {
    const log = [];
    const paying = (first, cents) =>
      code(async (flow) => {
        await flow.step(first, logging(log));
        return flow.call("pay", (args) => (args.cents < 0 ? Promise.reject(new Error("No")) : args.cents), { cents });
      });
    const restart = restarts();
    await (await restart()).run(paying("hold", -5), {}, { id: "r" });
    await expect((await restart(paying("other", 5))).resume("r")).rejects.toMatchObject({ code: "code_changed" });
    const engine = await restart(paying("hold", 5));
    expect((await engine.get("r")).status).toBe("failed");
    expect([(await engine.resume("r")).output, log]).toEqual([5, ["r/hold"]]);
  });

  test("to check new code in a running engine does not make it that of its runs", async () => {
    const engine = await restarts()();
    await engine.run(order([], "pay", "waits"));
    const workflow = order([], "charge", "waits");
    expect(await engine.migrate({ workflow, dryRun: true })).toMatchObject([{ status: "incompatible" }]);
    expect((await approve(engine)).output).toBe("done");
  });

  test("a process without the code leaves the run alone", async () => {
    const restart = restarts();
    await (await restart()).run(order([], "waits"));
    await expect(approve(await restart())).rejects.toMatchObject({ code: "code_missing" });
  });
});

describe("with real processes", () => {
  const source = (step) => `
    import { appendFileSync } from "node:fs";
    import { workflow } from "holdfast";
    const log = (ctx: { key: string }) => appendFileSync(process.env.LOG!, ctx.key + "\\n");
    export default workflow({
      async run(_input, flow) {
        appendFileSync(process.env.LOG + ".replays", "${step} " + flow.run.id + "\\n");
        await flow.step("${step}", (ctx) => { log(ctx); if (process.env.DIE) process.kill(process.pid, "SIGKILL"); });
        await flow.ask("ok", { ask: "Ship?" });
        await flow.step("ship", log);
      },
    });`;

  function deployment() {
    const shared = project();
    const env = { HOLDFAST_DATABASE_URL: shared.path("runs.db"), LOG: shared.path("log") };
    const [old, fresh] = ["pay", "charge"].map((step) => project({ "workflows/order.workflow.ts": source(step) }, env));
    return { shared, old, fresh };
  }

  test("in a rolling deploy, each run goes to the worker that has its code, and none spins", async () => {
    const { shared, old, fresh } = deployment();
    for (const [here, id] of [
      [old, "a"],
      [fresh, "b"],
    ]) {
      const [question] = (await here.json("run", "order", "--id", id)).json.questions;
      // The other version takes the answer, and cannot go on.
      const { code, stderr } = await (here === old ? fresh : old).holdfast("answer", question.id, "approve");
      expect([code === 0, stderr]).toEqual([false, expect.stringContaining("The code no longer fits this run")]);
    }
    const statusOf = async (id) => (await old.json("show", id)).json.status;
    const worker = fresh.start(["worker"]);
    await eventually(async () => (await statusOf("b")) === "completed" && worker.seen.stderr.includes('"pay"'));
    old.start(["worker"]);
    await eventually(async () => (await statusOf("a")) === "completed");
    expect(shared.lines("log").sort()).toEqual(["a/pay", "a/ship", "b/charge", "b/ship"]);
    expect(shared.lines("log.replays").filter((line) => line === "charge a").length).toBeLessThanOrEqual(3);
  });

  test.each([[[]]])("a run that was killed uses up no recoveries where it is held %j", async (flags) => {
    const { shared, old, fresh } = deployment();
    for (const here of [old, fresh]) here.write({ "holdfast.yaml": "limits: { recoveries: 2 }" });
    await old.start(["run", "order", "--id", "r", ...flags], { env: { DIE: "1" } }).done;
    for (let tries = 0; tries < 3; tries++)
      expect((await fresh.json("resume", "r")).json).toMatchObject({ error: { code: "code_changed" } });
    expect((await old.json("resume", "r")).json.questions).toMatchObject([{ kind: "unknown-outcome", path: "pay" }]);
    expect(shared.lines("log")).toEqual(["r/pay"]);
  });
});
