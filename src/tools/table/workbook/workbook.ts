import type { JsonObject } from "../../../plumbing/json.js";
import { suggest } from "../../../plumbing/suggest.js";
import { damaged, unzipOffice } from "../../documents/zip.js";
import { type Spelling, typedRows } from "../columns.js";
import { ambiguous, badTable, type Grid, plainName } from "../grid.js";
import { type Layout, SAMPLE } from "../layout.js";
import { type EachRow, gridOf } from "../rows.js";
import { type Book, readBook } from "./book.js";
import { readSheet, type Sheet } from "./sheet.js";

const MOST_UNPACKED = 500_000_000;

type Options = Layout & Spelling & { readonly sheet?: string | undefined };

/** The rows of one sheet of an .xlsx file. They are found and typed as those of a CSV file are. */
export function readWorkbook(bytes: Uint8Array, options: Options): JsonObject[] {
  const parts = unzipOffice(bytes, "it", ".xlsx", MOST_UNPACKED);
  let book: Book | undefined;
  let sheet: Sheet | undefined;
  try {
    book = readBook(parts);
    sheet = book && chosenSheet(book, options);
  } catch (error) {
    throw error instanceof RangeError ? damaged("it", ".xlsx", error) : error;
  }
  if (!book) throw damaged("it", ".xlsx");
  if (!sheet) return [];
  if (sheet.uncalculated) {
    const fix = "Open the workbook in a spreadsheet, and save it.";
    throw badTable(`cell ${sheet.uncalculated} has a formula that was never calculated. ${fix}`);
  }
  const grid = gridOf(rowsOf(sheet), ",", options, options.mask);
  return typedRows(withNumbers(grid, sheet), { ...options, date_system: book.system });
}

/** The one that is named. Else, of the visible ones, the only one with the declared columns, or with more than notes. */
function chosenSheet(book: Book, { sheet: wanted, columns = {} }: Options): Sheet | undefined {
  if (wanted !== undefined) {
    const named = book.sheets.find(({ name }) => name.trim().toLowerCase() === wanted.trim().toLowerCase());
    if (named) return readSheet(named.xml, book);
    const names = book.sheets.map(({ name }) => name);
    throw badTable(`there is no sheet "${wanted}". ${suggest(wanted, names)}`);
  }
  const filled = book.sheets
    .filter(({ hidden }) => !hidden)
    .map(({ name, xml }) => ({ name, ...readSheet(xml, book) }))
    .filter(({ rows }) => rows.size > 0);
  if (filled.length <= 1) return filled[0];
  const declared = Object.keys(columns);
  const fitting = filled.filter((sheet) =>
    declared.length > 0 ? hasColumns(sheet, declared) : !(NOTES.test(sheet.name) && isProse(sheet)),
  );
  if (fitting.length === 1) return fitting[0];
  throw ambiguous(`its rows could be in ${filled.map(({ name }) => `"${name}"`).join(" or ")}. Give "sheet".`);
}

const NOTES = /^\W*(read ?me|notes?|info|about|instructions|cover|help)\W*$/i;

function isProse({ rows }: Sheet): boolean {
  return [...rows.values()].every((row) => row.filter((cell) => cell !== undefined).length === 1);
}

function hasColumns({ rows }: Sheet, columns: readonly string[]): boolean {
  return [...rows.values()].slice(0, SAMPLE.rows).some((row) => {
    const names = row.map((cell) => plainName(String(cell)));
    return columns.every((name) => names.includes(plainName(name)));
  });
}

/** As a spreadsheet would save them as CSV: every row is as wide as the sheet. */
function rowsOf({ rows, width }: Sheet): EachRow {
  return (take) => {
    let next = 1;
    for (const [number, cells] of rows) {
      for (; next < number; next++) if (take([], next) === false) return;
      const row = Array.from({ length: width }, (_, index) => String(cells[index] ?? ""));
      if (take(row, next++) === false) return;
    }
  };
}

/** A cell that is stored as a number has no decimal mark to be in doubt about. One of over 15 digits is an id. */
function withNumbers(grid: Grid, { rows }: Sheet): Grid {
  const columns = grid.columns.map((column) => ({
    ...column,
    stored: grid.numbers.map((number) => {
      const cell = rows.get(number)?.[column.position];
      return typeof cell === "number" && Math.abs(cell) < 1e15 ? cell : undefined;
    }),
  }));
  return { ...grid, delimiter: "", columns };
}
