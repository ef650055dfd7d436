import { isCleanupPending } from "../../cleanup/pending.js";
import { type LastWord, lastWordOf } from "../../events/last-word.js";
import type { RunStatus } from "../../kernel/run.js";
import { JOURNALS_AT_ONCE, type RunQuery } from "../../kernel/store.js";
import { inGroups } from "../../plumbing/pages.js";
import { loadJournal } from "../../worker/loading/checkpoint.js";
import type { Runner } from "../../worker/runner.js";
import type { ResumeOptions } from "../options.js";
import { type CancelOptions, cancelRun } from "../runs/cancel.js";
import type { RunSelector } from "../runs/filter.js";
import { everyRun } from "../runs/reading.js";
import type { EngineParts } from "../wiring/parts.js";
import { actOnAll, type BulkAction, type BulkOptions, type BulkResult, type Target } from "./bulk.js";

export function resumeAll(
  parts: EngineParts,
  selector: RunSelector,
  options: BulkOptions & Pick<ResumeOptions, "by">,
): Promise<BulkResult> {
  const act: BulkAction["act"] = (runner, id) => runner.drive(id, { revive: { resumedBy: options.by } });
  return actOnAll(parts, { ...RESUME, act }, selector, options);
}

export function cancelAll(
  parts: EngineParts,
  selector: RunSelector,
  options: BulkOptions & CancelOptions,
): Promise<BulkResult> {
  return actOnAll(parts, cancelAction(options), selector, options);
}

/** Failed runs, and those that are interrupted or due. Oldest first, which keeps the order of a session. */
const RESUME: Omit<BulkAction, "act"> = {
  name: "resume",
  async find(runner, query) {
    const { status } = query;
    const due = new Set(await runner.due());
    const begun = (word: LastWord): boolean => word.status === status || (status === "failed" && word.resumed);
    const found = [
      ...(await withStatus(runner, query, "failed")),
      ...(await withStatus(runner, query, "waiting")).filter(({ id }) => due.has(id)),
      ...(await interrupted(runner, query, due, (word) => status === undefined || status === "running" || begun(word))),
    ];
    return found.reverse().sort((a, b) => a.startedAt - b.startedAt);
  },
};

/** Unfinished runs, or by their status failed ones that owe a clean-up. */
function cancelAction(options: CancelOptions): BulkAction {
  return {
    name: "cancel",
    async find(runner, query) {
      const { status } = query;
      const begun = (word: LastWord): boolean => word.status === status || word.cancelling;
      const found = [
        ...(status === "failed" ? await owing(runner, await withStatus(runner, query, "failed")) : []),
        ...(await withStatus(runner, query, "waiting")),
        ...(status === undefined || status === "running"
          ? await withStatus(runner, query, "running")
          : await interrupted(runner, query, new Set(await runner.due()), begun)),
      ];
      // A run that is queued would start as soon as the one before it was cancelled.
      return found.sort((a, b) => Number(b.mayBeQueued) - Number(a.mayBeQueued) || b.startedAt - a.startedAt);
    },
    act: (runner, id) => cancelRun(runner, id, options, { repeatable: true }),
  };
}

type Found = Target & { readonly startedAt: number; readonly mayBeQueued: boolean };

/** The runs with this status that match, if the query allows the status. */
async function withStatus({ store }: Runner, query: RunQuery, status: RunStatus): Promise<Found[]> {
  return (query.status ?? status) === status ? everyRun(store, { ...query, status }) : [];
}

/**
 * Runs that a process took up and did not finish are `running`, whatever status they were found by. `fits` tells from their
 * journals which belong to the action, so that to repeat it finishes them.
 */
async function interrupted(
  { store }: Runner,
  query: RunQuery,
  due: ReadonlySet<string>,
  fits: (word: LastWord) => boolean,
): Promise<Found[]> {
  const found: Found[] = [];
  const abandoned = (await everyRun(store, { ...query, status: "running" })).filter(({ id }) => due.has(id));
  const withWord = async (run: Found) => ({ run, word: await lastWordOf(store, run.id) });
  for await (const { run, word } of inGroups(abandoned, withWord, JOURNALS_AT_ONCE))
    if (fits(word)) found.push({ ...run, stillFailed: word.status === "failed" });
  return found;
}

async function owing({ store }: Runner, failed: readonly Found[]): Promise<Found[]> {
  const found: Found[] = [];
  const ifOwing = async (run: Found) => isCleanupPending((await loadJournal(store, run.id)).journal) && run;
  for await (const run of inGroups(failed, ifOwing, JOURNALS_AT_ONCE)) if (run) found.push(run);
  return found;
}
