import type { Json, JsonObject } from "../workflow/json.js";
import type { Answer } from "../workflow/policy.js";

export const RUN_STATUSES = ["running", "waiting", "completed", "failed", "cancelled"] as const;
export type RunStatus = (typeof RUN_STATUSES)[number];

/** Tokens. `input` includes those read from and written to a cache. */
export type Usage = {
  readonly input: number;
  readonly output: number;
  readonly cacheRead: number;
  readonly cacheWrite: number;
};

export const NO_USAGE: Usage = Object.freeze({ input: 0, output: 0, cacheRead: 0, cacheWrite: 0 });

export function addUsage(a: Usage, b: Usage): Usage {
  return {
    input: a.input + b.input,
    output: a.output + b.output,
    cacheRead: a.cacheRead + b.cacheRead,
    cacheWrite: a.cacheWrite + b.cacheWrite,
  };
}

export interface Failure {
  readonly code: string;
  readonly message: string;
  /** The step or effect where it began. */
  readonly path?: string;
}

export interface Run<Output = Json> {
  readonly id: string;
  readonly workflow: string;
  readonly status: RunStatus;
  /** Null until it has completed. */
  readonly output: Output | null;
  readonly error: Failure | null;
  /** The open ones, oldest first. */
  readonly questions: readonly Question[];
  readonly usage: Usage;
  readonly startedAt: string;
  readonly updatedAt: string;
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
  readonly askedAt: string;
  readonly expiresAt: string | null;
  readonly show?: Json;
  /** The JSON Schema of an `ask`'s value, or of a gate's arguments. */
  readonly schema?: JsonObject;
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
  /** The id of the signal that brought it. */
  readonly signal?: string | undefined;
  /** Nobody gave it: it is the default, taken at the deadline. */
  readonly assumed?: true | undefined;
}

/** Who gives an answer. */
export interface Identity {
  readonly by?: string | undefined;
  readonly roles?: readonly string[] | undefined;
}
