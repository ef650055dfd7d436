import fc from "fast-check";
import { expect, test } from "vitest";
import { latch, open } from "../support/engine.js";
import { project } from "../support/project.js";
import { foreign } from "./support.js";

/** A flow of `code` methods. Each notes its call, and a router gives its labels in turn and then nothing. */
function flowOf(methods, labels = {}) {
  const calls = [];
  const countOf = (name) => calls.filter((call) => call.name === name).length;
  const method =
    (name) =>
    async ({ input }) => {
      calls.push({ name, input });
      return methods[name].router ? (labels[name]?.[countOf(name) - 1] ?? null) : `${name}${countOf(name)}`;
    };
  const names = Object.keys(methods);
  const declared = names.map((name) => [name, { ...methods[name], do: { ref: `flow:Flow.${name}` } }]);
  return {
    calls,
    text: JSON.stringify({ name: "Flow", methods: Object.fromEntries(declared) }),
    tools: { Flow: Object.fromEntries(names.map((name) => [name, method(name)])) },
  };
}

async function trace(methods, labels) {
  const { calls, text, tools } = flowOf(methods, labels);
  const { output, error } = await (await foreign(text, { tools })).run();
  expect(error).toBeNull();
  return { output, calls: calls.map(({ name, input }) => `${name}(${input ?? ""})`).join(" ") };
}

test("routers run first, then listeners with all that follows them, then the listeners of the label", async () => {
  const methods = {
    end: { listen: "go" },
    log: { listen: "a" },
    file: { listen: "log" },
    a: { start: true },
    pick: { listen: "a", router: true },
  };
  expect(await trace(methods, { pick: ["go"] })).toEqual({
    calls: "a() pick(a1) log(a1) file(log1) end(go)",
    output: "end1",
  });
  expect((await trace(methods, { pick: ["stray"] })).output).toBe("file1");
});

test("the listeners of a label run together, after the listeners of the name", async () => {
  const [met, calls] = [latch(), []];
  const names = Array.from({ length: 10 }, (_, index) => `log${index}`);
  const { text, tools } = flowOf(
    {
      pick: { start: true, router: true },
      first: { listen: "go" },
      second: { listen: "go" },
      ...Object.fromEntries(names.map((name) => [name, { listen: "pick" }])),
    },
    { pick: ["go"] },
  );
  for (const name of names) tools.Flow[name] = () => new Promise(setImmediate).then(() => calls.push("log"));
  tools.Flow.first = () => met.then(() => calls.push("first"));
  tools.Flow.second = () => met.open(calls.push("second"));
  await (await foreign(text, { tools })).run();
  expect(calls).toEqual([...names.map(() => "log"), "second", "first"]);
});

test("a side branch of a cycle runs on every pass, and each method is passed what set it off", async () => {
  const methods = {
    draft: { start: true },
    review: { listen: { or: ["draft", "revise"] }, router: true, emit: ["again", "ok"] },
    revise: { listen: "again" },
    audit: { listen: "revise" },
    send: { listen: "ok" },
  };
  expect(await trace(methods, { review: ["again", "again", "ok"] })).toEqual({
    calls:
      "draft() review(draft1) revise(again) audit(revise1) review(revise1) revise(again) audit(revise2) review(revise2) send(ok)",
    output: "send1",
  });
});

test("a cycle can be entered at either of its methods", async () => {
  const methods = {
    pick: { start: true, router: true, emit: ["ping", "pong"] },
    a: { listen: { or: ["ping", "to_a"] }, router: true, emit: ["to_b"] },
    b: { listen: { or: ["pong", "to_b"] }, router: true, emit: ["to_a"] },
  };
  expect((await trace(methods, { pick: ["pong"], a: ["to_b"], b: ["to_a", "to_a"] })).calls).toBe(
    "pick() b(pong) a(to_a) b(to_b) a(to_a)",
  );
  expect((await trace(methods, { pick: ["ping"], a: ["to_b"], b: ["to_a"] })).calls).toBe(
    "pick() a(ping) b(to_b) a(to_a)",
  );
});

test("`and` needs a fresh set of events each time, and an event from outside a cycle is heard once", async () => {
  const { calls } = await trace(
    {
      setup: { start: true },
      work: { listen: { or: ["setup", "more"] } },
      check: { listen: "work", router: true, emit: ["more"] },
      both: { listen: { and: ["setup", "work"] } },
    },
    { check: ["more", "more"] },
  );
  expect([calls.match(/work\(/g).length, calls.match(/both\(/g).length]).toEqual([3, 1]);
});

test("`or` does not race: both branches finish, and its listener runs once", async () => {
  const { calls } = await trace({
    a: { start: true },
    b: { listen: "a" },
    c: { listen: "a" },
    d: { listen: { or: ["b", "c"] } },
  });
  expect(calls).toBe("a() b(a1) c(a1) d(b1)");
});

test("a router on an `or` runs for each event, and so does all that follows it", async () => {
  const methods = {
    a: { start: true },
    b: { listen: "a" },
    pick: { listen: { or: ["b", "a"] }, router: true, emit: ["pay", "drop"] },
    paying: { listen: "pay" },
  };
  expect((await trace(methods, { pick: ["pay", "pay"] })).calls).toBe(
    "a() b(a1) pick(a1) paying(pay) pick(b1) paying(pay)",
  );
});

test("a label's listener hears each pass of its router, though it first waits for another branch", async () => {
  const methods = {
    a: { start: true },
    b: { listen: "a" },
    pick: { listen: { or: ["a", "b"] }, router: true, emit: ["go"] },
    side: { listen: "a" },
    end: { listen: "go" },
  };
  expect((await trace(methods, { pick: ["go"] })).calls).toContain("end(go)");
});

test("a label that leads back to an inner and an outer cycle sends both round", async () => {
  const methods = {
    a: { start: true },
    outer: { listen: { or: ["a", "back"] }, router: true, emit: ["never"] },
    inner: { listen: { or: ["outer", "back"] }, router: true, emit: ["back"] },
  };
  const { calls } = await trace(methods, { inner: ["back"] });
  expect([calls.match(/outer\(/g).length, calls.match(/inner\(/g).length]).toEqual([2, 3]);
});

test("a label that two routers give runs its listener twice", async () => {
  const router = { start: true, router: true };
  const { calls } = await trace({ a: router, b: router, end: { listen: "go" } }, { a: ["go"], b: ["go"] });
  expect(calls).toBe("a() b() end(go) end(go)");
});

test("a router on an `or` of branches that exclude each other stays a plain step", async () => {
  const { text, tools } = flowOf({
    pick: { start: true, router: true, emit: ["l", "r"] },
    left: { listen: "l" },
    right: { listen: "r" },
    join: { listen: { or: ["left", "right"] }, router: true, emit: ["end"] },
  });
  const { engine, file } = await foreign(text, { tools });
  expect((await engine.convert(file)).definition.steps.join.after).toEqual({ any: ["left", "right"] });
});

test.each(["a", "b"])("the result is the one recorded last, when that is %s", async (slow) => {
  const other = latch();
  const { text } = flowOf({ a: { start: true }, b: { start: true } });
  const method = (name) => () => (name === slow ? other.then(() => name) : name);
  const { engine, run } = await foreign(text, { tools: { Flow: { a: method("a"), b: method("b") } } });
  engine.on(({ type }) => type === "step.finished" && other.open());
  expect((await run()).output).toBe(slow);
});

test("a cycle ends the run at max_method_calls", async () => {
  const { text, tools, calls } = flowOf(
    { a: { start: "more" }, r: { listen: "a", router: true } },
    { r: Array(9).fill("more") },
  );
  const flow = await foreign(JSON.stringify({ ...JSON.parse(text), config: { max_method_calls: 3 } }), { tools });
  expect((await flow.run()).error.code).toBe("limit_visits");
  expect(calls.filter(({ name }) => name === "r")).toHaveLength(3);
});

test("a label that other methods hear, from a router that does not list it, fails the run", async () => {
  const methods = {
    one: { start: true, router: true, emit: ["x"] },
    two: { listen: "x", router: true, emit: ["y"] },
    end: { listen: "y" },
  };
  const { text, tools } = flowOf(methods, { one: ["y"] });
  expect((await (await foreign(text, { tools })).run()).error.code).toBe("no_route");
});

/** How often each method runs if every event is delivered, one at a time. */
function delivered(methods, labels) {
  const counts = {};
  const seen = Object.fromEntries(Object.keys(methods).map((name) => [name, new Set()]));
  const holds = (condition, events) =>
    typeof condition === "string"
      ? events.has(condition)
      : (condition.and?.every((part) => holds(part, events)) ?? condition.or.some((part) => holds(part, events)));
  const queue = Object.keys(methods).filter((name) => methods[name].start);
  for (const name of queue) {
    counts[name] = (counts[name] ?? 0) + 1;
    for (const event of [name, labels[name]?.[counts[name] - 1]]) {
      for (const [listener, { listen }] of Object.entries(methods)) {
        if (!listen || !holds(listen, seen[listener].add(event))) continue;
        seen[listener].clear();
        queue.push(listener);
      }
    }
  }
  return counts;
}

/** Routers that pass one token among them in any pattern, with branches and joins hanging off them. */
const machines = fc
  .record({
    targets: fc.array(fc.uniqueArray(fc.nat(4), { minLength: 1, maxLength: 3 }), { minLength: 1, maxLength: 5 }),
    choices: fc.array(fc.array(fc.nat(2), { maxLength: 4 }), { minLength: 5, maxLength: 5 }),
    branches: fc.array(fc.tuple(fc.nat(), fc.boolean()), { maxLength: 4 }),
    declare: fc.boolean(),
  })
  .map(({ targets, choices, branches, declare }) => {
    const emits = targets.map((list, from) => [...new Set(list.map((to) => `go_${from}_${to % targets.length}`))]);
    const methods = { begin: { start: true } };
    const labels = {};
    for (const [index, emit] of emits.entries()) {
      const events = [
        ...(index === 0 ? ["begin"] : []),
        ...emits.flat().filter((label) => label.endsWith(`_${index}`)),
      ];
      methods[`w${index}`] = { listen: { or: events.length > 0 ? events : ["never"] } };
      methods[`r${index}`] = { listen: `w${index}`, router: true, ...(declare && { emit }) };
      labels[`r${index}`] = choices[index].map((choice) => emit[choice % emit.length]);
    }
    for (const [index, [pick, joins]] of branches.entries()) {
      const events = [...Object.keys(methods), ...emits.flat()];
      const event = events[pick % events.length];
      methods[`s${index}`] = { listen: event };
      if (joins) methods[`j${index}`] = { listen: { and: [event, `s${index}`] } };
    }
    return { methods, labels };
  });

/** Routers and listeners joined at will, so that several events can be under way, and routers share their labels. */
const webs = fc
  .record({
    nodes: fc.array(
      fc.record({
        router: fc.boolean(),
        hears: fc.array(fc.nat(), { minLength: 1, maxLength: 3 }),
        gives: fc.array(fc.nat(2), { maxLength: 3 }),
      }),
      { minLength: 2, maxLength: 6 },
    ),
    cyclic: fc.boolean(),
  })
  .map(({ nodes, cyclic }) => {
    const methods = { a: { start: true }, b: { start: true } };
    const labels = {};
    const emitOf = (index) => [`x${index}`, `y${index}`, `z${index >> 1}`];
    for (const [index, { router, hears, gives }] of nodes.entries()) {
      const sources = nodes.flatMap((node, at) => (node.router && (cyclic || at < index - (index % 2)) ? [at] : []));
      const events = [...Object.keys(methods), ...sources.flatMap(emitOf)];
      const heard = [...new Set(hears.map((pick) => events[pick % events.length]))];
      methods[`m${index}`] = router ? { listen: { or: heard }, router, emit: emitOf(index) } : { listen: heard[0] };
      if (router) labels[`m${index}`] = gives.map((pick) => emitOf(index)[pick]);
    }
    return { methods, labels };
  });

test.each([
  ["cycles", machines],
  ["routers that hear several events", webs],
])("in any pattern of %s, each method runs as often as its events occur", async (_, flows) => {
  const folder = project();
  let number = 0;
  const property = fc.asyncProperty(flows, async ({ methods, labels }) => {
    const { text, tools, calls } = flowOf(methods, labels);
    const engine = await open({ project: folder.write({ [`${++number}.json`]: text }).root, tools });
    expect((await engine.run(folder.path(`${number}.json`))).error).toBeNull();
    const counts = {};
    for (const { name } of calls) counts[name] = (counts[name] ?? 0) + 1;
    expect(counts).toEqual(delivered(methods, labels));
  });
  await fc.assert(property, { seed: 10, numRuns: Number(process.env.RUNS ?? 100) });
});
