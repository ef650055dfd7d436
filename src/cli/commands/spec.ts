import type { Action } from "../action.js";

export interface CommandSpec {
  readonly usage: string;
  readonly summary: string;
  readonly options?: readonly (readonly [flags: string, description: string, repeats?: true])[];
  readonly example: string;
  /** A command's code loads when it runs, so `--help` loads none. */
  readonly load?: () => Promise<Action>;
  readonly commands?: readonly CommandSpec[];
}

export const MODEL = ["--model <model>", "use this model for every step, as provider/name"] as const;
export const LOG = ["--log <format>", "text, or json for one object on each line (default: text)"] as const;
export const AS = ["--as <name>", "who you are, as a user or a role (default: your login name)"] as const;
export const SESSION = [
  ["--session <session>", "the conversation that it belongs to; its runs take turns"],
  ["--user <user>", "whose history, memories and artifacts it has"],
  ["--busy <policy>", "if the session has an unfinished run: queue (the default), refuse, supersede or steer"],
] as const;
export const LABEL = ["--label <name=value>", "a label to find it by", true] as const;
export const FILTER = [
  ["--status <status>", "running, waiting, completed, failed or cancelled"],
  ["--workflow <name>", "only those of this workflow"],
  ["--user <user>", "only those of this user"],
  ["--session <session>", "only those of this session"],
  ["--label <name=value>", "only those with this label", true],
  ["--cause <code>", "only those that failed with this code, or code@step"],
  ["--since <time>", "only those started then or later: 1d, 2027-01-31 or 2027-01-31T09:00:00Z"],
  ["--until <time>", "only those started before then"],
] as const;
export const CONFIRM = [
  ["--dry-run", "only list what it would act on"],
  ["-y, --yes", "do not ask first"],
] as const;
export const BULK = [
  ...FILTER,
  ...CONFIRM,
  ["--concurrency <n>", "the most runs to drive at once (default: 20)"],
] as const;
export const MEMORY = [
  ["--agent <agent>", "whose memory (default: the project's only agent)"],
  ["--user <user>", "what it keeps for this user"],
  ["--collection <name>", "a collection of documents that agents share, in place of an agent's memory"],
] as const;
export const SHARED = ["--shared", "what it keeps for all users"] as const;
export const ANSWER = [
  ["--text <text>", "a reason, feedback, or the answer to a free-text question"],
  ["--value <json>", "data for an ask with a schema, or the result of a call that is done"],
  ["--args <json>", "changes to the arguments of a gated call"],
  ["--revision <n>", "the revision of the call that you saw; refuses if someone has edited it since"],
  AS,
  MODEL,
] as const;
