// The undos and `finally` blocks that a run owes, folded from its entries. src/cleanup runs them.
import { isObject, type Json } from "../../plumbing/json.js";
import { cached } from "../../plumbing/maps.js";
import type { Failure } from "../run.js";
import type { Cancel, Entry, EntryOf } from "./entries.js";
import { cleanupPath, DETACHED, isCleanupStep, outwards, parentOf } from "./paths.js";

/** The undo of one step or call, or the `finally` of one block. */
export interface Owed {
  plan: EntryOf<"cleanup.planned">;
  /** Whether there is anything to clean up. It is unknown while a call is in flight, or after one was cut off. */
  state: "nothing" | "unknown" | "done";
  /** The entry that made it owed. The newest runs first. */
  seq: number;
  result: Json;
  /** For the undo of a call: the path of that call. A detached call has one of its own. */
  callPath: string | undefined;
  /** The call's newest start, and the state before that. */
  start?: { readonly entry: EntryOf<"effect.started">; readonly before: Owed["state"] };
  /** Names the work in every run of a fork group, if another run did it. */
  key: string | undefined;
  /** The failure or cancel that calls for it, once there is one. */
  cause?: Failure;
  /** The run of its fork group that relies on the work, so that this run leaves it done. */
  keptFor?: string;
}

export interface Cleanups {
  /** By the path at which each will run. */
  readonly owed: Map<string, Owed>;
  /** The same, under each path around them. What an undo or a `finally` owes within itself is not listed outside it. */
  readonly within: Map<string, Set<Owed>>;
  /** The clean-ups that are under way, by the path that failed. The run's own stays for good. */
  readonly active: Map<string, EntryOf<"cleanup.started">>;
  /** Large values that plans name by their hash. */
  readonly values: Map<string, Json>;
  /** The paths that have been undone, in that order. */
  readonly undone: string[];
}

export function noCleanups(): Cleanups {
  return { owed: new Map(), within: new Map(), active: new Map(), values: new Map(), undone: [] };
}

export function isCleanupFailure(error: Failure | null): boolean {
  return error?.code === "undo_failed" || error?.code === "finally_failed";
}

export function waiversAfter(before: number, cancel: Omit<Cancel, "type">): number {
  const own = Number(cancel.undo === false) + Number(cancel.finally === false);
  return cancel.repeatable ? Math.max(before, own) : before + own;
}

/** `output` is the result of the step that the entry finishes. */
export function noteCleanups(all: Cleanups, entry: Entry & { path: string }, seq: number, output: Json): void {
  const { path } = entry;
  if (entry.type === "cleanup.planned") plan(all, entry, seq);
  else if (entry.type === "cleanup.started") {
    all.active.set(path, entry);
    for (const owed of all.within.get(path) ?? []) owed.cause ??= entry.error;
  } else if (entry.type === "undo.kept") Object.assign(undoAt(all, path) ?? {}, { keptFor: entry.for });
  else if (entry.type === "step.failed" || entry.type === "step.handled") all.active.delete(path);
  else if (entry.type === "step.skipped") remove(all, all.owed.get(path));
  else if (entry.type === "step.finished") {
    const ended = all.owed.get(path);
    if (ended?.plan.kind === "undo") all.undone.push(ended.plan.path);
    remove(all, ended);
    const undo = undoAt(all, path);
    if (undo && !undo.callPath && !entry.expired) Object.assign(undo, { state: "done", seq, result: output });
  } else {
    const owed = undoOfCall(all, path);
    if (owed) noteCall(owed, entry, seq);
  }
}

/** The undo of the step or call at a path, if that has one. */
export function undoAt(all: Cleanups | undefined, path: string): Owed | undefined {
  return all?.owed.get(cleanupPath(path, "undo"));
}

/** The undo of the call at a path, if that has one. */
export function undoOfCall(all: Cleanups | undefined, path: string): Owed | undefined {
  const owed = undoAt(all, path) ?? (path.endsWith(DETACHED) ? undoAt(all, parentOf(path)) : undefined);
  return owed?.callPath ? owed : undefined;
}

/** Whether the call at a path is part of work that has failed or been cancelled, and has an undo. */
export function isToBeUndone(all: Cleanups | undefined, path: string): boolean {
  return undoOfCall(all, path)?.cause !== undefined;
}

/** The other run's call that this entry is about. If the call here is then finished without being made, it has that result. */
export function siblingsWork(entry: Entry): string | undefined {
  if (!("terms" in entry && entry.terms?.repeat)) return undefined;
  if (entry.type === "tool.reconciled") return entry.lostKey;
  const { show } = entry.question;
  return isObject(show) ? `${show.run}/${show.path}` : undefined;
}

function noteCall(owed: Owed, entry: Entry & { path: string }, seq: number): void {
  if (entry.type === "question.raised" || entry.type === "question.reused") {
    if (entry.terms?.detached) owed.callPath = entry.path;
  }
  owed.key = siblingsWork(entry) ?? owed.key;
  if (entry.path !== owed.callPath) return;
  if (entry.type === "effect.started")
    Object.assign(owed, { state: "unknown", seq, start: { entry, before: owed.state }, key: entry.key });
  else if (entry.type === "effect.finished") Object.assign(owed, { state: "done", seq, result: entry.output });
  else if (entry.type === "effect.abandoned") owed.state = owed.start?.before ?? "nothing";
  else if (entry.type === "effect.failed" && !entry.uncertain) owed.state = "nothing";
  // A person has looked into its outcome, and did not find it done.
  else if (entry.type === "question.answered" && /^(retry|fail)$/.test(entry.decision.action ?? ""))
    owed.state = "nothing";
}

function plan(all: Cleanups, entry: EntryOf<"cleanup.planned">, seq: number): void {
  const { path, kind, tool } = entry;
  for (const [hash, value] of Object.entries(entry.large ?? {})) all.values.set(hash, value);
  const known = all.owed.get(cleanupPath(path, kind));
  if (known) {
    known.plan = entry;
    return;
  }
  const state = kind === "finally" ? "done" : "nothing";
  // A migration may add a `finally` to a block that has begun. It still runs after all that the block has done.
  if (kind === "finally") for (const inner of all.within.get(path) ?? []) seq = Math.min(seq, inner.seq - 0.5);
  const owed: Owed = {
    plan: entry,
    state,
    seq,
    result: null,
    callPath: tool === undefined ? undefined : path,
    key: entry.key,
  };
  all.owed.set(cleanupPath(path, kind), owed);
  for (const outer of around(path)) cached(all.within, outer, () => new Set()).add(owed);
}

function remove(all: Cleanups, owed: Owed | undefined): void {
  if (!owed) return;
  const own = cleanupPath(owed.plan.path, owed.plan.kind);
  all.owed.delete(own);
  for (const outer of around(owed.plan.path)) {
    const listed = all.within.get(outer);
    if (listed?.delete(owed) && listed.size === 0) all.within.delete(outer);
  }
  if (all.owed.size === 0) all.values.clear();
  // A clean-up that has ended is never undone.
  for (const inner of all.within.get(own) ?? []) remove(all, inner);
}

function* around(path: string): Generator<string> {
  for (const outer of outwards(path)) {
    yield outer;
    if (isCleanupStep(outer)) return;
  }
  yield "";
}
