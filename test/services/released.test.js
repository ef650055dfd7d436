import { runMigrations } from "graphile-worker";
import pg from "pg";
import { afterAll, describe } from "vitest";
import { fixture, releasedStoreTests } from "../stores/released/suite.js";
import { startPostgres } from "../support/postgres.js";

const server = await startPostgres();
afterAll(server.stop);

describe("a PostgreSQL database that the release wrote", () => {
  releasedStoreTests("postgres", async () => {
    const url = await server.database();
    await runMigrations({ connectionString: url, schema: "holdfast_queue" });
    const client = new pg.Client(url);
    await client.connect();
    await client.query(fixture("sql").toString()).finally(() => client.end());
    return url;
  });
});
