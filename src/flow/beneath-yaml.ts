// After a cancel, a replay enters no YAML step. The code that such a step had called has still to hear of the cancel, or its
// `flow.cleanup` would run only in the process that began it.
import { hasEntered } from "../cleanup/lookup.js";
import { isCleanupStep, isWithin, outwards } from "../kernel/journal/paths.js";
import type { Scope } from "../kernel/program/scope.js";
import { isObject, type JsonObject, sameJson } from "../plumbing/json.js";
import type { Frame } from "../workflow/run/frame.js";
import { note, noted, placesNoted } from "./replay/notes.js";

const ENTRY = "entry";

/** Records what it takes to enter this workflow again, unless it is the run's own or code has called it. */
export function noteEntry(frame: Frame, place: string): void {
  const { path, execution, variables } = frame;
  if (path === "" || execution.journal.steps.get(path)?.call) return;
  const entry = { place, variables };
  if (!sameJson(noted(frame, path, ENTRY), entry)) note(frame, path, ENTRY, entry);
}

/** The unfinished calls of the workflow `place` that YAML steps made beneath `within`, and that this process has not entered. */
export function* unentered(within: Scope, place: string): Generator<[Scope, JsonObject]> {
  for (const path of placesNoted(within, ENTRY)) {
    const entry = noted(within, path, ENTRY);
    if (!isObject(entry) || entry.place !== place || !isWithin(path, within.path)) continue;
    const scope = unfinishedAt(within, path);
    if (scope && !hasEntered(scope) && isObject(entry.variables)) yield [scope, entry.variables];
  }
}

/** Gives nothing if a step on the way there has ended, is a clean-up, or is one that other code enters again by itself. */
function unfinishedAt(within: Scope, path: string): Scope | undefined {
  const scope = within.at(path);
  for (const outer of [...outwards(path)].reverse()) {
    if (outer.length <= within.path.length) continue;
    const { call, end, endSeq = 0, retries = [] } = within.execution.journal.steps.get(outer) ?? {};
    const ended = end && (end.type !== "step.failed" || end.handled || endSeq > scope.since);
    if (ended || call || isCleanupStep(outer)) return undefined;
    scope.since = Math.max(scope.since, retries.at(-1) ?? 0);
  }
  return scope;
}
