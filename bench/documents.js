// node bench/documents.js [sqlite] [postgres]
// How long 10,000 pages take to ingest, and in how much memory; and a search among 100,000 chunks with vectors.
// PART=ingest or PART=search runs one half.
import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { deflateSync } from "node:zlib";
import { createEngine } from "../dist/index.js";
import { startPostgres } from "../test/support/postgres.js";
import { figure, inFolder, machine, node, spread, table, timed } from "./harness.js";
import { range } from "./lists.js";
import { seeded, wordsBy } from "./words.js";

const SCOPE = { collection: "bench" };
const words = wordsBy(seeded(23));

/** Each page has a heading and 400 words. Its pages form a tree, as those of real programs do. */
function pdfOf(pages) {
  const objects = ["<</Type/Catalog/Pages 2 0 R>>", "", "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"];
  const add = (object) => `${objects.push(object)} 0 R`;
  const branches = range(pages / 50).map(() => {
    const [branch, index] = [add(""), objects.length - 1];
    const leaves = range(50).map(() => {
      const lines = range(40).map(() => `(${words(10)}) '`);
      const stream = deflateSync(`BT /F 18 Tf 50 790 Td (${words(3)}) Tj /F 10 Tf 14 TL ${lines.join(" ")} ET`);
      const content = add(
        `<</Filter/FlateDecode/Length ${stream.length}>>stream\n${stream.toString("latin1")}\nendstream`,
      );
      return add(
        `<</Type/Page/Parent ${branch}/MediaBox[0 0 595 842]/Resources<</Font<</F 3 0 R>>>>/Contents ${content}>>`,
      );
    });
    objects[index] = `<</Type/Pages/Parent 2 0 R/Count 50/Kids[${leaves.join(" ")}]>>`;
    return branch;
  });
  objects[1] = `<</Type/Pages/Count ${pages}/Kids[${branches.join(" ")}]>>`;
  let body = "%PDF-1.4\n";
  let offsets = "0000000000 65535 f \n";
  for (const [index, object] of objects.entries()) {
    offsets += `${String(body.length).padStart(10, "0")} 00000 n \n`;
    body += `${index + 1} 0 obj\n${object}\nendobj\n`;
  }
  const size = objects.length + 1;
  const end = `xref\n0 ${size}\n${offsets}trailer\n<</Size ${size}/Root 1 0 R>>\nstartxref\n${body.length}\n%%EOF\n`;
  return Buffer.from(body + end, "latin1");
}

/** In a process of its own, so that the peak is that of the ingestion. */
async function ingest(project, store, files, pages) {
  const folder = `pages-${files}-${pages}`;
  mkdirSync(join(project, folder));
  for (const number of range(files)) writeFileSync(join(project, folder, `${number}.pdf`), pdfOf(pages));
  const stdout = await node([
    "--input-type=module",
    "--eval",
    `import { createEngine } from ${JSON.stringify(new URL("../dist/index.js", import.meta.url))};
     const engine = await createEngine(${JSON.stringify({ project, store })});
     const add = async (start = performance.now()) => {
       const { documents } = await engine.memory.ingest("${folder}", { collection: "${folder}" });
       if (documents.length !== ${files} || documents[0].chunks < ${pages}) throw new Error("Pages are missing.");
       return (performance.now() - start) / 1000;
     };
     const seconds = await add();
     const { userCPUTime, systemCPUTime, maxRSS } = process.resourceUsage();
     console.log(JSON.stringify([seconds, (userCPUTime + systemCPUTime) / 1e6, maxRSS / 1024, await add()]));
     await engine.close();`,
  ]);
  return [`${files} × ${pages}`, ...JSON.parse(stdout).map(figure)];
}

/** 384 numbers, near one of 1,000 topics. The number in a text's first `n123` chooses them. */
function vectorOf(text) {
  const number = Number(/n(\d+)/.exec(text)[1]);
  const [topic, own] = [seeded(1 + (number % 1000) * 7919), seeded(1 + number * 104_729)];
  return range(384).map(() => topic() + own() - 1);
}

async function search(project, store) {
  const engine = await createEngine({ project, store, embedding: (texts) => texts.map(vectorOf) });
  mkdirSync(join(project, "chunks"));
  for (const file of range(100)) {
    const chunks = range(1000).map((index) => `## n${file * 1000 + index}\n${words(150)}\n`);
    writeFileSync(join(project, `chunks/${file}.md`), chunks.join(""));
  }
  const cells = [figure((await timed(() => engine.memory.ingest("chunks", SCOPE))) / 1000)];
  for (const by of ["meaning", undefined]) {
    const times = [];
    for (const number of range(41)) {
      const query = `n${100_000 + number} ${words(8)}`;
      times.push(
        await timed(async () => assert.equal((await engine.memory.search(query, { ...SCOPE, by })).length, 5)),
      );
    }
    cells.push(spread(times));
  }
  await engine.close();
  return cells;
}

async function onEachStore(header, measure) {
  const row = table(["Store", ...header]);
  for (const name of process.argv.length > 2 ? process.argv.slice(2) : ["sqlite", "postgres"]) {
    const postgres = name === "postgres" ? await startPostgres() : undefined;
    await inFolder((folder) => measure(folder, postgres?.url, (cells) => row([name, ...cells]))).finally(() =>
      postgres?.stop(),
    );
  }
  console.log();
}

console.log(`${machine()}\n`);
if (process.env.PART !== "search")
  await onEachStore(
    ["PDFs × pages", "Seconds", "CPU seconds", "Peak MiB", "Again, unchanged"],
    async (project, store, row) => {
      for (const [files, pages] of [
        [20, 50],
        [200, 50],
        [1, 10_000],
      ])
        row(await ingest(project, store, files, pages));
    },
  );
if (process.env.PART !== "ingest")
  await onEachStore(["Storing, s", "By meaning, ms", "By both, ms"], async (project, store, row) =>
    row(await search(project, store)),
  );
