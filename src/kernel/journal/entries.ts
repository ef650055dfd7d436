import type { Json, JsonObject } from "../../plumbing/json.js";
import type { Patch } from "../../plumbing/patch.js";
import type { Labels } from "../../schema/labels.js";
import type { Limits } from "../../schema/limits.js";
import type { Policy } from "../../schema/policy.js";
import type { LocksWanted } from "../locks.js";
import type { Attachment, Decision, Failure, Question, Source, Usage } from "../run.js";

/** The models that a run was started with, so that a process with other settings continues it the same way. */
export interface ModelChoice {
  /** Beats whatever the workflow names. */
  readonly override?: string | undefined;
  /** For steps that name none. */
  readonly fallback?: string | undefined;
  /** Its engine was given an address in code, which is not stored. */
  readonly addressed?: true | undefined;
}

/** Limits that go over those in a run's definition, by the file of the workflow. */
export type RaisedLimits = Readonly<Record<string, Partial<Limits>>>;

export interface RunStarted extends LocksWanted {
  readonly type: "run.started";
  readonly workflow: string;
  readonly inputs: JsonObject;
  /** Attached to the message that began it. */
  readonly files?: readonly Attachment[] | undefined;
  readonly startedAt: string;
  /** `limits.journal` applies. Runs that began in store format 1 have no such limit. */
  readonly bounded?: true | undefined;
  readonly models: ModelChoice;
  /** How often the run has continued. Generation 0 has none. */
  readonly generation?: number | undefined;
  /** What the generations before this one leave to it. */
  readonly carried?: Carried | undefined;
  /** With `busy: steer`: the run that had its session, and that its message was offered to. */
  readonly steers?: string | undefined;
  readonly labels?: Labels | undefined;
  /** The names of those labels that its workflow gave it. A fork works them out again. */
  readonly derivedLabels?: readonly string[] | undefined;
  /** Who started it on the server, if that was on its user's behalf. */
  readonly startedBy?: string | undefined;
  /** For a fork: the users who made it, or the forks that it comes from, on the server. */
  readonly forkedBy?: readonly string[] | undefined;
  /** Its inputs are its author's own, and no stranger's or model's. */
  readonly trusted?: boolean | undefined;
  readonly trace?: TraceLabels | undefined;
  /** The span, in the trace of the application that started it, that its spans belong under. */
  readonly traceparent?: string | undefined;
}

interface Carried {
  readonly usage: Usage;
  readonly raised: RaisedLimits | undefined;
  readonly secrets: readonly string[];
  readonly parent: string | undefined;
  /** The steering messages that no agent has had. */
  readonly steering?: readonly SteerReceived[] | undefined;
}

/** A message for the agents at or beneath the path `under`, or else for those at work. */
interface SteerReceived {
  readonly type: "steer.received";
  readonly path: "";
  readonly under?: string | undefined;
  readonly id: string;
  readonly text: string;
  readonly by: string | null;
  readonly sentAt: string;
  /** It is a message to the run's session, and `id` is its own run's. */
  readonly session?: true | undefined;
  /** In a fork: the paths of the agents that had it in the parent. */
  readonly agents?: readonly string[] | undefined;
}

/** What a run's trace is filed under. */
export interface TraceLabels {
  /** Default: the workflow's. */
  readonly name?: string | undefined;
  readonly tags?: readonly string[] | undefined;
  readonly metadata?: JsonObject | undefined;
}

/** Values written to the state of the workflow at path `scope` (the run's own, if none). */
export interface StateWrite {
  readonly scope?: string | undefined;
  readonly values: JsonObject;
  /** Large values, each as its change from the value that was last written to its key. */
  readonly patches?: Readonly<Record<string, Patch>> | undefined;
}

/** A failure as it is recorded. */
export interface Failed {
  readonly error: Failure;
  /** It is permanent, so `retry` skips it. */
  readonly final?: true | undefined;
  /** The run went on from it, so it stands even when what encloses it is tried again. */
  readonly handled?: true | undefined;
}

/** What a call needs to go on without the step that made it, which a replay does not enter again. Its questions keep it. */
export interface Detachment {
  /** Names the call in the run's program. */
  readonly place: string;
  /** The policies that the step's expressions gave, by gate. */
  readonly policies: Readonly<Record<string, Policy>>;
  readonly idempotent: boolean | undefined;
  /** The workflow whose state it sees. */
  readonly scope: string;
  readonly initialState: JsonObject;
}

/** The last entry that was read of the journal of each other run in a fork group, by that run's id. */
export type Seen = readonly (readonly [run: string, seq: number])[];

/** What the engine keeps with a question for whoever acts on its answer. */
export interface QuestionContext {
  /** Names the check, in the run's program, that an answer's `value` or `args` must pass. */
  readonly validator?: string | undefined;
  /** A gated call's arguments before validation, if they differ from those shown. */
  readonly input?: JsonObject | undefined;
  /** Those that were told of it, and so are told what becomes of it, by whichever process sees that. */
  readonly announcers?: readonly string[] | undefined;
  readonly detached?: Detachment | undefined;
  /** For a call that may repeat a sibling fork's: which call, and the recorded calls that an answer speaks for. */
  readonly repeat?: { readonly request: string; readonly seen: Seen } | undefined;
  /** For a call that would repeat one of its own run's that was lost: that request. */
  readonly lost?: string | undefined;
}

interface Raised {
  readonly path: string;
  /** Tells apart the questions of one path. */
  readonly key: string;
  readonly question: Question;
  readonly terms?: QuestionContext | undefined;
}

export type EffectKind = "tool" | "model";

/** What every entry about an effect says, so that each can be read without the others. */
interface AboutEffect {
  readonly path: string;
  readonly kind: EffectKind;
  readonly name: string;
  /** The arguments that an approver changed, with the values that the call was made with. */
  readonly edits?: JsonObject | undefined;
  /** A fork copied it from its parent. */
  readonly reused?: true | undefined;
}

/** What an effect took from the run besides its request. A fork needs to know. */
export interface Observed {
  /** It read its idempotency key, so some service may know it by that. */
  readonly keyed?: true | undefined;
  /** It read its run's id, so some service may know it by that. */
  readonly sawRunId?: true | undefined;
  /** The digest of the state that it read. */
  readonly sawState?: string | undefined;
  /** For each state key that it was the first to write: the value that the key began with. */
  readonly initial?: JsonObject | undefined;
}

/**
 * A fact about a run. Stored journals outlive releases: add types and optional fields, and change none.
 * Fields that are undefined are not stored.
 */
export type Entry =
  | RunStarted
  /** Follows the start of a fork. What it takes from its parent comes next, in the same batch. */
  | { readonly type: "run.forked"; readonly parent: string; readonly from?: string | undefined }
  /** The run has a new definition. The questions under the `voided` keys count as never asked. */
  | {
      readonly type: "run.migrated";
      readonly workflow: string;
      readonly inputs?: JsonObject | undefined;
      readonly voided: readonly string[];
    }
  | { readonly type: "run.waiting" }
  | { readonly type: "run.recovered" }
  /** It waits for the run `behind`, and any others of its session, to end. */
  | { readonly type: "session.queued"; readonly behind: string }
  /** The run `into` gave this one's message to an agent, so this one ends as that did, with no step. */
  | { readonly type: "session.steered"; readonly into: string }
  | SteerReceived
  /** The model call at `path` was sent that message, and has replied. */
  | { readonly type: "steer.delivered"; readonly path: string; readonly id: string }
  /** It waits for room in its workflow's queue. */
  | { readonly type: "run.queued" }
  /** A failed run goes on. Failures before this that were not handled no longer stand. */
  | {
      readonly type: "run.resumed";
      readonly models: ModelChoice;
      readonly limits?: RaisedLimits | undefined;
      readonly by?: string | undefined;
    }
  /** Ends a generation. The start of the next follows in the same commit. */
  | { readonly type: "run.continued" }
  | { readonly type: "run.completed"; readonly output: Json }
  | { readonly type: "run.failed"; readonly error: Failure }
  | { readonly type: "run.cancelled"; readonly by: string | null }
  /** A cancel has reached the run, which ends when it has cleaned up. */
  | ({ readonly type: "run.cancelling" } & Omit<Cancel, "type">)
  /** The step, call or block at `path` has an undo or a `finally`. A later entry for the same takes its place. */
  | {
      readonly type: "cleanup.planned";
      readonly path: string;
      readonly kind: "undo" | "finally";
      /** Names its code in the run's program. */
      readonly place: string;
      /** For the undo of a call: names that call's tool. */
      readonly tool?: string | undefined;
      /** That call's arguments before validation, if they differ from those that it starts with. */
      readonly input?: JsonObject | undefined;
      /** What the call's step says of it, which beats what its tool says. */
      readonly idempotent?: boolean | undefined;
      /** In a fork: names the work that it took from its parent. */
      readonly key?: string | undefined;
      /** The workflow whose state it sees. */
      readonly scope?: string | undefined;
      /** What it reads, by name: small values, the hashes of large ones, and the large ones that are new, by hash. */
      readonly values?: JsonObject | undefined;
      readonly hashes?: Readonly<Record<string, string>> | undefined;
      readonly large?: JsonObject | undefined;
    }
  /** The work at `path` has failed for good, or been cancelled. */
  | ({ readonly type: "cleanup.started"; readonly path: string } & Failed)
  /** The work at `path` is not undone, because the run `for`, of the same fork group, relies on it. */
  | { readonly type: "undo.kept"; readonly path: string; readonly for: string }
  | {
      readonly type: "step.started";
      readonly path: string;
      readonly kind: string;
      /** For a step that code made: the digest of its arguments. Code is not stored, so replay compares this. */
      readonly call?: string | undefined;
      /** The code made it after an await that was not the flow's own, so replay may take time to come to it. */
      readonly late?: true | undefined;
    }
  /** The code has gone on from this step's failure, which now stands for good. */
  | { readonly type: "step.handled"; readonly path: string }
  | { readonly type: "step.skipped"; readonly path: string }
  | {
      readonly type: "step.finished";
      readonly path: string;
      /** Left out when it is the output of the effect at the same path, in the same batch. */
      readonly output?: Json | undefined;
      readonly expired?: true | undefined;
      /** What `errors` holds for a step that succeeded in part. */
      readonly errors?: JsonObject | undefined;
      readonly set?: StateWrite | undefined;
      /** The name under which `last` finds this result. */
      readonly lineage?: string | undefined;
    }
  | ({ readonly type: "step.failed"; readonly path: string } & Failed)
  /** The `each` at `path` has this many items. `previews` has the start of each, as text. Replay reads neither. */
  | {
      readonly type: "items.listed";
      readonly path: string;
      readonly count: number;
      readonly previews?: readonly string[] | undefined;
    }
  /** Another attempt follows. Failures inside the step that were not handled no longer stand. */
  | { readonly type: "step.retried"; readonly path: string; readonly error: Failure }
  /** The active time that an attempt has used of its `timeout`. */
  | { readonly type: "step.clocked"; readonly path: string; readonly spent: number }
  /** The step at `path` fired `again`: in the block at `block`, `steps` and all that need them run afresh. */
  | {
      readonly type: "step.again";
      readonly path: string;
      readonly block: string;
      readonly steps: readonly string[];
      readonly feedback: string;
    }
  | {
      readonly type: "route.chosen";
      readonly path: string;
      readonly outcome: string;
      readonly by: "rule" | "value" | "model" | "default";
      readonly reason?: string | undefined;
    }
  | ({
      readonly type: "effect.started";
      readonly input?: Json | undefined;
      readonly digest?: string | undefined;
      /** For a tool: it was safe to repeat under the same key. */
      readonly idempotent?: true | undefined;
      /** Its `ctx.key`, if that is a sibling fork's. */
      readonly key?: string | undefined;
    } & AboutEffect)
  | ({
      readonly type: "effect.finished";
      readonly output: Json;
      /** What a model is told, when that is not just the output. */
      readonly text?: string | undefined;
      readonly usage?: Usage | undefined;
      readonly set?: StateWrite | undefined;
    } & AboutEffect &
      Observed)
  | ({
      readonly type: "effect.failed";
      /** It was cut off, so it may have happened. */
      readonly uncertain?: true | undefined;
      /** What it gave that was of no use, such as half a reply, and what that cost. */
      readonly output?: Json | undefined;
      readonly usage?: Usage | undefined;
    } & AboutEffect &
      Observed &
      Failed)
  /** The agent at `path` has answered from these places in documents. */
  | { readonly type: "sources.cited"; readonly path: string; readonly sources: readonly Source[] }
  /** Something that code read or decided, such as the time, and must find the same on replay. */
  | { readonly type: "value.noted"; readonly path: string; readonly value: Json }
  /** What a tool's `reconcile` found of the call that had the key `lostKey`. `unknown` is followed by a question. */
  | {
      readonly type: "tool.reconciled";
      readonly path: string;
      readonly name: string;
      readonly input?: Json | undefined;
      readonly lostKey: string;
      readonly found: "done" | "retry" | "unknown";
      readonly reason?: string | undefined;
      readonly terms?: QuestionContext | undefined;
    }
  /** What a tool in flight says of its work. Replay has no use for it. */
  | { readonly type: "tool.progress"; readonly path: string; readonly name: string; readonly value: Json }
  /** A value that later entries name by its hash, such as an agent's instructions, so that it is stored once. */
  | { readonly type: "value.kept"; readonly hash: string; readonly value: Json }
  /** It did nothing: its block stopped before it began, or its service told it to come back later. */
  | ({ readonly type: "effect.abandoned" } & AboutEffect)
  | ({ readonly type: "question.raised" } & Raised)
  /** A fork takes its parent's answer to this, so it is put to nobody. */
  | ({ readonly type: "question.reused" } & Raised)
  /** `count` intervals of its `remind` have passed. */
  | { readonly type: "question.reminded"; readonly path: string; readonly id: string; readonly count: number }
  /** One approval towards a quorum. */
  | { readonly type: "question.voted"; readonly path: string; readonly id: string; readonly decision: Decision }
  | { readonly type: "question.answered"; readonly path: string; readonly id: string; readonly decision: Decision }
  | { readonly type: "question.expired"; readonly path: string; readonly id: string }
  | { readonly type: "question.withdrawn"; readonly path: string; readonly id: string }
  /** The call waits for a permit. `ticket` keeps its place. */
  | { readonly type: "throttle.queued"; readonly path: string; readonly throttle: string; readonly ticket: number }
  | { readonly type: "timer.set"; readonly path: string; readonly key: string; readonly until: number }
  | { readonly type: "timer.fired"; readonly path: string; readonly key: string }
  /** The first time that the run read this secret. Every later process masks it. */
  | { readonly type: "secret.read"; readonly path: string; readonly name: string }
  | { readonly type: "warning"; readonly path: string; readonly code: string; readonly message: string };

export type EntryOf<Type extends Entry["type"]> = Extract<Entry, { type: Type }>;

/** The newest entry about an effect. */
export interface EffectRecord {
  readonly seq: number;
  readonly entry: EntryOf<"effect.started" | "effect.finished" | "effect.failed">;
  /** How often it was started again while its outcome was unknown. */
  readonly repeats?: number | undefined;
  /** The start of an attempt that has failed, and may have taken effect. */
  readonly start?: EntryOf<"effect.started"> | undefined;
}

/** How the attempt began whose outcome is unknown. The code may have changed since. */
export function unsettledStart(record: EffectRecord | undefined): EffectRecord["start"] {
  return record?.entry.type === "effect.started" ? record.entry : record?.start;
}

/** Whether the effect has no result, and may have happened all the same. */
export function isUnsettled(record: EffectRecord | undefined): boolean {
  const entry = record?.entry;
  return entry?.type === "effect.started" || (entry?.type === "effect.failed" && entry.uncertain === true);
}

/** Tells a run's extensions to look at something again. It leaves no entry. */
export type WakeUp =
  /** The run has got its locks, it has been forked, or its code has gone on while it was parked. */
  | { readonly type: "lock.granted" | "family.joined" | "code.continued" }
  /** There is news for a call that waits for a permit. */
  | { readonly type: "throttle.turn"; readonly call: string };

export interface Cancel {
  readonly type: "run.cancelled";
  readonly by: string | null;
  /** False waives the run's undos. */
  readonly undo?: false | undefined;
  /** False waives its `finally` blocks as well. So does a second cancel that waives its undos. */
  readonly finally?: false | undefined;
  /** It may have been sent before, so it waives no more than it would as the first cancel. */
  readonly repeatable?: true | undefined;
}

/** What reaches a run from outside, through its inbox. All but a wake-up become entries when the holder reads them. */
export type Message =
  | EntryOf<"question.voted" | "question.answered" | "question.expired" | "steer.received" | "value.noted">
  | Cancel
  | WakeUp;

/** Entries that were committed together. `seq` numbers the first of them; a run's entries count from 1. */
export interface Batch {
  readonly seq: number;
  readonly at: number;
  readonly entries: readonly Entry[];
  /** Its stored size, once it has one. */
  readonly bytes?: number;
}
