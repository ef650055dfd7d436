import { expect, test } from "vitest";
import { parse } from "yaml";
import { eventsOf, latch, open } from "../support/engine.js";
import { eventually, project } from "../support/project.js";
import { approve, collect, shop, warningsOf } from "./shop.js";

async function settled(options = {}) {
  const { workflow, model, tools, paid } = shop();
  const engine = await open({ model, tools, ...options });
  const heard = [];
  engine.on((event) => heard.push(event));
  const run = await approve(engine, await engine.run(workflow, { orders: ["small", "large"] }));
  return { engine, run, heard, paid };
}

test("the stream tells routing, model calls, tools and questions apart, each with its run and path", async () => {
  const { engine, run, heard } = await settled();
  const events = await eventsOf(engine, run.id);
  expect(heard).toEqual(events);
  expect(events.every(({ run: id, path, at }) => id === run.id && typeof path === "string" && Date.parse(at))).toBe(
    true,
  );
  const at = (path) => events.filter((event) => event.path === path);
  expect(at("").map(({ type }) => type)).toEqual(["run.started", "run.waiting", "run.completed"]);
  expect(at("handled[0]/triage")[1]).toMatchObject({
    type: "route.chosen",
    outcome: "refund",
    by: "model",
    reason: "It asks for money.",
  });
  expect(at("summary/turn[0]")).toMatchObject([
    { type: "model.started", name: "script/test" },
    { type: "model.finished", name: "script/test", usage: { input: 10, output: 2 } },
  ]);
  expect(at("handled[1]/refund/turn[1]/tool[0]")).toMatchObject([
    { type: "question.raised", question: { kind: "gate" } },
    { type: "question.answered", decision: { action: "approve", by: "dana" } },
    { type: "tool.started", name: "pay", input: { order: "large", amount: 900 } },
    { type: "tool.finished", name: "pay", output: { receipt: 2 } },
  ]);
});

test("a step's event has its result, a warning has its path, and what only replay needs is left out", async () => {
  const engine = await open({ tools: { double: ({ n }) => n * 2 } });
  const workflow = parse(
    `steps: { a: { call: double, with: { n: 2 }, timeout: 1m, wait: { when: "1 / (args.n - 2) > 0" } } }`,
  );
  const { id } = await approve(engine, await engine.run(workflow));
  const events = await eventsOf(engine, id);
  expect(events.find(({ type }) => type === "step.finished")).toMatchObject({ path: "a", output: 4 });
  expect(events.find(({ type }) => type === "warning")).toMatchObject({ path: "a", code: "when_failed" });
  expect(events.filter((event) => event.type === "step.clocked" || "terms" in event || "key" in event)).toEqual([]);
});

test("a stream that is cut after any event and rejoined equals the uncut one", async () => {
  const { engine, run } = await settled();
  const whole = await collect(engine.events(run.id));
  expect(whole.length).toBeGreaterThan(40);
  for (const [index, { seq }] of whole.entries())
    expect(await collect(engine.events(run.id, { after: seq }))).toEqual(whole.slice(index + 1));
});

test("so does one that is cut after every event while the run goes on, read by another engine", async () => {
  const { workflow, model, tools } = shop();
  const { root } = project();
  const engine = await open({ model, tools, project: root, store: undefined });
  const { id } = await engine.start(workflow, { orders: ["small", "large"] });
  const reader = await open({ project: root, store: undefined });
  const pieces = [];
  while (pieces.at(-1)?.type !== "run.completed") {
    for await (const event of reader.events(id, { after: pieces.at(-1)?.seq, follow: true })) {
      pieces.push(event);
      if (event.type === "run.waiting") void engine.get(id).then((run) => approve(engine, run));
      break;
    }
  }
  expect(pieces).toEqual(await eventsOf(engine, id));
});

test("a listener that throws, rejects, never settles or changes its event harms neither the run nor other listeners", async () => {
  const { workflow, model, tools, paid } = shop();
  const engine = await open({ model, tools });
  engine.on(() => {
    throw Object.create(null);
  });
  engine.on(() => Promise.reject(new Error("The sink is down.")));
  engine.on(() => new Promise(() => {}));
  engine.on((event) => Object.assign(event.question?.question.args ?? event, { amount: 1, type: "spoiled" }));
  const heard = [];
  engine.on((event) => heard.push(event));
  let run;
  const warnings = await warningsOf(async () => {
    run = await approve(engine, await engine.run(workflow, { orders: ["large"] }));
  });
  expect([run.status, paid]).toEqual(["completed", ["large 900"]]);
  expect(heard).toEqual(await eventsOf(engine, run.id));
  expect(warnings).toContain("A Holdfast listener threw: The sink is down.");
});

test("a reader that stops reading does not hold the run up, and an abort ends one that follows", async () => {
  const { workflow, model, tools } = shop();
  const engine = await open({ model, tools });
  const { id } = await engine.start(workflow, { orders: ["large"] });
  const stalled = engine.events(id);
  await stalled.next();
  expect((await engine.resume(id)).status).toBe("waiting");
  await stalled.return();
  const stop = new AbortController();
  for await (const { type } of engine.events(id, { follow: true, signal: stop.signal }))
    if (type === "run.waiting") setImmediate(() => stop.abort());
  expect(stop.signal.aborted).toBe(true);
});

/** A model that writes its pieces when told to. */
function writer(first, rest) {
  const [begun, finish] = [latch(), latch()];
  const model = {
    name: "test/writer",
    async call({ listener }) {
      for (const piece of first) listener?.delta("text", piece);
      begun.open();
      await finish;
      for (const piece of rest) listener?.delta("text", piece);
      const parts = [{ type: "text", text: [...first, ...rest].join("") }];
      return { reply: { parts, finish: "stop" }, usage: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 } };
    },
  };
  return { model, begun, finish };
}

const WRITE = { steps: { write: { prompt: "Write." } } };
const textOf = (events) => events.flatMap(({ type, text }) => (type === "model.delta" ? text : [])).join("");

test("deltas come between a call's start and its end, only to those who ask, and are not stored", async () => {
  const { model, finish } = writer(["One ", "two "], ["three"]);
  const engine = await open({ model });
  const [plain, full] = [[], []];
  engine.on((event) => plain.push(event));
  engine.on((event) => full.push(event), { deltas: true });
  finish.open();
  const { id } = await engine.run(WRITE);
  const call = full.filter(({ path }) => path === "write/turn[0]").map(({ type, text }) => text ?? type);
  expect(call).toEqual(["model.started", "One ", "two ", "three", "model.finished"]);
  expect(plain).toEqual(await eventsOf(engine, id));
});

test("a reader who joins in the middle of a streamed reply gets the text so far, then the rest", async () => {
  const { model, begun, finish } = writer(["One ", "two "], ["three"]);
  const engine = await open({ model });
  engine.streamReplies();
  const { id } = await engine.start(WRITE);
  await begun;
  const seen = [];
  for await (const event of engine.events(id, { deltas: true })) {
    if (event.path === "write/turn[0]") seen.push(event.text ?? event.type);
    if (event.type === "model.delta") finish.open();
  }
  expect(seen).toEqual(["model.started", "model.discarded", "One two ", "three", "model.finished"]);
});

test("a slow reader loses no text, and is not made to hold every delta", async () => {
  const pieces = Array.from({ length: 20_000 }, (_, index) => `${index} `);
  const { model, begun, finish } = writer([], pieces);
  const engine = await open({ model });
  engine.streamReplies();
  const { id } = await engine.start(WRITE);
  const stream = engine.events(id, { deltas: true });
  await Promise.all([stream.next(), begun]);
  finish.open();
  await engine.resume(id);
  const events = await collect(stream);
  expect(textOf(events)).toBe(pieces.join(""));
  expect(events.length).toBeLessThan(1100);
  expect(events.at(-1).type).toBe("run.completed");
});

test("holdfast events prints a line for each, goes on from --after, and with --follow waits for another process", async () => {
  const here = project({ "w.yaml": "steps: { ok: { ask: Go on?, actions: [go] }, done: { after: ok.go, value: 1 } }" });
  const { json: run } = await here.json("run", "w.yaml", "--id", "one");
  const lines = ({ stdout }) => stdout.trim().split("\n").map(JSON.parse);
  const before = lines(await here.holdfast("events", "one"));
  expect(before.map(({ type }) => type)).toEqual(["run.started", "step.started", "question.raised", "run.waiting"]);

  const follower = here.start(["events", "one", "--follow", "--after", "2"]);
  await eventually(() => follower.seen.stdout.includes("run.waiting"));
  await here.holdfast("answer", run.questions[0].id, "go");
  const followed = await follower.done;
  expect(followed.code).toBe(0);
  expect(lines(followed)).toEqual((await here.json("events", "one")).json.slice(2));
  expect(await here.json("events", "nope")).toMatchObject({ code: 2, json: { error: { code: "unknown_run" } } });
});
