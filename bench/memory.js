// What a long conversation stores, and how long recall takes among many memories.
// Usage: node bench/memory.js [POSTGRES_URL]. The URL, of an empty database, is used for recall.
import { mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createEngine } from "../dist/index.js";

const project = mkdtempSync(join(tmpdir(), "holdfast-bench-"));
const since = (start) => performance.now() - start;

async function chat() {
  writeFileSync(join(project, "replies.yaml"), `- text: ${"r".repeat(500)}`);
  const store = join(project, "chat.db");
  let turns = 0;
  for (const total of [1, 50, 100, 200, 400]) {
    const engine = await createEngine({ project, store, model: "script/replies.yaml", agents: { clerk: {} } });
    const [start, first] = [performance.now(), turns];
    for (; turns < total; turns++) {
      const { status } = await engine.chat("clerk", "m".repeat(500), { session: "s" });
      if (status !== "completed") throw new Error(`A turn is ${status}.`);
    }
    const each = since(start) / (total - first);
    await engine.close();
    console.log(
      `${total} turns of 1 KB: ${Math.round(statSync(store).size / 1000)} KB stored, ${each.toFixed(1)} ms a turn`,
    );
  }
}

let seed = 8;
function random() {
  seed = (seed * 48_271) % 2_147_483_647;
  return seed / 2_147_483_647;
}

/** Of 30,000 words, with the frequencies of Zipf's law: the commonest is in most memories. */
const words = (count) => Array.from({ length: count }, () => `w${Math.floor(30_000 ** random())}x`).join(" ");

async function recall(store) {
  const engine = await createEngine({ project, store });
  const scope = { agent: "clerk", user: "dana" };
  const start = performance.now();
  for (let file = 0; file < 10; file++) {
    writeFileSync(
      join(project, `${file}.md`),
      Array.from({ length: 10_000 }, () => `# ${words(2)}\n${words(18)}\n`).join(""),
    );
    await engine.memory.ingest(`${file}.md`, scope);
  }
  console.log(`100,000 memories of 20 words in one scope, stored in ${(since(start) / 1000).toFixed(1)} s`);
  const queries = {
    "3 words": () => words(3),
    "10 words": () => words(10),
    "100 words": () => words(100),
    "the 3 commonest": () => "w1x w2x w3x",
  };
  for (const [name, query] of Object.entries(queries)) {
    const times = [];
    const before = process.cpuUsage();
    for (let round = 0; round < 40; round++) {
      const [text, start] = [query(), performance.now()];
      if ((await engine.memory.search(text, scope)).length !== 5) throw new Error(`"${text}" found too little.`);
      times.push(since(start));
    }
    const { user, system } = process.cpuUsage(before);
    times.sort((a, b) => a - b);
    console.log(
      `  recall by ${name}: median ${times[20].toFixed(1)} ms, 95th percentile ${times[37].toFixed(1)} ms, CPU here ${((user + system) / 40_000).toFixed(1)} ms`,
    );
  }
  await engine.close();
}

try {
  const [url] = process.argv.slice(2);
  if (!url) await chat();
  await recall(url ?? join(project, "recall.db"));
} finally {
  rmSync(project, { recursive: true });
}
