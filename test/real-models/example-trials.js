// Each trial runs an example as its README does, and asserts the outcome that its README promises.
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { tool } from "holdfast";

const read = (file) => readFileSync(file, "utf8");
const lines = (file) => (existsSync(file) ? read(file).trim().split("\n") : []);
const FINANCE = { by: "dana", roles: ["finance"] };

function assertStatus(run, status) {
  assert.equal(run.status, status, `The run is ${run.status}: ${JSON.stringify(run.error ?? run.output)}`);
}

async function refunds({ open }) {
  const engine = await open();
  const run = await engine.run("refunds", { tickets: JSON.parse(read("tickets.json")) });
  assertStatus(run, "waiting");
  assertStatus(await engine.answer(run.questions[0].id, { action: "approve" }, FINANCE), "completed");
  const paid = lines("ledger.jsonl").map((line) => `${JSON.parse(line).order} ${JSON.parse(line).amount}`);
  assert.deepEqual(paid.sort(), ["A-1017 4900", "A-1042 41000"]);
}

/** With `asText`, each PDF is replaced by its text, for a model that reads no files. */
async function invoices({ open }, asText) {
  if (asText) {
    const workflow = read("workflows/invoices.yaml")
      .replace("*.[pP][dD][fF]", "*.txt")
      .replace("      invoice:\n", '      text: { call: read_file, with: { path: "${file}" } }\n      invoice:\n')
      .replace(/prompt: Read the invoice.*\n.*attach.*/, "prompt: Read this invoice. ${steps.text}");
    writeFileSync("workflows/invoices.yaml", workflow);
  }
  const engine = await open();
  await engine.run("samples");
  for (const file of asText ? readdirSync("inbox") : []) {
    const text = Array.from(read(`inbox/${file}`).matchAll(/\((.*?)\) '/g), ([, line]) => line).join("\n");
    if (text) writeFileSync(`inbox/${file}.txt`, text);
  }
  const run = await engine.run("invoices", {}, { id: "january" });
  assert.equal(run.questions.length, 1, `Nothing waits for finance: ${lines("reports/january.csv").join(" ")}`);
  for (const by of ["controller", "treasurer"])
    await engine.answer(run.questions[0].id, { action: "approve" }, { ...FINANCE, by });
  const statuses = lines("reports/january.csv").map((line) => line.split(",")[3]);
  assert.deepEqual(statuses.slice(1, 5), ["paid", "paid", "wrong_amount", "no_order"]);
}

async function review({ open }) {
  const engine = await open();
  const run = await engine.run("review", { pull: "sample/shop#7", commit: "4f2a9c1" });
  assertStatus(run, "waiting");
  await engine.answer(run.questions[0].id, { action: "post" }, { by: "dana", roles: ["maintainer"] });
  assert.match(lines("reviews.jsonl").join(), /injection/i);
}

async function chat({ open }) {
  const engine = await open({ secrets: { SHOP_TOKEN: "sample-token-one" } });
  const say = (message) => engine.chat("router", message, { user: "customer-1", session: "chat" });
  const where = await say("Where is my order?");
  assertStatus(where, "completed");
  assert.match(where.output, /teapot|A-1/i);
  const refund = await say("Please refund my teapot.");
  assertStatus(refund, "waiting");
  assertStatus(await engine.answer(refund.questions[0].id, { action: "approve" }, FINANCE), "completed");
  assert.deepEqual(lines("refunds/A-1"), ["41"]);
}

async function research({ open }) {
  const prices = [
    { item: "Sample green", yesterday: 4.1, today: 4.2 },
    { item: "Sample black", yesterday: 3, today: 3.6 },
  ];
  writeFileSync("holdfast.yaml", read("holdfast.yaml").replace(/^tools:.*/ms, ""));
  const engine = await open({ tools: { order_export: tool({ idempotent: true, run: () => null }) } });
  const { questions } = await engine.run("research");
  const run = await engine.answer(questions[0].id, { value: { prices } });
  assertStatus(run, "completed");
  for (const fact of [/black/i, /3\.6|20 ?%/, /\bport\b/i]) assert.match(run.output, fact);
}

export const EXAMPLES = {
  refunds: { example: "refunds", run: refunds },
  invoices: { example: "invoices", run: (trial) => invoices(trial, false) },
  "invoices-as-text": { example: "invoices", run: (trial) => invoices(trial, true) },
  "pull-request-review": { example: "pull-request-review", run: review },
  "support-chat": { example: "support-chat", run: chat },
  "nightly-research": { example: "nightly-research", run: research },
};
