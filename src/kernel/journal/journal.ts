import { isList, type Json, sameJson } from "../../plumbing/json.js";
import type { QuestionState, Summary } from "../commits.js";
import {
  addUsage,
  type Decision,
  type Failure,
  NO_USAGE,
  type Question,
  type RunStatus,
  type Source,
  type Usage,
} from "../run.js";
import { cancelMessage, failedCleanups } from "./cancelled-calls.js";
import { type Cleanups, noCleanups, noteCleanups, waiversAfter } from "./cleanups.js";
import {
  type Batch,
  type EffectRecord,
  type Entry,
  type EntryOf,
  isUnsettled,
  type ModelChoice,
  type QuestionContext,
  type RaisedLimits,
  type RunStarted,
  unsettledStart,
} from "./entries.js";
import { unknownType } from "./failure.js";
import { type LostCalls, noteLostCalls } from "./lost-calls.js";
import { outwards } from "./paths.js";
import type { Progress } from "./progress.js";
import { applyWrite, type State } from "./state.js";
import { noteSteering, type SteerRecords } from "./steering.js";
import { addVersion, type Versions } from "./versions.js";

/** A run's result names the first of its sources. Its events have them all. */
const MOST_SOURCES = 100;

type CommonType = `${"step" | "effect"}.${"started" | "finished"}` | "effect.failed";

export interface StepRecord {
  /** The entry that started it, or 0. */
  start: number;
  /** That entry, if code made the step. */
  call: EntryOf<"step.started"> | undefined;
  end: EntryOf<"step.finished" | "step.failed" | "step.skipped"> | undefined;
  endSeq: number;
  retries: number[] | undefined;
  clocked: { readonly seq: number; readonly spent: number } | undefined;
  /** Its items have been listed. */
  listed?: true;
}

export interface QuestionRecord {
  readonly question: Question;
  readonly terms: QuestionContext;
  state: QuestionState;
  /** The entry that gave it that state. */
  seq: number;
  decision: Decision | undefined;
  /** The approvals that left it open, in order. */
  votes?: Decision[];
  /** The `count` of its last reminder. */
  reminded?: number;
  /** What callers are given of the question. */
  copy?: Question;
}

export interface TimerRecord {
  readonly until: number;
  fired: boolean;
}

/**
 * A run's entries, folded into what the run needs to look up. It is the same whether they are new or replayed.
 * Its fields hold only plain data, because a checkpoint is a copy of them.
 */
export class Journal implements Summary {
  /** The number of the last entry. */
  seq = 0;
  status: RunStatus = "running";
  output: Json = null;
  error: Failure | null = null;
  usage: Usage = NO_USAGE;
  /** The items that failed in steps which went on without them. */
  failedItems = 0;
  models: ModelChoice = {};
  /** The entry that last resumed the run after a failure. */
  resumed = 0;
  /** The limits that its resumes took from the files of its workflows. */
  raised: RaisedLimits | undefined;
  /** Recoveries since an effect last ended or a timer fired, and the entry of the last one. */
  recoveries = 0;
  recovered = 0;
  readonly steps = new Map<string, StepRecord>();
  readonly effects = new Map<string, EffectRecord>();
  /** Made when the first call is lost. */
  lost: LostCalls | undefined;
  /** Made when the first undo or `finally` is planned. */
  cleanup: Cleanups | undefined;
  /** Set once a cancel has reached the run. `waivers` is 1 if its undos are waived, and more if all clean-up is. */
  cancelling: { readonly by: string | null; readonly seq: number; readonly waivers: number } | undefined;
  /** The newest question at each path and key. */
  readonly asked = new Map<string, QuestionRecord>();
  readonly questions = new Map<string, QuestionRecord>();
  readonly open = new Set<QuestionRecord>();
  /** The calls that have waited for a throttle and have no outcome yet, by path. Made when the first waits. */
  queued: Map<string, EntryOf<"throttle.queued">> | undefined;
  readonly timers = new Map<string, TimerRecord>();
  /** By the path of the block. */
  readonly cycles = new Map<string, EntryOf<"step.again">[]>();
  readonly state: State = new Map();
  /** The results that `last` reads, by lineage. */
  readonly results: Versions = new Map();
  /** The names of the secrets that the run has read. */
  readonly secrets = new Set<string>();
  /** The sources of its agents' answers. Made when the first is cited. */
  cited: Source[] | undefined;
  /** The run that it is a fork of. */
  parent: string | undefined;
  /** Made when the first steering message comes. */
  steering: SteerRecords | undefined;
  /** The hashes of the values that it holds. */
  readonly kept = new Set<string>();
  /** What code has noted, by path. */
  readonly notes = new Map<string, { readonly seq: number; readonly value: Json }>();
  /** By the path of a step that repeats a block. */
  readonly progress = new Map<string, Progress>();
  /** It has forgotten work that has ended. */
  partial = false;
  /** Its first entry. */
  started!: RunStarted;

  /** How far the step at this path has come. */
  progressAt<Data>(path: string, ordered: boolean, initial: () => Data): Progress<Data> {
    const known = this.progress.get(path) ?? { ordered, next: 0, ahead: new Set(), data: initial() };
    this.progress.set(path, known);
    return known as Progress<Data>;
  }

  replay(batches: readonly Batch[]): this {
    for (const { seq, entries } of batches) {
      // A later generation's entries do not count from 1.
      this.seq = seq - 1;
      for (const entry of entries) this.apply(entry);
    }
    return this;
  }

  /** Gives the entry's number. */
  apply(entry: Entry): number {
    const seq = ++this.seq;
    const { type } = entry;
    if (type === "effect.failed" && entry.uncertain)
      this.lost ??= { paths: new Map(), requests: new Map(), keys: new Map() };
    else if (type === "cleanup.planned") this.cleanup ??= noCleanups();
    if (this.lost && "path" in entry) noteLostCalls(this.lost, entry, this.effects.get(entry.path)?.entry);
    if (this.cleanup && "path" in entry)
      noteCleanups(this.cleanup, entry, seq, type === "step.finished" ? this.outputOf(entry) : null);
    // Most entries are of these types, and the other switch takes longer to compile and to go through.
    if (type === "step.started") this.#startStep(entry, seq);
    else if (type === "effect.started") this.#startEffect(entry, seq);
    else if (type === "effect.finished" || type === "effect.failed") this.#endEffect(entry, seq);
    else if (type === "step.finished") this.#endStep(entry, seq);
    else this.#applyOther(entry, seq);
    return seq;
  }

  #applyOther(entry: Exclude<Entry, { type: CommonType }>, seq: number): void {
    switch (entry.type) {
      case "step.handled": {
        const step = this.#step(entry.path);
        if (step.end?.type === "step.failed") step.end = { ...step.end, handled: true };
        break;
      }
      case "value.noted":
        this.notes.set(entry.path, { seq, value: entry.value });
        break;
      case "step.failed":
      case "step.skipped":
        this.#endStep(entry, seq);
        break;
      case "step.retried": {
        const step = this.#step(entry.path);
        step.retries ??= [];
        step.retries.push(seq);
        break;
      }
      case "items.listed":
        this.#step(entry.path).listed = true;
        break;
      case "step.clocked":
        this.#step(entry.path).clocked = { seq, spent: entry.spent };
        break;
      case "step.again":
        if (!this.cycles.get(entry.block)?.push(entry)) this.cycles.set(entry.block, [entry]);
        break;
      case "value.kept":
        this.kept.add(entry.hash);
        break;
      case "effect.abandoned":
        this.effects.delete(entry.path);
        break;
      case "question.raised":
      case "question.reused": {
        const record: QuestionRecord = {
          question: entry.question,
          terms: entry.terms ?? {},
          state: "open",
          seq,
          decision: undefined,
        };
        this.asked.set(keyOf(entry.path, entry.key), record);
        this.questions.set(entry.question.id, record);
        this.open.add(record);
        break;
      }
      case "question.reminded":
        Object.assign(this.questions.get(entry.id) ?? {}, { reminded: entry.count });
        break;
      case "question.voted": {
        const record = this.questions.get(entry.id);
        if (record) record.votes = [...(record.votes ?? []), entry.decision];
        break;
      }
      case "question.answered":
        this.#close(entry.id, "answered", entry.decision);
        break;
      case "question.expired":
        this.#close(entry.id, "expired");
        break;
      case "question.withdrawn":
        this.#close(entry.id, "withdrawn");
        break;
      case "throttle.queued":
        this.queued = (this.queued ?? new Map()).set(entry.path, entry);
        break;
      case "timer.set":
        this.timers.set(keyOf(entry.path, entry.key), { until: entry.until, fired: false });
        break;
      case "timer.fired":
        this.recoveries = 0;
        this.timers.set(keyOf(entry.path, entry.key), { until: 0, fired: true });
        break;
      case "run.started":
        this.started = entry;
        this.models = entry.models;
        if (entry.carried)
          Object.assign(this, entry.carried, { secrets: new Set(entry.carried.secrets), steering: undefined });
        for (const message of entry.carried?.steering ?? []) this.steering = noteSteering(this.steering, message, seq);
        break;
      case "run.forked":
        this.parent = entry.parent;
        break;
      case "run.migrated":
        this.started = { ...this.started, workflow: entry.workflow, inputs: entry.inputs ?? this.started.inputs };
        this.raised = undefined;
        for (const key of entry.voided) this.asked.delete(key);
        break;
      case "run.recovered":
        this.recoveries++;
        this.recovered = seq;
        break;
      case "run.resumed":
        Object.assign(this, { status: "running", error: null, resumed: seq, recoveries: 0, models: entry.models });
        this.raised = { ...this.raised, ...entry.limits };
        break;
      case "run.completed":
        this.status = "completed";
        this.output = entry.output;
        break;
      case "run.failed":
        this.status = "failed";
        this.error = entry.error;
        break;
      case "run.cancelled":
        this.status = "cancelled";
        this.error = {
          code: "cancelled",
          message: cancelMessage(this.effects, entry.by) + failedCleanups(this.steps.values(), this.cancelling?.seq),
        };
        break;
      case "run.cancelling": {
        const { waivers, ...first } = this.cancelling ?? { by: entry.by, seq, waivers: 0 };
        this.cancelling = { ...first, waivers: waiversAfter(waivers, entry) };
        break;
      }
      case "run.waiting":
        this.recoveries = 0;
        break;
      case "steer.received":
      case "steer.delivered":
        this.steering = noteSteering(this.steering, entry, seq);
        break;
      case "secret.read":
        this.secrets.add(entry.name);
        break;
      case "sources.cited": {
        const known = this.cited ?? [];
        const added = entry.sources.filter((source) => !known.some((other) => sameJson(source, other)));
        this.cited = [...known, ...added].slice(0, MOST_SOURCES);
        break;
      }
      case "tool.progress":
      case "tool.reconciled":
      case "session.queued":
      case "session.steered":
      case "run.queued":
      case "run.continued":
      case "cleanup.planned":
      case "cleanup.started":
      case "undo.kept":
      case "route.chosen":
      case "warning":
        break;
      default:
        throw unknownType(entry satisfies never);
    }
  }

  outputOf({ path, output }: EntryOf<"step.finished">): Json {
    if (output !== undefined) return output;
    const effect = this.effects.get(path)?.entry;
    return effect?.type === "effect.finished" ? effect.output : null;
  }

  /** Whether a failure at this path was taken as a result, by a model or by a step around it. */
  wentOnFrom(path: string): boolean {
    const effect = this.effects.get(path)?.entry;
    if (effect?.type === "effect.failed" && effect.handled) return true;
    return [...outwards(path)].some((outer) => {
      const end = this.steps.get(outer)?.end;
      return (end?.type === "step.failed" && end.handled) || (end?.type === "step.finished" && end.expired);
    });
  }

  #step(path: string): StepRecord {
    let record = this.steps.get(path);
    if (!record) {
      record = { start: 0, call: undefined, end: undefined, endSeq: 0, retries: undefined, clocked: undefined };
      this.steps.set(path, record);
    }
    return record;
  }

  #startStep(entry: EntryOf<"step.started">, seq: number): void {
    const record = this.#step(entry.path);
    record.start = seq;
    if (entry.call !== undefined) record.call = entry;
  }

  #startEffect(entry: EntryOf<"effect.started">, seq: number): void {
    const before = this.effects.get(entry.path);
    const repeats = before && (isUnsettled(before) ? (before.repeats ?? 0) + 1 : before.repeats);
    this.effects.set(entry.path, { seq, entry, repeats });
  }

  #endEffect(entry: EntryOf<"effect.finished" | "effect.failed">, seq: number): void {
    const { path, usage } = entry;
    const finished = entry.type === "effect.finished";
    const before = finished ? undefined : this.effects.get(path);
    const record = { seq, entry, repeats: before?.repeats };
    this.effects.set(path, !finished && entry.uncertain ? { ...record, start: unsettledStart(before) } : record);
    this.queued?.delete(path);
    this.recoveries = 0;
    if (usage && !entry.reused) this.usage = addUsage(this.usage, usage);
    if (finished && entry.set) applyWrite(this.state, entry.set, seq);
  }

  #endStep(entry: NonNullable<StepRecord["end"]>, seq: number): void {
    const record = this.#step(entry.path);
    record.end = entry;
    record.endSeq = seq;
    if (entry.type !== "step.finished") return;
    if (entry.errors && isList(entry.errors.items)) this.failedItems += entry.errors.items.length;
    if (entry.set) applyWrite(this.state, entry.set, seq);
    if (entry.lineage !== undefined) addVersion(this.results, entry.lineage, seq, { value: this.outputOf(entry) });
  }

  /** An answer that the store accepted just before the withdrawal was committed still counts. */
  #close(id: string, state: QuestionState, decision?: Decision): void {
    const record = this.questions.get(id);
    if (!record) return;
    record.state = state;
    record.decision = decision;
    record.seq = this.seq;
    this.open.delete(record);
  }
}

export function keyOf(path: string, key: string): string {
  return `${path}#${key}`;
}
