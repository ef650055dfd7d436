// What the benchmarks share.
import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { cpus, totalmem } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";

export const COMMAND = join(import.meta.dirname, "../dist/cli/main.js");

export async function timed(work) {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

export function median(items, by = (item) => item) {
  return items.toSorted((a, b) => by(a) - by(b))[items.length >> 1];
}

export const figure = (number) => number.toLocaleString("en", { maximumFractionDigits: number < 10 ? 1 : 0 });

/** The median, and the range in brackets. */
export const spread = (times) =>
  `${figure(median(times))} (${figure(Math.min(...times))}–${figure(Math.max(...times))})`;

/** Prints the head of a Markdown table, and gives the function that prints a row. */
export function table(header) {
  const row = (cells) => console.log(`| ${cells.join(" | ")} |`);
  row(header);
  row(header.map(() => "---"));
  return row;
}

export function machine() {
  return `Node ${process.version}, ${cpus().length} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
}

/** Lends a new folder on the checkout's disk. The system's temporary folder may be in memory, where a sync costs nothing. */
export async function inFolder(use) {
  const scratch = join(import.meta.dirname, "../.cache/bench");
  mkdirSync(scratch, { recursive: true });
  const folder = mkdtempSync(join(scratch, "sample-"));
  try {
    return await use(folder);
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** SQLite's `-shm` file is shared memory, and holds no data. */
export function bytesIn(folder) {
  const files = readdirSync(folder, { recursive: true }).filter((file) => !file.endsWith("-shm"));
  return files.reduce((sum, file) => sum + statSync(join(folder, file)).size, 0);
}

/**
 * The environment with no store, collector or tracing service in it, and with the peers' telemetry off. Node's own
 * settings go too: extra certificates alone can double its start-up.
 */
export function quietEnvironment(more) {
  const kept = Object.entries(process.env).filter(
    ([name]) => !/^(NODE|OTEL|LANG(FUSE|SMITH|CHAIN)|HOLDFAST|DBOS)_/.test(name),
  );
  const off = { LANGSMITH_TRACING: "false", MASTRA_TELEMETRY_DISABLED: "1", DO_NOT_TRACK: "1", NODE_NO_WARNINGS: "1" };
  return { ...Object.fromEntries(kept), ...off, ...more };
}

/** Runs Node in a fresh process, and gives what it prints. */
export async function node(args, { env, ...options } = {}) {
  const all = { env: quietEnvironment(env), maxBuffer: 1e9, killSignal: "SIGKILL", ...options };
  return (await promisify(execFile)(process.execPath, args.map(String), all)).stdout;
}

/** Runs a script that prints its figures as a last line of JSON. */
export async function sample(args, options) {
  return JSON.parse((await node(args, options)).trim().split("\n").at(-1));
}
