import { keepingContract } from "./keeping-contract.js";

keepingContract(async () => undefined);
