import { afterAll, beforeAll } from "vitest";
import { steeringContract } from "../agent/steering-contract.js";
import { startPostgres } from "../support/postgres.js";

let server;
beforeAll(async () => {
  server = await startPostgres();
});
afterAll(() => server?.stop());

steeringContract(() => server.database());
