// The `many` workload on PostgreSQL, beside DBOS on the same server: node bench/postgres.js [SAMPLES]
// It needs a build, `npm ci` in bench/, and PostgreSQL (source .ci/services/postgres.sh).
import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { startPostgres } from "../test/support/postgres.js";
import { machine, median, spread, timed } from "./harness.js";
import { pool, range } from "./lists.js";

const [RUNS, STEPS, WIDTH] = [1000, 5, 100];
const step = (index) => ({ call: "add", with: { n: index === 0 ? "${inputs.n}" : `\${steps.s${index - 1}}` } });
const CHAIN = {
  inputs: { n: "number" },
  steps: Object.fromEntries(range(STEPS).map((index) => [`s${index}`, step(index)])),
};

async function holdfast(store) {
  const { createEngine } = await import("../dist/index.js");
  const wait = (_args, { signal }) =>
    process.send("begun") && once(signal, "abort").then(() => process.send("aborted"));
  return createEngine({
    project: join(import.meta.dirname, "subjects"),
    store,
    tools: { add: ({ n }) => n + 1, wait },
  });
}

/** One process's part. It says when it is warm, and a driver then waits for the word to go. */
async function child(role, processes) {
  const url = process.env.BENCH_DATABASE_URL;
  const engine = role === "dbos" ? undefined : await holdfast(url);
  const run = engine
    ? async (n) => (await engine.run(CHAIN, { n })).output
    : await (await (await import("./subjects/dbos.js")).open()).chain(STEPS);
  await run(0);
  if (role === "worker") {
    engine.on(({ type }) => type === "run.completed" && process.send("completed"));
    void engine.work({ concurrency: WIDTH / processes });
    await delay(1000);
    return process.send("ready");
  }
  process.send("ready");
  await once(process, "message");
  const starts = range(RUNS / processes);
  assert.deepEqual(
    await pool(starts, WIDTH / processes, run),
    starts.map((n) => n + STEPS),
  );
  process.send("done");
}

/** Gives `use` warm processes on a new database, and ends them after it. */
async function withProcesses(server, role, count, use) {
  const url = await server.database();
  const children = [];
  try {
    for (let index = 0; index < count; index++) {
      const env = { PATH: process.env.PATH, BENCH_DATABASE_URL: url, DO_NOT_TRACK: "1" };
      children.push(fork(import.meta.filename, ["--child", role, count], { env }));
      await once(children[index], "message");
    }
    return await use(children, url);
  } finally {
    await Promise.all(children.map((one) => one.kill("SIGKILL") && once(one, "exit")));
  }
}

/** Each process starts its share of the runs and drives them. */
const direct = (children) => timed(() => Promise.all(children.map((one) => one.send("go") && once(one, "message"))));

/** This process queues the runs, and the workers take them. */
async function queued(children, url) {
  const engine = await holdfast(url);
  await engine.check(CHAIN);
  let left = RUNS;
  const all = new Promise((resolve) => children.map((one) => one.on("message", () => --left || resolve())));
  const time = await timed(() =>
    Promise.all([all, pool(range(RUNS), WIDTH, (n) => engine.run(CHAIN, { n }, { detach: true }))]),
  );
  const outputs = (await engine.list({ limit: RUNS })).map(({ output }) => output).sort((a, b) => a - b);
  assert.deepEqual(
    outputs,
    range(RUNS).map((n) => n + STEPS),
  );
  await engine.close();
  return time;
}

/** From queuing a run to its first call, and from a cancel to that call's signal. */
async function latencies([worker], url) {
  const engine = await holdfast(url);
  const times = { start: [], cancel: [] };
  for (const id of range(21).map(String)) {
    const hearing = (work) => timed(() => Promise.all([once(worker, "message"), work()]));
    times.start.push(await hearing(() => engine.run({ steps: { one: { call: "wait" } } }, {}, { id, detach: true })));
    await delay(Math.random() * 200);
    const cancelled = engine.cancel(id);
    times.cancel.push(await timed(() => once(worker, "message")));
    await cancelled;
  }
  await engine.close();
  return times;
}

async function main(samples) {
  const server = await startPostgres();
  try {
    const version = await server.sql("SHOW server_version");
    console.log(`${machine()}, PostgreSQL ${version}.`);
    console.log(`${RUNS} runs of ${STEPS} steps, ${WIDTH} at a time. Milliseconds: median (range) of ${samples}.\n`);
    console.log("| Processes | DBOS | Holdfast | Ahead | Holdfast, through the queue | Ahead |");
    console.log("| --- | --- | --- | --- | --- | --- |");
    for (const count of [1, 2]) {
      const ways = [
        ["dbos", direct, []],
        ["holdfast", direct, []],
        ["worker", queued, []],
      ];
      // They take turns, so that a slow spell of the machine falls on all of them.
      for (const _ of range(samples))
        for (const [role, use, times] of ways) times.push(await withProcesses(server, role, count, use));
      const [dbos, ...ours] = ways.map(([, , times]) => times);
      const cells = ours.flatMap((times) => [spread(times), `${(median(dbos) / median(times)).toFixed(1)}×`]);
      console.log(`| ${[count, spread(dbos), ...cells].join(" | ")} |`);
    }
    const { start, cancel } = await withProcesses(server, "worker", 1, latencies);
    console.log(`\nFrom queuing to a worker's first call: ${spread(start)}. From cancel to signal: ${spread(cancel)}.`);
  } finally {
    await server.stop();
  }
}

const [first = "3", role, processes] = process.argv.slice(2);
await (first === "--child" ? child(role, Number(processes)) : main(Number(first)));
