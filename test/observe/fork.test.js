import fc from "fast-check";
import { tool } from "holdfast";
import { manualClock, scriptedModel } from "holdfast/testing";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { z } from "zod";
import { eventsOf, latch, open } from "../support/engine.js";
import { project } from "../support/project.js";
import { approve, REFUNDS, shop } from "./shop.js";

async function shopRun(orders = ["small"]) {
  const { workflow, model, tools, paid } = shop();
  const engine = await open({ model, tools });
  const parent = await engine.run(workflow, { orders });
  const asked = model.requests.length;
  return { engine, parent, paid, since: () => model.requests.slice(asked).map(({ path }) => path) };
}

const answer = (engine, run, action, more) => engine.answer(run.questions[0].id, { action, ...more });
const performed = async (engine, { id }) =>
  (await eventsOf(engine, id)).filter(({ type }) => /^(tool|model)\.started/.test(type)).map(({ path }) => path);

/** Runs a workflow whose `note` and `pay` record their calls. */
async function noting(yaml, inputs = {}, more = {}) {
  const calls = [];
  const note = tool({ idempotent: true, run: (args) => calls.push(args) && args });
  const pay = (args) => ({ receipt: calls.push({ paid: args }) });
  const clock = manualClock();
  const engine = await open({ clock, tools: { note, pay, ...more } });
  return { engine, clock, calls, parent: await engine.run(parse(yaml), inputs) };
}

describe("what a fork reuses", () => {
  test("all that is upstream of its path, at no cost", async () => {
    const { engine, parent, paid, since } = await shopRun();
    const fork = await engine.fork(parent.id, { from: "summary" });
    expect(fork).toMatchObject({ status: "completed", output: parent.output, usage: { input: 10, output: 2 } });
    expect([since(), paid]).toEqual([["summary/turn[0]"], ["small 40"]]);
    const events = await eventsOf(engine, fork.id);
    expect(events[1]).toMatchObject({ type: "run.forked", parent: parent.id, from: "summary" });
    expect(events.filter(({ type }) => type === "tool.reused").map(({ name }) => name)).toEqual(["look_up", "pay"]);
    expect((await eventsOf(engine, parent.id)).at(-1).at).toBe(parent.updatedAt);
  });

  test("the other items of an each, and the earlier turns of an agent", async () => {
    const { engine, parent, since } = await shopRun(["small", "other"]);
    expect((await engine.fork(parent.id, { from: "handled[1]/refund/turn[2]" })).status).toBe("completed");
    expect(since()).toEqual(["handled[1]/refund/turn[2]", "summary/turn[0]"]);
  });

  test("with other inputs, only the calls that would be sent the same", async () => {
    const { engine, parent, paid, since } = await shopRun();
    await engine.fork(parent.id, { inputs: { tone: "stern" } });
    expect([since(), paid]).toEqual([["summary/turn[0]"], ["small 40"]]);
  });

  test("on another definition, no reply to a request that differs only in its system prompt", async () => {
    const { engine, parent, since } = await shopRun();
    await engine.fork(parent.id, { workflow: parse(REFUNDS.replace("You settle", "You gladly settle")) });
    expect(since()).toEqual(["handled[0]/refund/turn[0]", "handled[0]/refund/turn[1]"]);
  });

  test("no result of a call that read a state which has changed", async () => {
    const yaml = "{ inputs: { rate: number }, state: { rate: '${inputs.rate}' }, steps: { a: { call: rated } } }";
    const rated = tool({ idempotent: true, run: (_args, { state }) => state.rate * 10 });
    const { engine, parent } = await noting(yaml, { rate: 1 }, { rated });
    expect((await engine.fork(parent.id, { inputs: { rate: 2 } })).output).toBe(20);
    expect(await performed(engine, await engine.fork(parent.id, { inputs: { rate: 1 } }))).toEqual([]);
  });

  test("no write to the state that already counts a call which it makes afresh", async () => {
    const second = latch();
    const run = async ({ n }, { update }) => {
      if (n === 1) await second.then(() => new Promise(setImmediate));
      else second.open();
      update("total", (total) => total + n);
    };
    const yaml = `
      state: { total: 0 }
      steps: { all: { each: "[1, 20]", steps: { a: { call: add, with: { n: "\${item}", by: "\${run.id}" } } } } }
      output: \${state.total}`;
    const { engine, parent } = await noting(yaml, {}, { add: tool({ idempotent: true, run }) });
    // Both calls are sent the run's id, which their service may take for a key, so the fork asks before each.
    let fork = await engine.fork(parent.id, { from: "all[1]" });
    while (fork.status === "waiting") fork = await answer(engine, fork, "retry");
    expect([parent.output, fork.output]).toEqual([21, 21]);
  });

  test("nothing that depends on its path, even if that is a plain value and comes out the same", async () => {
    const { engine, parent } = await noting(`steps:
      a: { value: 1 }
      b: { call: note, with: { a: "\${steps.a}" } }
      beside: { call: note }`);
    expect(await performed(engine, await engine.fork(parent.id, { from: "a" }))).toEqual(["b"]);
  });

  test("earlier calls that were sent the run's id, or a random default", async () => {
    const stamped = tool({ input: z.object({ id: z.number().default(Math.random) }), run: ({ id }) => id });
    const { engine, parent } = await noting(
      `steps:
        a: { call: pay, with: { reference: "\${run.id}" } }
        b: { call: stamped }
        c: { after: [a, b], call: note }`,
      {},
      { stamped },
    );
    expect(await performed(engine, await engine.fork(parent.id, { from: "c" }))).toEqual(["c"]);
  });

  test("answers, cycles, timers, expiries and failures that the run went on from", async () => {
    const broken = () => Promise.reject(new Error("It is down."));
    const { engine, clock, calls, parent } = await noting(
      `steps:
        draft: { again: review.revise, call: note, with: { feedback: "\${feedback}" } }
        review: { ask: Send?, show: "\${steps.draft}", actions: [send, revise] }
        rest: { after: review.send, sleep: 2d }
        second: { after: review.send, ask: Any objection?, timeout: 1d }
        flaky: { after: [rest, second.expired], call: broken, on_error: continue, retry: { times: 1, delay: 0s } }
        end: { after: flaky.failed, call: note, with: { error: "\${errors.flaky.message}", by: "\${steps.review.by}" } }`,
      {},
      { broken },
    );
    const revised = await answer(engine, parent, "revise", { text: "Shorter." });
    await engine.answer(revised.questions[0].id, { action: "send" }, { by: "dana" });
    clock.advance("2d");
    const { output } = await engine.resume(parent.id);
    expect(output).toEqual({ error: "broken failed: It is down.", by: "dana" });

    const fork = await engine.fork(parent.id, { from: "end@2" });
    expect([fork.status, fork.output, calls.length]).toEqual(["completed", output, 4]);
    expect(await performed(engine, fork)).toEqual(["end@2"]);
    expect(await engine.questions()).toEqual([]);
  });

  test("no answer to a question that would now show something else", async () => {
    const yaml = `{ inputs: { amount: number }, steps: { ok: { ask: Pay?, show: "\${inputs.amount}" } } }`;
    const { engine, parent } = await noting(yaml, { amount: 5 });
    await approve(engine, parent);
    expect((await engine.fork(parent.id, { inputs: { amount: 5 } })).status).toBe("completed");
    expect((await engine.fork(parent.id, { inputs: { amount: 500 } })).questions).toMatchObject([{ show: 500 }]);
  });

  test("whatever order its parent's calls finished in, on the same definition given anew", async () => {
    const workflow = parse(`
      inputs: { turns: array }
      state: { order: [] }
      steps:
        all:
          each: inputs.turns
          steps: { wait: { call: wait, with: { turns: "\${item}" }, set: { order: "\${state.order + [index]}" } } }
        report: { after: all, call: report, with: { order: "\${state.order}" } }`);
    const wait = async ({ turns }) => {
      for (let turn = 0; turn < turns; turn++) await new Promise(setImmediate);
    };
    const engine = await open({ tools: { wait, report: ({ order }) => order } });
    const property = fc.asyncProperty(fc.array(fc.nat(6), { maxLength: 12 }), async (turns) => {
      const parent = await engine.run(workflow, { turns });
      const fork = await engine.fork(parent.id, { workflow });
      expect([fork.status, fork.output, await performed(engine, fork)]).toEqual(["completed", parent.output, []]);
    });
    await fc.assert(property, { seed: 9, numRuns: 40 });
  });
});

describe("a fork from before a refund", () => {
  test("does not pay again without asking, and shows the earlier payment", async () => {
    const { engine, parent, paid } = await shopRun();
    const fork = await engine.fork(parent.id, { from: "handled[0]/triage" });
    expect(paid).toEqual(["small 40"]);
    expect(fork.questions).toMatchObject([
      {
        kind: "unknown-outcome",
        question: { function: "pay", args: { order: "small", amount: 40 } },
        show: { run: parent.id, result: { receipt: 1 } },
      },
    ]);
    expect((await answer(engine, fork, "done")).status).toBe("completed");
    expect((await engine.inspect(fork.id, fork.questions[0].path))[0].output).toEqual({ receipt: 1 });
    expect(paid).toEqual(["small 40"]);
  });

  test("can be forked and migrated in its turn, once a person has said that the call is done", async () => {
    const yaml = "{ name: w, steps: { a: { call: pay }, ok: { after: a, ask: Go on? } } }";
    const { engine, calls, parent } = await noting(yaml);
    const fork = await answer(engine, await engine.fork(parent.id, { from: "a" }), "done");
    expect((await engine.fork(fork.id)).questions).toMatchObject([{ kind: "ask" }]);
    const workflow = { ...parse(yaml), description: "New." };
    expect(await engine.migrate({ runs: [fork.id], workflow })).toMatchObject([{ status: "migrated" }]);
    expect(calls).toHaveLength(1);
  });

  test("pays nothing unasked from any path of a run, even when every gate is approved again", async () => {
    const { engine, parent, paid } = await shopRun(["small", "large", "other"]);
    await approve(engine, parent);
    const paths = new Set((await eventsOf(engine, parent.id)).map(({ path }) => path));
    expect(paths.size).toBeGreaterThan(20);
    for (const from of paths) {
      let fork = await engine.fork(parent.id, { from });
      while (fork.status === "waiting")
        fork = await answer(engine, fork, fork.questions[0].kind === "gate" ? "approve" : "done");
      expect([fork.output, paid.length], from).toEqual(["All settled.", 3]);
    }
  });

  test("does not repeat a detached call, whether it is before the fork's path or at it", async () => {
    const { engine, calls, parent } = await noting(
      "steps: { a: { call: pay, wait: { detach: true } }, b: { after: a, call: note } }",
    );
    await approve(engine, parent);
    expect((await engine.fork(parent.id, { from: "b" })).status).toBe("completed");
    const again = await approve(engine, await engine.fork(parent.id, { from: "a" }));
    expect([again.questions[0].kind, calls.filter(({ paid }) => paid).length]).toEqual(["unknown-outcome", 1]);
  });

  test("takes the state that the call wrote along with its result, and knows the run that it all began with", async () => {
    const count = (_args, { state }) => ++state.n;
    const yaml = "{ state: { n: 0 }, steps: { a: { call: count } }, output: ['${state.n}', '${run.origin}'] }";
    const { engine, parent } = await noting(yaml, {}, { count });
    const child = await answer(engine, await engine.fork(parent.id, { from: "a" }), "done");
    for (const { output } of [parent, child, await engine.fork(child.id)]) expect(output).toEqual([1, parent.id]);
  });

  test.each([
    [0, 1, 2],
    [2, 1, 0],
    [1, 2, 0],
  ])("comes to its parent's total when the results are taken in the order %i, %i, %i", async (...order) => {
    const add = ({ n }, { update }) => update("total", (total) => total + n);
    const yaml = `
      state: { total: 0 }
      steps: { all: { each: "[1, 20, 300]", steps: { a: { call: add, with: { n: "\${item}" } } } } }
      output: \${state.total}`;
    const { engine, parent } = await noting(yaml, {}, { add });
    const { id, questions } = await engine.fork(parent.id, { from: "all" });
    for (const index of order)
      await engine.answer(questions.find(({ path }) => path === `all[${index}]/a`).id, { action: "done" });
    expect([parent.output, (await engine.get(id)).output]).toEqual([321, 321]);
  });

  test("takes the result of a call that ran, though its write to the state failed", async () => {
    const charge = (_args, { update }) => {
      update("total", () => new Map());
      return "receipt";
    };
    const { engine, parent } = await noting("{ state: { total: 0 }, steps: { a: { call: charge } } }", {}, { charge });
    const fork = await answer(engine, await engine.fork(parent.id), "done");
    expect([parent.status, fork.output]).toEqual(["failed", "receipt"]);
  });

  test("pays again if a person says so", async () => {
    const { engine, parent, paid } = await shopRun();
    await answer(engine, await engine.fork(parent.id, { from: "handled" }), "retry");
    expect(paid).toEqual(["small 40", "small 40"]);
  });

  test("asks again when it is resumed after a person chose to fail the call", async () => {
    const { engine, calls, parent } = await noting("steps: { a: { call: pay } }");
    const fork = await engine.fork(parent.id, { from: "a" });
    expect((await answer(engine, fork, "fail")).status).toBe("failed");
    expect((await engine.resume(fork.id)).questions).toMatchObject([{ kind: "unknown-outcome" }]);
    expect(calls).toHaveLength(1);
  });

  test("asks though the model now pays on another turn, and another amount", async () => {
    const { workflow, tools, model, paid } = shop();
    const { root } = project();
    const parent = await (await open({ project: root, store: undefined, model, tools })).run(workflow, {
      orders: ["small"],
    });
    const hasty = scriptedModel([{ calls: [{ tool: "pay", args: { order: "small", amount: 41 } }] }]);
    const engine = await open({ project: root, store: undefined, model: hasty, tools });
    const { questions } = await engine.fork(parent.id, { from: "handled[0]/refund" });
    expect([questions[0].kind, questions[0].path, paid]).toEqual([
      "unknown-outcome",
      "handled[0]/refund/turn[0]/tool[0]",
      ["small 40"],
    ]);
  });

  test("asks though the step or the tool has been renamed", async () => {
    const { engine, parent } = await noting("steps: { a: { call: pay } }", {}, { remit: () => "paid" });
    for (const steps of [{ b: { call: "pay" } }, { a: { call: "remit" } }])
      expect((await engine.fork(parent.id, { workflow: { steps } })).status).toBe("waiting");
  });

  test("asks if it was a grandparent that paid, whether the parent reused that or never came to it", async () => {
    const { engine, parent, paid } = await shopRun();
    for (const from of ["summary", "handled"]) {
      const child = await engine.fork(parent.id, { from });
      await engine.cancel(child.id);
      expect((await engine.fork(child.id, { from: "handled" })).questions).toMatchObject([{ kind: "unknown-outcome" }]);
    }
    expect(paid).toEqual(["small 40"]);
  });

  test("asks if its parent's call threw, or if its parent has paid since the fork was made", async () => {
    const { engine, calls, parent } = await noting("steps: { ok: { ask: Pay? }, a: { after: ok.approve, call: pay } }");
    const fork = await engine.fork(parent.id);
    await approve(engine, parent);
    expect((await approve(engine, fork)).questions).toMatchObject([{ kind: "unknown-outcome" }]);
    expect(calls).toHaveLength(1);

    const thrown = await noting(
      "steps: { a: { call: pay } }",
      {},
      { pay: () => Promise.reject(new Error("Timed out.")) },
    );
    expect((await thrown.engine.fork(thrown.parent.id)).questions).toMatchObject([{ kind: "unknown-outcome" }]);
  });

  test("needs a new approval, and never uses one that its parent has yet to act on", async () => {
    const twice = tool({ wait: true, run: () => "paid" });
    const { engine, parent } = await noting("steps: { a: { call: twice, wait: true } }", {}, { twice });
    const half = await approve(engine, parent);
    const fork = await engine.fork(parent.id);
    expect((await approve(engine, fork)).status).toBe("waiting");
    await approve(engine, half);
    expect((await engine.fork(parent.id, { from: "a" })).questions).toMatchObject([{ kind: "gate" }]);
  });

  test("repeats an idempotent payment under its first key, and asks if its arguments have changed", async () => {
    const keys = [];
    const charge = tool({ idempotent: true, run: (_args, { key }) => keys.push(key) });
    const yaml = `{ inputs: { n: number }, steps: { a: { call: charge, with: { n: "\${inputs.n}" } } } }`;
    const { engine, parent } = await noting(yaml, { n: 1 }, { charge });
    const child = await engine.fork(parent.id, { from: "a" });
    await engine.fork(child.id, { from: "a" });
    expect(keys).toEqual(Array(3).fill(`${parent.id}/a`));
    expect((await engine.fork(parent.id, { inputs: { n: 2 } })).questions).toMatchObject([{ kind: "unknown-outcome" }]);
  });

  test("gives each of several equal idempotent payments a key of its own", async () => {
    const keys = [];
    const charge = tool({ idempotent: true, run: (_args, { key }) => keys.push(key) });
    const yaml = `{ inputs: { all: array }, steps: { all: { each: inputs.all, steps: { a: { call: charge } } } } }`;
    const { engine, parent } = await noting(yaml, { all: [1] }, { charge });
    const fork = await engine.fork(parent.id, { from: "all", inputs: { all: [1, 2, 3] } });
    expect([fork.status, keys.length, new Set(keys).size]).toEqual(["completed", 4, 3]);
  });

  test("does not ask about calls that its parent never came to, once the earlier ones are accounted for", async () => {
    const { engine, calls, parent } = await noting(
      `{ inputs: { all: array }, steps: { all: { each: inputs.all, concurrency: 1, steps: { a: { call: pay, with: { n: "\${item}" } } } } } }`,
      { all: [1] },
    );
    const fork = await engine.fork(parent.id, { from: "all", inputs: { all: [1, 2, 3] } });
    expect((await answer(engine, fork, "done")).status).toBe("completed");
    expect(calls.map(({ paid }) => paid.n)).toEqual([1, 2, 3]);
  });
});

describe("a payment that one run of a family has made", () => {
  const GATED = "steps: { ok: { ask: Pay? }, a: { after: ok.approve, call: pay } }";
  const doubts = ({ questions }) => questions.map(({ kind, show }) => `${kind} ${show.run}`);

  test("is not made again unasked by a sibling, a cousin or the parent", async () => {
    const { engine, calls, parent } = await noting(GATED);
    const [payer, sibling] = [await engine.fork(parent.id), await engine.fork(parent.id)];
    const cousin = await engine.fork(sibling.id);
    await approve(engine, payer);
    for (const run of [sibling, cousin, parent, await engine.fork(parent.id)]) {
      const asking = await approve(engine, run);
      expect(doubts(asking)).toEqual([`unknown-outcome ${payer.id}`]);
      expect((await answer(engine, asking, "done")).output).toEqual({ receipt: 1 });
    }
    expect(calls).toHaveLength(1);
  });

  test("is not made again by a parent that had failed at it, and is resumed", async () => {
    let attempts = 0;
    const pay = () => (++attempts === 1 ? Promise.reject(new Error("It is down.")) : "paid");
    const { engine, parent } = await noting("steps: { a: { call: pay } }", {}, { pay });
    const fork = await answer(engine, await engine.fork(parent.id), "retry");
    expect([fork.output, doubts(await engine.resume(parent.id)), attempts]).toEqual([
      "paid",
      [`unknown-outcome ${fork.id}`],
      2,
    ]);
  });

  test("is not made again by a parent that was running when it was forked", async () => {
    const [begun, go] = [latch(), latch()];
    let paid = 0;
    const slow = (_args, { runId }) => {
      begun.open();
      return runId === "parent" ? go : null;
    };
    const engine = await open({ tools: { slow: tool({ idempotent: true, run: slow }), pay: () => ++paid } });
    const parent = engine.run(parse("steps: { s: { call: slow }, a: { after: s, call: pay } }"), {}, { id: "parent" });
    await begun;
    const fork = await engine.fork("parent");
    go.open();
    expect([fork.output, doubts(await parent), paid]).toEqual([1, [`unknown-outcome ${fork.id}`], 1]);
  });

  test("is asked about again if it was made while the question was open, and not at each attempt", async () => {
    let attempts = 0;
    const pay = () => ([1, 3].includes(++attempts) ? Promise.reject(new Error("It is down.")) : "paid");
    const { engine, parent } = await noting("steps: { a: { call: pay } }", {}, { pay });
    const workflow = parse("steps: { a: { call: pay, retry: { times: 1, delay: 0s } } }");
    const [first, second] = [await engine.fork(parent.id), await engine.fork(parent.id, { workflow })];
    await answer(engine, first, "retry");
    const again = await answer(engine, second, "retry");
    expect([doubts(again), attempts]).toEqual([[`unknown-outcome ${first.id}`], 2]);
    expect([(await answer(engine, again, "retry")).output, attempts]).toEqual(["paid", 4]);
  });

  test.each([
    [false, 1],
    [true, 4],
  ])("is made under one key by runs that come to it at once (idempotent: %s)", async (idempotent, completed) => {
    const keys = [];
    const pay = tool({ idempotent, run: (_args, { key }) => keys.push(key) });
    const { engine, parent } = await noting(GATED, {}, { pay });
    const runs = [parent, ...(await Promise.all([1, 2, 3].map(() => engine.fork(parent.id))))];
    const ends = await Promise.all(runs.map((run) => approve(engine, run)));
    const done = ends.filter(({ status }) => status === "completed");
    expect([done.length, keys.length, new Set(keys).size]).toEqual([completed, completed, 1]);
  });

  test("does not stand for two equal ones, in whatever order each run comes to them", async () => {
    const keys = [];
    const pay = tool({ idempotent: true, wait: true, run: (_args, { key }) => keys.push(key) });
    const { engine, parent } = await noting("steps: { a: { call: pay }, b: { call: pay } }", {}, { pay });
    const fork = await engine.fork(parent.id);
    for (const { id } of [parent.questions[1], ...fork.questions, parent.questions[0]])
      await engine.answer(id, { action: "approve" });
    expect(keys).toEqual([`${parent.id}/b`, `${parent.id}/b`, `${fork.id}/b`, `${fork.id}/b`]);
  });

  test("is not hidden by two equal ones that start together at other paths, after they were cleared", async () => {
    const [full, free] = [latch(), latch()];
    let held = 0;
    const hold = tool({ idempotent: true, run: () => (++held === 2 && full.open()) || free });
    const { engine, calls, parent } = await noting(
      `steps:
        gate: { ask: How often?, actions: [once, twice] }
        only: { after: gate.once, call: pay }
        items:
          after: gate.twice
          each: [0, 1, 2]
          concurrency: 2
          steps:
            busy: { if: item > 0, call: hold }
            go: { if: item == 0, ask: Go? }
            first: { after: go.approve, call: pay }
            second: { after: go.approve, call: pay }`,
      {},
      { hold },
    );
    const fork = await engine.fork(parent.id);
    const rested = answer(engine, fork, "twice");
    await full;
    // Both of the fork's calls find no payment, and then wait for a slot while the parent makes one.
    const [go] = await engine.questions({ run: fork.id });
    await engine.answer(go.id, { action: "approve" }, { wait: false });
    for (let commit = 0; commit < 10; commit++) await new Promise(setImmediate);
    expect((await answer(engine, parent, "once")).status).toBe("completed");
    free.open();
    expect([doubts(await rested), calls.length]).toEqual([Array(2).fill(`unknown-outcome ${parent.id}`), 1]);
  });

  test("is not forgotten by a prune", async () => {
    const { engine, clock, parent } = await noting(GATED);
    const payer = await approve(engine, await engine.fork(parent.id));
    clock.advance("2d");
    await engine.prune({ olderThan: "1d" });
    expect(doubts(await approve(engine, parent))).toEqual([`unknown-outcome ${payer.id}`]);
  });
});

test("a fork keeps the files that its parent attached, when they have changed, and through a prune", async () => {
  const here = project({ "bill.pdf": "%PDF-1.4 first" });
  const [model, clock] = [scriptedModel([{ turn: 0, calls: [{ tool: "pay" }] }, { text: "Paid." }]), manualClock()];
  const engine = await open({ project: here.root, model, clock, tools: { pay: tool({ wait: true, run: () => 1 }) } });
  const parent = await engine.run({ steps: { a: { prompt: "Pay this.", attach: "bill.pdf", tools: ["pay"] } } });
  here.write({ "bill.pdf": "%PDF-1.4 second" });
  const fork = await engine.fork(parent.id);
  await engine.cancel(parent.id);
  clock.advance("2d");
  await engine.prune({ olderThan: "1d" });
  expect(await engine.list()).toHaveLength(2);
  expect((await approve(engine, fork)).output).toBe("Paid.");
  expect(model.requests[1].messages).toContainEqual(model.requests[0].messages[0]);
});

test("a fork is refused, with nothing made, for an unknown path, bad inputs or another run's id", async () => {
  const { engine, parent } = await shopRun();
  const refusal = (options) => engine.fork(parent.id, options).catch(({ code, message }) => `${code}: ${message}`);
  expect(await refusal({ from: "refund" })).toMatch(/^unknown_path.*Did you mean "handled\[0\]\/refund"/);
  expect(await refusal({ inputs: { orders: 3 } })).toMatch(/^bad_inputs/);
  expect(await refusal({ id: parent.id })).toMatch(/^id_conflict/);
  expect(await engine.list()).toHaveLength(1);
  const fork = await engine.fork(parent.id, { id: "again", from: "summary" });
  const again = await engine.fork(parent.id, { id: "again", from: "summary" });
  expect([again.updatedAt, again.usage]).toEqual([fork.updatedAt, fork.usage]);
});

test("holdfast fork repairs a failed run on today's file, and the two are pruned together", async () => {
  const workflow = (expression) => `inputs: { n: number }
steps:
  paid: { call: pay }
  ok: { after: paid, ask: Go on?, actions: [go] }
  total: { after: paid, value: "\${${expression}}" }`;
  const here = project({
    "workflows/w.yaml": workflow("1 / (inputs.n - 1)"),
    "tools.mjs": 'import fs from "node:fs"; export const pay = () => fs.appendFileSync("ledger", "paid\\n");',
  });
  expect((await here.json("run", "w", "-i", "n=1", "--id", "old")).code).toBe(1);
  here.write({ "workflows/w.yaml": workflow("inputs.n * 2") });
  const { code, json: fork } = await here.json("fork", "old", "--latest", "-i", "n=4");
  expect(code).toBe(3);
  await here.json("prune", "--older-than", "1ms");
  expect((await here.json("runs")).json).toHaveLength(2);
  expect((await here.json("answer", fork.questions[0].id, "go")).json.output).toBe(8);
  expect(here.lines("ledger")).toEqual(["paid"]);
  await here.json("prune", "--older-than", "1ms");
  expect((await here.json("runs")).json).toEqual([]);
});

describe("a step that continues a conversation of its own run", () => {
  const talk = (last) => ({
    steps: {
      a: { prompt: "One" },
      b: { after: "a", prompt: "Two", history: { run: "${run.id}", step: "a" } },
      c: { after: "b", prompt: last, history: { run: "${run.id}", step: "b" } },
    },
  });
  const WHOLE = /One.*Reply to a.*Two.*Reply to b/s;

  test.each([
    ["with the same definition", { from: "c" }],
    ["with another", { workflow: talk("Four") }],
  ])("has all of it, also in a fork %s, which asks for no reply again", async (_how, options) => {
    const model = scriptedModel(({ path }) => `Reply to ${path[0]}`);
    const engine = await open({ model });
    const { id } = await engine.run(talk("Three"));
    const fork = await engine.fork(id, options);
    const second = await engine.fork(fork.id, { workflow: talk("Five") });
    expect([fork.error, second.error, model.requests.map(({ path }) => path[0]).join("")]).toEqual([
      null,
      null,
      "abccc",
    ]);
    for (const { messages } of model.requests.slice(2)) expect(JSON.stringify(messages)).toMatch(WHOLE);
    expect(JSON.stringify((await engine.inspect(second.id, "c"))[0].sent)).toMatch(WHOLE);
  });
});
