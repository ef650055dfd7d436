import { setTimeout as delay } from "node:timers/promises";
import { afterAll, describe, expect, onTestFinished, test } from "vitest";
import { backlogContract } from "../stores/backlog.js";
import { create, dispatching, open, rest } from "../stores/contract.js";
import { latch, open as openEngine } from "../support/engine.js";
import { startPostgres, startRelay } from "../support/postgres.js";
import { eventually } from "../support/project.js";

const server = await startPostgres({ settings: { shared_preload_libraries: "pg_stat_statements" } });
afterAll(server.stop);
await server.sql("CREATE EXTENSION pg_stat_statements");

const count = async (query, url) => Number(await server.sql(query, url));
const idle = (url) => count("SELECT count(*) FROM holdfast.holders WHERE idle", url);

describe("a backlog that a worker cannot drive", () => {
  backlogContract(server.database);

  test("has one job, which is replaced if it is lost", async () => {
    const url = await server.database();
    const store = await open(url, "1s");
    await Promise.all(["a", "b", "c"].map((id) => create(store, id, rest("running", 0))));
    await store.setAside({ group: 7, definition: "h" }, 0);
    const jobs = "FROM holdfast_queue.jobs";
    expect(await server.sql(`SELECT key ${jobs}`, url)).toBe("group 7");
    await server.sql(`SELECT holdfast_queue.complete_jobs(ARRAY(SELECT id ${jobs}))`, url);
    const taken = dispatching(store);
    await eventually(() => taken.length === 3);
  });
});

describe("a job", () => {
  test("makes one of the idle workers fetch, and not all of them", async () => {
    const url = await server.database();
    const client = await open(url);
    const workers = await Promise.all(Array.from({ length: 8 }, () => open(url)));
    const taken = workers.map((worker) => dispatching(worker));
    await eventually(async () => (await idle(url)) === 8);

    const began = performance.now();
    await server.sql("SELECT pg_stat_statements_reset()");
    for (let n = 1; n <= 100; n++) {
      await create(client, `r${n}`, rest("running", 0));
      while (taken.flat().length < n) await delay(1);
    }
    const fetches = await count("SELECT sum(calls) FROM pg_stat_statements WHERE query LIKE '%skip locked%'");
    const polls = 8 * Math.ceil((performance.now() - began) / 500);
    expect(fetches - polls).toBeLessThanOrEqual(3 * 100);
    expect(taken.filter((runs) => runs.length > 0).length).toBeGreaterThan(4);
  });

  test("wakes no worker that is full, and wakes it again once it has room", async () => {
    const url = await server.database();
    const [client, worker] = [await open(url), await open(url)];
    const finish = latch();
    const taken = dispatching(worker, { concurrency: 1, hold: () => finish });
    await eventually(async () => (await idle(url)) === 1);
    await create(client, "first", rest("running", 0));
    await eventually(() => taken.length === 1);
    await create(client, "second", rest("running", 0));
    await eventually(async () => (await idle(url)) === 0);
    finish.open();
    await eventually(async () => taken.length === 2 && (await idle(url)) === 1);
  });
});

test("the runs of a backlog share the statements that fetch, claim, load and finish them", async () => {
  const url = await server.database();
  const engine = await openEngine({ store: url });
  const workflow = { inputs: { n: "number" }, steps: { next: { value: "${inputs.n + 1}" } } };
  const numbers = Array.from({ length: 2000 }, (_, n) => n);
  await Promise.all(numbers.map((n) => engine.start(workflow, { n }, { id: `r${n}`, detach: true })));
  await server.sql("SELECT pg_stat_statements_reset()");
  const done = latch();
  let left = numbers.length;
  engine.on(({ type }) => type === "run.completed" && --left === 0 && done.open());
  void engine.work();
  await done;
  expect(await count("SELECT sum(calls) FROM pg_stat_statements")).toBeLessThan(numbers.length / 2);
  const runs = await Promise.all(numbers.map((n) => engine.get(`r${n}`)));
  expect(runs.map(({ output }) => output)).toEqual(numbers.map((n) => n + 1));
});

test("a worker takes only its share of a burst at once", async () => {
  const url = await server.database();
  const [client, ...workers] = await Promise.all(Array.from({ length: 5 }, () => open(url)));
  // These count as workers, and fetch nothing.
  for (const worker of workers.slice(1)) dispatching(worker, { backedOff: () => ({ definitions: ["h"], groups: [] }) });
  await eventually(async () => (await idle(url)) === 3);
  await Promise.all(Array.from({ length: 82 }, (_, n) => create(client, `r${n}`, rest("running", 0))));
  await server.sql("SELECT pg_stat_statements_reset()");
  const taken = dispatching(workers[0], { concurrency: 100 });
  await eventually(() => taken.length === 82);
  // A quarter of what is left each time: 20, 15, 11, 8 and so on.
  const takes = await count("SELECT sum(calls) FROM pg_stat_statements WHERE query LIKE '%.take_jobs($1%'");
  expect(takes).toBeGreaterThan(5);
  expect(takes).toBeLessThan(20);
});

test("no statement of a worker reads the whole queue, or a whole group", async () => {
  const url = await server.database();
  const store = await open(url, "1s");
  const add = (count, name, more) => Array.from({ length: count }, (_, n) => create(store, `${name}${n}`, more));
  await Promise.all([
    ...add(3000, "timer", rest("waiting", 4e12)),
    ...add(3000, "aside", { hash: "other", ...rest("running", 0) }),
    ...add(2, "due", rest("running", 0)),
  ]);
  await store.setAside({ group: 7, definition: "other" }, 0);
  await store.close();
  await server.sql("VACUUM ANALYZE", url);
  // A connection reports what it has read by the time that it ends.
  const rowsRead = async () => {
    const others =
      "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()";
    await eventually(async () => (await count(others, url)) === 0);
    return count("SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM pg_stat_user_tables", url);
  };
  const before = await rowsRead();

  const [worker, stop] = [await open(url, "1s"), new AbortController()];
  await worker.setAside({ group: 7, run: "due0" }, 0);
  await server.sql("SELECT pg_stat_statements_reset()");
  const backedOff = () => ({ definitions: ["h"], groups: [7] });
  const working = worker.dispatch({ concurrency: 1, signal: stop.signal, now: Date.now, backedOff, onError() {} });
  const repairs = "SELECT sum(calls) FROM pg_stat_statements WHERE query LIKE '%enqueue_group%'";
  await eventually(async () => (await count(repairs)) > 1);
  stop.abort();
  await working;
  await worker.close();
  expect((await rowsRead()) - before).toBeLessThan(2000);
});

test("a worker that stops while its LISTEN is cut does not end the process", async () => {
  const relay = await startRelay(await server.database());
  onTestFinished(relay.stop);
  const engine = await openEngine({ store: relay.url });
  const held = relay.holdBack('LISTEN "jobs:insert"');
  const working = engine.work({ onError() {} });
  await held;
  const closed = engine.close();
  await delay(200);
  relay.cut();
  await expect(Promise.all([working, closed])).resolves.toBeDefined();
});
