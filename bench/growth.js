// npm run bench:growth -- [WORD…] [--samples N] [--size N]
// Each feature at two sizes, through the library, the command and HTTP.
// It runs the cases whose names hold one of the words. Each sample is a fresh process.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { DatabaseSync } from "@photostructure/sqlite";
import { createEngine } from "../dist/index.js";
import * as code from "./cases/code.js";
import * as command from "./cases/command.js";
import * as dialects from "./cases/dialects.js";
import * as http from "./cases/http.js";
import * as library from "./cases/library.js";
import * as operating from "./cases/operating.js";
import * as questions from "./cases/questions.js";
import * as repair from "./cases/repair.js";
import * as store from "./cases/store.js";
import { figure, inFolder, machine, median, sample, table, timed } from "./harness.js";
import { range } from "./lists.js";

/** A case's `prepare` is not timed. It gives the function that is, which says whether its result was right. */
const CASES = Object.assign(
  {},
  ...[library, code, repair, operating, questions, store, dialects, command, http].map(({ CASES }) => CASES),
);

/** The size of the stores in a folder. Their logs, which are used again and again, do not count. */
function bytesStored(folder) {
  const stores = readdirSync(folder, { recursive: true }).filter((file) => file.endsWith(".db"));
  const size = "SELECT page_count * page_size AS bytes FROM pragma_page_count, pragma_page_size";
  return stores.reduce((sum, file) => sum + new DatabaseSync(join(folder, file)).prepare(size).get().bytes, 0);
}

async function take(name, size, folder) {
  const open = (options) => createEngine({ project: folder, ...options });
  const work = await CASES[name].prepare(size, open, folder);
  const milliseconds = await timed(async () => assert.equal(await work(), true, `${name} gave a wrong result`));
  const memory = process.resourceUsage().maxRSS / 1024;
  console.log(JSON.stringify({ milliseconds, bytes: bytesStored(folder), memory }));
  process.exit();
}

async function measure(name, size, samples) {
  const taken = [];
  for (const _ of range(samples))
    taken.push(await inFolder((folder) => sample([import.meta.filename, "--take", name, size, folder])));
  return median(taken, ({ milliseconds }) => milliseconds);
}

const options = { samples: { type: "string", default: "3" }, size: { type: "string" }, take: { type: "string" } };
const { values, positionals } = parseArgs({ allowPositionals: true, options });
if (values.take) await take(values.take, Number(positionals[0]), positionals[1]);

const names = Object.keys(CASES).filter(
  (name) => positionals.length === 0 || positionals.some((word) => name.includes(word)),
);
if (names.length === 0) throw new Error(`No case has such a name. Choose from:\n${Object.keys(CASES).join("\n")}`);
console.log(`${machine()}. Median of ${values.samples}.\n`);
const row = table(["Case", "Size", "ms", "ms at 10×", "Time", "Bytes", "Peak MiB"]);
for (const name of names) {
  const size = Number(values.size ?? CASES[name].size);
  const small = await measure(name, size, Number(values.samples));
  const large = await measure(name, size * 10, Number(values.samples));
  const growth = (key) => (small[key] ? `${(large[key] / small[key]).toFixed(1)}×` : "");
  const times = [small, large].map(({ milliseconds }) => figure(milliseconds));
  const memory = CASES[name].elsewhere ? "" : `${figure(small.memory)} → ${figure(large.memory)}`;
  row([name, figure(size), ...times, growth("milliseconds"), growth("bytes"), memory]);
}
