// node bench/retrieval.js FOLDER [sqlite] [postgres]
// How well search ranks, as nDCG@10 on the Cranfield collection. FOLDER holds its cran.all.1400, cran.qry and cranqrel.
// EMBEDDING names a model as holdfast.yaml does, and RERANKER a cross-encoder. Run it in a folder that has installed
// @huggingface/transformers. RUNS names a folder for the rankings, in TREC's format.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join, parse, resolve } from "node:path";
import { createEngine } from "../dist/index.js";
import { startPostgres } from "../test/support/postgres.js";
import { inFolder, table } from "./harness.js";

const [folder, ...stores] = process.argv.slice(2);
const { EMBEDDING: embedding, RERANKER: reranker, RUNS: runs } = process.env;
const read = (file) => readFileSync(join(folder, file), "utf8").replaceAll("\r", "");
const records = (file) =>
  read(file)
    .split(/^\.I .*\n/m)
    .slice(1);
const field = (record, name) =>
  new RegExp(`^\\.${name}\\n([^]*?)(?=^\\.[A-Z]\\n|$(?![^]))`, "m").exec(record)[1].replace(/\s+/g, " ").trim();

// Documents and questions are both numbered by their order, from 1.
const documents = records("cran.all.1400").map((record) => `# ${field(record, "T")}\n\n${field(record, "W")}\n`);
const questions = records("cran.qry").map((record) => ({ text: field(record, "W"), gains: new Map() }));
// The judges gave 1 to a complete answer, and 4 to the least. -1 marks the paper that the question came from.
for (const line of read("cranqrel").trim().split("\n")) {
  const [question, document, grade] = line.trim().split(/\s+/).map(Number);
  if (grade > 0) questions[question - 1].gains.set(document, 5 - grade);
}

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const discounted = (gains) => sum(gains.slice(0, 10).map((gain, place) => gain / Math.log2(place + 2)));

/** `rank` gives the numbers of documents, best first. */
async function score(name, rank) {
  const [scores, lines] = [[], []];
  for (const [index, { text, gains }] of questions.entries()) {
    const ranked = await rank(text);
    const best = [...gains.values()].sort((a, b) => b - a);
    scores.push(discounted(ranked.map((document) => gains.get(document) ?? 0)) / discounted(best));
    lines.push(...ranked.map((document, place) => `${index + 1} Q0 ${document} ${place + 1} ${-place} ${name}\n`));
  }
  if (runs) writeFileSync(join(runs, `${name}.run`), lines.join(""));
  return (sum(scores) / scores.length).toFixed(3);
}

/** BM25 as the textbook has it, on whole documents: k1 = 1.2, b = 0.75, and no stemming. */
function plainBm25() {
  const wordsOf = (text) => text.match(/[a-z\d]+/g) ?? [];
  const texts = documents.map(wordsOf);
  const average = sum(texts.map(({ length }) => length)) / texts.length;
  const postings = new Map();
  for (const [index, words] of texts.entries())
    for (const word of words) {
      const times = postings.get(word) ?? new Map();
      postings.set(word, times.set(index, (times.get(index) ?? 0) + 1));
    }
  return (query) => {
    const scores = texts.map(() => 0);
    for (const having of wordsOf(query).flatMap((word) => postings.get(word) ?? [])) {
      const weight = Math.log(1 + (texts.length - having.size + 0.5) / (having.size + 0.5));
      for (const [index, times] of having)
        scores[index] += (weight * times) / (times + 1.2 * (0.25 + (0.75 * texts[index].length) / average));
    }
    return [...scores.keys()]
      .sort((a, b) => scores[b] - scores[a])
      .slice(0, 10)
      .map((index) => index + 1);
  };
}

async function measure(name, project, store) {
  mkdirSync(join(project, "abstracts"));
  for (const [index, text] of documents.entries()) writeFileSync(join(project, `abstracts/${index + 1}.md`), text);
  // The models' package is looked for in each project that the process has opened.
  await (await createEngine({ project: resolve(), store: ":memory:" })).close();
  const scope = { collection: "cranfield" };
  const engine = await createEngine({ project, store, embedding });
  await engine.memory.ingest("abstracts", scope);
  const search = (text, by) => engine.memory.search(text, { ...scope, limit: 20, by });
  // A long abstract has several chunks, and takes the place of its best.
  const numbersOf = (hits) => [...new Set(hits.map(({ source }) => Number(parse(source).name)))];
  const cell = (way, rank) => score(`${name}-${way}`, async (text) => numbersOf(await rank(text)));
  const cells = [await cell("words", (text) => search(text, "words"))];
  if (embedding) cells.push(await cell("vectors", (text) => search(text, "meaning")), await cell("both", search));
  if (embedding && reranker) {
    const scoreOf = await crossEncoder();
    const reranked = new Map();
    for (const { text } of questions) {
      const hits = [];
      for (const [before, hit] of (await search(text)).entries())
        hits.push({ ...hit, before, score: await scoreOf(text, `${hit.title}\n${hit.text}`) });
      reranked.set(
        text,
        hits.sort((a, b) => b.score - a.score),
      );
    }
    const fused = (hits) =>
      hits
        .map((hit, after) => ({ ...hit, score: 1 / (60 + hit.before) + 1 / (60 + after) }))
        .sort((a, b) => b.score - a.score);
    cells.push(await cell("reranked", (text) => reranked.get(text)));
    cells.push(await cell("fused", (text) => fused(reranked.get(text))));
  }
  await engine.close();
  return cells;
}

/** Holdfast has no reranker. This shows what one would add. */
async function crossEncoder() {
  const library = createRequire(resolve("package.json"))("@huggingface/transformers");
  const tokenize = await library.AutoTokenizer.from_pretrained(reranker);
  const session_options = { extra: { session: { intra_op: { allow_spinning: "0" } } } };
  const model = await library.AutoModelForSequenceClassification.from_pretrained(reranker, {
    dtype: "fp32",
    session_options,
  });
  return async (query, text) => (await model(tokenize(query, { text_pair: text, truncation: true }))).logits.data[0];
}

console.log(`nDCG@10 over ${questions.length} questions. Plain BM25: ${await score("bm25", plainBm25())}.\n`);
const row = table(["Store", "Words", "Vectors", "Both", "Both, reranked", "Those two fused"]);
for (const name of stores.length > 0 ? stores : ["sqlite", "postgres"]) {
  const postgres = name === "postgres" ? await startPostgres() : undefined;
  row([name, ...(await inFolder((project) => measure(name, project, postgres?.url)).finally(() => postgres?.stop()))]);
}
