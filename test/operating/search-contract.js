import { ToolError, workflow } from "holdfast";
import { manualClock } from "holdfast/testing";
import { expect, test } from "vitest";
import * as z from "zod";
import { mounted, shop } from "../server/support.js";
import { eventsOf, open } from "../support/engine.js";
import { project } from "../support/project.js";

const ids = (runs) => runs.map(({ id }) => id);
const ORDER = {
  name: "order",
  inputs: { customer: "string", coupon: { type: "string", default: null } },
  labels: { customer: "${inputs.customer}", coupon: "${inputs.coupon}", tier: 2 },
  steps: { one: { value: 1 } },
};

/** `locate` gives an empty store, and `send` runs SQL on one, with `main.` before the names of tables. */
export function searchContract({ locate, send }) {
  test("a run has its user, session, labels and parent, whether it is returned, queued, read or listed", async () => {
    const engine = await open({ store: await locate() });
    const options = { user: "dana", session: "s", labels: { tier: "gold", rush: true } };
    const tags = {
      user: "dana",
      session: "s",
      labels: { customer: "a=b ü", tier: "gold", rush: "true" },
      parent: null,
    };
    const run = await engine.run(ORDER, { customer: "a=b ü" }, { ...options, id: "first" });
    expect(run).toEqual({ ...run, ...tags });
    expect([await engine.get("first"), ...(await engine.list({ labels: tags.labels }))]).toEqual([run, run]);
    expect(await engine.run(ORDER, { customer: "a=b ü" }, { ...options, detach: true })).toMatchObject(tags);

    // The fork keeps its caller's labels, and works out its workflow's again.
    const fork = await engine.fork("first", { inputs: { customer: "other" } });
    expect(fork).toEqual({ ...fork, session: null, parent: "first", labels: { ...tags.labels, customer: "other" } });
    expect(await engine.list({ user: "dana", labels: { customer: "other" } })).toEqual([fork]);
    expect(await engine.run({ steps: ORDER.steps })).toMatchObject({ user: null, session: null, parent: null });
  });

  test("a period is summed up by status, cause and time, and a cause finds its runs to list, count and resume", async () => {
    const clock = manualClock(Date.parse("2027-01-01"));
    let down = true;
    const work = async ({ seconds, fault }) => {
      await clock.advance(`${seconds}s`);
      if (fault && down) throw new ToolError(`No: ${fault}`, { code: fault });
    };
    const steps = {
      all: {
        each: [1],
        steps: { work: { call: "work", with: { seconds: "${inputs.seconds}", fault: "${inputs.fault}" } } },
      },
    };
    const job = { inputs: { seconds: "number", fault: { type: "string", default: "" } }, steps };
    const store = await locate();
    const server = await mounted(
      { ...shop(), "workflows/job.yaml": job },
      { store, clock, tools: { work }, handler: { work: false } },
    );
    const { engine } = server;
    await engine.run("job", { seconds: 9, fault: "declined" }, { id: "before" });
    await clock.advance("3591s");
    for (const seconds of [1, 2, 30]) await engine.run("job", { seconds }, { id: `ok${seconds}` });
    await clock.advance("1h");
    for (const [id, fault] of Object.entries({ a: "declined", b: "busy", c: "declined" }))
      await engine.run("job", { seconds: 1, fault }, { id, user: id === "c" ? "rita" : "dana" });

    const path = "/v1/overview?since=2027-01-01T01:00:00Z&bucket=1h";
    const { body } = await server.get(path);
    expect(body).toMatchObject({
      whole: true,
      runs: { completed: 3, failed: 3, waiting: 0 },
      duration: { median: 2000, p95: 30_000, longest: 30_000 },
      buckets: [
        { until: "2027-01-01T02:00:00.000Z", runs: { completed: 3, failed: 0 } },
        { runs: { completed: 0, failed: 3 }, duration: null },
      ],
      workflows: [{ workflow: "job", runs: { completed: 3, failed: 3 } }],
      causes: [
        { cause: "declined@all/work", count: 2, message: expect.stringContaining("No: declined") },
        { cause: "busy@all/work", count: 1 },
      ],
    });
    expect(ids(body.slowest)).toEqual(["ok30", "ok2", "ok1"]);
    expect((await server.get(path, "rita")).body.runs).toMatchObject({ completed: 0, failed: 1 });
    expect((await server.get("/v1/overview?bucket=1s")).body.error.message).toContain("over 400 buckets");

    const cause = "declined@all/work";
    expect(ids(await engine.list({ cause }))).toEqual(["c", "a", "before"]);
    expect(ids(await engine.list({ cause: "declined", after: "c", limit: 1 }))).toEqual(["a"]);
    expect(await engine.count({ cause: "declined@all" })).toMatchObject({ failed: 0 });
    await expect(engine.list({ cause, status: "completed" })).rejects.toMatchObject({ code: "bad_usage" });
    down = false;
    expect(ids((await engine.resumeAll({ cause, user: "dana" }, { by: "kim" })).runs)).toEqual(["a"]);
    expect(await eventsOf(engine, "a")).toContainEqual(expect.objectContaining({ type: "run.resumed", by: "kim" }));
  });

  test("the runs behind each figure of the backlog are found by what they wait for", async () => {
    const root = project({ "holdfast.yaml": { tools: { crm: { throttle: { rate: "1/h" } } } } }).root;
    const engine = await open({ project: root, store: await locate(), clock: manualClock(), tools: { crm: () => 1 } });
    const hold = { steps: { go: { ask: "Go?" } } };
    for (const id of ["asked", "queued"]) await engine.run(hold, {}, { id, session: "s" });
    for (const id of ["sent", "throttled"]) await engine.run({ steps: { send: { call: "crm" } } }, {}, { id });
    await engine.run(hold, {}, { id: "due", user: "dana", detach: true });
    expect(await engine.stats()).toMatchObject({ queue: { depth: 1 }, waiting: { inQueues: 1, forPermits: 1 } });
    for (const [waitsFor, id] of Object.entries({ worker: "due", queue: "queued", throttle: "throttled" }))
      expect(ids(await engine.list({ waitsFor }))).toEqual([id]);
    expect(await engine.count({ waitsFor: "queue" })).toMatchObject({ running: 0, waiting: 1 });
    expect(await engine.list({ waitsFor: "worker", user: "kim" })).toEqual([]);
    await expect(engine.list({ waitsFor: "workers" })).rejects.toThrow('Did you mean "worker"');
  });

  test("a cause that names no step finds none of the runs that failed with that code at a step", async () => {
    const files = {
      "workflows/w.yaml": {
        inputs: { early: "number" },
        steps: { a: { value: "${1 / int(inputs.early)}" } },
        output: "${1 / (steps.a - steps.a)}",
      },
    };
    const server = await mounted({ ...shop(), ...files }, { store: await locate() });
    for (const early of [0, 1]) await server.engine.run("w", { early });
    const { causes } = (await server.get("/v1/overview")).body;
    expect(causes.map(({ cause }) => cause.replace(/^\w+/, ""))).toEqual(["@", "@a"]);
    for (const { cause } of causes) expect(await server.engine.list({ cause })).toHaveLength(1);
  });

  test("a run that completed without some items says so, and lists them once however often it wakes", async () => {
    const store = await locate();
    const inner = { odd: { if: "item % 2 == 1", fail: "Odd" }, sure: { if: "item == 2", ask: "Sure?", actions: [] } };
    const steps = { all: { each: [1, 2, 3], on_item_error: "continue", steps: inner } };
    const first = await open({ store });
    const { id, questions } = await first.run({ steps });
    await first.close();
    const engine = await open({ store });
    const run = await engine.answer(questions[0].id, { text: "yes" });
    expect(run).toMatchObject({ status: "completed", error: null, failedItems: 2 });
    expect(await engine.list()).toEqual([run]);
    expect((await eventsOf(engine, id)).filter(({ type }) => type === "items.listed")).toMatchObject([
      { path: "all", count: 3, previews: ["1", "2", "3"] },
    ]);
  });

  test("a workflow in code has labels from its parsed inputs, and keeps them when it continues", async () => {
    const engine = await open({ store: await locate() });
    const counter = workflow({
      name: "counter",
      input: z.object({ customer: z.string().toLowerCase(), n: z.int().default(0) }),
      labels: { customer: "${inputs.customer}", owner: "${run.user}" },
      run: ({ n }, flow) => (n < 2 ? flow.continue({ customer: "later", n: n + 1 }) : n),
    });
    const run = await engine.run(counter, { customer: "ACME" }, { user: "dana" });
    expect(run).toMatchObject({ output: 2, labels: { customer: "acme", owner: "dana" } });
    expect(ids(await engine.list({ labels: { customer: "acme" } }))).toEqual([run.id]);
  });

  test("the labels of a pruned run go with it, and do not pass to the run that takes its key", async () => {
    const clock = manualClock(Date.parse("2027-01-01"));
    const engine = await open({ store: await locate(), clock });
    await engine.run(ORDER, { customer: "acme" });
    await clock.advance("2d");
    await engine.prune({ olderThan: "1d" });
    await engine.run(ORDER, { customer: "other" });
    expect(await engine.list({ labels: { customer: "acme" } })).toEqual([]);
  });

  test("every filter, page and count agrees with a scan, across gaps in the keys and clocks that disagree", async () => {
    const store = await locate();
    const engine = await open({ store });
    await engine.run({ name: "seed", steps: ORDER.steps });
    await engine.prune({ olderThan: "0s" });
    let seed = 22;
    const below = (limit) => {
      seed = (seed * 48_271) % 2_147_483_647;
      return seed % limit;
    };
    const pick = (list) => list[below(list.length)];
    const skewed = (prefix) => `${prefix}${pick([0, 0, 0, 1, 1, below(40)])}`;
    const statuses = ["completed", "completed", "completed", "failed", "cancelled"];
    const all = Array.from({ length: 5000 }, (_, index) => ({
      key: 10 + 4 * index + below(4) + 50_000 * Math.floor(index / 1500),
      status: pick(statuses),
      workflow: index < 500 ? "old" : skewed("w"),
      user: skewed("u"),
      session: skewed("s"),
      labels: { a: skewed(""), b: skewed("") },
      at: 1000 * (index + (index % 900 === 1 ? below(4000) - 2000 : below(20))),
    })).reverse();
    const rows = all.map(
      ({ key, status, workflow, user, session, labels, at }) =>
        `(${key},'r${key}',1,'${status}','${workflow}','h','${user}','${session}','${JSON.stringify(labels)}',${at},0)`,
    );
    const labelRows = all.flatMap(({ key, labels }) => [`('a=${labels.a}',${key})`, `('b=${labels.b}',${key})`]);
    const columns = `key, id, epoch, status, workflow, hash, "user", session, labels, started_at, updated_at`;
    await send(
      store,
      `INSERT INTO main.runs (${columns}) VALUES ${rows}; INSERT INTO main.run_labels VALUES ${labelRows}`,
    );

    let found = 0;
    for (let trial = 0; trial < 120; trial++) {
      const { status, workflow, user, session, labels } = pick(all);
      const some = (object) => Object.fromEntries(Object.entries(object).filter(() => below(3) === 0));
      const [since, until] = [pick(all).at, pick(all).at].sort((a, b) => a - b).map((at) => new Date(at));
      const fields = some({ status, workflow, user, session });
      const filter = { ...fields, ...some({ since, until }), labels: some(labels) };
      const has = (object, wanted) => Object.entries(wanted).every(([name, value]) => object[name] === value);
      const expected = all.filter(
        (run) =>
          has(run, fields) && has(run.labels, filter.labels) && !(run.at < filter.since || run.at >= filter.until),
      );
      const skip = below(expected.length + 1);
      const page = { after: skip > 0 ? `r${expected[skip - 1].key}` : undefined, limit: pick([1, 100, 700]) };
      const wanted = expected.slice(skip, skip + page.limit).map(({ key }) => `r${key}`);
      expect(ids(await engine.list({ ...filter, ...page })), JSON.stringify([filter, page])).toEqual(wanted);
      const counts = { running: 0, waiting: 0, completed: 0, failed: 0, cancelled: 0 };
      for (const { status } of expected) counts[status]++;
      expect(await engine.count(filter), JSON.stringify(filter)).toEqual(counts);
      found += wanted.length;
    }
    expect(found).toBeGreaterThan(5000);
  });

  test("a backlog of any size is paged and counted as a scan finds it, with other filters too", async () => {
    const store = await locate();
    const engine = await open({ store });
    await engine.run({ name: "seed", steps: ORDER.steps });
    await engine.prune({ olderThan: "0s" });
    // Over 2,000 wait for a worker, over 400 for a throttle, and fewer in a queue. Each is found in another way.
    const all = Array.from({ length: 6000 }, (_, index) => ({
      key: 10 + index,
      status: index % 7 === 0 ? "completed" : index % 3 === 0 ? "running" : "waiting",
      user: `u${index % 4}`,
      label: index % 5,
      kind: index % 2 === 0 ? "worker" : index < 3000 && index % 11 > 1 ? "throttle" : index % 13 ? "" : "queue",
    })).reverse();
    const waiting = (wanted) => all.filter(({ status, kind }) => status !== "completed" && kind === wanted);
    const wakeAt = ({ status, kind }) => (status === "completed" ? null : kind === "worker" ? 5 : 2 ** 45);
    const rows = all.map(
      (run) => `(${run.key},'r${run.key}',1,'${run.status}','w','h','${run.user}',0,0,${wakeAt(run)},'[]')`,
    );
    const calls = waiting("throttle").flatMap(({ key }) =>
      [1, 2].slice(key % 4 > 1).map((n) => `('${key}/${n}','crm','r${key}',${key},0)`),
    );
    await send(
      store,
      `INSERT INTO main.runs (key, id, epoch, status, workflow, hash, "user", started_at, updated_at, wake_at, locks) VALUES ${rows};
       INSERT INTO main.run_labels VALUES ${all.map(({ key, label }) => `('a=${label}',${key})`)};
       INSERT INTO main.locks VALUES ${waiting("queue").map(({ key }) => `(${key},0,'queue',2,0,1)`)};
       INSERT INTO main.throttles VALUES ('crm','1','crm','{}',0,${2 ** 45});
       INSERT INTO main.throttle_waiters (call, name, run, ticket, tokens) VALUES ${calls}`,
    );
    const others = [
      [{}, () => true],
      [{ status: "running" }, ({ status }) => status === "running"],
      [{ labels: { a: 2 } }, ({ label }) => label === 2],
      [{ user: "u1", labels: { a: 3 } }, ({ user, label }) => user === "u1" && label === 3],
      [{ status: "completed" }, () => false],
    ];
    for (const waitsFor of ["worker", "queue", "throttle"])
      for (const [other, matches] of others) {
        const [filter, expected] = [{ waitsFor, ...other }, waiting(waitsFor).filter(matches)];
        const wanted = expected.map(({ key }) => `r${key}`);
        const first = ids(await engine.list({ ...filter, limit: 30 }));
        const rest = first.length > 0 ? ids(await engine.list({ ...filter, after: first.at(-1), limit: 3000 })) : [];
        expect([...first, ...rest], JSON.stringify(filter)).toEqual(wanted);
        const count = (wanted) => expected.filter(({ status }) => status === wanted).length;
        expect(await engine.count(filter)).toMatchObject({
          running: count("running"),
          waiting: count("waiting"),
          completed: 0,
        });
      }
    const queued = waiting("queue").map(({ status }, index, { length }) =>
      status === "waiting" ? length - index : undefined,
    );
    expect((await engine.list({ waitsFor: "queue", limit: 400 })).map(({ waitingFor }) => waitingFor?.place)).toEqual(
      queued,
    );
  });

  test("the command and the API label, find and count alike", async () => {
    const store = await locate();
    const here = project({ ...shop(), "workflows/order.yaml": ORDER }, { HOLDFAST_DATABASE_URL: store });
    const { get, post } = await mounted(here, { store });
    await here.json("run", "order", "-i", "customer=acme", "--label", "via=cli", "--user", "dana", "--id", "a");
    const body = { inputs: { customer: "acme" }, labels: { via: "api" }, user: "erik", session: "s", id: "b" };
    await post("/v1/workflows/order/runs?wait=true", body);
    await post("/v1/workflows/refund/runs?wait=true", { inputs: { amount: 30_000 }, id: "c" });
    const cases = [
      ["label=customer=acme", ["b", "a"]],
      ["label=customer=acme&label=via=cli", ["a"]],
      ["user=erik&session=s", ["b"]],
      ["since=1h&status=waiting", ["c"]],
      ["until=2020-01-01", []],
    ];
    for (const [query, expected] of cases) {
      const { json } = await here.json("runs", ...query.split("&").map((part) => `--${part}`));
      expect([ids(json), json]).toEqual([expected, (await get(`/v1/runs?${query}`)).body]);
    }
    const counts = { running: 0, waiting: 0, completed: 2, failed: 0, cancelled: 0 };
    expect((await here.json("runs", "--count", "--label", "customer=acme")).json).toEqual(counts);
    expect((await get("/v1/run-counts")).body).toEqual({ ...counts, waiting: 1 });
  });
}
