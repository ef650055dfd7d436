// Acts on every run that a filter finds. Nothing is stored but what happens to each run, so to go on is to repeat it.
import type { Failure, Run, RunCounts, RunStatus } from "../../kernel/run.js";
import { hasEnded, type RunQuery } from "../../kernel/store.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { inGroups } from "../../plumbing/pages.js";
import type { Runner } from "../../worker/runner.js";
import { queryOf, type RunSelector } from "../runs/filter.js";
import type { EngineParts } from "../wiring/parts.js";

const DEFAULT_CONCURRENCY = 20;

export interface BulkOptions {
  /** Only finds the runs. */
  readonly dryRun?: boolean | undefined;
  /** Of the runs that match, only those with these ids. Give those of a dry run, to act on no run that has come to match since. */
  readonly ids?: readonly string[] | undefined;
  /** Is given the runs that were found, if there are any. Nothing is done unless it gives true, and then only to those. */
  readonly confirm?: ((runs: readonly BulkRun[]) => boolean | Promise<boolean>) | undefined;
  /** Hears of each run once it has been dealt with. */
  readonly onProgress?: ((run: BulkRun, progress: { done: number; found: number }) => void) | undefined;
  /** The most runs to execute at once. Default: 20. */
  readonly concurrency?: number | undefined;
  /** Once it aborts, no other run is begun. */
  readonly signal?: AbortSignal | undefined;
}

export interface BulkRun {
  readonly id: string;
  readonly workflow: string;
  readonly status: RunStatus;
  /** Why it has failed, or why it was `refused`. */
  readonly error: Failure | null;
  /** `done`: it was driven until it ended or waited. `refused`: that could not be done. `left`: it is still to do. */
  readonly outcome: "done" | "refused" | "left";
}

export interface BulkResult {
  readonly dryRun: boolean;
  readonly found: number;
  /** The runs that were processed, by their new status. */
  readonly done: RunCounts;
  readonly refused: number;
  readonly left: number;
  readonly runs: readonly BulkRun[];
}

/** A run that an action is for. */
export interface Target extends Omit<BulkRun, "outcome"> {
  readonly updatedAt: number;
  /** It was claimed as a failed run, and its process died before it recorded anything. */
  readonly stillFailed?: boolean;
}

export interface BulkAction {
  readonly name: string;
  /** In the order in which they are to be dealt with. */
  find(runner: Runner, query: RunQuery): Promise<Target[]>;
  act(runner: Runner, id: string): Promise<Run>;
}

export function actOnAll(
  parts: EngineParts,
  action: BulkAction,
  selector: RunSelector,
  { dryRun = false, ids, confirm, onProgress, concurrency = DEFAULT_CONCURRENCY, signal }: BulkOptions,
): Promise<BulkResult> {
  const query = checkedQuery(action.name, selector, parts.clock.now());
  if (!Number.isInteger(concurrency) || concurrency < 1)
    throw new HoldfastError("bad_usage", `"concurrency" must be a whole number above zero, not ${concurrency}.`);
  if (ids !== undefined && !Array.isArray(ids))
    throw new HoldfastError("bad_usage", '"ids" must be a list of run ids.');
  const only = ids && new Set(ids);
  return parts.use(false, async (runner) => {
    const targets = (await action.find(runner, query)).filter(({ id }) => only?.has(id) ?? true);
    const runs = targets.map((target) => briefOf(target, "left"));
    if (dryRun || runs.length === 0 || (confirm && (await confirm([...runs])) !== true)) return resultOf(runs, dryRun);

    parts.announcing.wake(runner.store);
    const queue = targets.entries();
    const faults: unknown[] = [];
    let done = 0;
    const work = async (): Promise<void> => {
      for (const [index, target] of queue) {
        if (signal?.aborted || runner.closing || faults.length > 0) return;
        const run = await actOn(runner, action, target);
        runs[index] = run;
        if (run.outcome !== "left") onProgress?.(run, { done: ++done, found: runs.length });
      }
    };
    const workers = Array.from({ length: Math.min(concurrency, runs.length) }, work);
    await Promise.all(workers.map((worker) => worker.catch((fault: unknown) => faults.push(fault))));
    if (faults.length > 0) throw faults[0];
    // A run that had to wait for its session or its queue may have had its turn since.
    await parts.lines.settled();
    const refresh = async (run: BulkRun): Promise<BulkRun> => {
      const latest = run.outcome === "done" && !hasEnded(run.status) && (await runner.store.run(run.id));
      return latest ? briefOf(latest, run.outcome) : run;
    };
    const latest: BulkRun[] = [];
    for await (const run of inGroups(runs, refresh)) latest.push(run);
    return resultOf(latest, false);
  });
}

/** A variable that was not set must not widen the action to every run. */
function checkedQuery(name: string, selector: RunSelector, now: number): RunQuery {
  const query = queryOf(selector, now);
  const { labels = {}, ...others } = query;
  const given = [...Object.values(labels), ...Object.values(others)].filter((value) => value !== undefined);
  if (given.length === 0)
    throw new HoldfastError(
      "bad_usage",
      `Say which runs to ${name}: by status, workflow, user, session, label or time.`,
    );
  if (query.status === "completed" || query.status === "cancelled")
    throw new HoldfastError("bad_usage", `A ${query.status} run has nothing to ${name}. Give another status, or none.`);
  return query;
}

/** One run that cannot go on must not keep the others from it. A store that fails does. */
async function actOn(runner: Runner, action: BulkAction, target: Target): Promise<BulkRun> {
  try {
    // To drive it puts it back as it was found.
    if (target.stillFailed) await runner.drive(target.id);
    const run = await action.act(runner, target.id);
    return briefOf(run, runner.closing && wasLetGo(run, target) ? "left" : "done");
  } catch (error) {
    if (!(error instanceof HoldfastError) || /store/.test(error.code)) throw error;
    return briefOf({ ...target, error: { code: error.code, message: error.message } }, "refused");
  }
}

/** An engine that closes releases its runs where they are, and takes up no other. */
function wasLetGo({ status, questions, updatedAt }: Run, target: Target): boolean {
  return Date.parse(updatedAt) === target.updatedAt || (!hasEnded(status) && questions.length === 0);
}

function briefOf({ id, workflow, status, error }: Omit<BulkRun, "outcome">, outcome: BulkRun["outcome"]): BulkRun {
  return { id, workflow, status, error, outcome };
}

export function resultOf(runs: readonly BulkRun[], dryRun: boolean): BulkResult {
  const done = { running: 0, waiting: 0, completed: 0, failed: 0, cancelled: 0 };
  const rest = { refused: 0, left: 0 };
  for (const { status, outcome } of runs) {
    if (outcome === "done") done[status]++;
    else rest[outcome]++;
  }
  return { dryRun, found: runs.length, done, ...rest, runs };
}
