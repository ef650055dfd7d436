// What the journal holds of one call of a workflow in code, which its replay must come to again.

import { turnAt } from "../../events/paths.js";
import type { Execution } from "../../kernel/execution.js";
import type { EntryOf } from "../../kernel/journal/entries.js";
import type { Journal, StepRecord } from "../../kernel/journal/journal.js";
import { outwards, parentOf } from "../../kernel/journal/paths.js";
import type { Scope } from "../../kernel/program/scope.js";
import { cached } from "../../plumbing/maps.js";

/** A step that the code has made before. */
export interface Known {
  readonly call: EntryOf<"step.started">;
  /** Set if it has an end that stands. */
  readonly ended: StepRecord | undefined;
}

export class History {
  /** The entries at which the code was given a result, or began an item, in order. */
  readonly turns: number[] = [];
  /** The steps that the code has yet to come to, oldest first. */
  readonly unreached = new Map<string, Known>();
  /** Every step of this call, also for an attempt that follows this one. */
  readonly #paths: Set<string>;

  constructor({ execution, path, since }: Scope) {
    const { journal } = execution;
    const index = execution.local(indexOf);
    const firstAttempt = !index.entered.has(path);
    index.entered.add(path);
    this.#paths = cached(index.steps, path, () => new Set());
    if (this.#paths.size === 0) return;
    const settled = new Set<string>();
    for (const step of this.#paths) {
      const record = journal.steps.get(step);
      if (!record?.call) continue;
      const { call, end, endSeq } = record;
      const inSettled = settled.has(eachAround(step, journal) ?? "");
      const stands = end !== undefined && (end.type !== "step.failed" || end.handled || endSeq > since || inSettled);
      if (stands) this.turns.push(endSeq);
      if (call.kind === "each") {
        if (stands || inSettled) settled.add(step);
        for (const seq of itemStarts(step, journal)) this.turns.push(seq);
      } else if (!stands && firstAttempt && !index.traced?.has(step)) {
        // It has left nothing behind, so the code that is run now may make it in another way, or not at all.
        this.#paths.delete(step);
        continue;
      }
      this.unreached.set(step, { call, ended: stands ? record : undefined });
    }
    this.turns.sort((a, b) => a - b);
  }

  /** Gives the step at this path, if the code has made it before. */
  reach(path: string): Known | undefined {
    const known = this.unreached.size > 0 ? this.unreached.get(path) : undefined;
    if (known) this.unreached.delete(path);
    return known;
  }

  add(path: string): void {
    this.#paths.add(path);
  }
}

/** The entries that began the items of an `each`. Items begin in their own order. */
export function* itemStarts(path: string, { notes }: Journal): Generator<number> {
  for (let index = 0, note = notes.get(`${path}[0]`); note; note = notes.get(`${path}[${++index}]`)) yield note.seq;
}

/** The steps that code has made, by the path of the workflow that made them. */
export function stepsByWorkflow(journal: Journal): Map<string, Set<string>> {
  const steps = new Map<string, Set<string>>();
  for (const [path, { call }] of journal.steps) {
    if (!call) continue;
    let outermost = loopOf(path);
    for (let each = eachAround(path, journal); each; each = eachAround(each, journal)) outermost = each;
    cached(steps, parentOf(outermost), () => new Set()).add(path);
  }
  return steps;
}

/** The steps of an AI SDK loop lie beneath its name, which is no step itself. */
function loopOf(path: string): string {
  return (path.endsWith("]") && turnAt(path)?.step) || path;
}

/** The `flow.each` whose item made the step at this path. */
function eachAround(path: string, { steps }: Journal): string | undefined {
  const item = parentOf(loopOf(path));
  return item.endsWith("]") && steps.get(parentOf(item))?.call ? parentOf(item) : undefined;
}

/** Made once for a run, however many workflows it calls. */
function indexOf({ journal }: Execution) {
  const steps = stepsByWorkflow(journal);
  return { steps, traced: steps.size > 0 ? tracedIn(journal) : undefined, entered: new Set<string>() };
}

/** The paths at or beneath which something has been done, may have been done, is waited for, or is owed. */
function tracedIn({ steps, effects, asked, timers, cleanup }: Journal): Set<string> {
  const traced = new Set<string>();
  const trace = (path: string): void => {
    if (steps.get(path)?.end?.type === "step.finished") path = parentOf(path);
    for (const outer of outwards(path)) {
      if (traced.has(outer)) return;
      traced.add(outer);
    }
  };
  for (const path of steps.keys()) trace(parentOf(path));
  for (const [path, { entry }] of effects)
    if (entry.type !== "effect.failed" || entry.uncertain || entry.handled) trace(path);
  for (const { question, state, decision } of asked.values()) if (state === "open" || decision) trace(question.path);
  for (const key of timers.keys()) if (key.endsWith("#sleep")) trace(key.slice(0, -"#sleep".length));
  for (const { plan } of cleanup?.owed.values() ?? []) if (plan.kind === "finally") trace(plan.path);
  return traced;
}
