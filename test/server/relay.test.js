import { relayContract } from "./relay.js";

relayContract(() => undefined);
