// What a plan has come to when some of its tasks have failed, which is what the next plan starts from.
import { callLine } from "../../agent/context/call-line.js";
import type { Turn } from "../../agent/round.js";
import { isModelsCall } from "../../events/paths.js";
import type { Batch } from "../../kernel/journal/entries.js";
import { isInCleanup, isWithin } from "../../kernel/journal/paths.js";
import { memoryEffect } from "../../memory/tools/memory-effect.js";
import { callsOf } from "../../models/model.js";
import { asText, type Json } from "../../plumbing/json.js";
import { RecordedCalls } from "../../repair/recorded-calls.js";
import type { Frame } from "../../workflow/run/frame.js";
import { NOTHING_YET, type Progress, type Task } from "./plan.js";

export interface Setback extends Progress {
  /** The tasks of this plan and earlier ones that have finished. */
  readonly finished: readonly Task[];
  /** The failures under this plan and earlier ones. */
  readonly failed: readonly (Task & { readonly error: string })[];
  /** The tasks of this plan that needed one that failed. */
  readonly skipped: readonly Task[];
}

export const NO_SETBACK: Setback = { ...NOTHING_YET, finished: [], failed: [], skipped: [] };

/** Reads how the tasks that ran beneath `ran` ended. If any failed, it looks up what those had done, as an effect of `next`. */
export async function setbackOf(
  tasks: readonly Task[],
  before: Setback,
  ran: Frame,
  next: Frame,
): Promise<Setback | undefined> {
  const { id: run, journal } = ran.execution;
  const results = new Map(before.results);
  const [finished, failed, skipped] = [[...before.finished], [...before.failed], [] as Task[]];
  const paths: string[] = [];
  for (const task of tasks.filter(({ id }) => !before.results.has(id))) {
    const end = journal.steps.get(`${ran.path}/${task.id}`)?.end;
    if (end?.type === "step.finished") {
      results.set(task.id, asText(journal.outputOf(end)));
      finished.push(task);
    } else if (end?.type === "step.failed") {
      failed.push({ ...task, error: end.error.message });
      paths.push(end.path);
    } else skipped.push(task);
  }
  if (paths.length === 0) return undefined;
  const calls = await memoryEffect(next, "calls_made", { tasks: paths }, async (store) =>
    callsWithin(paths, run, journal.started.generation, await store.journal(run, 0)),
  );
  return { results, finished, failed, skipped, calls: [...before.calls, ...calls] };
}

/** The calls that may have changed the world. Only arguments that a model wrote are given, since a workflow's may be hidden from models. */
function callsWithin(paths: readonly string[], run: string, generation = 0, batches: readonly Batch[] = []): string[] {
  const isInside = (path: string): boolean => paths.some((task) => isWithin(path, task));
  const written = new Map<string, Json>();
  for (const entry of batches.flatMap(({ entries }) => entries))
    if (entry.type === "effect.finished" && entry.kind === "model" && isInside(entry.path))
      for (const [index, { input }] of callsOf(entry.output as Turn).entries())
        written.set(`${entry.path}/tool[${index}]`, input);
  const made = new RecordedCalls(run, generation, () => {});
  made.read(batches);
  return [...made.byPath.values(), ...made.byRunId.values()]
    .filter(({ path }) => isInside(path) && !isInCleanup(path) && !/\/(before|after)_run$/.test(path))
    .sort((a, b) => a.seq - b.seq)
    .map(({ path, name, output }) =>
      callLine({
        name,
        input: isModelsCall(path) ? written.get(path) : undefined,
        outcome: output === undefined ? "gave no result, and may have taken effect" : "succeeded",
      }),
    );
}
