import { modelContract } from "./contract.js";
import { startLlamaCpp } from "./servers.js";

modelContract(startLlamaCpp);
