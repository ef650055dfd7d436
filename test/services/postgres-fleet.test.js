import { afterAll } from "vitest";
import { fleetContract } from "../stores/fleet.js";
import { startPostgres } from "../support/postgres.js";

const server = await startPostgres();
afterAll(server.stop);

fleetContract(server.database, (child) => child.kill("SIGSTOP"));
