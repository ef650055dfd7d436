// node bench/tools.js: read_table and grep at 1 MB and 30 MB, as whole one-step runs on a SQLite file. Median of 3.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createEngine } from "../dist/index.js";
import { figure, inFolder, median, table } from "./harness.js";

const MEGABYTES = [1, 30];

function record(number) {
  const id = String(number).padStart(8, "0");
  const note = number % 1000 === 0 ? "refund overdue by 12 days" : "paid in full, with thanks";
  return { id, name: `Customer ${id}`, amount: 1000.25 + (number % 8000), due: "2024-01-31", note };
}

const LINES = {
  csv: ({ id, name, amount, due, note }) => `${id},${name},${amount},${due},"${note}"\n`,
  jsonl: (row) => `${JSON.stringify(row)}\n`,
};

const all = (rows) => rows;
const overdue = (rows) => Math.ceil(rows / 1000);
const CASES = [
  ["read_table, CSV", "csv", "read_table", {}, all],
  ["read_table, JSON Lines", "jsonl", "read_table", {}, all],
  ["grep, a word", "csv", "grep", { pattern: "overdue" }, overdue],
  ["grep, a pattern in any case", "csv", "grep", { pattern: String.raw`\w+ by \d+ DAYS`, ignore_case: true }, overdue],
  ["grep, nested repeats", "csv", "grep", { pattern: String.raw`(\w+\s?)+[;:]$` }, () => 0],
];

async function measure([, format, call, args, expected], megabytes, project) {
  const rows = Math.floor((megabytes * 1e6) / LINES[format](record(1)).length);
  const lines = Array.from({ length: rows }, (_, number) => LINES[format](record(number)));
  writeFileSync(join(project, `a.${format}`), (format === "csv" ? "id,name,amount,due,note\n" : "") + lines.join(""));
  const engine = await createEngine({ project });
  const steps = { it: { call, with: { path: `a.${format}`, ...args } } };
  const samples = [];
  // The first run loads the tool, and is not counted.
  for (let sample = 0; sample < 4; sample++) {
    const began = performance.now();
    const run = await engine.run({ limits: { value: 100e6 }, steps, output: "${size(steps.it)}" });
    samples.push(performance.now() - began);
    assert.equal(run.output, expected(rows), run.error?.message);
  }
  await engine.close();
  return median(samples.slice(1));
}

const row = table(["Case", "1 MB, ms", "30 MB, ms", "Ratio"]);
for (const each of CASES) {
  const times = [];
  for (const megabytes of MEGABYTES) times.push(await inFolder((folder) => measure(each, megabytes, folder)));
  row([each[0], ...[...times, times[1] / times[0]].map(figure)]);
}
