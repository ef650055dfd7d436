import { needsProgram } from "../../cleanup/pending.js";
import type { Claimed, Recoveries } from "../../kernel/commits.js";
import { Execution } from "../../kernel/execution.js";
import type { Cancel } from "../../kernel/journal/entries.js";
import type { Failure } from "../../kernel/run.js";
import { Lease, limitOf } from "../lease.js";
import { cancelsIn } from "../mail.js";
import type { Quarantine } from "../recovery/quarantine.js";
import { interruptedCalls, Progress } from "../recovery/real-progress.js";
import type { WorkerServices } from "../services.js";
import { loadJournal } from "./checkpoint.js";

/** A failed run is taken up for a `cancel`, or to be resumed, perhaps by someone with a name. */
export type Granted = Extract<Claimed, { type: "claimed" }> & {
  readonly cancel?: Cancel | undefined;
  readonly resumedBy?: string | undefined;
};

/** The process that has claimed a run. */
export interface Claimant {
  readonly services: WorkerServices;
  readonly quarantine: Quarantine;
  /** Whether it holds or is claiming more than one run, and is not closing. */
  busy(): boolean;
}

/** A claimed run, from its journal. */
export async function rebuild(
  id: string,
  { hash, epoch, recovered, recoveries, was, mail, cancel, resumedBy }: Granted,
  claimant: Claimant,
): Promise<Lease> {
  const { services } = claimant;
  const { store, load, models } = services;
  // A run that is taken from the queue for the first time has never parked.
  const { journal, sizes } = await loadJournal(store, id, was === "running" && epoch === 2 ? undefined : hash);
  const cancels = cancel ? [cancel] : cancelsIn(mail);
  const program = needsProgram(journal, cancels) ? await load(hash) : undefined;
  const execution = new Execution(id, journal, services);
  const lease = new Lease(execution, program, services, sizes);
  if (was === "failed") {
    const chosen = {
      override: models.override ?? journal.models.override,
      fallback: models.fallback ?? journal.models.fallback,
      addressed: models.override === undefined ? (models.addressed ?? journal.models.addressed) : models.addressed,
    };
    const raised = program && (await services.raisedLimits(program));
    execution.record({ type: "run.resumed", models: chosen, limits: raised, by: resumedBy });
    if (cancel) lease.lifecycle.cancel(cancel);
  }
  const most = program && limitOf("recoveries", program, journal);
  // With no dead holder, calls were interrupted if the run was dropped, or has waited for its turn in quarantine.
  if (recovered || (was === "running" && interruptedCalls(journal, journal.recovered).length > 0)) {
    execution.record({ type: "run.recovered" });
    // Deaths are counted by claims. This stops a run that is dropped in the same call again and again.
    if (!recovered && cancels.length === 0 && most !== undefined && journal.recoveries > most)
      lease.lifecycle.end({ type: "run.failed", error: limitReached(journal.recoveries, most) });
  }
  trackRecoveries(lease, recoveries, claimant);
  return lease;
}

/** Has a lease keep the stored recoveries of its run up to date. The usual run has none, and the project's limit. */
export function trackRecoveries(lease: Lease, stored: Recoveries, { services, quarantine }: Claimant): void {
  const { id, journal } = lease.execution;
  const most = lease.program && limitOf("recoveries", lease.program, journal);
  const limit = most === undefined || most === services.limits.recoveries ? null : most;
  if (stored.count === 0 && stored.limit === limit) return;
  const hooks = { flush: () => lease.flush(), onCleared: () => quarantine.leave(id) };
  lease.recoveries = new Progress(stored, limit, interruptedCalls(journal), hooks);
}

export function limitReached(count: number, limit: number): Failure {
  const message = `The run was interrupted ${count} times without getting further, which is more than limits.recoveries (${limit}). Find what kills its process or fails its commits, then resume the run.`;
  return { code: "limit_recoveries", message };
}
