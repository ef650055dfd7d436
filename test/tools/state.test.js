import { tool } from "holdfast";
import { expect, test } from "vitest";
import { bench } from "./support.js";

/** A tool whose calls all begin before any ends. `paid` has the key of each. */
async function shop(change, definition = {}) {
  const paid = [];
  const pay = tool({
    ...definition,
    async run(args, ctx) {
      paid.push(ctx.key);
      change(ctx, args);
      await new Promise(setImmediate);
      return `receipt ${args.cents}`;
    },
  });
  const tools = await bench({}, { tools: { pay } });
  const run = (all) =>
    tools.engine.run({ state: { total: 0 }, steps: { all, end: { after: "all", value: "${[state, steps.all]}" } } });
  const each = (keys) => ({
    each: "[1, 10, 100]",
    steps: { one: { call: "pay", with: { cents: "${item}" }, ...keys } },
  });
  const calls = [1, 10, 100].map((cents) => ["pay", { cents }]);
  return { ...tools, paid, run, each, byModel: { prompt: JSON.stringify(calls), tools: ["pay"] } };
}

const assign = ({ state }, { cents }) => (state.total += cents);
const update = ({ update }, { cents }) => update("total", (total) => total + cents);

test("calls that run at once all count, with ctx.update, from steps and from a model", async () => {
  const { run, each, byModel } = await shop(update);
  for (const step of [each(), byModel]) expect((await run(step)).output[0]).toEqual({ total: 111 });
});

test("updates follow the call's other changes, in order, and a key with no value gives null", async () => {
  const { run } = await shop(({ state, update }) => {
    update("total", (total) => total * 2);
    update("total", (total) => total + 1);
    update("seen", (seen) => [seen]);
    state.total = 5;
  });
  expect((await run({ call: "pay" })).output[0]).toEqual({ total: 11, seen: [null] });
});

test("calls that run at once may change different keys, and calls in order the same one", async () => {
  const apart = await shop(({ state }, { cents }) => (state[`paid_${cents}`] = true));
  expect(Object.keys((await apart.run(apart.each())).output[0])).toHaveLength(4);
  const { run, each } = await shop(assign);
  expect((await run({ ...each(), concurrency: 1 })).output[0]).toEqual({ total: 111 });
});

test("a call does not overwrite a change that it did not see, and is not repeated for that", async () => {
  const { run, each, engine, paid } = await shop(assign);
  const failed = await run(each({ retry: { times: 2, delay: "1ms" } }));
  expect(failed.error).toMatchObject({
    code: "state_race",
    message: expect.stringMatching(/^pay ran.*"total".*update/),
  });
  const { questions } = await engine.resume(failed.id);
  expect(questions.map(({ show }) => show.result)).toEqual(["receipt 10", "receipt 100"]);
  for (const { id } of questions) await engine.answer(id, { action: "done" });
  expect((await engine.get(failed.id)).output).toEqual([{ total: 1 }, ["receipt 1", "receipt 10", "receipt 100"]]);
  expect(paid).toHaveLength(3);
});

test("an idempotent call that meets another's change is retried under its key, and counts", async () => {
  const { run, each, paid } = await shop(assign, { idempotent: true });
  expect((await run(each({ retry: { times: 2, delay: "1ms" } }))).output[0]).toEqual({ total: 111 });
  expect(new Set(paid).size).toBe(3);
});

test("a model is not left to go on from a change that was not written", async () => {
  const { run, byModel } = await shop(assign, { idempotent: true });
  expect((await run(byModel)).error.code).toBe("state_race");
});

test("an update that fails writes nothing, and its call is not repeated", async () => {
  for (const change of [() => new Map(), async () => 1, (total) => total.a.b]) {
    const { run, paid } = await shop(({ update }) => update("total", change));
    const { error } = await run({ call: "pay", retry: 1 });
    expect([error.message, paid.length]).toEqual([expect.stringMatching(/^pay ran, but its update.*"total"/), 1]);
  }
});
