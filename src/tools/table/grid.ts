import { HoldfastError } from "../../workflow/errors.js";

/** A table whose cells are still text. */
export interface Grid {
  readonly delimiter: string;
  /** Each has a cell for every row. */
  readonly columns: readonly { readonly name: string; readonly cells: readonly string[] }[];
  /** Each row's number in the file, for messages. */
  readonly numbers: readonly number[];
}

export function badTable(message: string): HoldfastError {
  return new HoldfastError("bad_table", message, { final: true });
}

export function ambiguous(message: string): HoldfastError {
  return new HoldfastError("ambiguous_table", message, { final: true });
}

/** Column names are the same whatever their letter case, spaces and underscores. */
export function plainName(name: string): string {
  return name
    .normalize()
    .toLowerCase()
    .replace(/[\s_-]+/g, "");
}
