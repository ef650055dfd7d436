import type { Erasure } from "../../client/erasure/erase.js";
import { parseLabels } from "../../schema/labels.js";
import type { ErasedCounts } from "../../store/erasure/records.js";
import type { Action } from "../action.js";
import { ProgressBar } from "../terminal/bar.js";
import { type ConfirmFlags, confirm } from "../terminal/confirm.js";
import { counted } from "../terminal/output.js";
import { table } from "../terminal/table.js";
import { wholeNumber } from "../values.js";
import { type EngineFlags, whoAmI, withEngine } from "../with-engine.js";

interface Flags extends EngineFlags, ConfirmFlags {
  readonly user?: string;
  readonly label?: string[];
  readonly cancel?: boolean;
}

const REASONS = { match: "matches", session: "same session", fork: "same fork group" };

export const erase: Action<Flags> = ([id], flags, output) =>
  withEngine(flags, output, async (engine) => {
    const { user, label, dryRun, cancel } = flags;
    const bar = new ProgressBar(output);
    const target = { id, user, labels: label && parseLabels(label) };
    const erased = await engine
      .erase(target, {
        dryRun,
        cancel,
        by: whoAmI(flags),
        // Nobody sees the list of a script that has said yes, and to count first doubles the reading.
        confirm:
          output.json && flags.yes
            ? undefined
            : (found) =>
                confirm(`Erase ${countsText(found.counts)}? This cannot be undone.`, rowsOf(found), flags, output),
        onProgress: ({ done, found }) =>
          found > 0 && bar.show(done, found, done < found ? "" : "clearing what is left in the store"),
      })
      .finally(() => bar.clear());
    const location = await engine.internal.location();
    return output.result(erased, () => {
      if (!Object.values(erased.counts).some(Boolean)) return `Nothing in ${location} matches.`;
      const list = erased.dryRun && erased.runs.length > 0 ? `${table(rowsOf(erased))}\n` : "";
      return `${list}${erased.dryRun ? "Would erase" : "Erased"} ${countsText(erased.counts)}.`;
    });
  });

export const erasures: Action<{ readonly limit?: string; readonly after?: string }> = (
  _args,
  { limit, after },
  output,
) =>
  withEngine({}, output, async (engine) => {
    const records = await engine.erasures({ limit: wholeNumber(limit, "--limit"), after });
    if (records.length === 0) output.note(`Nothing has been erased from ${await engine.internal.location()}.`);
    const rows = records.map(({ id, startedAt, by, target, finishedAt, counts }) => [
      id,
      `${startedAt.slice(0, 19)}Z`,
      by ?? "",
      target,
      `${countsText(counts)}${finishedAt ? "" : " (not finished)"}`,
    ]);
    return output.result(records, () =>
      rows.length > 0 ? table([["ID", "STARTED", "BY", "TARGET", "ERASED"], ...rows]) : undefined,
    );
  });

function rowsOf({ runs }: Erasure): string[][] {
  const rows = runs.map(({ id, workflow, status, user, reason }) => [
    id,
    workflow,
    status,
    user ?? "",
    REASONS[reason],
  ]);
  return [["ID", "WORKFLOW", "STATUS", "USER", "WHY"], ...rows];
}

function countsText(counts: ErasedCounts): string {
  const parts = Object.entries(counts).flatMap(([name, count]) => {
    if (count === 0 && name !== "runs") return [];
    return name === "memories" ? `${count} ${count === 1 ? "memory" : name}` : counted(count, name.slice(0, -1));
  });
  return parts.join(", ");
}
