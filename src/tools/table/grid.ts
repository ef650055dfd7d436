import type { HoldfastError } from "../../plumbing/errors.js";
import { refused } from "../refused.js";

/** Masks secrets in what an error quotes, before that is clipped. */
export type Mask = (text: string) => string;

export interface GridColumn {
  readonly name: string;
  /** Among the file's columns, from 0. */
  readonly position: number;
  readonly cells: readonly string[];
  /** For each cell that a workbook stores as a number, that number. */
  readonly stored?: readonly (number | undefined)[];
}

/** A table whose cells are still text. */
export interface Grid {
  readonly delimiter: string;
  /** Each has a cell for every row. */
  readonly columns: readonly GridColumn[];
  /** Each row's number in the file, for messages. */
  readonly numbers: readonly number[];
}

export function badTable(message: string): HoldfastError {
  return refused("bad_table", message);
}

export function ambiguous(message: string): HoldfastError {
  return refused("ambiguous_table", message);
}

/** Column names are the same whatever their letter case, spaces and underscores. */
export function plainName(name: string): string {
  return name
    .normalize()
    .toLowerCase()
    .replace(/[\s_-]+/g, "");
}
