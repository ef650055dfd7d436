import { setTimeout as delay } from "node:timers/promises";
import { type Claimed, type Definition, emptyAppend } from "../../kernel/commits.js";
import type { Failure } from "../../kernel/run.js";
import { HoldfastError } from "../../plumbing/errors.js";
import type { Lease } from "../lease.js";
import { type Claimant, type Granted, limitReached, rebuild } from "../loading/rebuild.js";
import { endUnread } from "../loading/unread.js";
import { cancelsIn } from "../mail.js";
import type { WorkerServices } from "../services.js";
import { ISOLATION_TIMEOUT } from "./quarantine.js";

/** How often a last attempt looks whether the other runs have left, and whether it has been cancelled. */
const ISOLATION_POLL = 250;
/** A journal takes up to this many times its stored size to load. */
const HEAP_PER_BYTE = 4;

/**
 * Decides what becomes of a run that processes have died under, before anything of it is loaded: it ends, waits its turn,
 * or goes on. Gives the lease with the claim to hold it under, or nothing if it must wait.
 */
export async function recover(id: string, claimed: Granted, claimant: Claimant): Promise<[Lease, Granted] | undefined> {
  const { services, quarantine } = claimant;
  const { count, isolated } = claimed.recoveries;
  const limit = claimed.recoveries.limit ?? services.limits.recoveries;
  const cancels = cancelsIn(claimed.mail);
  if (cancels.length > 0) {
    const unread = count > limit || (await outgrowsHeap(id, services));
    const waived = cancels.some(({ undo }) => undo === false);
    if (unread && (waived || !mayCleanUp(await services.store.definition(claimed.hash))))
      return [await endUnread(id, claimed.mail, services), claimed];
    // It must not end as cancelled with its undos unmade. A resume goes on with the cancel.
    if (count > limit) return [await endUnread(id, claimed.mail, services, limitReached(count, limit)), claimed];
    return [await rebuild(id, claimed, claimant), claimed];
  }
  if (count > limit && isolated)
    return [await endUnread(id, claimed.mail, services, limitReached(count, limit)), claimed];
  if (!quarantine.admit(id, count, limit)) return undefined;
  const current = count < limit ? claimed : await isolate(id, claimed, limit, claimant);
  return current && [await rebuild(id, current, claimant), current];
}

/** Whether a run of this definition could owe an undo or a `finally`. */
function mayCleanUp(definition: Definition | undefined): boolean {
  return definition?.code !== undefined || /"(undo|finally)":/.test(JSON.stringify(definition?.documents ?? null));
}

async function outgrowsHeap(id: string, { store }: WorkerServices): Promise<boolean> {
  const { heap_size_limit } = process.getBuiltinModule("node:v8").getHeapStatistics();
  return (await store.journalSize(id)).bytes * HEAP_PER_BYTE > heap_size_limit;
}

/** Waits for the other runs to leave, and then stores that the last attempt begins. A death before that blames nobody. */
async function isolate(
  id: string,
  first: Granted,
  limit: number,
  { services, busy }: Claimant,
): Promise<Granted | undefined> {
  const { store, clock } = services;
  let claimed: Claimed = first;
  for (let waited = 0; busy() && waited < ISOLATION_TIMEOUT; waited += ISOLATION_POLL) {
    await delay(ISOLATION_POLL);
    // To claim its own run again counts no recovery, and reads the inbox.
    claimed = await store.claim({ run: id, horizon: 0, revive: false });
    if (claimed.type !== "claimed" || cancelsIn(claimed.mail).length > 0) return undefined;
  }
  const recoveries = { ...claimed.recoveries, count: limit, isolated: true };
  const { type } = await store.append(() => ({ ...emptyAppend(id, claimed.epoch, 1, clock.now()), recoveries }));
  return type === "appended" ? { ...claimed, recovered: first.recovered, recoveries } : undefined;
}

/** What a run fails with if `error` is the store's refusal of a write, which no later attempt can change. */
export function refusedWrite(error: unknown): Failure | undefined {
  if (!(error instanceof HoldfastError) || error.code !== "store_failed" || !error.final) return undefined;
  const message = `${error.message} It would refuse this write again, so the run has failed. Remove the cause, then resume the run.`;
  return { code: "write_refused", message };
}
