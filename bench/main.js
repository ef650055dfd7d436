// npm run bench -- [WORKLOAD…] [--samples N] [--only SUBJECT,…] [--scale N] [--timeout SECONDS]
import { execSync, spawnSync } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { startPostgres } from "../test/support/postgres.js";
import { inFolder, machine, median, sample, spread, table } from "./harness.js";
import { WORKLOADS } from "./workloads.js";

const PEERS = ["langgraph", "mastra", "mastra@v2", "dbos", "restate", "temporal"];
/** The subjects that have only some of the workloads. */
const SOME = {
  "holdfast-code": ["chain", "many", "fanout", "fanout-10k", "park", "cold"],
  restate: ["chain", "many", "fanout", "fanout-10k", "park"],
  temporal: ["chain", "many", "fanout"],
};
const here = import.meta.dirname;
const text = (fallback) => ({ type: "string", default: fallback });
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    samples: text("3"),
    only: text(["holdfast", "holdfast-code", "floor", ...PEERS].join()),
    scale: text("1"),
    timeout: text("60"),
  },
});
const unknown = positionals.find((name) => !Object.hasOwn(WORKLOADS, name));
if (unknown) throw new Error(`There is no workload "${unknown}". Choose from: ${Object.keys(WORKLOADS).join(", ")}.`);

let subjects = values.only.split(",");
function leaveOut(name, reason) {
  if (subjects.some((subject) => subject.startsWith(name))) console.log(`Left out: ${name}. ${reason}`);
  subjects = subjects.filter((subject) => !subject.startsWith(name));
}
if (Number.parseInt(process.versions.node, 10) < 22) leaveOut("mastra", "It needs Node 22.");
if (spawnSync("temporal", ["--version"]).error) leaveOut("temporal", "It needs the temporal command.");
const postgres = subjects.includes("dbos")
  ? await startPostgres().catch((error) => leaveOut("dbos", error.message))
  : undefined;
const peers = PEERS.filter((peer) => subjects.includes(peer));

// One of the peers compiles SQLite for the Node that installs it.
const stamp = join(here, `node_modules/.built-for-${process.versions.modules}`);
if (peers.length > 0 && !existsSync(stamp)) {
  console.error("Installing the peers, which may take minutes.");
  execSync("npm ci", { cwd: here, stdio: ["ignore", 2, 2] });
  writeFileSync(stamp, "");
}

/** Undefined if the subject took longer than --timeout. */
function take(subject, workload) {
  const options = { env: { BENCH_DATABASE_URL: postgres?.url }, timeout: values.timeout * 1000, killSignal: "SIGTERM" };
  return inFolder((folder) =>
    sample([join(here, "sample.js"), subject, workload, folder, values.scale], options).catch((error) => {
      if (!error.killed) throw error;
    }),
  );
}

/** Subjects take turns, so that a slow spell of the machine falls on all of them. */
async function measure(workload) {
  const able = subjects.filter((subject) => SOME[subject]?.includes(workload) ?? true);
  const taken = new Map(able.map((subject) => [subject, []]));
  for (let round = 0; round < values.samples; round++) {
    for (const [subject, samples] of taken)
      if (!samples.includes(undefined)) samples.push(await take(subject, workload));
  }
  return new Map(subjects.map((subject) => [subject, taken.has(subject) ? summarise(taken.get(subject)) : {}]));
}

function summarise(samples) {
  if (samples.includes(undefined)) return { milliseconds: Infinity, text: `over ${values.timeout} s` };
  const time = ({ milliseconds }) => milliseconds;
  return { ...median(samples, time), text: spread(samples.map(time)) };
}

const times = (ratio, digits = 1) => (Number.isFinite(ratio) ? `${ratio.toFixed(digits)}×` : "");
try {
  console.log(`${machine()}. Milliseconds: median (range) of ${values.samples}.\n`);
  const row = table([
    "Workload",
    ...subjects,
    "Ahead of the fastest peer",
    "Target",
    "Over the floor",
    "Code over YAML",
  ]);
  for (const workload of positionals.length > 0 ? positionals : Object.keys(WORKLOADS)) {
    const results = await measure(workload);
    const time = (subject) => results.get(subject)?.milliseconds;
    const ratios = [
      times(Math.min(...peers.map((peer) => time(peer) ?? Infinity)) / time("holdfast")),
      times(WORKLOADS[workload].target),
      times(time("holdfast") / time("floor"), 2),
      times(time("holdfast-code") / time("holdfast"), 2),
    ];
    row([workload, ...[...results.values()].map((result) => result.text ?? ""), ...ratios]);
    const also = (label, figure) =>
      row([`${workload}, ${label}`, ...[...results.values()].map((result) => figure(result) || ""), "", "", "", ""]);
    if (workload === "agent") also("MB stored", ({ bytes }) => bytes && (bytes / 1e6).toFixed(2));
    if (workload === "cold") also("peak MiB", ({ memory }) => memory && Math.round(memory));
  }
} finally {
  await postgres?.stop();
}
