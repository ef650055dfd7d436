import fc from "fast-check";
import { manualClock } from "holdfast/testing";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { eventsOf, latch, open, run } from "../support/engine.js";

const fail = () => {
  throw new Error("no luck");
};

test("a step starts when its own needs are settled, not when a wave ends", async () => {
  const slow = latch();
  const tools = { slow: () => slow, quick: () => 1, release: () => slow.open("slow") };
  const result = await run(
    `
steps:
  a: { call: slow }
  b1: { call: quick }
  b2: { after: b1, call: quick }
  b3: { after: b2, call: release }
  join: { after: b3, value: "\${steps.a}" }`,
    {},
    { tools },
  );
  expect(result.output).toBe("slow");
});

test("file order does not matter, and the result is that of the last step that ran", async () => {
  const result = await run(`
steps:
  late: { value: "\${steps.early + 1}" }
  early: { value: 1 }
  last: { value: "\${steps.late * 10}" }
  skipped: { if: steps.last < 0, value: never }`);
  expect(result.output).toBe(20);
});

test.each([
  ["a", { onA: "a", onB: null, all: null, any: "any", nested: "nested", fromB: null, join: ["a", null] }],
  ["b", { onA: null, onB: "b", all: null, any: "any", nested: null, fromB: "b!", join: [null, "b"] }],
  ["c", { onA: null, onB: null, all: null, any: null, nested: null, fromB: null, join: null }],
])("skips follow `after` and reads when the route is %s", async (way, expected) => {
  const workflow = parse(`
inputs: { way: string }
steps:
  pick: { route: "\${inputs.way}", to: [a, b, c] }
  onA: { after: pick.a, value: a }
  onB: { after: pick.b, value: b }
  all: { after: [onA, onB], value: all }
  any: { after: { any: [onA, onB] }, value: any }
  nested: { after: [pick, { any: [[onA, pick.a], all] }], value: nested }
  fromB: { value: "\${steps.onB}!" }
  join: { value: ["\${steps.onA}", "\${steps.onB}"] }`);
  workflow.output = Object.fromEntries(Object.keys(expected).map((name) => [name, `\${steps.${name}}`]));
  expect((await (await open()).run(workflow, { way })).output).toEqual(expected);
});

test("only true and false are conditions", async () => {
  const result = await run("{ inputs: { x: any }, steps: { a: { if: inputs.x, value: 1 } } }", { x: "false" });
  expect(result.error.message).toContain('gave "false", not true or false');
});

test("an `if` that failed is tested again on resume, and not taken as true", async () => {
  let paid = 0;
  const engine = await open({ tools: { pay: () => paid++ } });
  const failed = await engine.run(
    { inputs: { x: "any" }, steps: { pay: { if: "inputs.x.ok", call: "pay" } } },
    { x: {} },
  );
  expect([(await engine.resume(failed.id)).status, paid]).toEqual(["failed", 0]);
});

test("a nested step reads, and follows, the steps around its block", async () => {
  const result = await run(`
steps:
  list:
    each: "[1, 2]"
    steps:
      scaled: { after: pick.up, value: "\${item * steps.factor}" }
      other: { after: pick.down, value: down }
  factor: { value: 10 }
  pick: { route: up, to: [up, down] }
output: \${steps.list}`);
  expect(result.output).toEqual([10, 20]);
});

test("on_error: continue gives null, `errors` and the outcome `failed`", async () => {
  const result = await run(
    `
steps:
  try: { call: fail, on_error: continue }
  fine: { value: 1, on_error: continue }
  next: { after: try, value: next }
  rescue: { after: try.failed, value: "\${errors.try.code}: \${errors.try.message}" }
output: ["\${steps.try}", "\${steps.next}", "\${steps.rescue}", "\${errors.fine}"]`,
    {},
    { tools: { fail } },
  );
  expect(result.output).toEqual([null, null, "tool_failed: fail failed: no luck", null]);
});

test("a failure starts nothing new, records the calls in flight, and withdraws open questions", async () => {
  const slow = latch();
  const called = [];
  const engine = await open({ tools: { fail, slow: () => slow, next: () => called.push("next") } });
  engine.on((event) => event.type === "step.failed" && slow.open("landed"));
  const result = await engine.run(
    parse(`
steps:
  gate: { ask: Sure? }
  slow: { call: slow }
  next: { after: slow, call: next }
  bad: { call: fail }`),
  );
  expect(result).toMatchObject({ status: "failed", questions: [], error: { code: "tool_failed", path: "bad" } });
  expect([called, await engine.questions()]).toEqual([[], []]);
  const events = await eventsOf(engine, result.id);
  expect(events).toContainEqual(expect.objectContaining({ type: "step.finished", path: "slow" }));
});

test("a sibling branch goes on while another waits, and code before a question never runs twice", async () => {
  const calls = [];
  const engine = await open({ tools: { note: ({ what }) => calls.push(what) } });
  const waiting = await engine.run(
    parse(`
steps:
  before: { call: note, with: { what: before } }
  gate: { after: before, ask: Go? }
  gated: { after: gate.approve, call: note, with: { what: gated } }
  side1: { after: before, call: note, with: { what: side1 } }
  side2: { after: side1, call: note, with: { what: side2 } }`),
  );
  expect([waiting.status, calls]).toEqual(["waiting", ["before", "side1", "side2"]]);
  await engine.answer(waiting.questions[0].id, { action: "approve" });
  expect(calls).toEqual(["before", "side1", "side2", "gated"]);
});

test("no arrangement of skipped, rejected, expired or failed steps lets a guarded step run unapproved", async () => {
  const fate = fc.constantFrom("approve", "reject", "expire", "skip", "fail", "upstream skipped", "upstream failed");
  const guard = fc.constantFrom(
    "gate.approve",
    ["gate.approve", "side"],
    [{ any: ["side", "gate.reject"] }, "gate.approve"],
    { any: [["gate.approve"], ["gate.approve", "side"]] },
    "relay",
  );
  const property = fc.asyncProperty(
    fate,
    guard,
    fc.boolean(),
    fc.boolean(),
    fc.boolean(),
    async (fate, after, nested, namesExpiry, carryOn) => {
      let paid = 0;
      const clock = manualClock();
      const engine = await open({
        clock,
        tools: { pay: () => ++paid, up: () => (fate === "upstream failed" ? fail() : 1) },
      });
      const pay = { after, call: "pay", with: { reads: ["${steps.side}", "${steps.gate}"] } };
      const steps = {
        up: { if: fate !== "upstream skipped", call: "up", on_error: "continue" },
        gate: {
          after: "up",
          if: fate !== "skip",
          ask: fate === "fail" ? "${1 / 0}" : "Pay?",
          timeout: "1h",
          ...(carryOn && { on_error: "continue" }),
        },
        side: { value: 1 },
        relay: { after: "gate.approve", value: 1 },
        pay: nested ? { each: "[1]", steps: { pay } } : pay,
        ...(namesExpiry && { late: { after: "gate.expired", value: 1 } }),
      };
      const { id, questions } = await engine.run({ steps });
      if (fate === "approve" || fate === "reject") await engine.answer(questions[0].id, { action: fate });
      clock.advance(7_200_000);
      await engine.resume(id);
      await engine.resume(id);
      expect(paid).toBe(fate === "approve" ? 1 : 0);
      await engine.close();
    },
  );
  await fc.assert(property, { seed: 3, numRuns: 250 });
});

test("`set` sees the result and the current state, so concurrent items lose no update", async () => {
  const result = await run(
    `
inputs: { start: number }
state: { total: "\${inputs.start}", seen: [] }
steps:
  all:
    each: "[1, 2, 3, 4]"
    steps:
      add: { call: echo, with: { n: "\${item}" }, set: { total: "\${state.total + result}", seen: "\${state.seen + [index]}" } }
  end: { after: all, value: "\${state}" }`,
    { start: 100 },
    { tools: { echo: async ({ n }) => n } },
  );
  expect(result.output).toEqual({ total: 110, seen: [0, 1, 2, 3] });
});

test("keys that user code changes in ctx.state commit with its result, and not with its failure", async () => {
  const tools = {
    good: (_args, { state }) => state.list.push("good"),
    bad: (_args, { state }) => state.list.push("bad") && fail(),
  };
  const result = await run(
    `
state: { list: [] }
steps:
  good: { call: good }
  bad: { after: good, call: bad, on_error: continue }
output: \${state.list}`,
    {},
    { tools },
  );
  expect(result.output).toEqual(["good"]);
});

test("user code cannot change a recorded value, before or after it is recorded", async () => {
  const kept = { list: [1] };
  const tools = { make: () => kept, spoil: ({ value }) => value.list.push(2) && kept.list.push(3) };
  const result = await run(
    `
steps:
  make: { call: make }
  spoil: { call: spoil, with: { value: "\${steps.make}" } }
output: \${steps.make}`,
    {},
    { tools },
  );
  expect(result.output).toEqual({ list: [1] });
});

test.each([
  [() => undefined, { output: null }],
  [
    () => ({ at: new Date(0), gone: undefined, list: [undefined] }),
    { output: { at: "1970-01-01T00:00:00.000Z", list: [null] } },
  ],
  [
    () => ({ rows: [{ total: 1n }] }),
    { error: { code: "not_json", message: expect.stringContaining("result.rows[0].total is a bigint") } },
  ],
  [() => ({ seen: new Map() }), { error: { message: expect.stringContaining("result.seen is a Map") } }],
  [() => [Number.NaN], { error: { message: expect.stringContaining("result[0] is NaN") } }],
  [() => ((loop) => Object.assign(loop, { loop }))({}), { error: { message: expect.stringContaining("circular") } }],
  [() => "x".repeat(9001), { error: { code: "limit_value" } }],
])("a result must be JSON: %s", async (give, expected) => {
  expect(await run("{ limits: { value: 9000 }, steps: { a: { call: give } } }", {}, { tools: { give } })).toMatchObject(
    expected,
  );
});
