import { DatabaseSync } from "@photostructure/sqlite";
import { ToolError, tool, workflow } from "holdfast";
import { manualClock, testEngine } from "holdfast/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { eventsOf, latch, open } from "../support/engine.js";
import { eventually, project } from "../support/project.js";
import { vendor } from "../support/vendor.js";
import { limitedApi, range } from "./support.js";

const CALL = { steps: { call: { call: "crm" } } };
const statusesOf = (runs) => runs.map(({ status }) => status);
const typesOf = async (engine, id) => (await eventsOf(engine, id)).map(({ type }) => type);

/** An engine whose tool `crm` has this throttle in holdfast.yaml, on a clock that stands still. */
async function throttled(throttle, { entry, tools, ...options } = {}) {
  const calls = [];
  const clock = manualClock();
  const { root } = project({ "holdfast.yaml": { tools: { crm: { throttle, ...entry } } } });
  const crm = (args) => calls.push(args);
  return { calls, clock, root, engine: await open({ project: root, clock, tools: { crm, ...tools }, ...options }) };
}

describe("a call that waits for a permit", () => {
  test("does not use up its timeout", async () => {
    const { engine, clock } = await throttled({ rate: "1/h" });
    const definition = { steps: { call: { call: "crm", timeout: "5s" } } };
    await engine.run(definition);
    const { id, status } = await engine.run(definition);
    await clock.advance("1h");
    expect([status, (await engine.resume(id)).status]).toEqual(["waiting", "completed"]);
  });

  test("does not use up a block's timeout, nor one in code, while it waits in memory", async () => {
    const { root } = project({ "holdfast.yaml": { tools: { crm: { throttle: { concurrency: 1 } } } } });
    const [first, clock] = [latch(), manualClock()];
    const engine = await open({ project: root, clock, tools: { crm: () => first, busy: () => first } });
    const holder = await engine.start(CALL);
    // The other step keeps each run in memory.
    const block = { steps: { busy: { call: "busy" }, timed: { timeout: "5s", ...CALL } } };
    const run = (_, flow) =>
      Promise.all([flow.call("busy", "busy", {}), flow.call("timed", "crm", {}, { timeout: "5s" })]);
    const runs = [await engine.start(block), await engine.start(workflow({ name: "code", run }))];
    for (const { id } of runs) await eventually(async () => (await typesOf(engine, id)).includes("throttle.queued"));
    await clock.advance("1m");
    first.open();
    for (const { id } of [holder, ...runs])
      expect(
        await eventually(() => engine.resume(id, { failed: false }).then((run) => run.status !== "waiting" && run)),
      ).toMatchObject({ error: null });
  });

  test("gives up its slot of an each, so other items go on", async () => {
    const others = [];
    const { engine, calls } = await throttled({ rate: "1/h" }, { tools: { other: ({ n }) => others.push(n) } });
    const steps = {
      crm: { if: "item < 4", call: "crm" },
      other: { if: "item >= 4", call: "other", with: { n: "${item}" } },
    };
    const run = await engine.run({ steps: { all: { each: range(7), concurrency: 2, steps } } });
    expect([run.status, calls.length, others]).toEqual(["waiting", 1, [4, 5, 6]]);
  });

  test("gets its approval first, and is asked about again if that grows too old in the line", async () => {
    const { engine, clock, calls } = await throttled({ rate: "1/h" }, { entry: { wait: { answer_ttl: "10m" } } });
    const [first, second] = [await engine.run(CALL), await engine.run(CALL)];
    // The one that is approved first gets the permit: an unapproved call has no place in the line.
    expect((await engine.answer(second.questions[0].id, { action: "approve" })).status).toBe("completed");
    await engine.answer(first.questions[0].id, { action: "approve" });
    await clock.advance("1h");
    const { questions } = await engine.resume(first.id);
    expect([calls.length, questions[0].reason]).toEqual([1, expect.stringMatching(/too old/)]);
    // The permit that it did not use is not spent.
    expect((await engine.answer(questions[0].id, { action: "approve" })).status).toBe("completed");
  });

  test("is not woken while it is far from the front, and keeps its place when the run is replayed", async () => {
    const store = project().path("runs.db");
    const { engine, clock, calls, root } = await throttled({ rate: "1/h" }, { store });
    const definition = { inputs: { n: "number" }, steps: { call: { call: "crm", with: { n: "${inputs.n}" } } } };
    await Promise.all(range(300).map((n) => engine.run(definition, { n }, { id: `r${n}` })));
    await engine.close();
    const worker = await open({ project: root, store, clock, tools: { crm: (args) => calls.push(args) } });
    void worker.work();
    for (const n of [1, 2, 3]) {
      await eventually(async () => (await worker.get(`r${n}`)).status === "waiting");
      await clock.advance("1h");
      await eventually(async () => (await worker.get(`r${n}`)).status === "completed");
    }
    expect(calls.map(({ n }) => n)).toEqual([0, 1, 2, 3]);
    const database = new DatabaseSync(store);
    onTestFinished(() => database.close());
    expect(database.prepare("SELECT count(*) AS n FROM runs WHERE epoch > 1").get().n).toBeLessThanOrEqual(4);
  });

  test("leaves the line when another step fails its run", async () => {
    const { engine, clock } = await throttled(
      { rate: "1/h" },
      { tools: { boom: () => Promise.reject(new Error("no")) } },
    );
    await engine.run(CALL);
    const failed = await engine.run({ steps: { call: { call: "crm" }, boom: { call: "boom" } } });
    const { id } = await engine.run(CALL);
    await clock.advance("1h");
    expect([failed.status, (await engine.resume(id)).status]).toEqual(["failed", "completed"]);
  });
});

test("`show` gives the throttle of a run that has a question too", async () => {
  const here = project({
    "holdfast.yaml": { tools: { crm: { throttle: { rate: "1/h" } } } },
    "tools.mjs": "export const crm = () => 1;",
    "workflows/w.yaml": { steps: { ...CALL.steps, ok: { ask: "Go?" } } },
  });
  for (const id of ["first", "second"]) await here.holdfast("run", "w", "--id", id);
  expect((await here.holdfast("show", "second")).stdout).toMatch(/Go\?.*the throttle "crm". It is at place 1/s);
});

test("each generation of an endless run joins the line at its back", async () => {
  const { engine, clock, calls } = await throttled({ rate: "1/h" });
  const next = { after: "call", if: "inputs.n < 2", continue: { with: { n: "${inputs.n + 1}" } } };
  const endless = { inputs: { n: "integer", id: "string" }, steps: { call: { call: "crm", with: "${inputs}" }, next } };
  for (const id of ["a", "b"]) await engine.run(endless, { id, n: 0 }, { id });
  for (const _ of range(5)) {
    await clock.advance("1h");
    for (const id of ["a", "b"]) await engine.resume(id);
  }
  expect(calls.map(({ id, n }) => id + n)).toEqual(["a0", "a1", "b0", "a2", "b1", "b2"]);
});

test("an endless run does not forget a detached call that waits for its permit", async () => {
  const { engine, clock, calls } = await throttled({ rate: "1/h" });
  await engine.run(CALL);
  const steps = {
    call: { call: "crm", wait: { detach: true } },
    ok: { ask: "Again?" },
    next: { after: "ok.approve", if: "run.generation == 0", continue: {} },
  };
  const { id, questions } = await engine.run({ steps });
  for (const question of questions.toSorted((a, b) => a.path.localeCompare(b.path)))
    await engine.answer(question.id, { action: "approve" });
  expect(await engine.get(id)).toMatchObject({ questions: [], waitingFor: { type: "throttle" } });
  await clock.advance("1h");
  expect([(await engine.resume(id)).questions.length, calls.length]).toEqual([2, 2]);
});

test("a run whose items pass the turn to each other does not park between them", async () => {
  const { root } = project({ "holdfast.yaml": { tools: { crm: { throttle: { concurrency: 50 } } } } });
  // With this clock the run parks whenever it can.
  const engine = await open({ project: root, clock: manualClock(), tools: { crm: () => 1 } });
  const { output } = await engine.run({ steps: { all: { each: range(500), concurrency: 200, ...CALL } } });
  expect(output).toHaveLength(500);
});

test("a caller is not kept waiting for a turn that is an hour off", async () => {
  const { root } = project({ "holdfast.yaml": { tools: { crm: { throttle: { rate: "100/h" } } } } });
  const engine = await open({ project: root, tools: { crm: () => 1 } });
  const runs = await Promise.all(range(300).map(() => engine.run(CALL)));
  expect(runs.map(({ status, waitingFor }) => waitingFor?.place ?? status)).toEqual(
    range(300).map((n) => (n < 100 ? "completed" : n - 99)),
  );
  expect((await engine.run(CALL)).waitingFor).toEqual({ type: "throttle", key: "crm", place: 201 });
});

test("a permit comes back when the commit of its call's start fails, and the run is dropped", async () => {
  const store = project().path("runs.db");
  const { engine } = await throttled({ concurrency: 1 }, { store });
  await engine.run(CALL);
  const database = new DatabaseSync(store);
  onTestFinished(() => database.close());
  database.exec(`CREATE TRIGGER refuse BEFORE INSERT ON journal WHEN new.entries LIKE '%[1,%'
    BEGIN SELECT raise(ABORT, 'no room'); END`);
  await engine.run(CALL).catch(() => {});
  database.exec("DROP TRIGGER refuse");
  const { id } = await engine.run(CALL);
  await eventually(async () => (await engine.resume(id)).status === "completed", 10_000);
});

test("a workflow in code waits for the same permits as one in YAML", async () => {
  const { engine, clock } = await throttled({ rate: "1/h" });
  await engine.run(CALL);
  const own = tool({ throttle: { rate: "1/h" }, run: () => "own" });
  const flows = {
    named: (flow) => flow.call("call", "crm", {}),
    given: async (flow) => [await flow.call("first", own, {}), await flow.call("second", own, {})],
  };
  const runs = [];
  for (const [name, run] of Object.entries(flows))
    runs.push(await engine.run(workflow({ name, run: (_, flow) => run(flow) })));
  expect(statusesOf(runs)).toEqual(["waiting", "waiting"]);
  await clock.advance("1h");
  expect(statusesOf(await Promise.all(runs.map(({ id }) => engine.resume(id))))).toEqual(["completed", "completed"]);
});

test("a call that is cut off gives its permit back, though its code never returns", async () => {
  const { root } = project({ "holdfast.yaml": { tools: { crm: { throttle: { concurrency: 1 } } } } });
  const engine = await open({ project: root, tools: { crm: ({ hang }) => hang && new Promise(() => {}) } });
  const call = (hang) =>
    engine.run({ steps: { call: { call: "crm", with: { hang }, timeout: hang ? "50ms" : "1m" } } });
  expect(statusesOf(await Promise.all([call(true), call(false)]))).toEqual(["failed", "completed"]);
});

test.each([
  ["a function", ({ account }) => account],
  ["an expression", "${args.account}"],
])("a tool declares its own throttle, with %s as its key, and a key may be any text", async (_, key) => {
  const crm = tool({ throttle: { rate: "1/h", key }, run: () => "ok" });
  const engine = await open({ clock: manualClock(), tools: { crm } });
  const definition = {
    inputs: { account: "string" },
    steps: { call: { call: "crm", with: { account: "${inputs.account}" } } },
  };
  const long = "x".repeat(100_000);
  const accounts = ["a", "", "__proto__", "\0'\n\ud83d", `${long}1`, `${long}2`];
  const call = () => Promise.all(accounts.map((account) => engine.run(definition, { account })));
  expect(statusesOf(await call())).toEqual(accounts.map(() => "completed"));
  expect(statusesOf(await call())).toEqual(accounts.map(() => "waiting"));
});

test("an agent's calls share the throttle with steps, and its model is told of a key that cannot be worked out", async () => {
  const server = await vendor([
    { calls: [{ name: "crm" }] },
    { calls: [{ name: "crm", args: { account: "a" } }] },
    "Done",
  ]);
  const crm = tool({ description: "Looks up.", input: { type: "object" }, run: () => "ok" });
  const settings = { tools: { crm: { throttle: { rate: "1/h", key: "${args.account}" } } } };
  const clock = manualClock();
  const engine = await server.open({ model: "openai/gpt-4.1", clock, tools: { crm } }, { "holdfast.yaml": settings });
  await engine.run({ steps: { call: { call: "crm", with: { account: "a" } } } });
  const { id, status } = await engine.run({ steps: { agent: { prompt: "Look", tools: ["crm"] } } });
  expect([status, JSON.stringify(server.requests[1].last)]).toEqual([
    "waiting",
    expect.stringMatching(/has no .*account/),
  ]);
  await clock.advance("1h");
  expect((await engine.resume(id)).output).toBe("Done");
});

test("a fork's reused calls and a test's calls take no permit", async () => {
  const { engine, calls, root } = await throttled({ rate: "1/h" });
  const { id } = await engine.run({ steps: { call: { call: "crm" }, last: { after: "call", value: 1 } } });
  expect([(await engine.fork(id, { from: "last" })).status, calls.length]).toEqual(["completed", 1]);
  const tested = await testEngine({ project: root, tools: { crm: () => 1 } });
  onTestFinished(() => tested.close());
  expect(statusesOf([await tested.run(CALL), await tested.run(CALL)])).toEqual(["completed", "completed"]);
});

test("prune forgets the keys that are no longer in use", async () => {
  const store = project().path("runs.db");
  const { engine, clock } = await throttled({ rate: "1/h", key: "${run.id}" }, { store });
  await Promise.all(range(250).map(() => engine.run(CALL)));
  const database = new DatabaseSync(store);
  onTestFinished(() => database.close());
  const count = () => database.prepare("SELECT count(*) AS n FROM throttles").get().n;
  expect(count()).toBe(250);
  await clock.advance("2h");
  await engine.prune({ olderThan: "1d" });
  expect(count()).toBe(0);
});

describe("a 429 with Retry-After", () => {
  const refuse = (wait) => (_request, response) => response.status(429).set("retry-after", wait).end();
  const calling = (url) => ({ steps: { call: { call: "http", with: { url, method: "POST", body: {} } } } });

  test("takes 30 writes through an API that allows five a second, each exactly once", async () => {
    const api = await limitedApi(5, 1000);
    const engine = await open();
    const runs = await Promise.all(range(30).map((n) => engine.run(calling(`${api.url}/${n}`))));
    expect(statusesOf(runs)).toEqual(range(30).map(() => "completed"));
    expect(api.served.map(({ path }) => path).toSorted()).toEqual(
      range(30)
        .map((n) => `/${n}`)
        .toSorted(),
    );
  });

  test.each([
    ["asks for more than five minutes", "301", 1],
    ["comes four times to a call that is alone", "0", 4],
  ])("fails the call if it %s", async (_, wait, requests) => {
    const api = await limitedApi(100, 1000, refuse(wait));
    const { error } = await (await open()).run(calling(api.url));
    expect([error.code, error.retryAfter, api.arrivals.length]).toEqual(["http_status", wait * 1000, requests]);
  });

  test("fails a whole backlog once everything has been refused for five minutes", async () => {
    const api = await limitedApi(1000, 1000, refuse("60"));
    const clock = manualClock();
    const engine = await open({ clock });
    void engine.work();
    await Promise.all(range(8).map(() => engine.run(calling(api.url))));
    const start = clock.now();
    await eventually(async () => {
      await clock.advance("2s");
      return (await engine.list({ status: "failed" })).length === 8;
    });
    expect(clock.now() - start).toBeGreaterThanOrEqual(240_000);
    // Each call is sent at its start and at its end, and a few are sent to try the API meanwhile.
    expect(api.arrivals.length).toBeLessThan(4 * 8);
  });

  test("does not repeat a write that was accepted before the redirect that met it", async () => {
    const api = await limitedApi(1, 2000, (_request, response) => response.redirect(303, "/result"));
    const { error } = await (await open()).run(calling(api.url));
    expect([error.code, api.arrivals.map(({ path }) => path)]).toEqual(["http_status", ["/", "/result"]]);
  });

  test("is reported by user code as rate_limited, and any other retryAfter pauses nothing", async () => {
    const codes = ["not_ready", undefined, "rate_limited"];
    const crm = () => {
      const code = codes.shift();
      if (code) throw new ToolError("Later", { code, retryAfter: "2m" });
    };
    const clock = manualClock();
    const engine = await open({ clock, tools: { crm } });
    const runs = [];
    for (const _ of range(4)) runs.push(await engine.run(CALL));
    expect(statusesOf(runs)).toEqual(["failed", "completed", "waiting", "waiting"]);
    await clock.advance("2m");
    expect((await engine.resume(runs[2].id)).status).toBe("completed");
    expect((await typesOf(engine, runs[2].id)).filter((type) => type.startsWith("tool."))).toEqual(
      ["started", "abandoned", "started", "finished"].map((phase) => `tool.${phase}`),
    );
  });
});

describe("a provider", () => {
  const [FIRST, SECOND] = ["anthropic/claude-sonnet-4-5", "openai/gpt-4.1"];
  const ask = (keys) => ({ steps: { ask: { prompt: "Hello", agent: "a" } }, agents: { a: { model: FIRST, ...keys } } });
  const limited = (seconds) => ({ status: 429, message: "Slow down", headers: { "retry-after": String(seconds) } });
  const modelsOf = ({ requests }) => requests.map(({ body }) => body.model.split("-")[0]);

  async function provided(replies, providers = {}, clock = manualClock()) {
    const server = await vendor(replies);
    return { server, clock, engine: await server.open({ clock }, { "holdfast.yaml": { providers } }) };
  }

  test("counts a retry inside a call against its rate, and not against the step's timeout", async () => {
    const replies = [{ status: 503, message: "Busy", headers: { "retry-after-ms": "1" } }, "Hi"];
    const { server, engine, clock } = await provided(replies, { anthropic: { throttle: { rate: "1/h" } } });
    const definition = ask();
    definition.steps.ask.timeout = "5s";
    const run = engine.run(definition, {}, { id: "r" });
    await eventually(
      async () => server.requests.length > 0 && (await typesOf(engine, "r")).includes("throttle.queued"),
    );
    await clock.advance("59m");
    expect(server.requests.length).toBe(1);
    await clock.advance("1m");
    expect([(await run).output, server.requests.length]).toEqual(["Hi", 2]);
  });

  test("counts a fallback against its own provider's rate, and the run parks for that", async () => {
    const replies = ({ body }) => (body.model.startsWith("gpt") ? "Hi" : { status: 500, message: "Down" });
    const providers = { anthropic: { retries: 0 }, openai: { throttle: { rate: "1/h" } } };
    const { server, engine, clock } = await provided(replies, providers);
    const runs = [await engine.run(ask({ fallback: [SECOND] })), await engine.run(ask({ fallback: [SECOND] }))];
    expect(statusesOf(runs)).toEqual(["completed", "waiting"]);
    await clock.advance("1h");
    expect((await engine.resume(runs[1].id)).output).toBe("Hi");
    expect(modelsOf(server)).toEqual(["claude", "gpt", "claude", "gpt"]);
  });

  test("that is paused is passed over for the fallback, and is used again afterwards", async () => {
    const { server, engine, clock } = await provided([limited(120), "Hi"]);
    const definition = ask({ fallback: [SECOND] });
    expect(statusesOf([await engine.run(definition), await engine.run(definition)])).toEqual([
      "completed",
      "completed",
    ]);
    await clock.advance("2m");
    await engine.run(definition);
    expect(modelsOf(server)).toEqual(["claude", "gpt", "gpt", "claude"]);
  });

  test.each([
    ["paused too", limited(200)],
    ["out of credit", { status: 402, message: "Pay" }],
  ])("that is paused is waited for if its fallback is %s", async (_, refusal) => {
    const { server, engine, clock } = await provided([limited(120), refusal, "Hi"]);
    const { id, status } = await engine.run(ask({ fallback: [SECOND] }));
    await clock.advance("2m");
    expect([status, (await engine.resume(id)).output]).toEqual(["waiting", "Hi"]);
    expect(modelsOf(server)).toEqual(["claude", "gpt", "claude"]);
  });

  test.each([
    [FIRST, "what it used, without its cache's reads", 10],
    [SECOND, "max_tokens, as OpenAI does", 2],
  ])("counts for %s %s", async (model, _, fitting) => {
    const usage = { input: 500, output: 40, cacheRead: model === FIRST ? 440 : 0 };
    const throttle = { tokens: model === FIRST ? "1000/h" : "1700/h" };
    const { engine } = await provided([{ text: "Hi", usage }], { anthropic: { throttle }, openai: { throttle } });
    let completed = 0;
    while ((await engine.run(ask({ model, max_tokens: 300 }))).status === "completed") completed++;
    expect(completed).toBe(fitting);
  });

  test("limits each user apart by its key", async () => {
    const { engine } = await provided(["Hi"], { anthropic: { throttle: { rate: "1/h", key: "${run.user}" } } });
    const runs = [];
    for (const user of ["ann", "bob", "ann"]) runs.push(await engine.run(ask(), {}, { user }));
    expect(runs.map(({ output, waitingFor }) => output ?? waitingFor.key)).toEqual(["Hi", "Hi", "anthropic:ann"]);
  });

  test("sets more aside once it has counted more input than was estimated", async () => {
    const reply = latch();
    const counted = { text: "Hi", usage: { input: 300, output: 10 } };
    const replies = () => (server.requests.length > 1 ? reply : counted);
    const { server, engine } = await provided(replies, { openai: { throttle: { tokens: "1000/h" } } });
    const send = () => engine.run(ask({ model: SECOND, max_tokens: 10 }));
    await send();
    const runs = range(5).map(send);
    await eventually(async () => server.requests.length + (await engine.list({ status: "waiting" })).length === 6);
    reply.open(counted);
    await Promise.all(runs);
    expect(server.requests.length).toBe(3);
  });

  test("sets tokens aside while a call is in flight, and limits each model apart by its key", async () => {
    const reply = latch();
    const throttle = { tokens: "1000/h", key: "${model}" };
    const { server, engine } = await provided(() => reply, { openai: { throttle } });
    const models = [SECOND, SECOND, "openai/gpt-4.1-mini"];
    const runs = models.map((model) => engine.run(ask({ model, max_tokens: 600 })));
    await eventually(
      async () => server.requests.length === 2 && (await engine.list({ status: "waiting" })).length === 1,
    );
    reply.open("Hi");
    expect(statusesOf(await Promise.all(runs)).toSorted()).toEqual(["completed", "completed", "waiting"]);
  });
});

test.each([
  [{ rate: "5" }, "4:13", /5\/s, 50\/m or 100\/10s/],
  [{ rate: "0/s" }, "4:13", /not "0\/s"/],
  [{ rate: "5/month" }, "4:13", /not "5\/month"/],
  [{ concurrency: 0 }, "4:20", /concurrency/],
  [{ tokens: "5/s" }, "4:7", /tokens/],
  [{ key: "${args.account}" }, "3:5", /limits nothing/],
  [{ key: "args.account", rate: "5/s" }, "4:12", /same for every call/],
  [{ key: "${inputs.account}", rate: "5/s" }, "4:12", /only args and run/],
  [{ key: "${args.}", rate: "5/s" }, "4:12", /not a valid expression/],
  [{ key: "${args.acount}", rate: "5/s" }, "4:12", /no argument "acount"[\s\S]*"account"/],
])("the checker refuses the throttle %j, and says where", async (throttle, place, message) => {
  const keys = Object.entries(throttle).map(([key, value]) => `      ${key}: ${JSON.stringify(value)}\n`);
  const endpoint = "    url: http://127.0.0.1:1/\n    input: { type: object, properties: { account: {} } }\n";
  const here = project({
    "holdfast.yaml": `tools:\n  crm:\n    throttle:\n${keys.join("")}${endpoint}`,
    "workflows/w.yaml": CALL,
  });
  const { code, stdout, stderr } = await here.holdfast("check");
  expect(code).not.toBe(0);
  expect(stdout + stderr).toContain(`holdfast.yaml:${place}`);
  expect(stdout + stderr).toMatch(message);
});

test.each([
  ["providers", "openai", "{ tokens: 400k/m }", /:3:25 .*not "400k\/m"/],
  ["providers", "openai", '{ rate: 5/s, key: "${args.x}" }', /:3:33 .*only model and run/s],
  ["providers", "opnai", "{ rate: 5/s }", /:2:3 .*Did you mean "openai"/s],
  ["mcp", "files", "{ rate: 5 }\n    command: files", /:3:23 .*such as 5\/s/],
])("the checker refuses under %s.%s the throttle %j, and says where", async (section, name, throttle, message) => {
  const here = project({ "holdfast.yaml": `${section}:\n  ${name}:\n    throttle: ${throttle}\n` });
  const { code, stdout, stderr } = await here.holdfast("check");
  expect([code, stdout + stderr]).toEqual([2, expect.stringMatching(message)]);
});
