import type { Json, JsonObject } from "../plumbing/json.js";
import type { Labels } from "../schema/labels.js";
import type { Answer } from "../schema/policy.js";
import type { WaitingFor } from "./locks.js";

export const RUN_STATUSES = ["running", "waiting", "completed", "failed", "cancelled"] as const;
export type RunStatus = (typeof RUN_STATUSES)[number];

export type RunCounts = Readonly<Record<RunStatus, number>>;

/** Tokens. `input` includes those read from and written to a cache. */
export type Usage = {
  readonly input: number;
  readonly output: number;
  readonly cacheRead: number;
  readonly cacheWrite: number;
  /** What these tokens cost, if there was a price. Null if a call reported neither tokens nor a cost. */
  readonly cost?: number | null;
};

export const NO_USAGE: Usage = Object.freeze({ input: 0, output: 0, cacheRead: 0, cacheWrite: 0 });

export function addUsage(a: Usage, b: Usage): Usage {
  return {
    input: a.input + b.input,
    output: a.output + b.output,
    cacheRead: a.cacheRead + b.cacheRead,
    cacheWrite: a.cacheWrite + b.cacheWrite,
    ...((a.cost !== undefined || b.cost !== undefined) && { cost: addCosts(costOf(a), costOf(b)) }),
  };
}

/** Null if any of it is unknown: tokens with no price are never free. */
export function costOf({ input, output, cost }: Usage): number | null {
  return cost !== undefined ? cost : input + output > 0 ? null : 0;
}

function addCosts(a: number | null, b: number | null): number | null {
  return a === null || b === null ? null : roundCost(a + b);
}

/** Keeps 0.1 + 0.2 from showing as 0.30000000000000004. */
export function roundCost(cost: number): number {
  return Math.round(cost * 1e12) / 1e12;
}

/** What a run shows of its usage. */
export function spendOf(usage: Usage): Pick<RunFacts, "usage" | "cost"> {
  const { input, output, cacheRead, cacheWrite } = usage;
  return { usage: { input, output, cacheRead, cacheWrite }, cost: costOf(usage) };
}

export interface Failure {
  readonly code: string;
  readonly message: string;
  /** The step or effect where it began. */
  readonly path?: string;
  /** The milliseconds that a service asked to be left alone for. */
  readonly retryAfter?: number;
}

/** Its `status` tells whether it has an `output` or an `error`. */
export type Run<Output = Json> = RunFacts & RunOutcome<Output>;

export type RunOutcome<Output = Json> =
  | { readonly status: "running" | "waiting"; readonly output: null; readonly error: Failure | null }
  | { readonly status: "completed"; readonly output: Output; readonly error: null }
  | { readonly status: "failed" | "cancelled"; readonly output: null; readonly error: Failure };

/** Whose a run is, and what it is found by. */
export interface RunTags {
  readonly user: string | null;
  /** A fork has none: it reads its parent's session, and takes no turn in it. */
  readonly session: string | null;
  readonly labels: Labels;
  /** The run that it was forked from. */
  readonly parent: string | null;
}

export interface RunFacts extends RunTags {
  readonly id: string;
  readonly workflow: string;
  /** The open ones, oldest first. */
  readonly questions: readonly Question[];
  /** Only while it is queued for something. */
  readonly waitingFor?: WaitingFor;
  /** Why the last process to try could not go on with it, such as `code_changed`. Gone once a process takes it up. */
  readonly held?: Failure;
  readonly usage: Usage;
  /** Of its model calls, in the currency of `prices`. Null if any of them had no price. */
  readonly cost: number | null;
  /** Present once a run with undos has failed, been cancelled or begun to undo. */
  readonly undo?: UndoReport;
  /** Present if it completed without some items, by `on_item_error: continue`. */
  readonly failedItems?: number;
  /** Present once a run has completed whose agents answered from documents. */
  readonly sources?: readonly Source[];
  readonly startedAt: string;
  readonly updatedAt: string;
}

/** A place in a document that an answer rests on. */
export type Source = {
  readonly file: string;
  readonly title?: string;
  /** From 1, in a document that has pages. */
  readonly page?: number;
  /** From 1, in a text file. */
  readonly line?: number;
  readonly collection?: string;
};

/** An image or a PDF, as the journal knows it. The store has its bytes, once, under `hash`. */
export type Attachment = {
  readonly name: string;
  readonly mediaType: string;
  readonly bytes: number;
  readonly hash: string;
};

/** The steps and calls that have an undo, by their paths. */
export interface UndoReport {
  /** In the order in which they were undone. */
  readonly undone: readonly string[];
  /** Done, and not undone. */
  readonly standing: readonly string[];
  /** Calls that were cut off, and may have taken effect. */
  readonly unknown: readonly string[];
  /** A list was cut short at 100 paths. `holdfast show` has them all. */
  readonly truncated?: true;
  /** The run has failed and has a pending undo, so it is not pruned. */
  readonly owed?: true;
}

export interface Question {
  readonly id: string;
  readonly run: string;
  readonly kind: "ask" | "gate" | "unknown-outcome";
  readonly path: string;
  /** The text of an `ask`; `{function, args}` for a gate or an unknown outcome. */
  readonly question: Json;
  /** Empty when it takes free text. */
  readonly actions: readonly string[];
  /** What each action means, if the ask says. */
  readonly meanings?: Readonly<Record<string, string>>;
  readonly askedAt: string;
  readonly expiresAt: string | null;
  readonly show?: Json;
  /** The JSON Schema of an `ask`'s value, or of a gate's arguments. */
  readonly schema?: JsonObject;
  /** For an unknown outcome: the JSON Schema of its call's arguments, if that says which are money. */
  readonly argsSchema?: JsonObject;
  readonly default?: Answer;
  readonly approvers?: readonly string[];
  readonly quorum?: number;
  readonly correlation?: string;
  /** Why a person is asked. */
  readonly reason?: string;
  readonly tags?: Readonly<Record<string, string>>;
  /** The milliseconds for which an approval stays good. */
  readonly answerTtl?: number;
  /** The milliseconds between reminders. */
  readonly remind?: number;
  /** The arguments of a gated call that an answer may not edit. */
  readonly fixed?: readonly string[];
  /** The only arguments that an answer may edit. Without it, `owner` may edit none, and others all but the fixed. */
  readonly editable?: readonly string[];
  /** The arguments that were first asked for, if an approver has edited those in `question`. */
  readonly requestedArgs?: JsonObject;
  /** While a gate with a quorum is open: how often its arguments have been edited. An approval names the one it saw. */
  readonly revision?: number;
  /** While a question with a quorum is open: those whose approvals count. */
  readonly approvedBy?: readonly string[];
  /** While a question with a quorum is open: how many more people must approve. */
  readonly approvalsDue?: number;
  /** It also takes text with no action, which a model maps to one. */
  readonly freeText?: true;
  /** The action that an empty reply means. */
  readonly blank?: string;
}

/** An answer as it is recorded. */
export interface Decision extends Answer {
  /** Null if nobody was named, and for the default that a deadline assumes. */
  readonly by: string | null;
  readonly at: string;
  /** From then on it is too old to act on. */
  readonly validUntil?: string | undefined;
  /** Everyone whose approval counted, if it completed a quorum. */
  readonly approvedBy?: readonly string[] | undefined;
  /** How many more people had to approve, if it left the question open. */
  readonly approvalsDue?: number | undefined;
  /** For an edited call: the arguments that were first asked for. */
  readonly requestedArgs?: JsonObject | undefined;
  /** For an edited call: all of the arguments that it approves. */
  readonly approvedArgs?: JsonObject | undefined;
  /** The id of the signal that brought it. */
  readonly signal?: string | undefined;
  /** Nobody gave it: it is the default, taken at the deadline. */
  readonly assumed?: true | undefined;
}

/** Who gives an answer. */
export interface Identity {
  readonly by?: string | undefined;
  readonly roles?: readonly string[] | undefined;
  /**
   * @internal They came through the server, so their name passes for no role, and their roles do not count in a run
   * that they started. `declared` says that the project itself gives a person this name. `customer`
   * says that they are a member of the public in their own run, so they edit no more than `owner` does.
   */
  readonly remote?: { readonly declared: boolean; readonly customer?: boolean } | undefined;
}

/** Part of a reply that is still being written. It is never stored. */
export type Delta =
  | { readonly type: "model.delta"; readonly path: string; readonly kind: "text" | "reasoning"; readonly text: string }
  /** The earlier deltas at this path are void, because the call starts over. */
  | { readonly type: "model.discarded"; readonly path: string };
