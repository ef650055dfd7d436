import { setTimeout as delay, setImmediate as nextTurn } from "node:timers/promises";
import type { Execution } from "../kernel/execution.js";
import { newQuestionId } from "../kernel/ids.js";
import { digestOf } from "../kernel/journal/digest.js";
import type { Entry, EntryOf } from "../kernel/journal/entries.js";
import { errorOf } from "../kernel/journal/failure.js";
import { keyPrefix } from "../kernel/journal/generations.js";
import { type Journal, keyOf, type QuestionRecord } from "../kernel/journal/journal.js";
import { writtenBy } from "../kernel/journal/state.js";
import { Lifecycle } from "../kernel/lifecycle.js";
import type { Effect } from "../kernel/program/attempt.js";
import type { Driver, Scope } from "../kernel/program/scope.js";
import type { Question } from "../kernel/run.js";
import { type Json, sameJson } from "../plumbing/json.js";
import { mainOf, type Program } from "../workflow/run/program.js";
import { keepNamedValues, sameInput, withOwnHistory } from "./model-inputs.js";
import type { Past, PastCall } from "./past.js";

/** How a call differs from the one that was made at its path: in who is called, what is sent, or the state that it reads. */
export type Change = "callee" | "request" | "state";

/**
 * Runs a program from its beginning with nothing performed and nothing stored. Each call, answer and timer either gets
 * the outcome that it had in a past run, or is held for good, so whatever depends on it is never reached.
 *
 * Outcomes are handed out one at a time, in their old order. Whatever timing decided the first time (the order of state
 * writes, what `again` cut short) is thus decided the same way.
 */
export abstract class DryRun implements Driver {
  /** Latest first. */
  readonly #queue: { readonly seq: number; readonly release: () => void }[] = [];
  readonly #answered = new Set<QuestionRecord>();
  readonly #keys = new Map<string, string>();

  constructor(protected readonly past: Past) {}

  get source(): Journal {
    return this.past.journal;
  }

  /** Nothing at this path may go on, whatever the past holds. */
  protected abstract excludes(path: string): boolean;
  protected abstract takesCall(call: PastCall, change: Change | undefined, sameState: boolean): boolean;
  protected abstract takesAnswer(old: QuestionRecord, fresh: Question): boolean;
  /** The id for a question that is being raised, if it is to keep its old one. */
  protected abstract idOf(old: QuestionRecord): string | undefined;

  /** Takes a program as far as the past lets it go. Gives all that it recorded, after the entries that it began with. */
  run(execution: Execution, program: Program, batches?: (readonly Entry[])[]): Promise<Entry[]> {
    return runDry(execution, program, this, () => this.#releaseNext(), batches);
  }

  /** Hands out the next outcome. False if there is none. */
  #releaseNext(): boolean {
    const next = this.#queue.pop();
    next?.release();
    return next !== undefined;
  }

  step(scope: Scope): Promise<never> | undefined {
    return this.excludes(scope.path) ? scope.suspend() : undefined;
  }

  async effect(scope: Scope, effect: Effect): Promise<Json> {
    const { execution, path } = scope;
    scope.throwIfStopped();
    const call = this.excludes(path) ? undefined : this.past.call(path);
    if (!call) return scope.suspend();
    const { end } = call;
    const start = withOwnHistory(call.start, effect, this.past.id, execution.id);
    // A call may read the state at any moment of its flight. If it was stored whole then, its digest is of the whole.
    const sawSameState = (): boolean =>
      !end.sawState || end.sawState === scope.stateDigest() || end.sawState === digestOf(scope.state(Infinity));
    const sameAtStart = sawSameState();
    await new Promise<void>((release) => this.#enqueue(call.endSeq, release));
    const sameState = sameAtStart || sawSameState();
    const change = changeIn(effect, start) ?? (sameState ? undefined : "state");
    if (!this.takesCall(call, change, sameState)) return scope.suspend();

    const key =
      start.kind === "tool"
        ? (start.key ?? `${keyPrefix(this.past.id, this.past.journal.started.generation)}/${path}`)
        : undefined;
    if (start.kind === "model") keepNamedValues(execution, start.input, this.past.kept);
    execution.record({ ...start, key, reused: true });
    const copy = { ...end, reused: true } as const;
    if (copy.type === "effect.finished") {
      const written = copy.set && writtenBy(this.past.journal.state, copy.set, call.endSeq);
      execution.record({ ...copy, set: written && scope.stateWrite(written) });
      return copy.output;
    }
    // The attempts that `retry` allows were used up the first time.
    const failure = { ...copy, final: true } as const;
    execution.record(failure);
    throw errorOf(failure);
  }

  questionId({ path }: Scope, key: string): string {
    this.#keys.set(path, key);
    const old = this.past.journal.asked.get(keyOf(path, key));
    return (old && this.idOf(old)) ?? newQuestionId();
  }

  /** Stands in for the wait for an answer to a question that has just been raised. */
  answer(scope: Scope, { question }: QuestionRecord): Promise<void> {
    const { execution } = scope;
    const { id, path } = question;
    const old = this.past.journal.asked.get(keyOf(path, this.#keys.get(path) ?? ""));
    const decided = old && (old.decision || (old.state === "expired" && this.past.journal.wentOnFrom(path)));
    return scope.wait((wake) => {
      let waiting = true;
      // A path that asks again, because the answer would not do, must not be given it again.
      if (decided && !this.#answered.has(old) && !this.excludes(path) && this.takesAnswer(old, question)) {
        this.#answered.add(old);
        this.#enqueue(old.seq, () => {
          if (!waiting) return;
          const { decision } = old;
          execution.record(
            decision ? { type: "question.answered", path, id, decision } : { type: "question.expired", path, id },
          );
          wake();
        });
      }
      return (stopped) => {
        waiting = false;
        if (stopped) execution.record({ type: "question.withdrawn", path, id });
      };
    });
  }

  async sleep(scope: Scope, key: string): Promise<void> {
    const { path } = scope;
    const seq = this.excludes(path) ? undefined : this.past.fired.get(keyOf(path, key));
    if (seq === undefined) return scope.suspend();
    await scope.wait((wake) => {
      let waiting = true;
      this.#enqueue(seq, () => waiting && wake());
      return () => (waiting = false);
    });
  }

  #enqueue(seq: number, release: () => void): void {
    let low = 0;
    for (let high = this.#queue.length; low < high; ) {
      const middle = (low + high) >>> 1;
      if ((this.#queue[middle]?.seq ?? seq) > seq) low = middle + 1;
      else high = middle;
    }
    this.#queue.splice(low, 0, { seq, release });
  }
}

/** Runs a program with no lease, until it is idle and `more` has nothing for it. Gives all that it recorded. */
export async function runDry(
  execution: Execution,
  program: Program,
  driver: Driver,
  more = () => false,
  /** Gets each batch where a live run would commit it. */
  batches: (readonly Entry[])[] = [],
): Promise<Entry[]> {
  void new Lifecycle(execution, []).run(mainOf(program), driver, program.limits);
  do {
    await (execution.idle ? nextTurn() : delay(1));
    const { entries, confirm } = execution.batcher.take();
    batches.push(entries);
    confirm?.();
  } while (!execution.idle || more());
  if (execution.handedOver?.obstacle) throw execution.handedOver.obstacle;
  return batches.flat();
}

export function changeIn(effect: Effect, start: EntryOf<"effect.started">): Change | undefined {
  if (effect.kind !== start.kind || (effect.kind === "tool" && effect.name !== start.name)) return "callee";
  const same = effect.name === start.name && effect.digest === start.digest;
  const isSame = effect.kind === "model" ? sameInput : sameJson;
  return same && isSame(stored(effect.input), start.input) ? undefined : "request";
}

/** Whether whoever answered one of these has also answered the other. */
export function isSameQuestion(a: Question, b: Question): boolean {
  const essence = ({ kind, question, show, actions, approvers, quorum, schema }: Question): Json | undefined =>
    // A gate's schema comes from code, and the arguments that it let through are in the question.
    stored({ kind, question, show, actions, approvers, quorum, schema: kind === "ask" ? schema : undefined });
  return sameJson(essence(a), essence(b));
}

/** A value as the store would give it back, with no undefined fields. */
export function stored(value: unknown): Json | undefined {
  return value === undefined ? undefined : JSON.parse(JSON.stringify(value));
}
