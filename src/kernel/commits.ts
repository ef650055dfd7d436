// What a run's holder writes to the store, and what it hears back.
import type { Json } from "../plumbing/json.js";
import type { Labels } from "../schema/labels.js";
import type { Batch, Message } from "./journal/entries.js";
import type { Lock } from "./locks.js";
import type { Decision, Failure, RunStatus, Source, UndoReport, Usage } from "./run.js";

/** A workflow and every document that it names. A run stores the one that it began with. */
export interface Definition {
  /** The file of the workflow itself. */
  readonly entry: string;
  readonly documents: Record<string, Json>;
  /** The file that each name led to. */
  readonly links: Record<string, string>;
  /** The documents that stand for workflows in code. Their code is not stored. */
  code?: string[];
}

/** A batch, and what is to be announced of it. */
export interface Commit extends Batch {
  /** Go into the outbox, due at once. */
  readonly notices: readonly Notice[];
  /** The generation of its first entry. */
  readonly generation?: number | undefined;
}

/** The batch must follow the run's last entry. */
export interface Move extends Commit {
  readonly run: string;
  readonly hash: string;
  readonly definition: Definition;
}

/** The part of a run that listings show. It is derived from the journal and written with it. */
export interface Summary {
  readonly status: RunStatus;
  readonly output: Json;
  readonly error: Failure | null;
  readonly usage: Usage;
  /** Written only with a release. */
  readonly undo?: UndoReport | undefined;
  /** Only for a run that has completed. */
  readonly failedItems?: number | undefined;
  /** Only once it has completed. */
  readonly sources?: readonly Source[] | undefined;
}

export interface NewRun {
  readonly workflow: string;
  readonly hash: string;
  readonly definition: Definition;
  readonly session: string | undefined;
  readonly user: string | undefined;
  readonly labels?: Labels | undefined;
  /** For a fork: its parent, and the fork group of that. */
  readonly parent?: string | undefined;
  readonly forkGroup?: string | undefined;
  /** A run that is created with no holder, and gets them all at once, is left `running` and due. */
  readonly locks?: readonly Lock[] | undefined;
}

/** The store opens a question for each `question.raised` among the entries, and closes each that is withdrawn. */
export interface Append extends Commit {
  readonly run: string;
  readonly epoch: number;
  /** Creates the run, held by this store at epoch 1, unless its id is taken. */
  readonly create: NewRun | undefined;
  /** Messages numbered up to this are in the journal now, and leave the inbox. */
  readonly read: number;
  /** Given when it has changed, and with every release. */
  readonly summary: Summary | undefined;
  /**
   * Also gives up the lease, if the inbox is then empty, or the run has ended or continued. The run is next due at `wakeAt`.
   * A run that keeps its lease stays `running`. `held` is why this holder could not go on with it.
   */
  readonly release: { readonly wakeAt: number | null; readonly held?: Failure | undefined } | undefined;
  /** Given when they have changed. */
  readonly recoveries?: Recoveries | undefined;
}

/** An append of no entries. It checks the lease and reads the inbox. */
export function emptyAppend(run: string, epoch: number, seq: number, at: number): Append {
  return {
    run,
    epoch,
    seq,
    at,
    entries: [],
    notices: [],
    read: 0,
    create: undefined,
    summary: undefined,
    release: undefined,
  };
}

/** A write that waits for a commit. It has a promise's two endings without the promise, since every step makes one. */
export interface PendingWrite<Given, Result> {
  /** Gives what is to be written. If it throws, only this write fails. */
  take(): Given;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

export interface Mail<Kind extends Message = Message> {
  /** Counts from 1 within a run. */
  readonly number: number;
  readonly message: Kind;
}

export type Appended =
  | { readonly type: "appended"; readonly released: boolean; readonly bytes: number; readonly mail: readonly Mail[] }
  /** Nothing was written: another holder has taken the run. */
  | { readonly type: "stale" }
  /** Nothing was written: the id is taken. */
  | { readonly type: "exists" }
  /** Nothing was written: the new run's lock at this index has no room, and says `refuse`. */
  | { readonly type: "busy"; readonly lock: number; readonly behind: string };

/** What is known of the deaths of a run's holders, without its journal. */
export interface Recoveries {
  /** Each claim from a holder that has gone adds one, in its own commit. Only a holder sets it back. */
  readonly count: number;
  /** The workflow's own `limits.recoveries`, once a holder has seen one. */
  readonly limit: number | null;
  /** A holder has exited with an error, and was not killed from outside. */
  readonly crashed: boolean;
  /** Its last attempt has begun, with no other run beside it. */
  readonly isolated: boolean;
}

export interface Claim {
  readonly run: string;
  /** A waiting run is claimed if it falls due by this time. */
  readonly horizon: number;
  /** Claims a failed run too. */
  readonly revive: boolean;
  /** A change to one of its questions, which the same commit makes first. If that loses, nothing is claimed. */
  readonly decision?: Decide | undefined;
}

export type Claimed =
  | {
      readonly type: "claimed";
      /** One more than the last holder's. Whatever adds to the journal takes an epoch first. */
      readonly epoch: number;
      /** The hash of its definition. */
      readonly hash: string;
      readonly startedAt: number;
      /** Its last holder died without releasing it. */
      readonly recovered: boolean;
      readonly recoveries: Recoveries;
      /** Its status until now. A held run is `running`. */
      readonly was: RunStatus;
      /** It is in a fork group. */
      readonly related: boolean;
      readonly mail: readonly Mail[];
    }
  | { readonly type: "held"; readonly holder: string }
  | { readonly type: "lost" }
  | { readonly type: "idle" }
  | { readonly type: "missing" };

export type QuestionState = "open" | "answered" | "expired" | "withdrawn";

export interface Decide {
  readonly id: string;
  /** How many decisions the caller saw. The change loses if there are more by now. Undefined wins over any. */
  readonly seen: number | undefined;
  readonly state: QuestionState;
  /** Added to the question's decisions. */
  readonly decision: Decision | undefined;
  readonly message: Message;
  /** The id of a kept signal that this uses up. The change loses if it has been used. */
  readonly signal?: string | undefined;
}

/** Something that one announcer is to deliver. */
export interface Notice {
  readonly announcer: string;
  /** An announcer's notices on one subject are taken one at a time, in order. */
  readonly subject: string;
  readonly body: Json;
}
