// node bench/waiting.js [sqlite] [postgres] [--runs N]
// How long it takes to list and to count the runs behind each figure of the backlog. SQL copies one real run's row.
import assert from "node:assert/strict";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { DatabaseSync } from "@photostructure/sqlite";
import { createEngine } from "../dist/index.js";
import { startPostgres } from "../test/support/postgres.js";
import { inFolder, machine, spread, table, timed } from "./harness.js";
import { range } from "./lists.js";

const options = { runs: { type: "string", default: "100000" } };
const { values, positionals } = parseArgs({ allowPositionals: true, options });
const RUNS = Number(values.runs);
const NOW = Date.now();
const QUEUE = "queue\nflow\nnull";
const KINDS = ["worker", "queue", "throttle"];

/** Which runs wait, as SQL. A quarter of them wait for each kind, and the rest sleep. Of the others, one in so many
 * waits for a person. */
const BACKLOGS = {
  None: "false",
  "The 40 oldest": "n <= 40",
  "A thousandth, spread out": "n % 1001 = 0",
  "The oldest tenth": `n <= ${RUNS / 10}`,
  "The older half": `n <= ${RUNS / 2}`,
  "The newer half": `n > ${RUNS / 2}`,
  "The oldest tenth, and all others for a person": [`n <= ${RUNS / 10}`, 1],
  All: "true",
};

const fill = (schema, [waits, every = 20]) => `
  WITH RECURSIVE numbers (n) AS (SELECT CAST(1 AS bigint) UNION ALL SELECT n + 1 FROM numbers WHERE n < ${RUNS})
  INSERT INTO ${schema}runs (id, epoch, status, workflow, hash, started_at, updated_at, wake_at, locks, output)
  SELECT 'run-' || n, 1, CASE WHEN ${waits} OR n % ${every} = 0 THEN 'waiting' ELSE 'completed' END,
    CASE WHEN ${waits} THEN 'w' || (n % 4) ELSE 'other' END,
    (SELECT hash FROM ${schema}runs WHERE id = 'real'), ${NOW - RUNS} + n, ${NOW},
    CASE WHEN NOT (${waits}) THEN NULL WHEN n % 4 = 0 THEN ${NOW - RUNS} + n WHEN n % 4 = 3 THEN ${NOW + 86_400_000} + n END,
    CASE WHEN (${waits}) AND n % 4 = 1 THEN '[]' END, '"${"x".repeat(100)}"'
  FROM numbers;
  INSERT INTO ${schema}locks (run, step, name, state, rank, concurrency)
  SELECT key, 0, '${QUEUE}', 2, 0, 1 FROM ${schema}runs WHERE status = 'waiting' AND workflow = 'w1';
  INSERT INTO ${schema}throttles VALUES ('crm', '1', 'crm', '{}', 0, ${NOW + 86_400_000});
  INSERT INTO ${schema}throttle_waiters (call, name, run, ticket, tokens)
  SELECT id || '/one', 'crm', id, key, 0 FROM ${schema}runs WHERE status = 'waiting' AND workflow = 'w2'`;

async function sample(work) {
  const times = [];
  for (const _ of range(11)) times.push(await timed(work));
  return spread(times);
}

async function measure(folder, postgres, waits) {
  const store = postgres ? await postgres.database() : join(folder, "runs.db");
  const engine = await createEngine({ project: folder, store });
  await engine.run({ steps: { one: { value: 1 } } }, {}, { id: "real" });
  if (postgres) {
    await postgres.sql(fill("holdfast.", waits), store);
    await postgres.sql("VACUUM ANALYZE", store);
  } else {
    const file = new DatabaseSync(store);
    file.exec(`${fill("", waits)}; PRAGMA wal_checkpoint(TRUNCATE)`);
    file.close();
  }
  const [pages, counts] = [[], []];
  for (const [index, waitsFor] of KINDS.entries()) {
    const { waiting } = await engine.count({ status: "waiting", workflow: `w${index}` });
    pages.push(
      await sample(async () => assert.equal((await engine.list({ waitsFor })).length, Math.min(100, waiting))),
    );
    counts.push(await sample(async () => assert.equal((await engine.count({ waitsFor })).waiting, waiting)));
  }
  await engine.close();
  return [...pages, ...counts];
}

console.log(`${machine()}. ${RUNS} runs. Milliseconds: median (range) of 11.\n`);
const row = table([
  "Store",
  "Runs that wait",
  ...["Page", "Count"].flatMap((what) => KINDS.map((kind) => `${what}: ${kind}`)),
]);
for (const name of positionals.length > 0 ? positionals : ["sqlite", "postgres"]) {
  const postgres = name === "postgres" ? await startPostgres() : undefined;
  try {
    for (const [backlog, waits] of Object.entries(BACKLOGS))
      row([name, backlog, ...(await inFolder((folder) => measure(folder, postgres, [waits].flat())))]);
  } finally {
    await postgres?.stop();
  }
}
