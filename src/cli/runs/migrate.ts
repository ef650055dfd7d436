import type { Migration } from "../../client/repair/migrate.js";
import type { Action } from "../action.js";
import { EXIT } from "../terminal/output.js";
import { table } from "../terminal/table.js";
import { type EngineFlags, withEngine } from "../with-engine.js";

interface Flags extends EngineFlags {
  readonly workflow?: string;
  readonly dryRun?: boolean;
  readonly keepAnswers?: boolean;
}

export const migrate: Action<Flags> = (runs, flags, output) =>
  withEngine(flags, output, async (engine) => {
    const { workflow, dryRun, keepAnswers } = flags;
    const migrations = await engine.migrate({
      runs: runs.length > 0 ? runs : undefined,
      workflow,
      dryRun,
      keepAnswers,
    });
    if (migrations.length === 0 && !output.json)
      output.note(`No run in ${await engine.internal.location()} is waiting.`);
    output.result(migrations, () => table(migrations.map(row)) || undefined);
    return migrations.some(({ status }) => status === "incompatible") ? EXIT.failed : EXIT.done;
  });

function row({ run, workflow, status, fault, voided }: Migration): string[] {
  const voids = voided.map(({ id, path }) => `${id} at ${path}`).join(", ");
  const note = fault ? `${fault.path && `${fault.path}: `}${fault.message}` : voids && `voids ${voids}`;
  return [run, workflow, status, note];
}
