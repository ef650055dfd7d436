import { isObject } from "../plumbing/json.js";
import type { Frame } from "../workflow/run/frame.js";
import type { Retention } from "./memory-settings.js";

/** The agent that is at work in a frame, and how it keeps its memories. */
export type CurrentAgent = Retention & { readonly agent?: string | undefined; readonly collections: readonly string[] };

/** No expression can name these variables. */
const AGENT = "the speaker";
const TEAM = "the team";

export function setCurrentAgent(frame: Frame, current: CurrentAgent): void {
  frame.variables = { ...frame.variables, [AGENT]: JSON.stringify(current) };
}

export function currentAgentOf({ variables }: Frame): CurrentAgent | undefined {
  const current = variables[AGENT];
  return typeof current === "string" ? JSON.parse(current) : undefined;
}

/** Notes and messages beneath this frame stay beneath it, among these agents. */
export function setTeam(frame: Frame, agents: readonly string[]): void {
  frame.variables = { ...frame.variables, [TEAM]: { path: `${frame.path}/`, agents } };
}

/** Outside a team, the whole run is one, and any name may be written to. */
export function teamOf({ variables }: Frame): { path: string; agents: string[] | undefined } {
  const team = variables[TEAM];
  if (!isObject(team)) return { path: "", agents: undefined };
  return { path: String(team.path), agents: [team.agents].flat().map(String) };
}
