import { tool } from "holdfast";
import { manualClock } from "holdfast/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { site } from "../stores/fleet.js";
import { latch, open } from "../support/engine.js";
import { eventually } from "../support/project.js";
import { KEY, vendor } from "../support/vendor.js";
import { range } from "./support.js";

const TOOLS = `
import { appendFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
const hang = (line) => (appendFileSync("log", line + "\\n"), delay(3_600_000));
export const crm = () => hang("crm");
export const linger = () => hang("linger " + process.pid);
`;

const CALL = { steps: { call: { call: "crm" } } };
/** Its second call keeps the run in its process while the first waits. */
const LINGERING = { steps: { ...CALL.steps, linger: { call: "linger", idempotent: true } } };
const FIVE = range(5).map((n) => `r${n}`);
const TICK = 250;
const manyCalls = (count) => ({
  steps: { all: { each: range(count), concurrency: count, ...CALL }, linger: LINGERING.steps.linger },
});

/** A throttle goes on whatever becomes of the runs in its line. `locate` gives the location of a new, empty store. */
export function absenceContract(locate) {
  /** One permit, for child processes and for engines in this one. The engines' clock moves only when the test moves it. */
  async function line(settings, files) {
    const store = await locate();
    const tools = { crm: { throttle: { concurrency: 1 } } };
    const here = await site(store, {
      files: { "tools.mjs": TOOLS, "holdfast.yaml": { tools, ...settings }, ...files },
    });
    const clock = manualClock(Date.now());
    const called = [];
    const first = latch();
    const crm = (_, { runId }) => {
      called.push(runId);
      return runId === "first" ? first : undefined;
    };
    const engineWith = (more) => open({ project: here.root, store, clock, tools: { crm, ...more } });
    const caller = await engineWith();
    const inLine = (count) => eventually(async () => (await caller.stats()).waiting.forPermits === count);
    /** `prune` sweeps the throttles too. */
    const tick = (by = TICK) => clock.advance(by).then(() => caller.prune({ olderThan: "1000d" }));
    const join = (id, definition = CALL) => caller.run(definition, {}, { id });
    const kill = async ({ child, done }) => {
      child.kill("SIGKILL");
      await done;
      await clock.advance(new Date());
    };
    return Object.assign(here, {
      caller,
      called,
      engineWith,
      inLine,
      tick,
      join,
      kill,
      /** Takes the permit, and gives the way to give it back. */
      async occupy() {
        const run = join("first");
        onTestFinished(first.open);
        await eventually(() => called.includes("first"));
        return () => {
          first.open();
          return run;
        };
      },
      /** Uses a new engine until it calls this tool, and gives the way to let its calls end. */
      async blocked(name, use) {
        const [begun, finish] = [latch(), latch()];
        const block = () => {
          begun.open();
          return finish;
        };
        void use(await engineWith({ [name]: block }));
        onTestFinished(finish.open);
        await begun;
        return finish.open;
      },
      async killInCall(id) {
        const worker = here.worker();
        await here.queue(CALL, id);
        await here.logged("crm");
        await kill(worker);
      },
      /** Kills a worker once it has all of these runs, and their calls are in the line. */
      async killWith(ids, calls = ids.length) {
        const worker = here.worker();
        const queued = async (id) => (await here.types(id)).filter((type) => type === "throttle.queued").length;
        const held = () => here.lines("log").filter((text) => text === `linger ${worker.child.pid}`).length;
        await eventually(() => held() === ids.length);
        for (const id of ids) await eventually(async () => (await queued(id)) === calls / ids.length);
        await kill(worker);
      },
      /** The milliseconds that pass on the clock until the run "next" has made its call. */
      async wait(onTick) {
        const start = clock.now();
        while ((await caller.resume("next")).status === "waiting" && clock.now() - start < 30_000) {
          await onTick?.();
          await tick();
        }
        return clock.now() - start;
      },
    });
  }

  describe("a throttle does not stand still for", () => {
    test("the permit of a killed process, though new calls keep joining the line", async () => {
      const here = await line();
      await here.killInCall("killed");
      await here.join("next");
      expect(await here.wait(() => here.join())).toBeLessThanOrEqual(1000);
      expect(here.called).toEqual(["next"]);
    });

    test.each([
      ["finds done", () => ({ done: 1 }), "completed"],
      ["leaves to a person", () => Promise.reject(new Error("It is down.")), "waiting"],
    ])("a call that waits to be repeated, and that a second look-up %s", async (_name, reconcile, status) => {
      const here = await line();
      await here.killInCall("killed");
      const resume = async (reconcile) =>
        (await here.engineWith({ crm: tool({ run: () => here.called.push("again"), reconcile }) })).resume("killed");
      expect((await resume(() => "retry")).waitingFor).toMatchObject({ type: "throttle", place: 1 });
      await here.join("next");
      await here.tick("1s");
      expect((await resume(reconcile)).status).toBe(status);
      await here.inLine(1);
      expect([await here.wait(), here.called]).toEqual([0, ["next"]]);
    });

    test("the 300 waiting calls of a killed process", async () => {
      const here = await line();
      const release = await here.occupy();
      await here.queue(manyCalls(300), "killed");
      await here.killWith(["killed"], 300);
      await here.join("next");
      await release();
      expect(await here.wait()).toBeLessThanOrEqual(2000);
    });

    test("runs that wait in quarantine, which all finish afterwards", async () => {
      const here = await line({ limits: { recoveries: 2 } });
      const release = await here.occupy();
      for (const id of FIVE) await here.queue(LINGERING, id);
      for (const _ of range(2)) await here.killWith(FIVE);
      await here.join("next");
      const finish = await here.blocked("linger", (engine) => engine.work());
      await release();
      expect(await here.wait()).toBeLessThanOrEqual(5000);
      finish();
      for (const id of FIVE) await here.until(id, "completed");
      expect(here.called.toSorted()).toEqual(["first", "next", ...FIVE]);
    });

    test("the calls of a run that was cancelled without reading its journal", async () => {
      const here = await line({ limits: { recoveries: 1 } });
      const release = await here.occupy();
      await here.queue(manyCalls(5), "killed");
      for (const _ of range(2)) await here.killWith(["killed"], 5);
      expect((await here.caller.cancel("killed")).error.message).toContain("without reading");
      await here.join("next");
      await release();
      expect(await here.wait()).toBeLessThanOrEqual(2000);
    });

    test("runs whose code the worker lacks", async () => {
      const here = await line();
      const release = await here.occupy();
      const able = await here.engineWith({ special: () => 1 });
      for (const id of FIVE) await able.run({ steps: { ...CALL.steps, special: { call: "special" } } }, {}, { id });
      await here.join("next");
      void (await here.engineWith()).work({ onError() {} });
      await release();
      await eventually(async () => (await here.caller.stats()).queue.setAside > 0);
      expect(await here.wait()).toBeLessThanOrEqual(2000);
      for (const id of FIVE) expect((await able.resume(id)).status).toBe("completed");
    });

    test("runs whose model's key the worker lacks", async () => {
      const address = `ANTHROPIC_BASE_URL=${(await vendor([])).url}/v1`;
      const here = await line({}, { ".env": `${address}\nANTHROPIC_API_KEY=${KEY}` });
      const release = await here.occupy();
      const steps = { ...CALL.steps, nap: { sleep: "1h" }, talk: { after: "nap", prompt: "Hi", model: "anthropic/x" } };
      for (const id of FIVE) await here.join(id, { steps });
      await here.join("next");
      void (await here.write({ ".env": address }).engineWith()).work({ onError() {} });
      await here.tick("2h");
      const setAside = () => eventually(async () => (await here.caller.stats()).queue.setAside === 5);
      await setAside();
      await release();
      await setAside();
      expect(await here.wait()).toBeLessThanOrEqual(2000);
    });

    test("each in turn of the runs that nobody takes, and those are first again when they come", async () => {
      const here = await line();
      const release = await here.occupy();
      for (const id of FIVE) await here.join(id);
      await here.join("next");
      await release();
      // The first has its 10 s, since its worker may only be busy. The others have 2 s between them.
      const waited = await here.wait();
      expect([waited >= 12_000, waited <= 14_000, here.called]).toEqual([true, true, ["first", "next"]]);

      await here.blocked("crm", (engine) => engine.run(CALL));
      await here.join("new");
      for (const id of FIVE.toReversed()) await here.caller.resume(id);
      const places = await Promise.all(
        [...FIVE, "new"].map(async (id) => (await here.caller.get(id)).waitingFor.place),
      );
      expect(places).toEqual([1, 2, 3, 4, 5, 6]);
    });
  });
}
