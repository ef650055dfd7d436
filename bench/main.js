// npm run bench -- [WORKLOAD…] [--samples N] [--only SUBJECT,…] [--scale N]
import { execFileSync, execSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { cpus } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { WORKLOADS } from "./workloads.js";

const PEERS = ["langgraph"];
const here = import.meta.dirname;
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    samples: { type: "string", default: "3" },
    only: { type: "string" },
    scale: { type: "string", default: "1" },
  },
});
const subjects = values.only?.split(",") ?? ["holdfast", "floor", ...PEERS];
const peers = PEERS.filter((peer) => subjects.includes(peer));
const unknown = positionals.find((name) => !Object.hasOwn(WORKLOADS, name));
if (unknown) throw new Error(`There is no workload "${unknown}". Choose from: ${Object.keys(WORKLOADS).join(", ")}.`);

if (peers.length > 0 && !existsSync(join(here, "node_modules"))) {
  console.error("Installing the peers. One of them may compile SQLite, which takes minutes.");
  execSync("npm ci", { cwd: here, stdio: ["ignore", 2, 2] });
}

// The system's temporary folder may be in memory, where a sync costs nothing.
const scratch = join(here, "../.cache/bench");
mkdirSync(scratch, { recursive: true });
const env = { ...process.env, LANGSMITH_TRACING: "false", MASTRA_TELEMETRY_DISABLED: "1", DO_NOT_TRACK: "1" };

function sample(subject, workload) {
  const folder = mkdtempSync(join(scratch, "sample-"));
  try {
    const args = [join(here, "sample.js"), subject, workload, folder, values.scale];
    return JSON.parse(execFileSync(process.execPath, args, { env, encoding: "utf8", stdio: ["ignore", "pipe", 2] }));
  } finally {
    rmSync(folder, { recursive: true });
  }
}

function summarise(samples) {
  const sorted = samples.toSorted((a, b) => a.milliseconds - b.milliseconds);
  const [least, median, most] = [sorted[0], sorted[sorted.length >> 1], sorted.at(-1)];
  const round = ({ milliseconds }) => Math.round(milliseconds);
  return { ...median, text: `${round(median)} (${round(least)}–${round(most)})` };
}

console.log(
  `Node ${process.version}, ${cpus().length} × ${cpus()[0]?.model}. Milliseconds: median (range) of ${values.samples}.\n`,
);
const row = (cells) => console.log(`| ${cells.join(" | ")} |`);
const header = ["Workload", ...subjects, "Ahead of the peers", "Target", "Over the floor", "MB stored"];
row(header);
row(header.map(() => "---"));
for (const workload of positionals.length > 0 ? positionals : Object.keys(WORKLOADS)) {
  // Subjects take turns, so that a slow spell of the machine falls on all of them.
  const rounds = Array.from({ length: Number(values.samples) }, () =>
    subjects.map((subject) => sample(subject, workload)),
  );
  const results = Object.fromEntries(
    subjects.map((subject, index) => [subject, summarise(rounds.map((round) => round[index]))]),
  );
  const ours = results.holdfast?.milliseconds;
  const times = (ratio) => (Number.isFinite(ratio) ? `${ratio.toFixed(1)}×` : "");
  row([
    workload,
    ...subjects.map((subject) => results[subject].text),
    times(Math.min(...peers.map((peer) => results[peer].milliseconds)) / ours),
    `${WORKLOADS[workload].target}×`,
    times(ours / results.floor?.milliseconds),
    subjects.map((subject) => (results[subject].bytes / 1e6).toFixed(2)).join(" / "),
  ]);
}
