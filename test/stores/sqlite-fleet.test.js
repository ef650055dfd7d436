import { project } from "../support/project.js";
import { fleetContract } from "./fleet.js";
import { freeze } from "./sqlite-file.js";

fleetContract(() => project().path("runs.db"), freeze);
