import { tool } from "holdfast";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { open } from "../support/engine.js";
import { startPgBouncer } from "../support/pgbouncer.js";
import { startPostgres } from "../support/postgres.js";
import { project } from "../support/project.js";
import { throttleContract } from "../throttle/contract.js";
import { range } from "../throttle/support.js";

const server = await startPostgres({
  settings: { shared_preload_libraries: "pg_stat_statements", "pg_stat_statements.track": "all" },
});
afterAll(server.stop);

describe("on PostgreSQL", () => throttleContract(server.database));
describe("behind PgBouncer in transaction mode", () => {
  let pooler;
  beforeAll(async () => {
    pooler = await startPgBouncer(server.url);
    return pooler.stop;
  });
  throttleContract(async () => pooler.through(await server.database()));
});

test("a run uses the tables of throttles and locks only if it has one, and a throttled call adds one commit", async () => {
  await server.sql("CREATE EXTENSION pg_stat_statements");
  const tools = {
    plain: () => 1,
    limited: tool({ throttle: { rate: "1000/h" }, run: () => 1 }),
    few: tool({ throttle: { concurrency: 5 }, run: () => 1 }),
  };
  const { root } = project({ ".env": "HOLDFAST_LEASE=1h" });
  const engine = await open({ project: root, store: await server.database(), tools });
  const calls = (call, more) => ({
    steps: { all: { each: range(20), concurrency: 1, steps: { call: { call } } } },
    ...more,
  });
  /** The cost of the second of two runs. `uses` counts inside the store's functions too. */
  async function costOf(workflow) {
    await engine.run(workflow);
    await server.sql("SELECT pg_stat_statements_reset()");
    await engine.run(workflow);
    const sums = [
      "toplevel AND query ~ 'read_throttles'",
      "toplevel AND query ~ '[.]commit[(]'",
      `query ~ '"[.](locks|throttle)'`,
    ].map((where) => `coalesce(sum(calls) FILTER (WHERE ${where}), 0)`);
    const row = await server.sql(`SELECT ${sums} FROM pg_stat_statements WHERE query !~ 'pg_stat_statements'`);
    const [reads, commits, uses] = row.split("|").map(Number);
    return { reads, commits, uses: uses > 0 };
  }
  expect(await costOf(calls("plain"))).toEqual({ reads: 0, commits: 21, uses: false });
  expect(await costOf(calls("plain", { queue: {} }))).toEqual({ reads: 0, commits: 22, uses: true });
  expect(await costOf(calls("limited"))).toEqual({ reads: 21, commits: 21 + 20, uses: true });
  expect(await costOf(calls("few"))).toEqual({ reads: 21, commits: 21 + 1, uses: true });
});
