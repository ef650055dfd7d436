import { once } from "node:events";
import { cpSync, readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { HoldfastError, ToolError, tool } from "holdfast";
import { manualClock } from "holdfast/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { eventsOf, open } from "../support/engine.js";
import { linkPackages } from "../support/global.js";
import { eventually, project, REPOSITORY } from "../support/project.js";
import { bench } from "./support.js";

const AT_ONCE = { times: 3, delay: "0s" };
const HOUR = 3_600_000;

/** A function that throws what `make` gives, and counts its calls. */
function throwing(make) {
  const pay = async () => {
    pay.calls++;
    throw await make();
  };
  return Object.assign(pay, { calls: 0 });
}

/** A service that gives each `[status, headers]` in turn, and then 200. */
async function service(...replies) {
  const received = [];
  const server = createServer((request, response) => {
    const [status, headers] = replies[received.push(request.url) - 1] ?? [200];
    response.writeHead(status, headers).end();
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, received };
}

describe("ToolError", () => {
  test("a permanent one is tried once, and keeps its code in the run, its events and its calls", async () => {
    const pay = throwing(() => new ToolError("Card declined", { code: "declined", permanent: true }));
    const { engine } = await bench({}, { tools: { pay } });
    const run = await engine.run({
      steps: { all: { retry: AT_ONCE, steps: { pay: { call: "pay", retry: AT_ONCE } } } },
    });
    const error = { code: "declined", message: "Card declined", path: "all/pay" };
    expect([run.error, pay.calls]).toEqual([error, 1]);
    const failures = (await eventsOf(engine, run.id)).filter(({ type }) => type.endsWith(".failed"));
    expect(failures.map((event) => event.error)).toEqual([error, error, error, error]);
    expect(await engine.inspect(run.id, "all/pay")).toMatchObject([{ error }]);
  });

  test("any other is retried, and a workflow branches on its code", async () => {
    const pay = throwing(() => new ToolError("Busy", { code: "busy" }));
    const { engine } = await bench({}, { tools: { pay } });
    const run = await engine.run(
      parse(`
      steps:
        one: { call: pay, retry: { times: 2, delay: 0s }, on_error: continue }
        many: { each: [1], on_item_error: continue, steps: { pay: { call: pay } } }
      output: ["\${errors.one.code}", "\${errors.many.items[0].code}"]`),
    );
    expect([run.output, pay.calls]).toEqual([["busy", "busy"], 4]);
  });

  test("a model is told the code, and no secret in it", async () => {
    const pay = tool({
      run(_args, ctx) {
        throw new ToolError("No", { code: `declined_${ctx.secret("TOKEN")}` });
      },
    });
    const { agent, error } = await bench({}, { tools: { pay }, secrets: { TOKEN: "planted-token" } });
    const told = [(await agent(["pay"], ["pay", {}])).output, (await error("pay")).code];
    for (const text of told) expect(text).toMatch(/declined_(?!planted)/);
  });

  test.each([
    "expired",
    "cancelled",
    "halted",
    "rejected",
    "timeout",
    "unknown_outcome",
    "limit_daily",
    "store_failed",
  ])("the code %s does not pass for the engine's own", async (code) => {
    for (const make of [() => new ToolError("No", { code }), () => new HoldfastError(code, "No")]) {
      const { engine } = await bench({}, { tools: { pay: throwing(make) } });
      const run = await engine.run(
        parse(`
          steps:
            pay: { call: pay, wait: { when: "false", timeout: 1d } }
            late: { after: pay.expired, value: Nobody answered }`),
      );
      expect([run.status, run.error.code]).toEqual(["failed", `tool_${code}`]);
    }
  });

  test("one from another copy of the package is known", async () => {
    const here = project({
      "tools.js": `
        import { ToolError } from "./copy/dist/index.js";
        export function pay() { throw new ToolError("No", { code: "declined", permanent: true }); }`,
      "workflows/w.yaml": "steps: { pay: { call: pay, retry: { times: 1, delay: 1d } } }",
    });
    for (const name of ["dist", "package.json"])
      cpSync(join(REPOSITORY, name), here.path(`copy/${name}`), { recursive: true });
    linkPackages(here.path("copy"), Object.keys(JSON.parse(here.read("copy/package.json")).dependencies));
    expect((await here.json("run", "w")).json).toMatchObject({ status: "failed", error: { code: "declined" } });
  });

  test("after a write that was accepted it keeps its code, and the write is not repeated unasked", async () => {
    const bank = await service();
    const pay = throwing(async () => {
      await fetch(bank.url, { method: "POST" });
      return new ToolError("No address", { code: "no_address" });
    });
    const { call, engine } = await bench({}, { tools: { pay } });
    const run = await call("pay");
    expect(run.error.code).toBe("no_address");
    expect((await engine.resume(run.id)).questions).toMatchObject([{ kind: "unknown-outcome" }]);
    expect(bank.received).toHaveLength(1);
  });

  test("a recorded case replays a permanent one without a retry", async () => {
    const here = project({
      "tools.js": `
        import { ToolError } from "holdfast";
        export function pay() { throw new ToolError("No", { code: "declined", permanent: true }); }`,
      "workflows/w.yaml": "steps: { pay: { call: pay, retry: { times: 1, delay: 1d } } }",
    });
    await here.holdfast("run", "w", "--id", "r");
    expect((await here.holdfast("test", "--record", "r")).code).toBe(0);
    expect((await here.holdfast("test")).stdout).toContain("1 passed");
  });

  test("it cannot hide a lost reply", async () => {
    const bank = await service([504]);
    const pay = throwing(async () => {
      await fetch(bank.url, { method: "POST" });
      return new ToolError("Declined", { code: "declined", permanent: true });
    });
    expect((await (await bench({}, { tools: { pay } })).error("pay")).code).toBe("unknown_outcome");
  });
});

describe("retry", () => {
  /** The waits that one step sets before its attempts. */
  async function waitsOf(step, options, files) {
    const clock = manualClock();
    const engine = await open({ ...options, clock, project: project(files).root });
    let run = await engine.run({ steps: { it: step } });
    while (run.status === "waiting") {
      await clock.advance("30d");
      run = await engine.resume(run.id, { failed: false });
    }
    const timers = (await eventsOf(engine, run.id)).filter(({ type }) => type === "timer.set");
    return timers.map(({ until, at }) => (until - Date.parse(at)) / HOUR);
  }
  const failing = (retryAfter) => ({ tools: { pay: throwing(() => new ToolError("Busy", { retryAfter })) } });

  test("no wait grows past max_delay", async () => {
    const retry = { times: 5, delay: "1h", backoff: 3, max_delay: "10h" };
    expect(await waitsOf({ call: "pay", retry }, failing())).toEqual([1, 3, 9, 10, 10]);
  });

  test("jitter spreads the waits below their length, and above one that a service asked for", async () => {
    const retry = { times: 20, delay: "4h", backoff: 1, jitter: 0.25 };
    for (const [asked, least, most] of [
      [undefined, 3, 4],
      ["6h", 6, 7],
    ]) {
      const waits = await waitsOf({ call: "pay", retry }, failing(asked));
      expect(new Set(waits).size).toBeGreaterThan(10);
      expect(waits.filter((wait) => wait < least || wait > most)).toEqual([]);
    }
  });

  test.each([
    ["5h", 5],
    [5 * HOUR, 5],
    ["18000", 5],
    ["1m", 2],
    ["40d", 24],
    ["soon", 2],
    [null, 2],
    [new Date(0), 2],
  ])("a retryAfter of %j gives a wait of %i hours, where the delay is 2", async (asked, hours) => {
    const step = { retry: { times: 1, delay: "2h", max_delay: "2h" }, steps: { pay: { call: "pay" } } };
    expect(await waitsOf(step, failing(asked))).toEqual([hours]);
  });

  const SKEWED = { date: "Sun, 06 Nov 1994 08:00:00 GMT", "retry-after": "Sun, 06 Nov 1994 11:00:00 GMT" };
  test.each([
    [429, { "retry-after": "10800" }],
    [503, SKEWED],
    [403, { "retry-after": "10800" }],
  ])("an HTTP tool that gets %i waits as long as Retry-After says", async (status, headers) => {
    const declared = await service([status, headers]);
    const files = { "holdfast.yaml": { tools: { crm: { url: declared.url } } } };
    expect(await waitsOf({ call: "crm", retry: 3 }, {}, files)).toEqual([3]);
    const direct = await service([status, headers]);
    expect(await waitsOf({ call: "http", with: { url: direct.url }, retry: 3 })).toEqual([3]);
  });

  test("Retry-After survives kill -9 between the failure and its retry", async () => {
    const crm = await service([429, { "retry-after": "7200" }]);
    const here = project({
      "holdfast.yaml": { tools: { crm: { url: crm.url } } },
      // The block cannot fail, and so cannot set its timer, while this is in flight.
      "tools.js": "export const slow = () => process.env.HANG && new Promise(() => setInterval(() => {}, 1000));",
      "workflows/w.yaml":
        "steps: { all: { retry: 1, steps: { a: { call: crm }, b: { call: slow, idempotent: true } } } }",
    });
    const first = here.start(["run", "w", "--id", "r"], { env: { HANG: "1" } });
    await eventually(() => crm.received.length > 0);
    const engine = await open({ project: here.root, store: undefined });
    await eventually(async () => (await eventsOf(engine, "r")).some(({ type }) => type === "tool.failed"));
    first.child.kill("SIGKILL");
    await first.done;
    expect((await here.json("resume", "r")).json.status).toBe("waiting");
    const { until, at } = (await eventsOf(engine, "r")).find(({ type }) => type === "timer.set");
    expect([Math.round((until - Date.parse(at)) / 60_000), crm.received.length]).toEqual([120, 1]);
  });
});

test("no ToolError has a code that the engine branches on while it runs a workflow", () => {
  const folders = ["kernel", "workflow/run", "steps/kinds", "agent", "events", "repair", "sessions"];
  const files = folders.flatMap((folder) =>
    readdirSync(join(REPOSITORY, "src", folder), { recursive: true, withFileTypes: true }).filter((entry) =>
      entry.isFile(),
    ),
  );
  const source = files.map(({ parentPath, name }) => readFileSync(join(parentPath, name), "utf8")).join("\n");
  const codes = [...source.matchAll(/(?:hasCode\(\w+, |\.code [=!]== )"([a-z_]+)"/g)].map(([, code]) => code);
  expect(codes).toContain("expired");
  expect(codes.filter((code) => new ToolError("No", { code }).code === code)).toEqual([]);
});

test("a failure to connect to any of a host's addresses says why", async () => {
  const refusal = Object.assign(new Error("connect ECONNREFUSED ::1:5432"), { code: "ECONNREFUSED" });
  const engine = await open({ tools: { pay: throwing(() => new AggregateError([refusal])) } });
  expect((await engine.run({ steps: { a: { call: "pay" } } })).error.message).toContain("connect ECONNREFUSED");
});
