import { own } from "../../plumbing/json.js";
import { SCRIPTS } from "./scripts.js";

type Source = () => readonly string[] | Promise<readonly string[]>;

const documents =
  (...kinds: string[]): Source =>
  async () =>
    (await import("./documents.js")).documentNames(kinds);

/** By the name that a value has in `--help`. A Tab must not run the project's code or open its store. */
const SOURCES: Readonly<Record<string, Source>> = {
  workflow: documents("workflow"),
  agent: documents("agent"),
  target: documents("agent", "workflow"),
  example: async () => (await import("../project/init.js")).exampleNames(),
  kinds: async () => [...(await import("../project/deployment.js")).TARGETS.keys()],
  preset: async () => (await import("../../models/providers/presets.js")).PRESET_NAMES,
  profile: async () => Object.keys((await import("../../loader/project/profiles.js")).readProfiles().profiles),
  status: async () => (await import("../../kernel/run.js")).RUN_STATUSES,
  wait: async () => (await import("../../kernel/backlog.js")).WAITS_FOR,
  policy: async () => (await import("../../kernel/locks.js")).SESSION_BUSY,
  format: () => ["text", "json"],
  ranking: () => ["words", "meaning"],
  shell: () => Object.keys(SCRIPTS),
};

/** Names come from files, and a shell puts them on the command line, so only those that need no quoting are offered. */
const PLAIN = /^[\p{L}\p{N}_][\p{L}\p{N}_.-]*$/u;

export async function valuesOf(name: string): Promise<string[]> {
  return [...new Set(await own(SOURCES, name)?.())].filter((value) => PLAIN.test(value));
}
