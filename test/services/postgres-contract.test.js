import { afterAll } from "vitest";
import { storeContract } from "../stores/contract.js";
import { startPostgres } from "../support/postgres.js";

const server = await startPostgres();
afterAll(server.stop);

storeContract(server.database);
