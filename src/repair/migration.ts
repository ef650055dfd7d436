import { Execution, type Services } from "../kernel/execution.js";
import type { Entry } from "../kernel/journal/entries.js";
import { Journal, keyOf, type QuestionRecord } from "../kernel/journal/journal.js";
import { placeOf } from "../kernel/journal/paths.js";
import { writtenBy } from "../kernel/journal/state.js";
import type { Effect } from "../kernel/program/attempt.js";
import type { Scope } from "../kernel/program/scope.js";
import type { Question } from "../kernel/run.js";
import { type Json, type JsonObject, sameJson } from "../plumbing/json.js";
import type { Block, Plan } from "../workflow/check/plan.js";
import type { Program } from "../workflow/run/program.js";
import { type Change, changeIn, DryRun, isSameQuestion, stored } from "./dry-run.js";
import { moveCleanups } from "./migrate-cleanups.js";
import type { Past, PastCall } from "./past.js";

/** Something about one place in a run. */
export interface Finding {
  readonly path: string;
  readonly message: string;
}

export interface Verdict {
  /** Why the run cannot move. */
  readonly fault: Finding | undefined;
  /** The questions that moving it makes void. */
  readonly voided: readonly Question[];
  /** What moves it. */
  readonly entries: readonly Entry[];
}

export interface Target {
  readonly program: Program;
  readonly inputs: JsonObject;
  /** A model's reply or a person's answer stands, though the program would now ask for it in other words. */
  readonly keepAnswers: boolean;
}

/**
 * A run that moves keeps its journal, and its finished steps are not run again. So it may move only if the new program
 * would have led to that same journal.
 */
export async function judgeMigration(past: Past, target: Target, services: Services): Promise<Verdict> {
  const { program, inputs, keepAnswers } = target;
  const old = past.journal;
  const execution = new Execution(past.id, new Journal(), services);
  execution.record({ ...old.started, inputs, models: old.models });
  const dryRun = new MigrationDryRun(past, keepAnswers);
  const entries = await dryRun.run(execution, program);
  const fresh = execution.journal;

  const voided = [...old.asked]
    .filter(([key, record]) => isVoid(record, fresh.asked.get(key), past, dryRun.calls))
    .map(([key, record]) => ({ key, ...record }));
  // The step that made a detached call has its result, so nothing would ask again, and the call would be lost.
  const stranded = voided
    .filter(({ terms }) => terms.detached)
    .map(({ question: { path } }) => ({ path, message: "This detached call waits on other terms than it would now." }));
  const cleanups = moveCleanups(old, fresh);
  const [fault] = [
    ...(old.cancelling || old.cleanup?.active.size ? cleanups.faults : []),
    ...dryRun.faults,
    ...differences(old, fresh, entries),
    ...unreached(old, fresh, dryRun.calls, program.plan),
    ...stranded,
    ...cleanups.faults,
  ];
  const withdrawals = voided
    .filter(({ state }) => state === "open")
    .map(({ question: { path, id } }): Entry => ({ type: "question.withdrawn", path, id }));
  const migrated: Entry = {
    type: "run.migrated",
    workflow: program.plan.name,
    inputs: sameJson(inputs, old.started.inputs) ? undefined : inputs,
    voided: voided.map(({ key }) => key),
  };
  return {
    fault,
    voided: voided.map(({ question }) => question),
    entries: [...withdrawals, migrated, ...cleanups.entries],
  };
}

class MigrationDryRun extends DryRun {
  readonly faults: Finding[] = [];
  /** Every call that the program came to. */
  readonly calls = new Map<string, Effect>();

  constructor(
    past: Past,
    private readonly keepAnswers: boolean,
  ) {
    super(past);
  }

  protected excludes(): boolean {
    return false;
  }

  override effect(scope: Scope, effect: Effect): Promise<Json> {
    const { path } = scope;
    this.calls.set(path, effect);
    const start = this.past.starts.get(path)?.entry;
    // One that failed or was cut off may have happened all the same.
    if (start?.kind === "tool" && !this.past.call(path)) this.#allows(start, changeIn(effect, start));
    return super.effect(scope, effect);
  }

  protected takesCall({ start }: PastCall, change: Change | undefined): boolean {
    return this.#allows(start, change);
  }

  protected takesAnswer({ question }: QuestionRecord, fresh: Question): boolean {
    if (isSameQuestion(question, fresh)) return true;
    const { kind, path } = question;
    if (kind === "gate") {
      // Who may approve has no bearing on a call that has been made. Its arguments have, and `effect` cannot see them
      // change, as it is given those that were approved.
      const begun = this.past.journal.effects.has(path) || this.past.journal.steps.get(path)?.end !== undefined;
      if (!begun || sameJson(question.question, stored(fresh.question))) return begun;
      this.faults.push({ path, message: "This call was decided with other arguments than it would get now." });
      return false;
    }
    if (!this.keepAnswers)
      this.faults.push({ path, message: `This was answered, and would now be asked differently. ${KEEP}` });
    return this.keepAnswers;
  }

  protected idOf({ question }: QuestionRecord): string {
    return question.id;
  }

  #allows({ path, kind, name }: PastCall["start"], change: Change | undefined): boolean {
    if (change === undefined || change === "state" || (change === "request" && kind === "model" && this.keepAnswers))
      return true;
    const message =
      change === "callee"
        ? `${name} was called here, and something else would be now.`
        : kind === "tool"
          ? `${name} was called with other arguments than it would get now.`
          : `The model has replied, and would now be sent something else. ${KEEP}`;
    this.faults.push({ path, message });
    return false;
  }
}

const KEEP = "Pass --keep-answers to keep the recorded answer.";

/** Steps that both journals have, but that went another way, and new ones that cannot be fitted in. */
function* differences(old: Journal, fresh: Journal, entries: readonly Entry[]): Generator<Finding> {
  let writer: string | undefined;
  for (const entry of entries) {
    if (entry.type === "run.failed")
      yield { path: entry.error.path ?? "", message: `The run would fail: ${entry.error.message}` };
    if (!entry.type.startsWith("step.") || !("path" in entry)) continue;
    const { path } = entry;
    const before = old.steps.get(path);
    if (entry.type === "step.started" && before?.end?.type === "step.skipped")
      yield { path, message: "This step was skipped, and would now run." };
    else if (entry.type === "step.started" && before && writer !== undefined)
      yield { path: writer, message: `This new step sets state that ${path} began without.` };
    else if (entry.type === "step.skipped" && before?.start)
      yield { path, message: "This step has begun, and would now be skipped." };
    else if (entry.type === "step.failed" && before?.end?.type !== "step.failed" && (before?.end || !entry.handled))
      yield { path, message: `This step would now fail: ${entry.error.message}` };
    else if (entry.type === "step.finished" && !before && entry.set) writer ??= path;
    else if (entry.type === "step.finished" && before?.end) {
      if (!sameJson(resultOf(old, path), resultOf(fresh, path)))
        yield { path, message: "This step has ended, and would now give another result or set other state." };
      else if (entry.lineage !== undefined && before.end.type === "step.finished" && before.end.lineage === undefined)
        yield { path, message: 'This step ended before anything read it through "last".' };
    }
  }
}

function resultOf(journal: Journal, path: string): Json | undefined {
  const { end, endSeq = 0 } = journal.steps.get(path) ?? {};
  if (end?.type !== "step.finished") return undefined;
  return stored([journal.outputOf(end), end.set && writtenBy(journal.state, end.set, endSeq), end.expired]);
}

/** What the run has done and the program would not come to. The innermost come first, as they say most. */
function* unreached(
  old: Journal,
  fresh: Journal,
  calls: ReadonlyMap<string, Effect>,
  plan: Plan<unknown>,
): Generator<Finding> {
  const unfinished: Finding[] = [];
  for (const [path, { start, end }] of old.steps) {
    const now = fresh.steps.get(path);
    if (now) {
      if (end && !now.end) unfinished.push({ path, message: "This step has ended, and would now have more to do." });
    } else if (!isGone(plan.block, placeOf(path).split("/")))
      yield { path, message: `This step ${start ? "has begun" : "was skipped"}, and would not be reached now.` };
    // A step that only gave a value leaves nothing behind.
    else if (
      start &&
      (end?.type !== "step.finished" || end.set || old.asked.has(keyOf(path, "ask")) || old.effects.has(path))
    )
      yield { path, message: `This step ${end ? "has run" : "is under way"}, and is no longer in the workflow.` };
  }
  for (const [path, { entry }] of old.effects) {
    if (!calls.has(path) && !fresh.effects.has(path))
      yield { path, message: `${entry.name || "A tool"} was called here, and would not be now.` };
  }
  yield* unfinished.reverse();
}

function isGone(block: Block<unknown>, [name = "", ...inner]: readonly string[]): boolean {
  if (name === "(finally)") return !block.finally || (inner.length > 0 && isGone(block.finally.block, inner));
  const step = block.steps[block.positions.get(name) ?? -1];
  return !step || (inner.length > 0 && step.blocks.length > 0 && step.blocks.every((within) => isGone(within, inner)));
}

/** A question is void if nothing has been done on its answer, and the program would not ask exactly it. */
function isVoid(
  old: QuestionRecord,
  fresh: QuestionRecord | undefined,
  past: Past,
  calls: ReadonlyMap<string, Effect>,
): boolean {
  const { question, state, terms } = old;
  const { kind, path } = question;
  const acted = past.journal.effects.has(path) || past.journal.steps.get(path)?.end !== undefined;
  if (state === "withdrawn" || (state !== "open" && (kind === "ask" || acted))) return false;
  if (kind === "unknown-outcome") {
    const call = calls.get(path);
    return !call || !sameJson(question.question, stored({ function: call.name, args: call.input ?? null }));
  }
  if (!fresh) return true;
  if (state !== "open") return !isSameQuestion(question, fresh.question);
  return !sameJson(termsOf(question), termsOf(fresh.question)) || terms.validator !== fresh.terms.validator;
}

/** All of a question but what depends on when it was asked, or by which release. */
function termsOf({ askedAt, expiresAt, meanings: _meanings, ...question }: Question): Json | undefined {
  return stored({ ...question, timeout: expiresAt && Date.parse(expiresAt) - Date.parse(askedAt) });
}
