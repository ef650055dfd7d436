// Finds the table among the rows of a CSV file or a sheet.
import type { HoldfastError } from "../../plumbing/errors.js";
import { clip } from "../../plumbing/json.js";
import { unguarded } from "./cells.js";
import { ambiguous, badTable, type Grid, type Mask } from "./grid.js";
import { filled, findHeader, hasUnits, isTotal, type Layout, SAMPLE, widthOf } from "./layout.js";

/** Gives each row, trimmed, with its number, until `take` returns false. */
export type EachRow = (take: (row: string[], number: number) => unknown) => void;

export function gridOf(eachRow: EachRow, delimiter: string, layout: Layout, mask: Mask): Grid {
  const { header, start } = headerOf(eachRow, layout);
  const named = widthOf(header);

  // Cells are kept by column, as they are typed. To keep each row's list as well would double the collector's work.
  const columns = header.map((): string[] => []);
  const numbers: number[] = [];
  eachRow((row, number) => {
    const width = widthOf(row);
    if (number <= start || width === 0) return;
    // Reports that were printed in pages, or joined, repeat their header.
    if (header.length > 1 && header.every((name, column) => name === (row[column] ?? ""))) return;
    if (start > 0 && (width > header.length || row.length < named)) throw ragged(row, number, header, delimiter, mask);
    while (columns.length < width) columns.push(numbers.map(() => ""));
    for (let column = 0; column < columns.length; column++) columns[column]?.push(row[column] ?? "");
    numbers.push(number);
  });

  const rowAt = (index: number): string[] => columns.map((cells) => cells.at(index) ?? "");
  if (layout.total_row !== "keep" && numbers.length > 1 && isTotal(rowAt(-1))) {
    // Taken for data, it would double every sum, or be paid.
    if (!layout.total_row)
      throw ambiguous(`row ${numbers.at(-1)} looks like a total. Give "total_row" as "skip" or "keep".`);
    for (const list of [numbers, ...columns]) list.pop();
  }
  const sample = numbers.slice(0, SAMPLE.rows).map((_, index) => rowAt(index));
  if (layout.units_row !== "keep" && start > 0 && hasUnits(sample, header, layout)) {
    // Taken for data, it would turn its columns of numbers into text.
    if (!layout.units_row)
      throw ambiguous(`row ${numbers[0]} looks like a row of units. Give "units_row" as "skip" or "keep".`);
    for (const list of [numbers, ...columns]) list.shift();
  }
  return { delimiter, columns: withNames(columns, header), numbers };
}

/** The header's cells, and its row's number. That is 0 if there is none. */
function headerOf(eachRow: EachRow, layout: Layout): { header: string[]; start: number } {
  if (layout.header === false) return { header: [], start: 0 };
  const top: string[][] = [];
  let last = layout.header;
  eachRow((row, number) => {
    top.push(row);
    if (filled(row) > 0) last ??= number + SAMPLE.rows - 1;
    return number !== last;
  });
  const start = layout.header ?? findHeader(top, Object.keys(layout.columns ?? {})) + 1;
  const header = top[start - 1] ?? [];
  if (layout.header && filled(header) === 0) throw badTable(`row ${start} is empty, so it cannot be the header.`);
  return { header, start };
}

function ragged(
  row: readonly string[],
  number: number,
  header: readonly string[],
  delimiter: string,
  mask: Mask,
): HoldfastError {
  const fix =
    row.length > header.length
      ? `Put quotes round any cell that holds ${JSON.stringify(delimiter)}, or give "header" if the header is another row.`
      : "Complete it, or remove it if it is a note.";
  const count = `${row.length} cell${row.length === 1 ? "" : "s"}`;
  return badTable(
    `row ${number} (${clip(mask(row.join(delimiter)), 60)}) has ${count}, and the header has ${widthOf(header)}. ${fix}`,
  );
}

/** A column with no name is dropped if it is empty, and otherwise named by its position. */
function withNames(columns: readonly string[][], header: readonly string[]): Grid["columns"] {
  const seen = new Set<string>();
  return columns.flatMap((cells, column) => {
    const given = unguarded(header[column] ?? "").normalize();
    if (given === "" && filled(cells) === 0) return [];
    const name = given || `column_${column + 1}`;
    if (seen.has(name)) throw ambiguous(`two columns are named "${name}". Rename one of them.`);
    seen.add(name);
    return { name, position: column, cells };
  });
}
