// node bench/observe.js [SAMPLES]: what spans cost a run, and how fork, migrate and show grow.
// Each sample is a fresh process.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { createEngine } from "../dist/index.js";
import { inFolder, median, sample, timed } from "./harness.js";

/** Runs of a chain of calls, one after another. `pause` is how long each call takes. */
async function chains(open, { runs, length, pause, onTrace }) {
  const add = pause ? ({ n }) => delay(pause, n + 1) : ({ n }) => n + 1;
  const engine = await open({ tools: { add }, onTrace: onTrace ? () => {} : undefined });
  const step = (index) => [`s${index}`, { call: "add", with: { n: index === 0 ? 0 : `\${steps.s${index - 1}}` } }];
  const workflow = { steps: Object.fromEntries(Array.from({ length }, (_, index) => step(index))) };
  await engine.run(workflow);
  const before = process.cpuUsage();
  const run = await timed(async () => {
    for (let count = 0; count < runs; count++) assert.equal((await engine.run(workflow)).output, length);
  });
  const close = await timed(() => engine.close());
  // Steadier than the time on a busy machine. It takes in the export, which is off the run's path.
  const { user, system } = process.cpuUsage(before);
  return { run, close, cpu: (user + system) / 1000 };
}

async function repairs(open, { size }) {
  const engine = await open({ tools: { pay: ({ n }) => n } });
  const workflow = (word) => ({
    name: "pay",
    inputs: { all: "array" },
    steps: {
      all: { each: "inputs.all", concurrency: 100, steps: { paid: { call: "pay", with: { n: "${item}" } } } },
      ok: { after: "all", ask: "Done?", actions: ["yes"] },
      end: { after: "ok.yes", value: word },
    },
  });
  const { id } = await engine.run(workflow("old"), { all: [...Array(size).keys()] });
  return {
    fork: await timed(async () => assert.equal((await engine.fork(id, { from: "ok" })).questions[0].kind, "ask")),
    migrate: await timed(async () =>
      assert.equal((await engine.migrate({ runs: [id], workflow: workflow("new") }))[0].status, "migrated"),
    ),
    inspect: await timed(async () => assert.equal((await engine.inspect(id, "")).length, size)),
  };
}

const SAMPLES = Number(process.argv[2] ?? 5);

/** Medians in milliseconds. The rows take turns, so that a busy moment falls on all of them. */
async function compare(title, rows) {
  const samples = new Map(Object.keys(rows).map((name) => [name, []]));
  for (let round = 0; round < SAMPLES; round++) {
    for (const [name, { endpoint, ...options }] of Object.entries(rows)) {
      const args = (folder) => [import.meta.filename, "--sample", JSON.stringify({ folder, ...options })];
      const env = { OTEL_EXPORTER_OTLP_ENDPOINT: endpoint };
      samples.get(name).push(await inFolder((folder) => sample(args(folder), { env })));
    }
  }
  const middle = (list, key) => Math.round(median(list.map((figures) => figures[key])));
  const medians = (list) => Object.fromEntries(Object.keys(list[0]).map((key) => [key, middle(list, key)]));
  console.log(title);
  console.table(Object.fromEntries([...samples].map(([name, list]) => [name, medians(list)])));
}

async function serve(handle) {
  const server = createServer(handle).listen(0, "127.0.0.1").unref();
  await once(server, "listening");
  return { server, endpoint: `http://127.0.0.1:${server.address().port}` };
}

async function compareAll() {
  const live = await serve((request, response) => request.resume().on("end", () => response.end()));
  const hung = await serve((request) => request.resume());
  const dead = await serve();
  dead.server.close();
  const sinks = (workload) => ({
    "no spans": workload,
    onTrace: { ...workload, onTrace: true },
    "live collector": { ...workload, endpoint: live.endpoint },
    "dead collector": { ...workload, endpoint: dead.endpoint },
    "hung collector": { ...workload, endpoint: hung.endpoint },
  });
  await compare("20 runs of 100 calls that take no time", sinks({ runs: 20, length: 100 }));
  await compare("10 runs of 10 calls that take 5 ms", sinks({ runs: 10, length: 10, pause: 5 }));
  await compare("A waiting run of many calls", { "1,000": { size: 1000 }, "10,000": { size: 10_000 } });
}

if (process.argv[2] === "--sample") {
  const { folder, ...options } = JSON.parse(process.argv[3]);
  const open = (more) => createEngine({ project: folder, store: join(folder, "runs.db"), ...more });
  console.log(JSON.stringify(await (options.size ? repairs : chains)(open, options)));
} else await compareAll();
