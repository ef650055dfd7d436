import { afterAll, beforeAll } from "vitest";
import { relayContract } from "../server/relay.js";
import { startPgBouncer } from "../support/pgbouncer.js";
import { startPostgres } from "../support/postgres.js";

let postgres;
let pooler;
beforeAll(async () => {
  postgres = await startPostgres();
  pooler = await startPgBouncer(postgres.url);
});
afterAll(async () => {
  await pooler?.stop();
  await postgres?.stop();
});

// What works through a pooler in transaction mode also works without one.
relayContract(async () => pooler.through(await postgres.database()));
