import { ToolError, workflow } from "holdfast";
import { manualClock } from "holdfast/testing";
import { describe, expect, test } from "vitest";
import { latch } from "../support/engine.js";
import { codeShop, main, wait } from "./code-shop.js";

const APPROVE = { action: "approve" };
const refuse = () => Promise.reject(new ToolError("No", { code: "refused" }));

/** A shop whose `flows` also get `lock(flow, what, options)`, which takes a lock that a `flow.finally` gives back. */
const lockShop = (flows, options) =>
  codeShop((make, world) => {
    const lock = async (flow, what, more) => {
      await flow.finally("unlock", () => world.act(`unlock ${what}`), more);
      await flow.step("lock", () => world.act(`lock ${what}`));
    };
    return flows(lock, make, world);
  }, options);

describe("flow.finally", () => {
  test("runs when its item returns, before the next, and the run's own runs last", async () => {
    const { log, start, answer } = lockShop((lock) => [
      main(async (flow) => {
        await lock(flow, "run");
        const item = (what, flow) => lock(flow, what, { wait: what === "p" }).then(() => what);
        return flow.each("all", ["p", "q"], item, { concurrency: 1 });
      }),
    ]);
    const waiting = await start();
    expect(waiting.questions).toMatchObject([{ path: "all[0]/unlock/(finally)", question: { function: "unlock" } }]);
    expect((await answer(waiting, APPROVE)).output).toEqual(["p", "q"]);
    expect(log).toEqual(["lock run", "lock p", "unlock p", "lock q", "unlock q", "unlock run"]);
  });

  test("runs for an item that another's failure has stopped, after its undos, in another process", async () => {
    const { log, start, engine } = lockShop((lock, make) => [
      main((flow) =>
        flow.each("all", ["p", "q"], async (what, flow) => {
          await lock(flow, what);
          await make(flow, what);
          await wait(flow);
          throw new Error("No");
        }),
      ),
    ]);
    const { questions } = await start();
    expect((await (await engine()).answer(questions[0].id, APPROVE)).status).toBe("failed");
    expect(log.slice(4)).toEqual(["unmake q#1", "unmake p#1", "unlock q", "unlock p"]);
  });

  const racing = (end, options) => (flow, slow, working) => {
    const other = (flow) => flow.step("other", () => working.then(end));
    return flow.each("all", [1], (_, flow) => Promise.race([flow.workflow("sub", slow), other(flow)]), options);
  };

  test.each([
    ["passes its timeout", (flow, slow) => flow.workflow("sub", slow, {}, { timeout: "1h" }).catch(() => {})],
    ["is a failed item's", racing(refuse, { on_item_error: "continue" })],
    ["loses an item's race", racing(() => null)],
  ])("runs for a sub-workflow that %s, before the code goes on", async (_, call) => {
    const [clock, working] = [manualClock(), latch()];
    const work = async () => {
      working.open();
      await clock.advance("2h");
    };
    const flows = (lock, make) => {
      const run = (_, flow) =>
        lock(flow, "sub")
          .then(() => flow.step("work", work))
          .then(() => wait(flow));
      return [main((flow) => call(flow, workflow({ name: "slow", run }), working).then(() => make(flow, "next")))];
    };
    const { log, start } = lockShop(flows, { clock });
    expect((await start()).status).toBe("completed");
    expect(log).toEqual(["lock sub", "unlock sub", "make next"]);
  });

  test("waits while a retry may still succeed", async () => {
    let tries = 0;
    const { log, start } = lockShop((lock, _make, { act }) => {
      const work = () => (++tries < 2 ? Promise.reject(new Error("Not yet")) : act("work"));
      const sub = workflow({ name: "sub", run: (_, flow) => lock(flow, "sub").then(() => flow.step("work", work)) });
      return [main((flow) => flow.workflow("sub", sub, {}, { retry: { times: 1, delay: "1ms" } }))];
    });
    expect((await start()).status).toBe("completed");
    expect(log).toEqual(["lock sub", "work", "unlock sub"]);
  });

  test.each([
    [true, ["unmake b#1", "unlock run", "unmake a#1"]],
    [false, ["unlock run"]],
  ])("takes its turn among the undos of a parked run that is cancelled with undo: %s", async (undo, expected) => {
    const { log, start, engine } = lockShop((lock, make) => [
      main(async (flow) => {
        await make(flow, "a");
        await lock(flow, "run");
        await make(flow, "b");
        await wait(flow);
      }),
    ]);
    const { id } = await start();
    expect((await (await engine()).cancel(id, { undo })).status).toBe("cancelled");
    expect(log.slice(3)).toEqual(expected);
  });

  test("fails the run if it fails, and a resume tries it again and goes on", async () => {
    const { log, broken, start, engine } = lockShop((lock, make) => [
      main((flow) => flow.each("all", ["p"], (what, flow) => lock(flow, what)).then(() => make(flow, "next"))),
    ]);
    broken.add("unlock p");
    const { id, error } = await start();
    expect([error.code, error.path]).toEqual(["finally_failed", "all[0]/unlock/(finally)"]);
    broken.clear();
    expect((await (await engine()).resume(id)).status).toBe("completed");
    expect(log).toEqual(["lock p", "unlock p", "make next"]);
  });

  test("runs at the end of each generation", async () => {
    const { log, start } = lockShop((lock) => [
      main((flow) => lock(flow, flow.run.generation).then(() => flow.run.generation < 1 && flow.continue())),
    ]);
    expect((await start()).status).toBe("completed");
    expect(log).toEqual(["lock 0", "unlock 0", "lock 1", "unlock 1"]);
  });

  test("holds a run whose code has lost it, and a dry migration says so first", async () => {
    const { start, engine } = lockShop((lock) => [main((flow) => lock(flow, "run").then(() => wait(flow)))]);
    const { id } = await start();
    const changed = await engine({ workflows: [main((flow) => flow.step("lock", () => {}).then(() => wait(flow)))] });
    expect(await changed.migrate({ dryRun: true })).toMatchObject([{ fault: { path: "unlock" } }]);
    await expect(changed.cancel(id)).rejects.toMatchObject({ code: "code_changed" });
  });

  test("a dry migration lists a failed run that still owes it, if the code has lost it", async () => {
    const { broken, start, engine } = lockShop((lock) => [main((flow) => lock(flow, "run").then(refuse))]);
    broken.add("unlock run");
    const { id } = await start();
    expect(await (await engine()).migrate({ dryRun: true })).toEqual([]);
    const changed = await engine({ workflows: [main((flow) => flow.step("lock", () => {}))] });
    expect(await changed.migrate({ dryRun: true })).toMatchObject([{ run: id, fault: { path: "unlock" } }]);
  });

  test.each([
    [(flow) => flow.finally("unlock"), "Give it a function"],
    [(flow) => flow.finally("unlock", () => {}, { timeout: "1s" }), '"timeout" is not a key here'],
    [(flow) => void flow.finally("unlock", () => {}), "Write await flow.finally"],
  ])("refuses a mistake: %#", async (run, message) => {
    const { start } = lockShop(() => [main(run)]);
    expect((await start()).error.message).toContain(message);
  });
});

test("a resume goes on from the failed undo of an each's last item", async () => {
  const { log, broken, start, engine } = codeShop((make) => [
    main(async (flow) => {
      await flow.each("all", ["p"], (what, flow) => make(flow, what).then(refuse), { on_item_error: "continue" });
      await make(flow, "next");
    }),
  ]);
  broken.add("unmake p#1");
  const { id, error } = await start();
  expect(error.code).toBe("undo_failed");
  broken.clear();
  expect((await (await engine()).resume(id)).status).toBe("completed");
  expect(log).toEqual(["make p", "unmake p#1", "make next"]);
});
