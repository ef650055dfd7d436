// Throttles, queues, steering, generations, labels, erasure and schedules.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { tool } from "../../dist/index.js";
import { createHandler } from "../../dist/server/index.js";
import { manualClock } from "../../dist/testing/index.js";
import { pool, range } from "../lists.js";
import { completed, echo, fanout, talker, tools, using } from "./library.js";
import { DONE, PARKED } from "./store.js";

const plain = () => ({ tools });
const labels = { customer: "acme" };

const throttled = (size, throttle) =>
  using(
    size,
    () => ({ tools: { echo: tool({ throttle, run: tools.echo }) } }),
    (engine, size) => async () => (await engine.run(fanout(size))).output === size,
  );

/** Makes a store of runs with one label. */
const labelled = (engine, workflow, size) => pool(range(size), 100, () => engine.run(workflow, {}, { labels }));

export const CASES = {
  "throttle, 5 calls at once": throttled(300, { concurrency: 5 }),
  "throttle, a rate that is not reached": throttled(500, { rate: "1000000/h" }),
  "queue of one key": using(100, plain, (engine, size) => async () => {
    const runs = await pool(range(size), size, () => engine.run({ name: "queued", queue: {}, ...DONE }));
    return runs.every(completed);
  }),
  "queue whose first half waits for people": using(100, plain, (engine, size) => async () => {
    const workflow = { name: "queued", queue: { concurrency: size / 2 }, ...PARKED };
    const runs = await pool(range(size), 10, () => engine.run(workflow));
    return runs.filter(({ waitingFor }) => waitingFor).length === size / 2;
  }),
  "steering messages": using(
    100,
    () => ({ model: talker }),
    async (engine, size) => {
      const { id, questions } = await engine.run({
        steps: { ok: { ask: "Go?" }, say: { after: "ok.approve", prompt: "1" } },
      });
      return async () => {
        await pool(range(size), 1, () => engine.steer(id, "1"));
        await engine.answer(questions[0].id, { action: "approve" });
        return (await engine.steering(id)).filter(({ status }) => status === "delivered").length === size;
      };
    },
  ),
  "continue, generations": using(200, plain, (engine, size) => async () => {
    const steps = { one: echo(1), next: { after: "one", if: `run.generation < ${size}`, continue: {} } };
    return (await engine.run({ steps, output: "${run.generation}" })).output === size;
  }),
  "cancel by label": using(300, plain, async (engine, size) => {
    await labelled(engine, PARKED, size);
    return () => engine.cancelAll({ labels }).then(async () => (await engine.count({ labels })).cancelled === size);
  }),
  "erase by label": using(300, plain, async (engine, size) => {
    await labelled(engine, DONE, size);
    return () => engine.erase({ labels }).then(async () => (await engine.list()).length === 0);
  }),
  "schedules that fire together": {
    size: 50,
    async prepare(size, open, folder) {
      mkdirSync(join(folder, "workflows"));
      const text = JSON.stringify({ triggers: { often: { cron: "* * * * *" } }, ...DONE });
      for (const n of range(size)) writeFileSync(join(folder, `workflows/w${n}.yaml`), text);
      const clock = manualClock(Date.parse("2030-01-01T00:00:59Z"));
      const engine = await open({ tools, clock });
      await createHandler(engine, { token: "a-token-for-the-benchmark-alone" });
      return () =>
        new Promise((resolve) => {
          let left = size;
          engine.on(({ type }) => type === "run.completed" && --left === 0 && resolve(true));
          clock.advance(1000);
        });
    },
  },
};
