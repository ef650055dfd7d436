import { HoldfastError } from "../../plumbing/errors.js";
import type { Output } from "./output.js";
import { yesOrNo } from "./prompt.js";
import { table } from "./table.js";

/** Before a question, a longer list would push its start off the screen. */
const MOST_LISTED = 20;

export interface ConfirmFlags {
  readonly dryRun?: boolean;
  readonly yes?: boolean;
}

/** Shows what is about to be changed, and asks unless `--yes` was given. With nobody to ask, it refuses. */
export async function confirm(
  question: string,
  [header = [], ...rows]: readonly (readonly string[])[],
  { yes = false }: ConfirmFlags,
  output: Output,
): Promise<boolean> {
  if (!output.json && rows.length > 0) {
    output.note(table([header, ...rows.slice(0, MOST_LISTED)]));
    if (rows.length > MOST_LISTED) output.note(`…and ${rows.length - MOST_LISTED} more. --dry-run lists them all.`);
  }
  if (yes) return true;
  if (!output.interactive)
    throw new HoldfastError("not_confirmed", `${question} There is no terminal to ask on, so add --yes, or --dry-run.`);
  if (await yesOrNo(question)) return true;
  throw new HoldfastError("not_confirmed", "Nothing was changed.");
}
