import { describe, expect, test } from "vitest";
import { open as openEngine } from "../support/engine.js";
import { eventually } from "../support/project.js";
import { append, claim, note, open, rest } from "./contract.js";
import { site } from "./fleet.js";

const TOOLS = `
import { appendFileSync, existsSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
const log = (line) => appendFileSync("log", line + "\\n");
const die = () => (log("death"), process.kill(process.pid, "SIGKILL"));
export const item = async ({ n }) => (n === 3 ? delay(100).then(die) : delay(5, n));
export function leak() {
  if (!globalThis.leaking) setTimeout(() => (log("death"), Promise.reject(new Error("late"))), 100);
  globalThis.leaking = true;
  return delay(10, 1);
}
export const poison = () => delay(50).then(die);
export const slow = () => delay(400, "safe");
export const step = async ({ n }) => (log("step " + n), delay(20, n));
export const each = async ({ n }) => (log("step " + n), existsSync("stop" + n) || (appendFileSync("stop" + n, ""), die()));
export async function hold(_, { runId }) {
  log("hold " + process.pid + " " + runId);
  while (!existsSync("go")) await delay(20);
}
export const note = () => log("note");
`;

const call = (name, more) => ({ call: name, idempotent: true, ...more });
const loop = (name, passes) => ({ loop: passes, steps: { one: call(name, { with: { n: "${index}" } }) } });

/** How a run that kills its process is stopped, on every store. `sql` runs a statement, with `main.` for the schema. */
export function recoveryContract(locate, sql) {
  async function fleet(recoveries) {
    const location = await locate();
    const files = { "tools.mjs": TOOLS, "holdfast.yaml": { limits: { recoveries } } };
    const here = await site(location, { files });
    const idle = async () => (await here.engine.list({ status: "running" })).length === 0;
    return Object.assign(here, {
      location,
      deaths: () => here.lines("log").filter((line) => line === "death").length,
      /** Restarts a worker whenever it dies, until no run is left to do. Gives how often it died. */
      async supervise(env) {
        const done = eventually(idle, 110_000);
        for (let deaths = 0; ; deaths++)
          if ((await Promise.race([done, here.start(["worker"], { env }).done])) === true) return deaths;
      },
    });
  }

  describe("a run that kills its process is stopped after limits.recoveries, and its neighbours finish", () => {
    const rows = Array.from({ length: 2000 }, (_, index) => index);
    test.each([
      [
        "in one item, while the others finish",
        { each: "inputs.rows", steps: { one: call("item", { with: { n: "${item}" } }) } },
      ],
      ["by an unhandled rejection, after its call has returned", { each: "inputs.rows", steps: { one: call("leak") } }],
    ])("%s", async (_name, all) => {
      const here = await fleet(4);
      await here.queue({ steps: { one: call("slow") } }, "before");
      await here.engine.start({ inputs: { rows: "array" }, steps: { all } }, { rows }, { id: "bad", detach: true });
      for (const id of ["a", "b", "c"]) await here.queue({ steps: { one: call("slow") } }, id);
      await here.supervise();
      const ends = (await here.engine.list()).map(({ id, status, error }) => [id, error?.code ?? status]);
      const completed = Object.fromEntries(["before", "a", "b", "c"].map((id) => [id, "completed"]));
      expect(Object.fromEntries(ends)).toEqual({ ...completed, bad: "limit_recoveries" });
      expect(here.deaths()).toBe(5);
    });

    test("by its workflow's own limit", async () => {
      const here = await fleet(10);
      await here.queue({ limits: { recoveries: 1 }, steps: { one: call("poison") } }, "bad");
      await here.supervise();
      expect((await here.engine.get("bad")).error.message).toContain("limits.recoveries (1)");
      expect(here.deaths()).toBe(2);
    });

    test("even when new such runs keep coming", async () => {
      const here = await fleet(2);
      await here.queue({ steps: { one: call("slow") } }, "healthy");
      const ended = eventually(async () => (await here.engine.get("healthy")).status !== "running");
      for (let count = 0, result; result !== true; count++) {
        if (count < 6) await here.queue({ steps: { one: call("poison") } });
        result = await Promise.race([ended, here.worker().done]);
      }
      expect((await here.engine.get("healthy")).status).toBe("completed");
    });
  });

  describe("a run whose journal outgrows the heap", () => {
    const SMALL = { NODE_OPTIONS: "--max-old-space-size=64" };

    /** It has an open question, and its holder has gone. */
    async function huge() {
      const here = await fleet(2);
      await here.engine.run({ steps: { gate: { ask: "Go?" } } }, {}, { id: "huge" });
      const store = await open(here.location);
      await store.post("huge", { type: "family.joined" });
      const { epoch } = await claim(store, "huge");
      const { seq } = await store.journalSize("huge");
      for (let index = 1; index <= 25; index++)
        await append(store, "huge", { epoch, seq: seq + index, entries: [note("x".repeat(4_000_000))] });
      await store.close();
      return here;
    }

    test("is failed without being loaded", async () => {
      const here = await huge();
      expect(await here.supervise(SMALL)).toBe(2);
      expect(await here.engine.get("huge")).toMatchObject({ status: "failed", error: { code: "limit_recoveries" } });
      expect(await here.engine.questions()).toEqual([]);
    });

    test("is cancelled without being loaded", async () => {
      const here = await huge();
      const { json } = await here.start(["cancel", "huge", "--json"], { env: SMALL }).done;
      expect(json).toMatchObject({
        status: "cancelled",
        error: { message: expect.stringContaining("may have taken effect") },
      });
      expect(await here.engine.questions()).toEqual([]);
    });
  });

  test("a run that gets further between deaths is never failed, however many there are", async () => {
    const here = await fleet(1);
    await here.queue({ steps: { all: loop("each", 6) } }, "long");
    expect(await here.supervise()).toBe(6);
    expect((await here.engine.get("long")).status).toBe("completed");
  });

  test("after three kills, a hundred healthy runs go on together", async () => {
    const here = await fleet(10);
    await Promise.all(Array.from({ length: 100 }, () => here.queue({ steps: { one: call("hold") } })));
    for (let life = 1; life <= 4; life++) {
      const { child, done } = here.worker();
      await eventually(() => here.lines("log").filter((line) => line.startsWith(`hold ${child.pid} `)).length === 100);
      child.kill("SIGKILL");
      await done;
    }
  });

  test("a write that the database refuses for good fails its run once, and no other", async () => {
    const here = await fleet(10);
    await here.queue(
      { steps: { one: call("step", { with: { n: "forbidden" } }), two: call("step", { with: { n: "x" } }) } },
      "bad",
    );
    await here.queue({ steps: { one: call("step", { with: { n: "fine" } }) } }, "good");
    const rule = `entries NOT LIKE '%"step","forbidden"]%'`;
    await sql(here.location, `ALTER TABLE main.journal ADD CONSTRAINT rule CHECK (${rule})`);
    await here.supervise();
    expect((await here.engine.get("good")).status).toBe("completed");
    expect((await here.engine.get("bad")).error).toEqual({
      code: "write_refused",
      message: expect.stringContaining("rule"),
    });
    expect(here.lines("log").filter((line) => line === "step forbidden")).toHaveLength(1);
    await sql(here.location, "ALTER TABLE main.journal DROP CONSTRAINT rule");
    expect((await here.json("resume", "bad")).json.status).toBe("completed");
  });

  test.each([
    ["an entry", (store, epoch) => append(store, "r", { epoch, entries: [{ type: "future" }], ...rest("running", 0) })],
    ["a message", (store) => store.post("r", { type: "future" }).then(() => store.release("r", "running"))],
  ])("a worker that meets %s of an unknown type stops, and leaves the run as it is", async (_name, spoil) => {
    const here = await fleet(10);
    await here.queue({ steps: { one: { call: "note" } } }, "r");
    const store = await open(here.location);
    await spoil(store, (await claim(store, "r")).epoch);
    const before = await store.journal("r", 0);
    const error = { code: "newer_store", message: expect.stringContaining('"future"') };
    expect(await here.worker("--json").done).toMatchObject({ code: 2, json: { error } });
    await expect((await openEngine({ project: here.root, store: here.location })).resume("r")).rejects.toMatchObject(
      error,
    );
    expect(await store.journal("r", 0)).toEqual(before);
    expect(here.lines("log")).toEqual([]);
  });
}
