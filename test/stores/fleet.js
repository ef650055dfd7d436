import { once } from "node:events";
import { mkdirSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { manualClock } from "holdfast/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { blocksOf, filesOf } from "../support/docs.js";
import { eventsOf, latch, open } from "../support/engine.js";
import { eventually, project, REPOSITORY } from "../support/project.js";
import { KEY, vendor } from "../support/vendor.js";

const LEASE = 2000;

const TOOLS = `
import { appendFileSync, existsSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
const log = (line) => appendFileSync("log", line + "\\n");
export const note = ({ text }) => (log(text), text);
export async function hold({ text }, { signal }) {
  log("begin " + text);
  signal.addEventListener("abort", () => log("aborted " + text));
  while (!existsSync("go")) await delay(10);
  return text;
}
export const slow = ({ time }) => (log("slow"), delay(time, "slow"));
export function block({ time }) {
  log("block");
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, time);
  return "block";
}
export const poison = () => (log("poison"), delay(50).then(() => process.kill(process.pid, "SIGKILL")));
export const bystander = () => delay(existsSync("log") ? 150 : 10_000, "safe");
`;

const WORKFLOWS = {
  held: { first: { call: "hold", with: { text: "a" } }, second: { after: "first", call: "note", with: { text: "b" } } },
  safe: { first: { call: "hold", idempotent: true, with: { text: "a" } } },
  slow: { first: { call: "slow", with: { time: 3 * LEASE } } },
  block: { first: { call: "block", with: { time: 3 * LEASE } } },
  quick: { first: { call: "note", with: { text: "quick" } } },
};

/** A project on a store, with an engine to look through and a way to start workers. */
export async function site(store, { files, lease = `${LEASE}ms`, env } = {}) {
  const workflows = Object.entries(WORKFLOWS).map(([name, steps]) => [`workflows/${name}.yaml`, { steps }]);
  const settings = { HOLDFAST_DATABASE_URL: store, HOLDFAST_LEASE: lease, ...env };
  const here = project({ "tools.mjs": TOOLS, ...Object.fromEntries(workflows), ...files }, settings);
  const engine = await open({ project: here.root, store });
  return Object.assign(here, {
    engine,
    worker: (...args) => here.start(["worker", ...args]),
    queue: async (workflow, id) => (await engine.run(workflow, {}, { id, detach: true })).id,
    logged: (line) => eventually(() => here.lines("log").includes(line)),
    until: (id, status) =>
      eventually(async () => {
        const run = await engine.get(id);
        return run.status === status && run;
      }),
    types: async (id) => (await eventsOf(engine, id)).map(({ type }) => type),
  });
}

/**
 * What workers do on every store. `locate` gives the location of a new, empty one, and `freeze` stops a process at a
 * moment when that does not stop the store.
 */
export function fleetContract(locate, freeze) {
  describe("a worker", () => {
    test("takes a detached run, fires its timer and its deadline, and stops on SIGTERM", async () => {
      const steps = {
        nap: { sleep: "1200ms" },
        gate: { after: "nap", ask: "Go?", timeout: "200ms", default: "approve" },
        end: { after: "gate.approve", call: "note", with: { text: "end" } },
      };
      const here = await site(await locate(), { files: { "timed.yaml": { steps } } });
      expect(await here.holdfast("run", "timed.yaml", "--detach", "--id", "r")).toMatchObject({
        code: 0,
        stdout: "r\n",
      });
      expect((await here.json("run", "timed.yaml", "--detach", "--id", "r")).json).toMatchObject({ status: "running" });
      expect(await here.types("r")).toEqual(["run.started"]);

      const worker = here.worker("--json");
      expect((await here.until("r", "completed")).output).toBe("end");
      worker.child.kill("SIGTERM");
      expect(await worker.done).toMatchObject({
        code: 0,
        json: { completed: 1 },
        stderr: expect.stringMatching(/completed r/),
      });
    });

    test("drives no more runs at once than its concurrency, and a sleeping run takes no place", async () => {
      const finish = latch();
      const seen = { now: 0, most: 0 };
      const hold = async () => {
        seen.most = Math.max(seen.most, ++seen.now);
        await finish;
        seen.now--;
      };
      const engine = await open({ store: await locate(), tools: { hold } });
      const queue = (steps) =>
        Promise.all(Array.from({ length: 9 }, () => engine.start({ steps }, {}, { detach: true })));
      await queue({ nap: { sleep: "59s" } });
      await queue({ work: { call: "hold" } });
      const working = engine.work({ concurrency: 3 });
      await eventually(() => seen.now === 3, 50_000);
      finish.open();
      await eventually(async () => (await engine.list({ status: "completed" })).length === 9);
      expect(seen.most).toBe(3);
      expect(await engine.list({ status: "waiting" })).toHaveLength(9);
      await expect(engine.work({ concurrency: 0 })).rejects.toMatchObject({ code: "bad_usage" });
      await engine.close();
      await working;
    });

    test("fires timers by the engine's clock", async () => {
      const clock = manualClock();
      const engine = await open({ store: await locate(), clock });
      const { id } = await engine.run({ steps: { nap: { sleep: "3d" } } });
      void engine.work();
      clock.advance(3 * 86_400_000);
      await eventually(async () => (await engine.get(id)).status === "completed");
      expect((await eventsOf(engine, id)).filter(({ type }) => type === "timer.fired")).toHaveLength(1);
    });

    test("drains: a call in flight finishes, and the next worker goes on from it", async () => {
      const here = await site(await locate());
      const id = await here.queue("held");
      const first = here.worker();
      await here.logged("begin a");
      first.child.kill("SIGTERM");
      await eventually(() => first.seen.stderr.includes("Letting calls in flight finish"));
      here.write({ go: "" });
      expect((await first.done).code).toBe(0);
      expect(here.lines("log")).toEqual(["begin a"]);

      here.worker();
      await here.until(id, "completed");
      expect(here.lines("log")).toEqual(["begin a", "b"]);
      expect(await here.types(id)).not.toContain("run.recovered");
    });

    test("that lacks a run's code says so once, goes on with others, and leaves it for one that has the code", async () => {
      const store = await locate();
      const [able, unable] = [await open({ store, tools: { special: () => 42 } }), await open({ store })];
      const queue = (steps) => able.start({ steps }, {}, { detach: true });
      for (let count = 0; count < 5; count++) await queue({ one: { call: "special" } });
      const plain = await queue({ one: { value: 1 } });
      const errors = [];
      void unable.work({ concurrency: 1, onError: (error) => errors.push(error) });
      await eventually(async () => (await able.get(plain.id)).status === "completed");
      expect(errors).toMatchObject([{ code: "code_missing", message: expect.stringContaining("special") }]);

      void able.work();
      await eventually(async () => (await able.list({ status: "completed" })).length === 6);
    });

    test("that lacks a model's key leaves the run for one that has it", async () => {
      const { url } = await vendor(["Hi"]);
      const here = await site(await locate(), { env: { ANTHROPIC_BASE_URL: `${url}/v1` } });
      const id = await here.queue({ steps: { talk: { prompt: "Hello", model: "anthropic/claude-sonnet-4-5" } } });
      const unable = here.worker();
      await eventually(() => unable.seen.stderr.includes("ANTHROPIC_API_KEY"));
      here.start(["worker"], { env: { ANTHROPIC_API_KEY: KEY } });
      expect((await here.until(id, "completed")).output).toBe("Hi");
    });

    test("fails a run that keeps killing it, and spares the runs beside it", async () => {
      const files = { "holdfast.yaml": { limits: { recoveries: 3 } } };
      const here = await site(await locate(), { files });
      const queue = (call) => here.queue({ steps: { one: { call, idempotent: true } } });
      const [before, poison, after] = [await queue("bystander"), await queue("poison"), await queue("bystander")];
      const ended = Promise.all([
        here.until(poison, "failed"),
        here.until(before, "completed"),
        here.until(after, "completed"),
      ]);
      let result;
      while (!Array.isArray(result)) result = await Promise.race([ended, here.worker().done]);
      expect(result[0].error).toMatchObject({ code: "limit_recoveries", message: expect.stringContaining("(3)") });
      expect(here.lines("log")).toEqual(Array(4).fill("poison"));
    });
  });

  describe("a lease", () => {
    test("outlasts a tool that runs, or blocks the event loop, for three periods", async () => {
      const here = await site(await locate());
      const ids = [await here.queue("slow")];
      here.worker("--concurrency", "2");
      await here.logged("slow");
      ids.push(await here.queue("block"));
      await here.logged("block");
      here.worker();
      for (const id of ids) {
        await here.until(id, "completed");
        expect(await here.types(id)).not.toContain("run.recovered");
      }
      expect(here.lines("log")).toEqual(["slow", "block"]);
    });

    test("of a killed worker passes to another, which asks before it repeats a call", async () => {
      const here = await site(await locate(), { lease: "1h" });
      const id = await here.queue("held");
      const first = here.worker();
      await here.logged("begin a");
      here.worker();
      first.child.kill("SIGKILL");
      expect((await here.until(id, "waiting")).questions).toMatchObject([{ kind: "unknown-outcome" }]);
      expect(here.lines("log")).toEqual(["begin a"]);
    });

    test("of a stopped worker expires, and that worker can write nothing when it wakes", async () => {
      const store = await locate();
      const here = await site(store);
      const id = await here.queue("held");
      const first = here.worker();
      await here.logged("begin a");
      await freeze(first.child, store);
      const second = here.worker();
      await here.until(id, "waiting");
      second.child.kill("SIGKILL");
      await second.done;
      const before = await eventsOf(here.engine, id);

      here.write({ go: "" });
      first.child.kill("SIGCONT");
      await here.until(await here.queue("quick"), "completed");
      first.child.kill("SIGTERM");
      expect((await first.done).code).toBe(0);
      expect(await eventsOf(here.engine, id)).toEqual(before);
      expect(here.lines("log")).not.toContain("b");
    });
  });

  test("a cancel from another process closes the model's connection, aborts tools, stops children and withdraws questions", async () => {
    const model = createServer();
    await once(model.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => model.close().closeAllConnections());
    const steps = {
      talk: { prompt: "Hello", model: "openai/gpt-4.1" },
      child: { workflow: "held" },
      gate: { ask: "Go?" },
    };
    const env = {
      OPENAI_BASE_URL: `http://127.0.0.1:${model.address().port}/v1`,
      OPENAI_API_KEY: KEY,
    };
    const here = await site(await locate(), { env });
    const id = await here.queue({ steps, output: ["${steps.talk}", "${steps.child}", "${steps.gate}"] });
    here.worker();
    const [request] = await once(model, "request");
    const closed = new Promise((resolve) => request.resume().socket.on("close", resolve));
    await here.logged("begin a");
    expect(await here.engine.questions()).toHaveLength(1);

    expect(await here.engine.cancel(id, { by: "dana" })).toMatchObject({ status: "cancelled", questions: [] });
    await closed;
    expect(await here.engine.questions()).toEqual([]);
    expect(here.lines("log")).toEqual(["begin a", "aborted a"]);
  });

  test("the examples in docs/guides/deploying.md work", async () => {
    const page = "docs/guides/deploying.md";
    const here = await site(await locate(), { files: filesOf(page) });
    mkdirSync(here.path("node_modules"));
    symlinkSync(REPOSITORY, here.path("node_modules/holdfast"));
    const lines = blocksOf(page).flatMap(({ file, code }) => (file === "commands" ? code.trim().split("\n") : []));
    const started = [here.spawn(process.execPath, ["app.mjs"])];
    for (const [, ...args] of lines.map((line) => line.split(" "))) {
      if (args[0] === "worker") started.push(here.start(args));
      else expect((await here.holdfast(...args)).code).toBe(0);
    }
    await eventually(async () => (await here.engine.list({ status: "completed" })).length === 2);
    expect((await here.engine.get("welcome-dana")).output).toBe("Welcome, Dana");
    await eventually(() => started[1].seen.stderr);
    for (const { child } of started) child.kill("SIGTERM");
    expect(await Promise.all(started.map(({ done }) => done))).toMatchObject([{ code: 0 }, { code: 0 }]);
  });

  test("prune deletes runs that ended long ago, and no unfinished run however old", async () => {
    const store = await locate();
    const past = await open({ store, clock: manualClock(Date.now() - 40 * 86_400_000) });
    const [ends, asks] = [{ steps: { one: { value: 1 } } }, { steps: { one: { ask: "Go?" } } }];
    await past.run(ends, {}, { id: "old" });
    await past.run(ends, {}, { id: "queued", detach: true });
    const { questions } = await past.run(asks, {}, { id: "waiting" });
    const here = await site(store);
    await here.engine.run(ends, {}, { id: "new" });

    expect((await here.json("prune", "--older-than", "a month")).json.error.code).toBe("bad_usage");
    expect((await here.holdfast("prune", "--older-than", "30d", "--dry-run")).stdout).toBe(
      "Would delete 1 run: 1 completed.\n",
    );
    expect((await here.json("prune", "--older-than", "30d")).json).toMatchObject({ runs: 1, dryRun: false });
    expect((await here.engine.list()).map(({ id }) => id)).toEqual(["new", "waiting", "queued"]);
    expect((await here.engine.answer(questions[0].id, { action: "approve" })).status).toBe("completed");
  });
}
