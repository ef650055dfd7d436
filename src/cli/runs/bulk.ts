import type { BulkOptions, BulkResult, BulkRun } from "../../client/bulk/bulk.js";
import type { Engine } from "../../client/engine.js";
import type { RunSelector } from "../../client/runs/filter.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { clip } from "../../plumbing/json.js";
import { ProgressBar } from "../terminal/bar.js";
import { type ConfirmFlags, confirm } from "../terminal/confirm.js";
import { counted, EXIT, type Output, oneLine } from "../terminal/output.js";
import { table } from "../terminal/table.js";
import { reportUndelivered } from "../terminal/undelivered.js";
import { wholeNumber } from "../values.js";
import { type FilterFlags, selectorOf } from "./filter.js";

export interface BulkFlags extends FilterFlags, ConfirmFlags {
  readonly concurrency?: string;
}

const VERBS = {
  resume: { ask: "Resume", past: "Resumed" },
  cancel: { ask: "Cancel", past: "Cancelled" },
};

/** Whether the command is to act on what a filter finds. It refuses to do so and act on an id as well. */
export function isBulk(id: string | undefined, flags: BulkFlags): boolean {
  const { dryRun, yes, concurrency } = flags;
  const bulk = [...Object.values(selectorOf(flags)), dryRun, yes, concurrency].some((flag) => flag !== undefined);
  if (bulk && id !== undefined)
    throw new HoldfastError("bad_usage", "Give a run's id or filters, not both. --dry-run and --yes go with filters.");
  return bulk;
}

/** Confirms a bulk action, shows its progress, prints its summary and gives the exit code. */
export async function runBulk(
  verb: keyof typeof VERBS,
  act: (selector: RunSelector, options: BulkOptions) => Promise<BulkResult>,
  engine: Engine,
  flags: BulkFlags,
  output: Output,
): Promise<number> {
  const bar = new ProgressBar(output);
  let troubled = 0;
  const result = await act(selectorOf(flags), {
    dryRun: flags.dryRun,
    concurrency: wholeNumber(flags.concurrency, "--concurrency"),
    async confirm(runs) {
      await confirm(`${VERBS[verb].ask} ${counted(runs.length, "run")}?`, rowsOf(runs), flags, output);
      bar.show(0, runs.length);
      return true;
    },
    onProgress(run, { done, found }) {
      const fault = isTrouble(run) && (run.outcome === "refused" ? "refused" : "failed");
      if (fault) troubled++;
      if (fault && !output.json)
        output.note(`${output.paint("red", fault)} ${oneLine(`${run.id}: ${run.error?.message}`)}`);
      bar.show(done, found, troubled > 0 ? `(${troubled} failed or refused)` : "");
    },
  }).finally(() => bar.clear());

  const location = result.found === 0 ? await engine.internal.location() : "";
  output.result(result, () => {
    if (result.found === 0) return `No run in ${location} matches and has anything to ${verb}.`;
    if (result.dryRun) return `${table(rowsOf(result.runs))}\nWould ${verb} ${counted(result.found, "run")}.`;
    return summaryOf(VERBS[verb].past, result);
  });
  if (result.dryRun) return EXIT.done;
  if (result.left === 0) await reportUndelivered(engine, output);
  if (result.runs.some(isTrouble)) return EXIT.failed;
  return result.left + result.done.waiting + result.done.running > 0 ? EXIT.waiting : EXIT.done;
}

function isTrouble({ status, outcome }: BulkRun): boolean {
  return outcome === "refused" || (outcome === "done" && status === "failed");
}

function rowsOf(runs: readonly BulkRun[]): string[][] {
  const rows = runs.map(({ id, workflow, status, error }) => [id, workflow, status, clip(error?.message ?? "", 60)]);
  return [["ID", "WORKFLOW", "STATUS", runs.some(({ error }) => error) ? "ERROR" : ""], ...rows];
}

function summaryOf(past: string, { found, done, refused, left }: BulkResult): string {
  const kinds = Object.entries(done).flatMap(([status, count]) => (count > 0 ? `${count} ${status}` : []));
  const share = refused + left > 0 ? `${found - refused - left} of ` : "";
  return [
    `${past} ${share}${counted(found, "run")}${kinds.length > 0 ? `: ${kinds.join(", ")}` : ""}.`,
    ...(refused > 0 ? [`${refused} refused.`] : []),
    ...(left > 0 ? [`${left} left: repeat the command to go on.`] : []),
  ].join(" ");
}
