import { cleanupContext } from "../cleanup/boundaries.js";
import { findCode } from "../cleanup/lookup.js";
import { isPending } from "../cleanup/pending.js";
import { valuesOf } from "../cleanup/plan.js";
import type { Clock } from "../kernel/clock.js";
import { Execution } from "../kernel/execution.js";
import { newQuestionId } from "../kernel/ids.js";
import { undoOfCall } from "../kernel/journal/cleanups.js";
import type { EntryOf } from "../kernel/journal/entries.js";
import { Journal } from "../kernel/journal/journal.js";
import type { Driver, Scope } from "../kernel/program/scope.js";
import type { Store } from "../kernel/store.js";
import { journalOf } from "../kernel/store.js";
import { runDry } from "../repair/dry-run.js";
import { isInCode } from "../repair/missing-undos.js";
import type { Program } from "../workflow/run/program.js";
import { CodeChanged } from "./replay/faults.js";
import { keepAnswers } from "./replay/notes.js";

export { CodeChanged };

/** The paths at which a replay has stopped. */
const heldOf = () => new Set<string>();

function hold(scope: Scope): Promise<never> {
  scope.execution.local(heldOf).add(scope.path);
  return scope.suspend();
}

/** A retry's delay is passed over, so that the replay comes to the call as today's code makes it. */
const sleep: Driver["sleep"] = async (scope, key) => (key.startsWith("retry@") ? undefined : hold(scope));

const HOLDING: Driver = { step: () => undefined, effect: hold, questionId: newQuestionId, answer: hold, sleep };

const UNHEARD = { listeners: { wantDeltas: () => false, tellDelta: () => {} }, announcers: () => [] };

/**
 * Replays a run as a worker would, and starts nothing. Throws `code_changed` if a worker with this code would hold the
 * run. With `keepAnswers`, it gives the entries that let questions and prompts stand that are worded differently now.
 */
export async function dryReplay(
  id: string,
  program: Program,
  { store, clock }: { readonly store: Store; readonly clock: Clock },
  options: { readonly keepAnswers?: boolean } = {},
): Promise<EntryOf<"value.noted">[]> {
  const execution = new Execution(id, new Journal().replay(await journalOf(store, id)), { store, clock, ...UNHEARD });
  const { journal } = execution;
  if (journal.status === "failed") execution.record({ type: "run.resumed", models: journal.models });
  if (options.keepAnswers) keepAnswers(execution);
  // The replay plans a call that is under way afresh, which a cancel would not.
  const owed = [...(journal.cleanup?.owed.values() ?? [])].filter(isPending).map(({ plan }) => plan);
  let checking: Promise<void> | undefined;
  const entries = await runDry(execution, program, HOLDING, () => {
    if (checking || execution.handedOver) return false;
    checking = checkUndos(execution, owed);
    return true;
  });
  return entries.filter((entry) => entry.type === "value.noted").filter(({ path }) => path.endsWith("$words"));
}

/** A replay does not look into a finished step, so only a clean-up would find that the code of its undo has gone. */
async function checkUndos(execution: Execution, owed: readonly EntryOf<"cleanup.planned">[]): Promise<void> {
  const { root, registry } = execution.local(cleanupContext);
  const { journal } = execution;
  const { cleanup, cancelling } = journal;
  if (!root || !registry || !cleanup || cancelling?.waivers) return;
  const scope = root.shielded();
  const coming = [...execution.local(heldOf)].flatMap((path) => undoOfCall(cleanup, path)?.plan ?? []);
  for (const plan of new Set([...owed, ...coming])) {
    if (!isInCode(journal, plan.path)) continue;
    const found = await findCode(scope, registry, plan, valuesOf(plan, cleanup).values).catch(() => undefined);
    if (found?.code) continue;
    const difference = `The step "${plan.path}" has ${plan.kind === "undo" ? "an undo" : "a clean-up"}, which the code no longer gives it in the same way.`;
    scope.handOver(new CodeChanged(plan.path, difference)).catch(() => {});
    return;
  }
}
