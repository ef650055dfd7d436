import type { Listeners } from "../events/listeners.js";
import type { Commit, Notice } from "../kernel/commits.js";
import type { Execution, Services } from "../kernel/execution.js";
import type { Entry, ModelChoice, RaisedLimits } from "../kernel/journal/entries.js";
import type { Journal } from "../kernel/journal/journal.js";
import type { Extension } from "../kernel/program/scope.js";
import type { Limits } from "../schema/limits.js";
import type { Program } from "../workflow/run/program.js";

/** What a process needs to hold leases. */
export interface WorkerServices extends Services {
  readonly listeners: Listeners;
  readonly limits: Limits;
  /** The models that this process would choose. */
  readonly models: ModelChoice;
  /** The program of a stored definition. Throws `code_missing` if this process cannot run it. */
  load(hash: string): Promise<Program>;
  /** The limits that have been raised, in the files of a program, since its definition was stored. */
  raisedLimits(program: Program): Promise<RaisedLimits | undefined>;
  /** The features that take part in a live run, outermost first. */
  extensions(execution: Execution): readonly Extension[];
  /** What is to be announced of entries that are about to be committed. */
  notices(run: string, entries: readonly Entry[], journal: Journal): readonly Notice[];
  /** Told of each batch once it is durable. */
  committed(run: string, workflow: string, commit: Commit): void;
}
