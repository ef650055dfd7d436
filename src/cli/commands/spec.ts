import type { Action } from "../action.js";

export interface CommandSpec {
  /** The name of a value, as in `<workflow>`, here or in an option, also says how a shell completes it. */
  readonly usage: string;
  /** One line in the list of commands, which fits 80 columns. */
  readonly summary: string;
  /** Sentences that only the command's own help has. */
  readonly details?: string;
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
  ["--session <session>", "the conversation that the run belongs to; a session's runs go one at a time"],
  ["--user <user>", "the user whose history, memories and artifacts the run uses"],
  ["--busy <policy>", "if the session has an unfinished run: queue (the default), refuse, supersede or steer"],
] as const;
export const LABEL = ["--label <name=value>", "a label to find the run by", true] as const;
export const FILTER = [
  ["--status <status>", "running, waiting, completed, failed or cancelled"],
  ["--workflow <workflow>", "only runs of this workflow"],
  ["--user <user>", "only runs of this user"],
  ["--session <session>", "only runs of this session"],
  ["--label <name=value>", "only runs with this label", true],
  ["--cause <code>", "only runs that failed with this error code, or code@step"],
  ["--waits-for <wait>", "only runs that wait for this: worker, queue or throttle"],
  ["--since <time>", "only runs started at or after this time: 1d, 2027-01-31 or 2027-01-31T09:00:00Z"],
  ["--until <time>", "only runs started before this time"],
] as const;
export const CONFIRM = [
  ["--dry-run", "list what would be affected, and change nothing"],
  ["-y, --yes", "do not ask for confirmation"],
] as const;
export const BULK = [
  ...FILTER,
  ...CONFIRM,
  ["--concurrency <n>", "the most runs to execute at once (default: 20)"],
] as const;
export const MEMORY = [
  ["--agent <agent>", "the agent whose memory to use (default: the project's only agent)"],
  ["--user <user>", "the agent's memories for this user"],
  ["--collection <name>", "a shared collection of documents, instead of an agent's memory"],
] as const;
export const SHARED = ["--shared", "the memories that all users share"] as const;
export const ANSWER = [
  ["--text <text>", "a reason, feedback, or the answer to a free-text question"],
  ["--value <json>", "the data for a question with a schema, or the call's result for the action done"],
  ["--args <json>", "changes to the arguments of the call that you approve"],
  ["--revision <n>", "the revision that you reviewed; the answer is refused if the call was edited since"],
  AS,
  MODEL,
] as const;
