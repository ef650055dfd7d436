import type { Owed } from "../kernel/journal/cleanups.js";
import type { Scope } from "../kernel/program/scope.js";
import type { Json, JsonObject } from "../plumbing/json.js";

/** What an undo or a `finally` does. Each form of workflow has its own way to write one. */
export interface CleanupCode {
  /** `scope` has the path of what is cleaned up. This makes a step at `cleanupPath` of that, or skips it. */
  run(scope: Scope, owed: Owed, values: JsonObject): Promise<unknown>;
  /** It needs the result of what it undoes, so a person who says that a call took effect must give that. */
  readonly readsResult?: boolean | undefined;
  /** Older undos go on if it fails. */
  readonly optional?: boolean | undefined;
}

/** Calls a tool again at the path of an earlier call, which settles the outcome of that. */
export type CallAgain = (scope: Scope, input: JsonObject) => Promise<Json>;

/** The ways into a workflow in code that this process has not run. */
export interface WorkflowCode {
  /** Replays it as far as its undos, and starts nothing. */
  recall(scope: Scope, variables: JsonObject): Promise<void>;
  /** Tells it of the cancel, wherever a YAML step beneath this scope has called it. This never rejects. */
  cancel(within: Scope): Promise<unknown>;
}

/** The clean-up code of a program, by the names that plans give. */
export interface CleanupRegistry {
  readonly code: Map<string, CleanupCode>;
  readonly tools: Map<string, CallAgain>;
  readonly workflows: Map<string, WorkflowCode>;
}

export function newRegistry(): CleanupRegistry {
  return { code: new Map(), tools: new Map(), workflows: new Map() };
}

/** What the other runs of a fork group say to an undo: one of them has made it, or one relies on the work. */
export type Objection = { readonly undoneBy: string } | { readonly keptFor: string };

/** Set by the guard of a run that is in a fork group. */
export const sharedWork = (): { check?: (scope: Scope, owed: Owed) => Promise<Objection | undefined> } => ({});
