// An erasure keeps no list of what it has yet to do: that list would be personal data too. Whatever is found through a run
// goes before the run, and a group of runs goes in one commit. So after a crash, the same request finds all that is left.
import { isoTime } from "../../kernel/clock.js";
import { randomId } from "../../kernel/ids.js";
import { hasEnded, type Store } from "../../kernel/store.js";
import { type Kept, keptByRuns, keptByUser } from "../../memory/erase.js";
import type { MemoryStores } from "../../memory/stores.js";
import { HoldfastError, messageOf } from "../../plumbing/errors.js";
import { chunked } from "../../plumbing/maps.js";
import type { Member } from "../../store/erasure/groups.js";
import type { ErasedCounts, ErasureRecord } from "../../store/erasure/records.js";
import { endSignIns } from "../../store/sign-ins.js";
import type { Runner } from "../../worker/runner.js";
import { cancelRun } from "../runs/cancel.js";
import type { EngineParts } from "../wiring/parts.js";
import { type ErasedRun, type EraseTarget, type Plan, planOf, type Target, targetOf } from "./plan.js";

/** Groups are deleted together until they have this many runs, so that other writers never wait long. */
const RUNS_AT_ONCE = 200;
const CANCELS_AT_ONCE = 20;
/** Runs may be started or resumed while others are erased. It looks this often for more. */
const MOST_ROUNDS = 5;

export interface EraseOptions {
  /** Only finds and counts. */
  readonly dryRun?: boolean | undefined;
  /** Cancels the runs that have not ended, with their undos. Without it, such a run refuses the erasure. */
  readonly cancel?: boolean | undefined;
  /** Who erases, for the record. */
  readonly by?: string | undefined;
  /** Is given what a dry run would give. Unless it gives true, that is the result. */
  readonly confirm?: ((found: Erasure) => boolean | Promise<boolean>) | undefined;
  /** Hears how many runs have gone, after each commit. */
  readonly onProgress?: ((progress: { done: number; found: number }) => void) | undefined;
}

export interface Erasure {
  /** Nothing was changed. */
  readonly dryRun: boolean;
  readonly runs: readonly ErasedRun[];
  readonly counts: ErasedCounts;
}

export function erase(parts: EngineParts, given: string | EraseTarget, options: EraseOptions): Promise<Erasure> {
  const target = targetOf(given);
  const { dryRun = false, cancel = false, confirm } = options;
  return parts.use(false, async (runner) => {
    const { store } = runner;
    // An id that has been erased is taken again, since that erasure may have been cut short.
    if (target.type === "run" && (await store.idState(target.id)) === "free") await runner.stored(target.id);
    const plan = await planOf(store, target);
    if (!dryRun && !cancel)
      refuseUnfinished(plan, "Wait for that, or have it cancelled first: --cancel in the command.");
    if (dryRun || confirm) {
      const tally = new Tally();
      for await (const part of partsOf(store, parts.memoryStores, target, plan)) tally.add(part);
      const found = { dryRun: true, runs: plan.runs, counts: tally.counts };
      if (dryRun || (await confirm?.(found)) !== true) return found;
    }
    return eraseAll(parts, runner, target, await stopAll(parts, runner, target, options), options);
  });
}

async function eraseAll(
  parts: EngineParts,
  runner: Runner,
  target: Target,
  first: Plan,
  options: EraseOptions,
): Promise<Erasure> {
  const { store } = runner;
  const erasure = await store.erasure();
  const tally = new Tally();
  const runs = new Map<string, ErasedRun>();
  // Whoever erases their own data must not be left on record.
  const by = target.type === "user" && target.user === options.by ? "(self)" : (options.by ?? null);
  const began = { id: `e_${randomId()}`, by, target: target.type, startedAt: isoTime(parts.clock.now()) };
  const record = (finishedAt: ErasureRecord["finishedAt"]): Promise<void> =>
    erasure.keepRecord({ ...began, finishedAt, counts: tally.counts });
  const stopIfClosing = (): void => {
    if (runner.closing) throw new HoldfastError("closed", "It was interrupted.");
  };

  await record(null);
  try {
    if (target.type === "user") await endSignIns(store.database, target.user);
    for (let plan = first, round = 1; round === 1 || plan.runs.length > 0; round++) {
      if (round > MOST_ROUNDS) throw new HoldfastError("run_unfinished", "New runs keep being started for it.");
      for (const run of plan.runs) runs.set(run.id, run);
      for await (const part of partsOf(store, parts.memoryStores, target, plan)) {
        stopIfClosing();
        await part.kept.remove();
        await erasure.eraseSignals(part.signals);
        const gone = part.runs.length > 0 ? await erasure.eraseRuns(part.runs) : 0;
        tally.add(gone === part.runs.length ? part : { ...part, runs: [], belongings: {} }, gone);
        await record(null);
        options.onProgress?.({ done: tally.counts.runs, found: runs.size });
      }
      plan = await stopAll(parts, runner, target, options, plan);
    }
    stopIfClosing();
    await erasure.scrub();
    await record(isoTime(parts.clock.now()));
  } catch (error) {
    const message = `The erasure is not finished, and some of the data may be left. ${messageOf(error)}\nRepeat it to finish it.`;
    throw new HoldfastError("erasure_unfinished", message, { cause: error });
  }
  return { dryRun: false, runs: [...runs.values()], counts: tally.counts };
}

/** Today's plan, once all of its runs have ended. */
async function stopAll(
  parts: EngineParts,
  runner: Runner,
  target: Target,
  { cancel, by }: EraseOptions,
  earlier?: Plan,
): Promise<Plan> {
  const { store } = runner;
  const plan = await planOf(store, target, earlier);
  const going = plan.runs.filter(({ status }) => !hasEnded(status));
  if (going.length === 0) return plan;
  if (!cancel) refuseUnfinished(plan, "It was started or resumed just now.");
  const stored = await Promise.all(going.map(({ id }) => runner.stored(id)));
  // A run that is queued would start as soon as the one before it was cancelled.
  for (const queued of [true, false])
    for (const some of chunked(
      stored.filter(({ mayBeQueued }) => mayBeQueued === queued),
      CANCELS_AT_ONCE,
    ))
      await Promise.all(some.map(({ id }) => cancelRun(runner, id, { by })));
  await parts.lines.settled();
  // Approvers are told that their questions are withdrawn, while there is still something to tell.
  await parts.announcing.deliver(store);
  const stopped = await planOf(store, target, earlier);
  refuseUnfinished(
    stopped,
    "It has been cancelled, and its cleanup has not finished. Let it finish, then erase again.",
  );
  return stopped;
}

function refuseUnfinished({ runs }: Plan, advice: string): void {
  const [first, ...others] = runs.filter(({ status }) => !hasEnded(status));
  if (!first) return;
  const more = others.length > 0 ? ` Nor have ${others.length} more.` : "";
  throw new HoldfastError("run_unfinished", `The run ${first.id} would be erased, and has not ended.${more} ${advice}`);
}

/** Some runs and all that goes with them, or what a user has beyond their runs. */
interface Part {
  readonly runs: readonly Member[];
  readonly belongings: Partial<ErasedCounts>;
  readonly signals: readonly string[];
  readonly kept: Kept;
}

async function* partsOf(store: Store, stores: MemoryStores, target: Target, { groups }: Plan): AsyncGenerator<Part> {
  const erasure = await store.erasure();
  // The user's own part holds all memories and artifacts of their runs.
  const keptBy = (runs: readonly Member[]) => keptByRuns(store, stores, target.type === "user" ? [] : runs);
  let runs: Member[] = [];
  for (const [index, group] of groups.entries()) {
    runs = runs.concat(group);
    if (runs.length < RUNS_AT_ONCE && index < groups.length - 1) continue;
    const [belongings, signals, kept] = await Promise.all([
      erasure.belongings(runs),
      erasure.signalsOfRuns(runs),
      keptBy(runs),
    ]);
    yield { runs, belongings, signals, kept };
    runs = [];
  }
  if (target.type !== "user") return;
  const { user } = target;
  yield {
    runs: [],
    belongings: {},
    signals: await erasure.signalsForUser(user),
    kept: await keptByUser(store, stores, user),
  };
}

/** Two parts may find the same thing, so what has a key is counted by it. */
class Tally {
  readonly #sums = { runs: 0, questions: 0, announcements: 0, attachments: 0 };
  readonly #keys = { sessions: new Set(), signals: new Set(), memories: new Set(), artifacts: new Set() };

  add({ runs, belongings, signals, kept: { memories, artifacts } }: Part, gone = runs.length): void {
    this.#sums.runs += gone;
    for (const name of ["questions", "announcements", "attachments"] as const)
      this.#sums[name] += belongings[name] ?? 0;
    const sessions = runs.flatMap(({ user, session }) => (session === null ? [] : JSON.stringify([user, session])));
    const found = { sessions, signals, memories, artifacts };
    for (const name of ["sessions", "signals", "memories", "artifacts"] as const)
      for (const key of found[name]) this.#keys[name].add(key);
  }

  get counts(): ErasedCounts {
    const { runs, questions, announcements, attachments } = this.#sums;
    const { sessions, signals, memories, artifacts } = this.#keys;
    return {
      runs,
      sessions: sessions.size,
      questions,
      signals: signals.size,
      announcements,
      memories: memories.size,
      artifacts: artifacts.size,
      attachments,
    };
  }
}
