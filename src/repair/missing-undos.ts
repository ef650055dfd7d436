// A YAML run keeps its definition, but the undos of its tools are today's. Only a clean-up would find that one has gone.
import { isPending } from "../cleanup/pending.js";
import type { Journal } from "../kernel/journal/journal.js";
import { outwards } from "../kernel/journal/paths.js";
import type { Store } from "../kernel/store.js";
import { loadJournal } from "../worker/loading/checkpoint.js";
import type { Program } from "../workflow/run/program.js";
import type { Finding } from "./migration.js";

/** Whether a workflow in code made the step at this path, or one around it. Only its replay finds that step's undo. */
export function isInCode({ steps }: Journal, path: string): boolean {
  return [...outwards(path)].some((outer) => steps.get(outer)?.call);
}

/** The first call of a YAML step that has been made or waits for an answer or a permit, and whose tool has lost its undo. */
export async function missingUndo(id: string, program: Program, store: Store): Promise<Finding | undefined> {
  if (!JSON.stringify(program.definition.documents).includes('"undo":true')) return undefined;
  const { journal } = await loadJournal(store, id, program.hash);
  if (journal.cancelling?.waivers) return undefined;
  const asking = new Set(
    [...journal.asked.values()].flatMap(({ state, question }) => (state === "open" ? question.path : [])),
  );
  for (const owed of journal.cleanup?.owed.values() ?? []) {
    const { path, place } = owed.plan;
    if (program.cleanups.code.has(place) || isInCode(journal, path)) continue;
    if (isPending(owed) || asking.has(owed.callPath ?? path) || journal.queued?.has(path))
      return { path, message: "This call has an undo, which its tool no longer has." };
  }
  return undefined;
}
