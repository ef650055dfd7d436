// The console bundles this file, so it imports only types.
import type { Source } from "../kernel/run.js";

/** Where a source is, as a person reads it. */
export function placeText({ file, page, line }: Source): string {
  return page !== undefined ? `${file}, page ${page}` : line !== undefined ? `${file}, line ${line}` : file;
}
