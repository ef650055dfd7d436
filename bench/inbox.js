// Measures the approval inbox through the HTTP handler. `node bench/inbox.js [OPEN] [STORE]`, with or without
// HOLDFAST_ENCRYPTION_KEY.
import assert from "node:assert/strict";
import { join } from "node:path";
import { createEngine, tool } from "../dist/index.js";
import { createHandler } from "../dist/server/index.js";
import { figure, inFolder, machine, median } from "./harness.js";
import { pool, range } from "./lists.js";

const [size, store] = [Number(process.argv[2] ?? 10_000), process.argv[3]];
const cents = { type: "integer", "x-money": { currency: "EUR", unit: "minor" } };
const pay = tool({ input: { type: "object", properties: { order: { type: "string" }, cents } }, run() {} });
const show = { ticket: "Order ${inputs.n} arrived broken, and the customer would like their money back." };
const wait = { approvers: ["finance"], timeout: "${24 + inputs.n % 100}h", show };
const PAY = {
  inputs: { n: "integer" },
  steps: { pay: { call: "pay", with: { order: "A-${inputs.n}", cents: "${inputs.n * 7}" }, wait } },
};

async function time(name, rounds, work, before) {
  const times = [];
  for (const round of range(rounds)) {
    await before?.(round);
    const began = performance.now();
    await work();
    times.push(performance.now() - began);
  }
  console.log(`${name}: ${figure(median(times))} ms`);
}

console.log(machine());
await inFolder(async (root) => {
  const engine = await createEngine({ project: root, store: store ?? join(root, "runs.db"), tools: { pay } });
  const runs = await pool(range(size + 500), 100, (n) => engine.run(PAY, { n }, { user: `customer-${n}` }));
  const approve = ({ questions }) =>
    engine.answer(questions[0].id, { action: "approve" }, { by: "dana", roles: ["finance"] });
  await pool(runs.splice(size), 100, approve);
  const authenticate = () => ({ name: "dana", roles: ["finance"] });
  const { fetch, close } = await createHandler(engine, { authenticate, work: false });
  const get = async (path) => (await fetch(new Request(`http://localhost/v1/inbox${path}`))).json();
  await time("the first inbox of a process", 1, async () => assert.equal((await get("")).total, size));
  await time("a page by deadline", 11, async () => assert.equal((await get("")).items.length, 50));
  await time("a search", 11, async () => assert.equal((await get(`?search=broken a-${size - 1}`)).total, 1));
  await time(
    "a page after an answer",
    11,
    () => get(""),
    (round) => approve(runs[round]),
  );
  await time("a page of history", 11, async () => assert.equal((await get("/history")).items.length, 50));
  close();
  await engine.close();
});
