// npm run bench:growth -- [CASE…]: how time, bytes and memory grow with size. Each sample is a fresh process.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { createEngine } from "../dist/index.js";
import { CASES } from "./growth-cases.js";

async function sample(name, size, folder) {
  const open = (options) => createEngine({ project: folder, store: join(folder, "runs.db"), ...options });
  const timed = await CASES[name].prepare(size, open, folder);
  const began = performance.now();
  assert.equal(await timed(), true, `${name} gave a wrong result`);
  const milliseconds = performance.now() - began;
  const bytes = readdirSync(folder).reduce((sum, file) => sum + statSync(join(folder, file)).size, 0);
  console.log(JSON.stringify({ milliseconds, bytes, memory: process.resourceUsage().maxRSS * 1024 }));
  process.exit();
}

function measure(name, size) {
  const scratch = join(import.meta.dirname, "../.cache/bench");
  mkdirSync(scratch, { recursive: true });
  const samples = [1, 2, 3].map(() => {
    const folder = mkdtempSync(join(scratch, "growth-"));
    try {
      const args = [import.meta.filename, "--sample", name, String(size), folder];
      return JSON.parse(execFileSync(process.execPath, args, { encoding: "utf8", stdio: ["ignore", "pipe", 2] }));
    } finally {
      rmSync(folder, { recursive: true });
    }
  });
  return samples.sort((a, b) => a.milliseconds - b.milliseconds)[1];
}

const words = process.argv.slice(2);
if (words[0] === "--sample") await sample(words[1], Number(words[2]), words[3]);

console.log("| Case | Size | ms | ms at 10× | Time | Bytes | Peak memory |\n|---|---|---|---|---|---|---|");
for (const name of words.length > 0 ? words : Object.keys(CASES)) {
  const { size } = CASES[name];
  const [small, large] = [measure(name, size), measure(name, size * 10)];
  const growth = ["milliseconds", "bytes", "memory"].map((key) =>
    small[key] ? `${(large[key] / small[key]).toFixed(1)}×` : "",
  );
  console.log(
    `| ${[name, size, ...[small, large].map(({ milliseconds }) => Math.round(milliseconds)), ...growth].join(" | ")} |`,
  );
}
