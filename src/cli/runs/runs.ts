import type { ListedRun } from "../../client/runs/reading.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { labelPairs } from "../../schema/labels.js";
import type { Action } from "../action.js";
import { table } from "../terminal/table.js";
import { wholeNumber } from "../values.js";
import { withEngine } from "../with-engine.js";
import { type FilterFlags, selectorOf } from "./filter.js";

interface Flags extends FilterFlags {
  readonly limit?: string;
  readonly after?: string;
  readonly count?: boolean;
}

export const runs: Action<Flags> = (_args, flags, output) =>
  withEngine({}, output, async (engine) => {
    const { status, ...others } = selectorOf(flags);
    if (flags.count) {
      if ((flags.limit ?? flags.after) !== undefined)
        throw new HoldfastError("bad_usage", "--count counts every run that matches. Leave out --limit and --after.");
      const counts = await engine.count({ status, ...others });
      return output.result(counts, () => table(Object.entries(counts).map(([name, count]) => [name, String(count)])));
    }
    const limit = wholeNumber(flags.limit, "--limit") ?? 100;
    const found = await engine.list({ status, ...others, after: flags.after, limit, outputs: output.json });
    const match = Object.values(others).some((value) => value !== undefined) ? " match" : "";
    if (found.length === 0)
      output.note(`No ${status ? `${status} ` : ""}runs in ${await engine.internal.location()}${match}.`);
    else if (found.length === limit) output.note(`There may be more: add --after ${found.at(-1)?.id}`);
    return output.result(found, () => (found.length > 0 ? runsTable(found) : undefined));
  });

/** Reasons for being held, users and labels have columns only if some run has one. */
function runsTable(found: readonly ListedRun[]): string {
  const column = (title: string, cell: (run: ListedRun) => string): string[] => [title, ...found.map(cell)];
  const optional = [
    column("HELD", ({ held }) => held?.code ?? ""),
    column("USER", ({ user }) => user ?? ""),
    column("LABELS", ({ labels }) => labelPairs(labels).join(" ")),
  ];
  const columns = [
    column("ID", ({ id }) => id),
    column("WORKFLOW", ({ workflow }) => workflow),
    column("STATUS", ({ status }) => status),
    column("STARTED", ({ startedAt }) => `${startedAt.slice(0, 19)}Z`),
    column("QUESTIONS", ({ questions }) => String(questions.length || "")),
    ...optional.filter(([, ...cells]) => cells.some(Boolean)),
  ];
  return table(Array.from({ length: found.length + 1 }, (_, row) => columns.map((cells) => cells[row] ?? "")));
}
