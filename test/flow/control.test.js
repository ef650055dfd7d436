import { setTimeout as delay } from "node:timers/promises";
import { Cancelled, UnknownOutcome } from "holdfast";
import { manualClock } from "holdfast/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { eventsOf, latch, open } from "../support/engine.js";
import { eventually } from "../support/project.js";
import { approve, code, logging, restarts, runCode } from "./support.js";

const failing = (message) => () => Promise.reject(new Error(message));

describe("races", () => {
  test("replay has the same winner, though every member has ended", async () => {
    const winners = [];
    const racing = code(async (flow) => {
      const first = latch();
      const slow = flow.step("slow", () => first.then(() => delay(5, "slow")));
      const fast = flow.step("fast", () => first.open() ?? "fast");
      winners.push(await Promise.race([slow, fast]));
      await slow;
      await flow.ask("ok", { ask: "Go on?" });
    });
    const restart = restarts();
    await (await restart()).run(racing);
    expect((await approve(await restart(racing))).status).toBe("completed");
    expect(winners).toEqual(["fast", "fast"]);
  });

  test("a loser in flight is awaited, and one that waits is withdrawn", async () => {
    const engine = await open();
    const racing = code((flow) =>
      Promise.race([
        flow.ask("ok", { ask: "Go on?" }),
        flow.sleep("nap", "9d"),
        flow.step("slow", () => delay(30, "slow")),
        flow.step("fast", () => "fast"),
      ]),
    );
    const run = await engine.run(racing);
    expect(run).toMatchObject({ status: "completed", output: "fast", questions: [] });
    const events = (await eventsOf(engine, run.id)).map(({ type, path }) => `${type} ${path}`);
    expect(events).toEqual(expect.arrayContaining(["step.finished slow", "question.withdrawn ok"]));
  });

  test("a loser whose reply is lost is asked about before the run ends", async () => {
    const lost = () => delay(10).then(() => Promise.reject(new UnknownOutcome("Lost")));
    const retry = { times: 1, delay: "1ms" };
    const run = await runCode((flow) => Promise.race([flow.step("pay", lost, { retry }), flow.step("fast", () => 1)]));
    expect(run.questions).toMatchObject([{ kind: "unknown-outcome", path: "pay" }]);
  });

  test("in a loop, a loser gives up its name, and a question that is kept can be raced again", async () => {
    const clock = manualClock();
    const reminding = code(async (flow) => {
      const answer = flow.ask("ok", { ask: "Go on?" });
      let reminders = 0;
      while (!(await Promise.race([answer, flow.sleep("wait", "1d")]))) await flow.step("remind", () => reminders);
      for (; reminders < 2; reminders++) await Promise.race([flow.step("poll", () => 1), flow.sleep("limit", "1d")]);
      return reminders;
    });
    const restart = restarts({ clock });
    const { id } = await (await restart()).run(reminding);
    await clock.advance("1d");
    expect((await (await restart(reminding)).resume(id)).questions).toHaveLength(1);
    expect((await approve(await restart(reminding))).output).toBe(2);
  });
});

describe("failures", () => {
  test("parking and shutdown run no catch and no finally", async () => {
    const log = [];
    const entered = latch();
    const guarded = code(async (flow) => {
      try {
        await flow.step("slow", () => entered.open() ?? delay(20));
        await flow.step("next", () => {});
        await flow.ask("ok", { ask: "Go on?" });
      } catch {
        log.push("catch");
      } finally {
        log.push("finally");
      }
    });
    const restart = restarts();
    await (await restart()).start(guarded, {}, { id: "r" });
    await entered;
    expect((await (await restart(guarded)).resume("r")).status).toBe("waiting");
    const engine = await restart(guarded);
    expect(log).toEqual([]);
    await approve(engine);
    expect(log).toEqual(["finally"]);
  });

  test("a resume tries a failure again if the code has started nothing since it saw it", async () => {
    const log = [];
    let down = true;
    const engine = await open();
    const shipping = code(async (flow) => {
      const shipped = flow.step("ship", () => (down ? failing("Down")() : "shipped"));
      await flow.step("pay", logging(log));
      await flow.step("mail", logging(log));
      return shipped;
    });
    expect((await engine.run(shipping, {}, { id: "r" })).error).toMatchObject({ path: "ship" });
    down = false;
    expect([(await engine.resume("r")).output, log]).toEqual(["shipped", ["r/pay", "r/mail"]]);
  });

  test("a failure stands once the code has gone on from it, and a resume says how to go again", async () => {
    const log = [];
    let down = true;
    const engine = await open();
    const refunding = code(async (flow) => {
      try {
        return await flow.step("ship", () => (down ? failing("Down")() : "shipped"));
      } catch (error) {
        await flow.step("refund", logging(log));
        throw error;
      }
    });
    await engine.run(refunding, {}, { id: "r" });
    down = false;
    expect((await engine.resume("r")).error.message).toContain('holdfast fork r --from "ship"');
    expect(log).toEqual(["r/refund"]);
    const fork = await engine.fork("r", { from: "ship" });
    expect((await engine.answer(fork.questions[0].id, { action: "retry" })).output).toBe("shipped");
  });

  test("a failed each that the code has gone on from fails in the same way after a resume", async () => {
    let down = true;
    const engine = await open();
    const work = (name) => (flow) => flow.step(name, () => (down ? failing(name)() : "up"));
    const both = code(async (flow) => [
      await flow.each("all", [1], (_item, flow) => work("first")(flow)).catch((error) => error.path),
      await work("second")(flow),
    ]);
    const { id } = await engine.run(both);
    down = false;
    expect((await engine.resume(id)).output).toEqual(["all[0]/first", "up"]);
  });

  test("a loop does not repeat unasked a payment whose reply was lost", async () => {
    let paid = 0;
    const pay = () => (++paid === 1 ? Promise.reject(new UnknownOutcome("Lost")) : "paid");
    const { questions } = await runCode(async (flow) => {
      for (;;) if (await flow.step("pay", pay).catch(() => false)) return;
    });
    expect([questions, paid]).toMatchObject([[{ kind: "unknown-outcome", path: "pay@2" }], 1]);
  });
});

describe("a cancel", () => {
  const guarded =
    (log, wait, lock = "lock") =>
    async (flow) => {
      try {
        await wait(flow);
      } catch (error) {
        log.push(error instanceof Cancelled);
        await flow.step(`pay-${lock}`, logging(log)).catch((error) => log.push(error.code));
      } finally {
        await flow.cleanup(async () => {
          await flow.step(`un${lock}`, logging(log));
          await delay(5);
          await flow.step(`tell-${lock}`, logging(log));
        });
      }
    };
  const asking = (name) => (flow) => flow.ask(name, { ask: "Go on?" });

  test("rejects a call in flight, and only the clean-up starts", async () => {
    const [log, entered] = [[], latch()];
    const engine = await open();
    const hanging = (flow) => flow.step("hang", () => entered.open() ?? new Promise(() => {}));
    await engine.start(code(guarded(log, hanging)), {}, { id: "r" });
    await entered;
    const run = await engine.cancel("r");
    expect(run).toMatchObject({ status: "cancelled", error: { message: expect.stringContaining("hang at hang") } });
    expect(log).toEqual([true, "cancelled", "r/unlock", "r/tell-lock"]);
  });

  test("reaches every branch, item and sub-workflow of a run that another process parked", async () => {
    const log = [];
    const child = code(guarded(log, asking("ok")), "child");
    const parent = code((flow) =>
      Promise.all([
        asking("bare")(flow),
        guarded(log, asking("ok"), "own")(flow),
        flow.each("all", [1, 2], (_item, flow) => guarded(log, asking("ok"))(flow)),
        flow.workflow("sub", child),
      ]),
    );
    const restart = restarts();
    await (await restart()).run(parent, {}, { id: "r" });
    expect(await (await restart(parent)).cancel("r")).toMatchObject({ status: "cancelled", questions: [] });
    const unlocked = log.filter((line) => /\/un/.test(line)).sort();
    expect(unlocked).toEqual(["r/all[0]/unlock", "r/all[1]/unlock", "r/sub/unlock", "r/unown"]);
  });

  const sub = { workflow: "child" };
  const yaml = (step) => ({ name: "outer", steps: { sub: step } });
  test.each([
    ["a step", yaml(sub), ["r/sub/unlock"]],
    [
      "more items than run at once",
      yaml({ each: "[1, 2, 3]", concurrency: 2, steps: { one: sub } }),
      [0, 1, 2].map((index) => `r/sub[${index}]/one/unlock`),
    ],
    ["a step that goes on from failures", yaml({ ...sub, retry: 2, on_error: "continue" }), ["r/sub/unlock"]],
    ["a step that code has called", code(guarded([], (flow) => flow.workflow("mid", yaml(sub)))), ["r/mid/sub/unlock"]],
  ])("reaches code that YAML has called from %s, in a run that another process parked", async (_from, outer, keys) => {
    const log = [];
    const workflows = [code(guarded(log, asking("ok")), "child"), ...(outer.steps ? [] : [outer])];
    const restart = restarts();
    await (await restart(...workflows)).run(outer, {}, { id: "r" });
    expect(await (await restart(...workflows)).cancel("r")).toMatchObject({ status: "cancelled", questions: [] });
    expect(log.filter((line) => /\/un/.test(line)).sort()).toEqual(keys);
  });

  test("lets another process finish a clean-up that waits beneath YAML, before any undo", async () => {
    const log = [];
    const child = code(async (flow) => {
      await flow.step("pay", () => 1, { undo: (_result, { key }) => log.push(key) });
      await asking("ok")(flow).finally(() =>
        flow.cleanup(() => asking("sure")(flow).then(() => flow.step("unlock", logging(log)))),
      );
    }, "child");
    const restart = restarts();
    await (await restart(child)).run(yaml(sub), {}, { id: "r" });
    expect((await (await restart(child)).cancel("r")).questions).toMatchObject([{ path: "sub/sure" }]);
    expect((await approve(await restart(child))).status).toBe("cancelled");
    expect(log).toEqual(["r/sub/unlock", "r/sub/pay/(undo)"]);
  });

  test("says that a call of the clean-up has failed", async () => {
    const down = () => Promise.reject(new Error("The bank is down"));
    const refunding = (flow) => asking("ok")(flow).finally(() => flow.cleanup(() => flow.step("refund", down)));
    const engine = await open();
    const { id } = await engine.run(code(refunding));
    expect((await engine.cancel(id)).error.message).toMatch(/Its clean-up failed at refund: .*The bank is down\.$/);
  });

  test("ends code that swallows it, and lets that start nothing during another branch's clean-up", async () => {
    const log = [];
    const stubborn = async (flow) => {
      await asking("first")(flow).catch(() => {});
      for (;;) await flow.step("pay", logging(log)).catch(() => {});
    };
    const engine = await open();
    const { id } = await engine.run(code((flow) => Promise.all([guarded([], asking("ok"))(flow), stubborn(flow)])));
    expect([(await engine.cancel(id)).status, log]).toEqual(["cancelled", []]);
  });
});

describe("an await that is not the flow's own", () => {
  test("keeps the run from parking, live and on replay", async () => {
    const log = [];
    const slow = code(async (flow) => {
      await delay(20);
      const answer = flow.ask("ok", { ask: "Go on?" });
      await delay(20);
      await Promise.race([flow.sleep("nap", "9d"), flow.step("tell", logging(log))]);
      await delay(20);
      await flow.each("all", [1], (_item, flow) => delay(20).then(() => flow.step("item", logging(log))));
      await answer;
      return delay(20, "done");
    });
    const restart = restarts();
    expect((await (await restart()).run(slow, {}, { id: "r" })).status).toBe("waiting");
    expect(log).toEqual(["r/tell", "r/all[0]/item"]);
    expect((await approve(await restart(slow))).output).toBe("done");
    expect(log).toHaveLength(2);
  });

  test("keeps the run from parking within and after an async function that races a deadline", async () => {
    const raced = code(async (flow) => {
      const work = async () => {
        await flow.step("a", () => 1);
        await delay(20);
        await flow.ask("ok", { ask: "Go on?" });
      };
      await Promise.race([flow.sleep("deadline", "9d"), work()]);
      await delay(20);
      return flow.step("b", () => "done");
    });
    const restart = restarts();
    expect((await (await restart()).run(raced)).questions).toMatchObject([{ path: "ok" }]);
    expect((await approve(await restart(raced))).output).toBe("done");
  });

  const besideABranch = (waitFor) => {
    const other = async (flow) => void (await flow.step("a", () => 1));
    return runCode((flow) => Promise.all([other(flow), waitFor(flow.ask("ok", { ask: "Go on?" }), flow)]));
  };

  test.each([
    ["Promise.all", (ask) => Promise.all([ask])],
    ["a race of flow calls", (ask, flow) => Promise.race([ask, flow.sleep("deadline", "9d")])],
  ])("is not suspected behind %s, so the run parks with no grace period", async (_, waitFor) => {
    vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
    onTestFinished(() => vi.useRealTimers());
    expect((await besideABranch(waitFor)).status).toBe("waiting");
  });

  test("is suspected behind a race of one only for a grace period", async () => {
    expect((await besideABranch((ask) => Promise.race([ask]))).status).toBe("waiting");
  });

  test("in a branch beside a question, wakes the parked run, and is waited for on replay", async () => {
    const log = [];
    const branching = code((flow) =>
      Promise.all([flow.ask("ok", { ask: "Go on?" }), delay(700).then(() => flow.step("tell", logging(log)))]),
    );
    const restart = restarts();
    const engine = await restart();
    await engine.run(branching, {}, { id: "r" });
    await eventually(async () => log.length > 0 && (await engine.get("r")).status === "waiting");
    expect([(await approve(await restart(branching))).status, log]).toEqual(["completed", ["r/tell"]]);
  });

  test("cannot swap two branches' steps of one name, and lets a loop use its name again", async () => {
    const paid = [];
    const pay = async (flow, order) => {
      await delay(order * 20);
      await flow.step("pay", () => paid.push(order));
    };
    const { error } = await runCode(async (flow) => await Promise.all([1, 5].map((order) => pay(flow, order))));
    expect([error.code, paid]).toEqual(["duplicate_step", [1]]);
    const inTurn = async (flow) => {
      for (const order of [1, 0]) await pay(flow, order);
    };
    expect((await runCode((flow) => Promise.all([delay(1), inTurn(flow)]))).status).toBe("completed");
  });

  test("that never ends does not keep a dry run from ending", async () => {
    const restart = restarts();
    await (await restart()).run(code((flow) => flow.ask("ok", { ask: "Go on?" })));
    const engine = await restart(code(() => new Promise(() => {})));
    let now = performance.now();
    const hurried = vi.spyOn(performance, "now").mockImplementation(() => (now += 20_000));
    const found = await engine.migrate({ dryRun: true }).finally(() => hurried.mockRestore());
    expect(found).toMatchObject([
      { status: "incompatible", fault: { message: expect.stringContaining("waited 30s") } },
    ]);
  });

  test("that never ends does not keep an engine from closing, and the run stays due", async () => {
    const restart = restarts();
    await (await restart()).start(
      code(() => new Promise(() => {})),
      {},
      { id: "r" },
    );
    expect((await (await restart(code(() => "fixed"))).resume("r")).output).toBe("fixed");
  });
});
