import type { Builtins } from "../tools/toolbox.js";
import type { Keeper } from "./keeper.js";

const tools = () => import("./tools.js");
const state = () => import("./state-tools.js");

/** The built-in tools that read and write what a keeper keeps. */
export function builtinsOf(keeper: Keeper): Builtins {
  return new Map([
    ["remember", async () => (await tools()).remember(keeper)],
    ["recall", async () => (await tools()).recall(keeper)],
    ["scratchpad", async () => (await tools()).scratchpad(keeper)],
    ["save_artifact", async () => (await tools()).saveArtifact(keeper)],
    ["read_artifact", async () => (await tools()).readArtifact(keeper)],
    ["list_artifacts", async () => (await tools()).listArtifacts(keeper)],
    ["save_state", async () => (await state()).saveState(keeper)],
    ["load_state", async () => (await state()).loadState(keeper)],
  ]);
}
