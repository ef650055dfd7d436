import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { startPostgres, startRelay } from "../support/postgres.js";
import { sqlContract } from "../tools/sql-contract.js";
import { bench } from "../tools/support.js";

let server;
beforeAll(async () => {
  server = await startPostgres();
});
afterAll(() => server.stop());

let roles = 0;

/** Makes a role that is no superuser, and gives the URL by which it reaches a database. */
async function asRole(url, grants, role = `role_${++roles}`) {
  await server.sql(`CREATE ROLE ${role} LOGIN NOINHERIT; ${grants.replaceAll("ROLE_NAME", role)}`, url);
  return url.replace("postgres@", `${role}@`);
}

const location = async () => asRole(await server.database(), "GRANT CREATE ON SCHEMA public TO ROLE_NAME");
const shop = sqlContract({ location, mark: (number) => `$${number}` });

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

test("a model's statement does not run as a role that reaches Holdfast's store or the server's files", async () => {
  const url = await server.database();
  await server.sql("CREATE TABLE orders AS SELECT 7 AS id; GRANT SELECT ON orders TO PUBLIC", url);
  const own = await asRole(url, `GRANT CREATE ON DATABASE ${new URL(url).pathname.slice(1)} TO ROLE_NAME`, "app");
  const { agent, result, engine } = await bench({}, { store: `${own}?schema=flows` });
  const query = "SELECT id FROM orders";
  const ask = async (database) => (await agent([{ name: "sql", with: { database } }], ["sql", { query }])).output;

  for (const database of [
    own,
    await asRole(url, "GRANT app TO ROLE_NAME"),
    await asRole(url, "GRANT pg_read_all_data TO ROLE_NAME"),
    await asRole(url, "GRANT SELECT (entries) ON flows.journal TO ROLE_NAME"),
  ])
    expect(await ask(database), database).toContain("can reach Holdfast's store, in the schema flows");
  for (const database of [server.url, await asRole(url, "GRANT pg_read_server_files TO ROLE_NAME")])
    expect(await ask(database), database).toContain("can reach the files");
  expect(await ask(await asRole(url, ""))).toContain('{"id":7}');

  const steps = { text: { value: query }, it: { call: "sql", with: { database: own, query: "${steps.text}" } } };
  expect((await engine.run({ steps })).error.code).toBe("unsafe_role");
  expect((await result("sql", { database: own, query })).rows).toEqual([{ id: 7 }]);
});
