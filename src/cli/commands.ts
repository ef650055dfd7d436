import { BUILDING } from "./commands/building.js";
import { INSPECTING, REPAIRING } from "./commands/history.js";
import { OPERATING } from "./commands/operating.js";
import { ANSWERING, RUNNING } from "./commands/runs.js";
import { SETUP } from "./commands/setup.js";
import type { CommandSpec } from "./commands/spec.js";

/** The commands, under the headings that `--help` gives them. */
export const COMMANDS: Readonly<Record<string, readonly CommandSpec[]>> = {
  "Build and test workflows": BUILDING,
  "Run workflows and agents": RUNNING,
  "Approve and answer": ANSWERING,
  "Inspect runs": INSPECTING,
  "Recover and change runs": REPAIRING,
  "Operate in production": OPERATING,
  "Set up": SETUP,
};
