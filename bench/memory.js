// node bench/memory.js [sqlite] [postgres]
// How long recall by keywords takes among 100,000 memories of 20 words in one scope.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createEngine } from "../dist/index.js";
import { startPostgres } from "../test/support/postgres.js";
import { figure, inFolder, machine, spread, table, timed } from "./harness.js";
import { range } from "./lists.js";
import { seeded, wordsBy } from "./words.js";

const words = wordsBy(seeded(8));

const SCOPE = { agent: "clerk", user: "dana" };
const QUERIES = {
  "3 words": () => words(3),
  "10 words": () => words(10),
  "100 words": () => words(100),
  "The 3 commonest": () => "w1x w2x w3x",
};

async function measure(project, store) {
  const engine = await createEngine({ project, store });
  const files = range(10).map((number) => `${number}.md`);
  for (const file of files)
    writeFileSync(
      join(project, file),
      range(10_000)
        .map(() => `# ${words(2)}\n${words(18)}\n`)
        .join(""),
    );
  const storing = await timed(async () => {
    for (const file of files) await engine.memory.ingest(file, SCOPE);
  });
  const cells = [figure(storing)];
  for (const query of Object.values(QUERIES)) {
    const times = [];
    for (const text of range(41).map(query))
      times.push(await timed(async () => assert.equal((await engine.memory.search(text, SCOPE)).length, 5)));
    cells.push(spread(times));
  }
  await engine.close();
  return cells;
}

console.log(`${machine()}. Milliseconds: median (range) of 41 queries.\n`);
const row = table(["Store", "Storing them", ...Object.keys(QUERIES)]);
for (const name of process.argv.length > 2 ? process.argv.slice(2) : ["sqlite", "postgres"]) {
  const postgres = name === "postgres" ? await startPostgres() : undefined;
  row([name, ...(await inFolder((folder) => measure(folder, postgres?.url)).finally(() => postgres?.stop()))]);
}
