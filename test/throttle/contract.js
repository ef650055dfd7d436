import { manualClock } from "holdfast/testing";
import { describe, expect, test } from "vitest";
import { append, claim, create, open as openStore, rest } from "../stores/contract.js";
import { site } from "../stores/fleet.js";
import { eventsOf, latch, open } from "../support/engine.js";
import { eventually, project } from "../support/project.js";
import { absenceContract } from "./absences.js";
import { completion, limitedApi, range } from "./support.js";

const ONE_CALL = { steps: { call: { call: "crm", with: { n: "${inputs.n}" } } }, inputs: { n: "number" } };

const row = (version, more) => ({ version, label: "crm", state: "{}", paused: false, sweepAt: 5000, ...more });
const waiter = (call, ticket, more) => ({ call, run: call, ticket, tokens: 0, due: null, ...more });
const change = (store, ...changes) =>
  store.throttles.change(async () => changes.map((one) => ({ read: null, removed: [], put: [], woken: [], ...one })));
const callsIn = async (store, names, calls = []) =>
  Object.fromEntries(
    [...(await store.throttles.read(names, calls))].map(([name, { waiters }]) => [
      name,
      waiters.toSorted((a, b) => a.ticket - b.ticket).map(({ call }) => call),
    ]),
  );

/** What throttles do on every store. `locate` gives the location of a new, empty one. */
export function throttleContract(locate) {
  async function stores() {
    const location = await locate();
    return [await openStore(location), await openStore(location)];
  }

  describe("a store's lines", () => {
    test("change together or not at all, and only from the version that was read", async () => {
      const [a, b] = await stores();
      const first = (store, version) => change(store, { name: "x", row: row(version) });
      const won = await Promise.all([first(a, "a"), first(b, "b")]);
      expect(won.toSorted()).toEqual([false, true]);
      const version = won[0] ? "a" : "b";
      const other = { name: "y", row: row("1"), put: [waiter("c", 1)] };
      expect(await change(a, other, { name: "x", read: "old", row: row("2") })).toBe(false);
      expect(await callsIn(b, ["x", "y"], ["c"])).toEqual({ x: [] });
      expect(await change(a, other, { name: "x", read: version, row: null })).toBe(true);
      expect(await callsIn(b, ["x", "y"])).toEqual({ y: ["c"] });
    });

    test("are read from the front, with the calls that are asked for wherever they stand", async () => {
      const [a, b] = await stores();
      const ticket = (n) => 1_900_000_000_000_000 + n;
      const put = range(300).map((n) => waiter(`c${n}`, ticket(n)));
      await change(a, { name: "x", row: row("1", { label: "crm:\0\ud83d" }), put: put.toReversed() });
      const front = range(128).map((n) => `c${n}`);
      expect(await callsIn(b, [], ["c5", "c250"])).toEqual({ x: [...front, "c250"] });
      expect(await b.throttles.waitOf("c250", 1000)).toEqual({ key: "crm:\ufffd\ufffd", place: 251 });
      expect((await b.throttles.waitOf("c250", 100)).place).toBe(null);
      await change(a, { name: "x", read: "1", row: row("2"), removed: ["c0", "c250"] });
      expect([await b.throttles.waitOf("c250", 9), (await b.throttles.waitOf("c1", 9)).place]).toEqual([undefined, 1]);
    });

    test("say which are paused or due for a sweep, and which held turns lead nowhere", async () => {
      const [a] = await stores();
      const held = [waiter("kept", 1, { due: -1 }), waiter("lost", 2, { due: -1 })];
      await change(
        a,
        { name: "x", row: row("1"), put: held },
        { name: "y", row: row("1", { paused: true, sweepAt: 6000 }), put: [waiter("kept", 1)] },
      );
      const { waiters } = (await a.throttles.read(["x"], [])).get("x");
      expect(waiters.filter(({ orphaned }) => orphaned).map(({ call }) => call)).toEqual(["lost"]);
      const found = [await a.throttles.paused(), await a.throttles.due(4999), await a.throttles.due(5000)];
      expect(found).toEqual([["y"], [], ["x"]]);
    });

    test("wake a parked run in the commit that gives it its turn", async () => {
      const [a, b] = await stores();
      await create(a, "r");
      await append(a, "r", rest("waiting"));
      expect(await b.due(2000, 10)).toEqual([]);
      await change(b, { name: "x", row: row("1"), woken: ["r", "pruned"].map((run) => ({ run, call: "c" })) });
      expect(await a.due(2000, 10)).toEqual(["r"]);
      expect((await claim(a, "r")).mail).toEqual([{ number: 1, message: { type: "throttle.turn", call: "c" } }]);
    });
  });

  describe("a throttle", () => {
    test("takes 30 runs on three workers through an API that allows five a second, with a worker killed", async () => {
      const api = await limitedApi(5, 1000);
      const tools = { crm: { url: `${api.url}/orders`, idempotent: true, throttle: { rate: "5/s" } } };
      const files = { "holdfast.yaml": { tools }, "workflows/one.yaml": ONE_CALL };
      const here = await site(await locate(), { files });
      const workers = range(3).map(() => here.worker());
      const runs = await Promise.all(range(30).map((n) => here.engine.run("one", { n }, { detach: true })));
      await eventually(() => api.served.length >= 12);
      workers[0].child.kill("SIGKILL");
      for (const { id } of runs) await here.until(id, "completed");
      expect(new Set(api.served.map(({ body }) => body.n)).size).toBe(30);
      expect(api.arrivals.length).toBe(api.served.length);
    });

    test("gives back the permits of a killed worker, and never lets more calls run than its concurrency", async () => {
      const tools = { hold: { idempotent: true, throttle: { concurrency: 2 } } };
      const here = await site(await locate(), { files: { "holdfast.yaml": { tools } } });
      const doomed = here.worker();
      const ids = [];
      for (const n of range(4)) ids.push(await here.queue("safe", `r${n}`));
      const begun = () => here.lines("log").length;
      await eventually(async () => begun() === 2 && (await here.engine.list({ status: "waiting" })).length === 2);
      doomed.child.kill("SIGKILL");
      here.worker();
      await eventually(async () => begun() >= 4 && (await here.engine.list({ status: "waiting" })).length === 2);
      expect(begun()).toBe(4);
      here.write({ go: "" });
      for (const id of ids) await here.until(id, "completed");
      expect(begun()).toBe(6);
    });

    test("serves parked runs in the order in which they came, and a cancelled one costs no turn", async () => {
      const clock = manualClock();
      const called = [];
      const root = project({ "holdfast.yaml": { tools: { crm: { throttle: { rate: "1/h" } } } } }).root;
      const options = { project: root, store: await locate(), clock, tools: { crm: ({ n }) => void called.push(n) } };
      const engines = [await open(options), await open(options)];
      for (const n of range(6)) await engines[n % 2].run(ONE_CALL, { n }, { id: `r${5 - n}` });
      const [engine] = engines;
      expect((await engine.get("r1")).waitingFor).toEqual({ type: "throttle", key: "crm", place: 4 });
      for (const id of ["r4", "r2"]) await engine.cancel(id);
      await eventually(async () => (await engine.get("r1")).waitingFor?.place === 2);
      for (const expected of [
        [0, 2],
        [0, 2, 4],
        [0, 2, 4, 5],
      ]) {
        await clock.advance("1h");
        for (const n of range(6)) await engine.resume(`r${n}`).catch(() => {});
        expect(called).toEqual(expected);
      }
    });

    test("keeps one key's backlog from delaying another key", async () => {
      const busy = latch();
      const throttle = { concurrency: 1, key: "${args.n}" };
      const root = project({ "holdfast.yaml": { tools: { crm: { throttle } } } }).root;
      const engine = await open({ project: root, store: await locate(), tools: { crm: ({ n }) => n === 1 && busy } });
      const backlog = range(200).map(() => engine.run(ONE_CALL, { n: 1 }));
      expect((await engine.run(ONE_CALL, { n: 2 })).status).toBe("completed");
      busy.open();
      expect(new Set((await Promise.all(backlog)).map(({ status }) => status))).toEqual(new Set(["completed"]));
    });
  });

  absenceContract(locate);

  describe("with no setting", () => {
    test("1,000 runs get through a model's rate limit", async () => {
      const api = await limitedApi(200, 1000, completion);
      const providers = { busy: { base_url: `${api.url}/v1`, api_key: "sk-test-0123456789abcdef" } };
      const engine = await open({ project: project({ "holdfast.yaml": { providers } }).root, store: await locate() });
      const workflow = { model: "busy/m", steps: { greet: { prompt: "Hello" } } };
      const runs = await Promise.all(range(1000).map(() => engine.run(workflow)));
      expect(runs.filter(({ status }) => status !== "completed")).toEqual([]);
      expect(api.served.length).toBe(1000);
    });

    test("a 429 in one process holds back another's calls with that credential, and no others", async () => {
      const api = await limitedApi(1, 120_000);
      const endpoint = (name) => ({ url: `${api.url}/x`, headers: { authorization: { $secret: name } } });
      const tools = { crm: endpoint("FIRST"), same: endpoint("FIRST"), other: endpoint("SECOND") };
      const here = project({ "holdfast.yaml": { tools }, ".env": "FIRST=first-secret-key\nSECOND=second-secret-key" });
      const options = { project: here.root, store: await locate() };
      const call = async (name) => (await open(options)).run({ steps: { call: { call: name } } });
      expect([(await call("crm")).status, (await call("crm")).status]).toEqual(["completed", "waiting"]);
      const held = await call("same");
      expect([held.status, (await call("other")).status, api.arrivals.length]).toEqual(["waiting", "completed", 3]);
      const engine = await open(options);
      expect((await engine.get(held.id)).waitingFor).toMatchObject({ type: "throttle", place: 2 });
      expect((await eventsOf(engine, held.id)).map(({ type }) => type)).toContain("throttle.queued");
      const { database } = await openStore(options.store);
      expect(JSON.stringify(await database.read("SELECT * FROM main.throttles", []))).not.toMatch(/secret-key/);
    });
  });
}
