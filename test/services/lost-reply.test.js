import pg from "pg";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { open } from "../support/engine.js";
import { startPostgres, startRelay } from "../support/postgres.js";

let server;
beforeAll(async () => {
  server = await startPostgres();
});
afterAll(() => server.stop());

const PAY = "INSERT INTO payments VALUES (1)";

/** A database behind a relay, and a step with one retry that sends it a statement through pg. */
async function ledger() {
  const url = await server.database();
  await server.sql("CREATE TABLE payments (n int)", url);
  const relay = await startRelay(url);
  onTestFinished(() => relay.stop());
  const run = async (statement, options = {}) => {
    const pool = new pg.Pool({ connectionString: relay.url, ...options }).on("error", () => {});
    let attempts = 0;
    const pay = async () => {
      attempts++;
      await pool.query(statement).catch((cause) => Promise.reject(new Error("The payment failed.", { cause })));
    };
    const engine = await open({ tools: { pay } });
    const { status, questions } = await engine.run({ steps: { a: { call: "pay", retry: { times: 1, delay: "0s" } } } });
    await pool.end();
    return [questions[0]?.kind ?? status, attempts];
  };
  return { relay, run, payments: async () => Number(await server.sql("SELECT count(*) FROM payments", url)) };
}

test("an INSERT through pg that committed, and whose reply was lost, is not sent again unasked", async () => {
  const { relay, run, payments } = await ledger();
  relay.loseReplyTo(PAY);
  expect([await run(PAY), await payments()]).toEqual([["unknown-outcome", 1], 1]);
});

test.each([
  ["the client stops waiting", `${PAY}; SELECT pg_sleep(5)`, { query_timeout: 200 }],
  ["the server ends the session", "SELECT pg_terminate_backend(pg_backend_pid())", {}],
])("a statement's outcome is unknown if %s", async (_, statement, options) => {
  expect(await (await ledger()).run(statement, options)).toEqual(["unknown-outcome", 1]);
});

test.each([
  ["refuses it", "INSERT INTO payments VALUES ('x')", {}],
  ["rolls it back at its statement_timeout", `${PAY}; SELECT pg_sleep(5)`, { statement_timeout: 200 }],
])("a statement is retried if PostgreSQL %s", async (_, statement, options) => {
  const { run, payments } = await ledger();
  expect([await run(statement, options), await payments()]).toEqual([["failed", 2], 0]);
});

test("a connection that is refused is a plain failure", async () => {
  const { relay, run } = await ledger();
  relay.stop();
  expect(await run(PAY)).toEqual(["failed", 2]);
});
