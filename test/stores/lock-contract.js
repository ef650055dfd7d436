import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { eventually } from "../support/project.js";
import { append, claim, dispatching, note, open, rest } from "./contract.js";

const queue = (key, more) => ({ type: "queue", scope: "w", key, concurrency: 1, priority: 0, busy: "queue", ...more });
const session = (key, more) => queue(key, { type: "session", scope: "", ...more });

/** Creates a run with no holder. It is due only if it gets its locks. */
const add = (store, run, ...locks) =>
  append(store, run, {
    seq: 1,
    entries: [note("first")],
    create: { workflow: "w", hash: "h", definition: {}, locks },
    ...rest("waiting"),
  });

const take = (store, run, more) => claim(store, run, { horizon: 2000, ...more });

/** Takes a run that is due, and leaves it in `status`. */
async function end(store, run, status = "completed") {
  const { type, epoch, mail } = await take(store, run);
  expect([run, type]).toEqual([run, "claimed"]);
  await append(store, run, { epoch, read: mail.at(-1)?.number ?? 0, ...rest(status) });
  return mail.map(({ message }) => message);
}

const due = async (store) => (await store.due(2000, 1000)).sort();
const placeOf = async (store, run) => (await store.locks.waitOf(run, 1000))?.place;

/** What the lock by key does on every store. `locate` gives the location of a new, empty one. */
export function lockContract(locate) {
  async function stores(count = 2) {
    const location = await locate();
    return Promise.all(Array.from({ length: count }, () => open(location)));
  }

  describe("a lock by key", () => {
    test("lets N runs in, and leaves the others waiting with nothing to claim", async () => {
      const [a, b] = await stores();
      for (const run of ["r1", "r2", "r3", "r4"]) await add(a, run, queue("k", { concurrency: 2 }));
      await add(a, "other key", queue("l"));
      await add(a, "other scope", queue("k", { scope: "v" }));
      expect(await due(b)).toEqual(["other key", "other scope", "r1", "r2"]);
      expect([(await b.run("r2")).status, (await b.run("r3")).status]).toEqual(["running", "waiting"]);
      expect(await take(b, "r3")).toEqual({ type: "idle" });
      expect(await b.locks.waitOf("r4", 10)).toEqual({ type: "queue", scope: "w", key: "k", place: 2, behind: "r1" });
      expect(await b.locks.waitOf("r4", 1)).toMatchObject({ place: null });
      expect(await b.locks.waitOf("r2", 10)).toBeUndefined();
      expect((await b.locks.front(queue("k"))).sort()).toEqual(["r1", "r2"]);
      expect(await b.locks.waiting(queue("k"), ["r1", "r3", "none"])).toEqual(["r3"]);
    });

    test("goes by priority, and first come first served within one", async () => {
      const [a] = await stores(1);
      const priorities = { first: -5, low: -1, plain1: 0, high1: 7, plain2: 0, high2: 7 };
      for (const [run, priority] of Object.entries(priorities)) await add(a, run, queue("k", { priority }));
      const order = ["first", "high1", "high2", "plain1", "plain2", "low"];
      expect(await Promise.all(order.map((run) => placeOf(a, run)))).toEqual([undefined, 1, 2, 3, 4, 5]);
      for (const run of order) {
        expect(await due(a)).toEqual([run]);
        await end(a, run);
      }
    });

    test.each(["completed", "failed", "cancelled"])(
      "is passed on by the commit that leaves a run %s",
      async (status) => {
        const [a, b] = await stores();
        for (const run of ["r1", "r2"]) await add(a, run, queue("k"));
        await end(a, "r1", status);
        await a.close();
        const taken = dispatching(b);
        await eventually(() => taken.length > 0);
        expect([taken, await b.locks.front(queue("k"))]).toEqual([["r2"], ["r2"]]);
      },
    );

    test("stays with a run that waits, or whose holder lets it go", async () => {
      const [a] = await stores(1);
      for (const run of ["r1", "r2"]) await add(a, run, queue("k"));
      await take(a, "r1");
      await a.release("r1", "running");
      await end(a, "r1", "waiting");
      expect([await due(a), await placeOf(a, "r2")]).toEqual([[], 1]);
    });

    test("lists, of the runs at its front, those that can move by a time", async () => {
      const [a] = await stores(1);
      const wide = queue("k", { concurrency: 9 });
      await add(a, "speaker", session("s"));
      await add(a, "behind another", wide, session("s"));
      for (const run of ["due", "held", "asking", "sleeping"]) await add(a, run, wide);
      await take(a, "held");
      await end(a, "asking", "waiting");
      const { epoch, mail } = await take(a, "sleeping");
      await append(a, "sleeping", { epoch, read: mail.at(-1)?.number ?? 0, ...rest("waiting", 5000) });
      const front = async (horizon) => (await a.locks.front(wide, horizon)).sort();
      expect(await front(4999.5)).toEqual(["behind another", "due", "held"]);
      expect(await front(5000)).toEqual(["behind another", "due", "held", "sleeping"]);
      expect(await front()).toHaveLength(5);
    });

    test("keeps a run from parking if it is granted just before", async () => {
      const [a, b] = await stores();
      await add(a, "r1", queue("k"));
      await append(b, "r2", { seq: 1, create: { workflow: "w", hash: "h", definition: {}, locks: [queue("k")] } });
      await end(a, "r1");
      expect(await append(b, "r2", rest("waiting"))).toMatchObject({ released: false, mail: [{ number: 1 }] });
    });

    test("forgets a waiting run that is cancelled", async () => {
      const [a] = await stores(1);
      for (const run of ["r1", "r2", "r3"]) await add(a, run, queue("k"));
      await a.post("r2", { type: "run.cancelled", by: null });
      await end(a, "r2", "cancelled");
      expect([await due(a), await placeOf(a, "r3")]).toEqual([["r1"], 1]);
    });

    test("queues a failed run again when it is resumed, and lets go if the resume comes to nothing", async () => {
      const [a] = await stores(1);
      await add(a, "r1", queue("k", { busy: "supersede" }));
      for (const run of ["r2", "r3"]) await add(a, run, queue("k"));
      await end(a, "r1", "failed");
      await take(a, "r1", { revive: true });
      expect([await placeOf(a, "r1"), await placeOf(a, "r3")]).toEqual([1, 2]);
      expect(await end(a, "r2")).not.toContainEqual({ type: "run.cancelled", by: "r1" });
      expect(await a.locks.front(queue("k"))).toEqual(["r1"]);
      await a.release("r1", "failed");
      expect([await due(a), await a.locks.front(queue("k"))]).toEqual([["r3"], ["r3"]]);
    });

    test("refuses all but N of the runs that race for it, and stores none of those", async () => {
      const all = await stores(4);
      const lock = queue("k", { concurrency: 3, busy: "refuse" });
      const results = await Promise.all(
        all.flatMap((store, n) => [add(store, `a${n}`, lock), add(store, `b${n}`, lock)]),
      );
      const stored = (await all[0].runs({})).map(({ id }) => id);
      expect(stored).toHaveLength(3);
      const refused = results.filter(({ type, lock }) => type === "busy" && lock === 0);
      expect(refused).toHaveLength(5);
      for (const { behind } of refused) expect(stored).toContain(behind);
      expect(await add(all[0], stored[0], lock)).toEqual({ type: "exists" });
    });

    test("supersedes the oldest runs, and waits until they have ended", async () => {
      const [a] = await stores(1);
      for (const run of ["r1", "r2", "r3", "r4"]) await add(a, run, queue("k", { concurrency: 2 }));
      await add(a, "new", queue("k", { concurrency: 2, busy: "supersede" }));
      expect(await due(a)).toEqual(["r1", "r2", "r3"]);
      for (const run of ["r1", "r2"])
        expect(await end(a, run, "cancelled")).toEqual([{ type: "run.cancelled", by: "new" }]);
      expect(await placeOf(a, "r3")).toBe(null);
      await end(a, "r3", "cancelled");
      expect(await due(a)).toEqual(["new", "r4"]);
    });

    test("is not given to a run that still waits for its session, which keeps its place", async () => {
      const [a] = await stores(1);
      await add(a, "holder", queue("k"));
      await add(a, "s1", session("s"), queue("k"));
      await add(a, "s2", session("s"), queue("k", { priority: 9 }));
      await add(a, "plain", queue("k"));
      expect(await a.locks.waitOf("s2", 10)).toMatchObject({ type: "session", key: "s", behind: "s1" });
      for (const run of ["holder", "s1", "s2", "plain"]) {
        expect(await due(a)).toEqual([run]);
        await end(a, run);
      }
    });

    test("never has more than N holders, and none at the end, however stores race", async () => {
      const all = await stores(3);
      const wish = fc.record({
        session: fc.constantFrom(undefined, "s", "t", "u"),
        key: fc.constantFrom("k", "l"),
        priority: fc.integer({ min: -1, max: 1 }),
        busy: fc.constantFrom("queue", "queue", "queue", "queue", "queue", "refuse", "supersede"),
      });
      // If the workers are slow, all of a session's runs may be refused or superseded. Nothing can do that to these.
      const last = ["s", "t", "u", undefined, undefined, undefined].flatMap((session) =>
        ["k", "l"].map((key) => ({ session, key, priority: 0, busy: "queue" })),
      );
      const wishes = [...fc.sample(wish, { numRuns: 120, seed: 20 }), ...last];
      const active = { s: 0, t: 0, u: 0, k: 0, l: 0 };
      const most = { ...active };
      const count = ({ session, key }, by) => {
        for (const name of session ? [session, key] : [key]) {
          active[name] += by;
          most[name] = Math.max(most[name], active[name]);
        }
      };
      let adding = true;
      const work = async (store) => {
        while (adding || (await store.runs({ status: "waiting", limit: 1 })).length + (await due(store)).length > 0) {
          await new Promise((resolve) => setTimeout(resolve, 2));
          const runs = (await due(store)).map(async (run) => {
            const { type, epoch, mail } = await take(store, run);
            if (type !== "claimed") return;
            if (!mail.some(({ message }) => message.type === "run.cancelled")) {
              count(wishes[run], 1);
              await new Promise((resolve) => setTimeout(resolve, 5));
              count(wishes[run], -1);
            }
            await append(store, run, { epoch, ...rest("completed") });
          });
          await Promise.all(runs);
        }
      };
      const working = Promise.all(all.map(work));
      for (let from = 0; from < wishes.length; from += 6) {
        const added = wishes.slice(from, from + 6).map(({ session: name, key, priority, busy }, index) => {
          const locks = [...(name ? [session(name)] : []), queue(key, { concurrency: 2, priority, busy })];
          return add(all[index % 3], `${from + index}`, ...locks);
        });
        await Promise.all(added);
      }
      adding = false;
      await working;
      expect(most).toEqual({ s: 1, t: 1, u: 1, k: 2, l: 2 });
      const { dialect, read } = all[0].database;
      expect(await read("SELECT * FROM main.locks", [])).toEqual([]);
      if (dialect === "sqlite") return;
      // A deadlock would cost only a second and a retry, so nothing else here would show one.
      await Promise.all(all.slice(1).map((store) => store.close()));
      const deadlocks = "SELECT deadlocks FROM pg_stat_database WHERE datname = current_database()";
      expect(await read(deadlocks, [])).toEqual([{ deadlocks: 0 }]);
    });
  });
}
