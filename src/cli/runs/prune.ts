import { HoldfastError } from "../../plumbing/errors.js";
import type { Action } from "../action.js";
import { counted } from "../terminal/output.js";
import { withEngine } from "../with-engine.js";

interface Flags {
  readonly olderThan?: string;
  readonly dryRun?: boolean;
}

const MOST_NAMED = 10;

export const prune: Action<Flags> = (_args, { olderThan, dryRun = false }, output) =>
  withEngine({}, output, async (engine) => {
    if (olderThan === undefined)
      throw new HoldfastError("bad_usage", "Say how long ago a run must have ended, such as: --older-than 30d");
    const pruned = await engine.prune({ olderThan, dryRun });
    const { kept, ...counts } = pruned;
    const runs = counts.completed + counts.failed + counts.cancelled;
    const kinds = Object.entries(counts).flatMap(([status, count]) => (count > 0 ? `${count} ${status}` : []));
    const location = await engine.internal.location();
    const lines = [
      ...(runs > 0 ? [`${dryRun ? "Would delete" : "Deleted"} ${counted(runs, "run")}: ${kinds.join(", ")}.`] : []),
      ...(kept ? [keptText(kept, dryRun)] : []),
    ];
    return output.result(
      { runs, ...pruned, dryRun },
      () => lines.join("\n") || `No run in ${location} ended more than ${olderThan} ago.`,
    );
  });

function keptText(ids: readonly string[], dryRun: boolean): string {
  const named = [...ids.slice(0, MOST_NAMED), ...(ids.length > MOST_NAMED ? ["…"] : [])].join(", ");
  return `${dryRun ? "Would keep" : "Kept"} ${counted(ids.length, "failed run")} with a pending undo: ${named}
\`holdfast cancel ID\` runs the undo, and \`holdfast cancel ID --no-undo\` skips it.`;
}
