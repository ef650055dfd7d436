import { project } from "../support/project.js";
import { storeContract } from "./contract.js";

storeContract(() => project().path("runs.db"));
