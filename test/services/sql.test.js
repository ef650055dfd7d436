import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { startPostgres, startRelay } from "../support/postgres.js";
import { sqlContract } from "../tools/sql-contract.js";
import { bench } from "../tools/support.js";

let server;
beforeAll(async () => {
  server = await startPostgres();
});
afterAll(() => server.stop());

const shop = sqlContract({ location: () => server.database(), mark: (number) => `$${number}` });

test("PostgreSQL refuses a write inside a SELECT, or after an attempt to lift read-only", async () => {
  const { error, count } = await shop();
  const lifts = ["PERFORM set_config('transaction_read_only', 'off', true)", "SET TRANSACTION READ WRITE", "COMMIT"];
  expect(
    await error("sql", { query: "WITH gone AS (DELETE FROM orders RETURNING *) SELECT * FROM gone" }),
  ).toMatchObject({ code: "read_only" });
  for (const lift of lifts)
    expect(await error("sql", { query: `DO $$ BEGIN ${lift}; DELETE FROM orders; END $$` }), lift).toMatchObject({
      code: "sql_failed",
    });
  expect(await count()).toBe(2);
});

test("PostgreSQL's types come back as JSON without loss", async () => {
  const { result } = await shop();
  const query = `SELECT 0.12345678901234567890::numeric AS fine, 100.00::numeric AS round, '2024-01-31 10:00'::timestamp AS local,
    '2024-01-31 10:00+01'::timestamptz AS instant, '{"a": [1]}'::jsonb AS data, 'hi'::bytea AS bytes, 'NaN'::float8 AS odd,
    ARRAY['2024-01-31'::date] AS days, ARRAY[1, 2] AS list`;
  expect((await result("sql", { query })).rows).toEqual([
    {
      fine: "0.12345678901234567890",
      round: 100,
      local: "2024-01-31T10:00:00",
      instant: "2024-01-31T09:00:00.000Z",
      data: { a: [1] },
      bytes: "aGk=",
      odd: "NaN",
      days: ["2024-01-31"],
      list: [1, 2],
    },
  ]);
});

test("a commit whose reply is lost is an unknown outcome", async () => {
  const url = await server.database();
  const relay = await startRelay(url);
  onTestFinished(relay.stop);
  await server.sql("CREATE TABLE paid (n int)", url);
  void relay.loseReplyTo("COMMIT");
  const run = await (await bench()).call(
    "sql",
    { database: relay.url, query: "INSERT INTO paid VALUES (1)", write: true },
    { retry: 2 },
  );
  expect(run.questions).toMatchObject([{ kind: "unknown-outcome" }]);
  expect(await server.sql("SELECT count(*) FROM paid", url)).toBe("1");
});
