import { tool } from "holdfast";
import { manualClock } from "holdfast/testing";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { open, run } from "../support/engine.js";
import { project } from "../support/project.js";

const MINUTE = 60_000;

/** Each `engine()` is a new one on the same file and clock, as after a restart. */
function restarts(tools) {
  const { root, path } = project();
  const clock = manualClock();
  return { clock, engine: () => open({ project: root, store: path("runs.db"), clock, tools }) };
}

function flaky(failures) {
  const keys = [];
  const work = (_args, { key }) => {
    if (keys.push(key) <= failures) throw new Error(`attempt ${keys.length}`);
    return keys.length;
  };
  return { keys, work };
}

describe("sleep", () => {
  test.each(["2h", "PT2H", "1h 60m", "2030-01-01T02:00:00Z", "2030-01-01 03:00+01:00", "${'7200' + 's'}"])(
    "%s ends at a fixed time, across restarts",
    async (sleep) => {
      const { clock, engine } = restarts();
      const { id, status } = await (await engine()).run({
        steps: { nap: { sleep }, done: { after: "nap", value: "awake" } },
      });
      clock.advance(119 * MINUTE);
      expect([status, (await (await engine()).resume(id)).status, await (await engine()).internal.due()]).toEqual([
        "waiting",
        "waiting",
        [],
      ]);
      clock.advance(MINUTE);
      expect(await (await engine()).internal.due()).toEqual([id]);
      expect((await (await engine()).resume(id)).output).toBe("awake");
    },
  );

  test("a short one is sat out, even beside an open question", async () => {
    let woke = false;
    const result = await run(
      "steps: { nap: { sleep: 20ms }, wake: { after: nap, call: wake }, gate: { ask: Ok? } }",
      {},
      { tools: { wake: () => (woke = true) } },
    );
    expect([result.status, woke]).toEqual(["waiting", true]);
  });

  test("6M is refused, as it may mean months", async () => {
    await expect(run("steps: { nap: { sleep: 6M } }")).rejects.toThrow("neither a duration nor a time");
    await expect((await open()).prune({ olderThan: "6M" })).rejects.toThrow('not "6M"');
  });

  test("a time with no zone is refused, as machines would disagree on it", async () => {
    await expect(run("steps: { nap: { sleep: '2030-01-01T09:00:00' } }")).rejects.toThrow("with its zone");
  });
});

describe("retry", () => {
  test("backs off durably, under one key", async () => {
    const { keys, work } = flaky(2);
    const { clock, engine } = restarts({ work });
    await (await engine()).run(
      { steps: { a: { call: "work", retry: { times: 2, delay: "10m", backoff: 3 } } } },
      {},
      { id: "r" },
    );
    const attempts = [];
    for (const minutes of [9, 1, 29, 1]) {
      clock.advance(minutes * MINUTE);
      await (await engine()).resume("r");
      attempts.push(keys.length);
    }
    expect([attempts, new Set(keys), (await (await engine()).get("r")).output]).toEqual([
      [1, 2, 2, 3],
      new Set(["r/a"]),
      3,
    ]);
  });

  test("gives up after its count, and a resume starts the count again", async () => {
    const { keys, work } = flaky(4);
    const engine = await open({ tools: { work } });
    const failed = await engine.run({ steps: { a: { call: "work", retry: { times: 2, delay: "0s" } } } });
    expect([failed.error.message, keys.length]).toEqual(["work failed: attempt 3", 3]);
    expect((await engine.resume(failed.id)).output).toBe(5);
  });

  test("of a block repeats only what failed", async () => {
    const { work } = flaky(1);
    let paid = 0;
    const yaml =
      "steps: { all: { retry: { times: 1, delay: 0s }, steps: { pay: { call: pay }, mail: { after: pay, call: work } } } }";
    expect([(await run(yaml, {}, { tools: { work, pay: () => ++paid } })).output, paid]).toEqual([2, 1]);
  });

  test("never repeats a call that succeeded but gave an unusable result", async () => {
    let paid = 0;
    const engine = await open({ tools: { pay: () => ({ receipt: BigInt(++paid) }) } });
    const failed = await engine.run({ steps: { pay: { call: "pay", retry: { times: 3, delay: "0s" } } } });
    const resumed = await engine.resume(failed.id);
    expect([failed.status, resumed.questions[0].kind, paid]).toEqual(["failed", "unknown-outcome", 1]);
  });
});

describe("timeout", () => {
  /** Its first call hangs, and moves the clock past any timeout. */
  function hanging(clock, idempotent) {
    const signals = [];
    const run = (_args, { signal }) => {
      if (signals.push(signal) > 1) return "done";
      setImmediate(() => clock.advance(60 * MINUTE));
      return new Promise(() => {});
    };
    return { signals, tools: { work: tool({ idempotent, run }) } };
  }
  const step = { call: "work", timeout: "5m", retry: { times: 1, delay: "0s" } };

  test("aborts the work, and `retry` repeats it if it is idempotent", async () => {
    const clock = manualClock();
    const { signals, tools } = hanging(clock, true);
    const result = await (await open({ clock, tools })).run({ steps: { step } });
    expect([result.output, signals.map(({ aborted }) => aborted)]).toEqual(["done", [true, false]]);
  });

  test.each([
    ["its own", { step }],
    ["an enclosing", { outer: { timeout: "5m", retry: step.retry, steps: { step: { call: "work" } } } }],
  ])("%s timeout never repeats other code unasked, by `retry` or by resume", async (_whose, steps) => {
    const clock = manualClock();
    const { signals, tools } = hanging(clock, false);
    const engine = await open({ clock, tools });
    const failed = await engine.run({ steps });
    const { questions } = await engine.resume(failed.id);
    expect([failed.error.code, questions[0].kind, signals.length]).toEqual(["timeout", "unknown-outcome", 1]);
    expect((await engine.answer(questions[0].id, { action: "retry" })).output).toBe("done");
  });

  test.each([
    [2, "completed"],
    [3, "failed"],
  ])("adds up active time (%i minutes a call) across a restart, and leaves out waiting", async (minutes, status) => {
    const work = async () => {
      await Promise.resolve();
      clock.advance(minutes * MINUTE);
    };
    const { clock, engine } = restarts({ work });
    const { questions } = await (await engine()).run(
      parse(`
steps:
  all:
    timeout: 5m
    steps:
      first: { call: work }
      gate: { after: first, ask: Go? }
      second: { after: gate.approve, call: work }`),
    );
    clock.advance(1000 * MINUTE);
    expect((await (await engine()).answer(questions[0].id, { action: "approve" })).status).toBe(status);
  });
});

test("resuming a failed run keeps its results and answers, and raises withdrawn questions under new ids", async () => {
  const { keys, work } = flaky(1);
  let paid = 0;
  const { engine } = restarts({ work, pay: () => ++paid, soft: () => Promise.reject(new Error(`soft ${paid}`)) });
  const { id, questions } = await (await engine()).run(
    parse(`
steps:
  soft: { call: soft, on_error: continue }
  first: { ask: First? }
  other: { ask: Other? }
  pay: { after: first.approve, call: pay }
  mail: { after: pay, call: work }
output: ["\${steps.mail}", "\${steps.other.action}", "\${errors.soft.message}"]`),
  );
  expect((await (await engine()).answer(questions[0].id, { action: "approve" })).status).toBe("failed");
  const resumed = await (await engine()).resume(id);
  expect(resumed).toMatchObject({ status: "waiting", error: null, questions: [{ path: "other" }] });
  expect(resumed.questions[0].id).not.toBe(questions[1].id);
  const { output } = await (await engine()).answer(resumed.questions[0].id, { action: "reject" });
  expect([output, paid, new Set(keys).size]).toEqual([[2, "reject", "soft failed: soft 0"], 1, 1]);
});
