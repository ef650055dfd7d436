import { tool, UnknownOutcome } from "holdfast";
import { scriptedModel } from "holdfast/testing";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { z } from "zod";
import { open } from "../support/engine.js";
import { project } from "../support/project.js";

const answer = (engine, run, action, more) => engine.answer(run.questions[0].id, { action, ...more });
const lost = () => Promise.reject(new UnknownOutcome("No reply."));

describe("done with no value", () => {
  async function inDoubt(yaml, tools = { pay: lost }) {
    const { root } = project({ "workflows/inner.yaml": "steps: { p: { call: pay } }" });
    const engine = await open({ tools, project: root });
    return { engine, run: await engine.resume((await engine.run(parse(yaml))).id) };
  }

  test.each([
    'steps: { a: { call: pay }, b: { value: "${steps.a.receipt}" } }',
    '{ steps: { a: { call: pay } }, output: "${steps.a.receipt}" }',
    '{ state: { r: 0 }, steps: { a: { call: pay, set: { r: "${result.receipt}" } } }, output: "${state.r}" }',
    'steps: { a: { steps: { p: { call: pay } } }, b: { value: "${steps.a.receipt}" } }',
    'steps: { a: { each: "[1]", steps: { p: { call: pay } } }, b: { value: "${steps.a[0].receipt}" } }',
    'steps: { a: { workflow: inner }, b: { value: "${steps.a.receipt}" } }',
  ])("is refused where the result is read, and the question stays open: %s", async (yaml) => {
    const { engine, run } = await inDoubt(yaml);
    await expect(answer(engine, run, "done")).rejects.toMatchObject({
      code: "bad_answer",
      message: expect.stringMatching(/needs a value/),
    });
    expect((await answer(engine, run, "done", { value: { receipt: 7 } })).output).toBe(7);
  });

  test.each([
    "steps: { a: { loop: 2, until: result.ok, steps: { p: { call: pay } } } }",
    "steps: { a: { loop: 2, until: { call: pay }, steps: { p: { value: 1 } } } }",
  ])("is refused where a loop's end depends on the result: %s", async (yaml) => {
    const { engine, run } = await inDoubt(yaml);
    await expect(answer(engine, run, "done")).rejects.toMatchObject({ code: "bad_answer" });
  });

  test.each([
    "steps: { a: { call: pay }, b: { after: a, value: 1 } }",
    'steps: { a: { steps: { p: { call: pay }, q: { after: p, value: 1 } } }, b: { value: "${steps.a}" } }',
  ])("is enough where nothing reads the result: %s", async (yaml) => {
    const { engine, run } = await inDoubt(yaml);
    expect((await answer(engine, run, "done")).output).toBe(1);
  });

  test("may be said outright with null, unless the tool's output schema refuses that", async () => {
    const yaml = 'steps: { a: { call: pay }, b: { value: "${[steps.a]}" } }';
    const plain = await inDoubt(yaml);
    expect((await answer(plain.engine, plain.run, "done", { value: null })).output).toEqual([null]);
    const { engine, run } = await inDoubt(yaml, { pay: tool({ output: z.object({ receipt: z.int() }), run: lost }) });
    for (const value of [null, { reciept: 7 }])
      await expect(answer(engine, run, "done", { value })).rejects.toMatchObject({ code: "bad_answer" });
    expect((await answer(engine, run, "done", { value: { receipt: 7 } })).output).toEqual([{ receipt: 7 }]);
  });

  test("tells a model that its call took effect", async () => {
    const model = scriptedModel([{ turn: 0, calls: [{ tool: "pay" }] }, { text: "Paid." }]);
    const engine = await open({ model, tools: { pay: tool({ run: lost }) } });
    const run = await engine.run({ steps: { a: { prompt: "Pay.", tools: ["pay"] } }, output: "${steps.a}" });
    expect((await answer(engine, run, "done")).output).toBe("Paid.");
    expect(JSON.stringify(model.requests[1].messages)).toContain("this call took effect");
  });
});

describe("done in a fork", () => {
  const ORDER = parse(`
    inputs: { order: string }
    steps: { found: { call: fetch_order, with: { id: "\${inputs.order}" } } }
    output: \${steps.found.customer}`);

  async function otherOrder() {
    const engine = await open({ tools: { fetch_order: ({ id }) => ({ customer: `owner of ${id}` }) } });
    const parent = await engine.run(ORDER, { order: "K-20" });
    return { engine, fork: await engine.fork(parent.id, { inputs: { order: "K-999" } }) };
  }

  test("never takes the result of a call with other arguments", async () => {
    const { engine, fork } = await otherOrder();
    expect(fork.questions).toMatchObject([
      { reason: expect.stringMatching(/^This call has not been made/), show: { sameCall: false } },
    ]);
    await expect(answer(engine, fork, "done")).rejects.toMatchObject({ code: "bad_answer" });
    expect((await answer(engine, fork, "retry")).output).toBe("owner of K-999");
  });

  test("gives no result for other arguments where nothing reads one", async () => {
    const { engine } = await otherOrder();
    const { output: _, ...unread } = ORDER;
    const parent = await engine.run(unread, { order: "K-20" });
    const fork = await engine.fork(parent.id, { inputs: { order: "K-999" } });
    expect(await answer(engine, fork, "done")).toMatchObject({ status: "completed", output: null });
  });

  /** A fork whose `total` begins at `start`, and that comes to its parent's calls again. */
  async function diverged(add, first, start, items = [1, 20]) {
    const engine = await open({ tools: { add } });
    const workflow = parse(`
      inputs: { start: any, items: array }
      state: { total: "\${inputs.start}" }
      steps: { all: { each: inputs.items, concurrency: 1, steps: { a: { call: add, with: { n: "\${item}" } } } } }
      output: \${state.total}`);
    const parent = await engine.run(workflow, { start: first, items: [1, 20] });
    const fork = await engine.fork(parent.id, { from: "all", inputs: { start, items } });
    return async (...answers) => {
      let run = fork;
      for (const given of answers) run = await answer(engine, run, ...[given].flat());
      return run;
    };
  }
  const updating =
    (change) =>
    ({ n }, { update }) =>
      update("total", (total) => change(total, n));
  const summing = updating((total, n) => total + n);

  test.each([
    ["a total", summing, 5, 100, 121],
    ["a list", updating((all, n) => [...all, n]), [], [7], [7, 1, 20]],
    [
      "a map",
      updating((map, n) => ({ ...map, [n]: true, sum: map.sum + n })),
      { sum: 0 },
      { sum: 4, x: 1 },
      { 1: true, 20: true, sum: 25, x: 1 },
    ],
  ])("can add to %s that has diverged what the call added", async (_, add, first, start, total) => {
    expect((await (await diverged(add, first, start))("done", "add", "done", "add")).output).toEqual(total);
  });

  test.each([
    ["an update that is no addition", updating(Math.max), 100, ["keep", "keep"], 100],
    ["a value that the parent came to later", summing, 21, ["add", "add"], 42],
  ])("does not guess at %s", async (_, add, start, [first, second], total) => {
    const { questions } = await (await diverged(add, 0, start))("done");
    expect(questions).toMatchObject([{ kind: "ask" }]);
    expect((await (await diverged(add, 0, start))("done", first, "done", second)).output).toBe(total);
  });

  test("counts a call of the fork's own beside one that it takes, and one whose result a person gives", async () => {
    expect((await (await diverged(summing, 0, 0, [300, 20]))("retry", "done", "add")).output).toBe(320);
    expect((await (await diverged(summing, 0, 0))(["done", { value: 1 }], "done")).output).toBe(21);
  });

  test.each([
    ["add", 101],
    ["replace", 6],
    ["keep", 100],
  ])("asks about a diverged key that the call assigned, and can %s", async (action, total) => {
    const add = ({ n }, { state }) => void (n === 1 && Object.assign(state, { total: state.total + n }));
    const say = await diverged(add, 5, 100);
    const { questions } = await say("done");
    expect(questions).toMatchObject([
      { kind: "ask", question: expect.stringMatching(/from 5 to 6\. In this run it is 100/) },
    ]);
    expect((await (await diverged(add, 5, 100))("done", action, "done")).output).toBe(total);
  });

  test("withdraws its question once the calls before it have been taken, in a later process too", async () => {
    const options = { project: project({}).root, store: undefined, tools: { add: updating(Math.max) } };
    const engine = await open(options);
    const parent = await engine.run(
      parse(`
        state: { total: 0 }
        steps: { all: { each: "[1, 20, 300]", steps: { a: { call: add, with: { n: "\${item}" } } } } }
        output: \${state.total}`),
    );
    const { questions } = await engine.fork(parent.id, { from: "all" });
    const done = (on, index) =>
      on.answer(questions.find(({ path }) => path === `all[${index}]/a`).id, { action: "done" });
    const asked = (await done(engine, 2)).questions.find(({ kind }) => kind === "ask");
    await done(engine, 1);
    const later = await open(options);
    expect((await done(later, 0)).output).toBe(300);
    expect((await later.question(asked.id)).state).toBe("withdrawn");
  });

  test("asks before it takes what a call with other arguments wrote", async () => {
    const { questions } = await (await diverged(summing, 0, 0, [2]))("done");
    expect(questions).toMatchObject([{ kind: "ask", actions: ["add", "replace", "keep"] }]);
  });
});
