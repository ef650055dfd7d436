import Papa from "papaparse";
import { HoldfastError } from "../../workflow/errors.js";
import { clip } from "../../workflow/json.js";
import { isPlaceholder, isSheetError, unguarded } from "./cells.js";

export interface Layout {
  readonly delimiter?: string | undefined;
  /** The row of the header, from 1, as a spreadsheet numbers it. False if there is none. */
  readonly header?: number | false | undefined;
  /** What to do with a last row that is labelled as a total. */
  readonly total_row?: "skip" | "keep" | undefined;
  /** What to do with a first row that gives each column's unit. */
  readonly units_row?: "skip" | "keep" | undefined;
  /** Columns that the header is known to have, each with its type. */
  readonly columns?: Readonly<Record<string, string>> | undefined;
}

/** A table whose cells are still text. */
export interface Grid {
  readonly delimiter: string;
  readonly names: readonly string[];
  readonly rows: readonly (readonly string[])[];
  /** Each row's number in the file, for messages. */
  readonly numbers: readonly number[];
}

const DELIMITERS = [",", ";", "\t", "|"];
const SAMPLE = { characters: 1 << 18, rows: 200 };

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

const filled = (row: readonly string[]): number => row.reduce((count, cell) => count + (cell === "" ? 0 : 1), 0);
const widthOf = (row: readonly string[]): number => row.findLastIndex((cell) => cell !== "") + 1;

export function readGrid(source: string, layout: Layout): Grid {
  const lines = source.replace(/\r\n?/g, "\n");
  // Excel obeys, and hides, a first line that names the separator.
  const [hint = "", hinted] = /^"?sep=(.)"?\n/i.exec(lines) ?? [];
  const text = lines.slice(hint.length);
  const delimiter = layout.delimiter ?? hinted ?? findDelimiter(text, layout);
  const { data: all, errors } = split(text, delimiter);
  if (errors[0])
    throw badTable(
      `row ${(errors[0].row ?? 0) + 1} has a quote that is stray or never closed. Inside quotes, write a quote twice.`,
    );

  const start =
    layout.header === false
      ? -1
      : layout.header
        ? layout.header - 1
        : findHeader(all, Object.keys(layout.columns ?? {}));
  const header = all[start] ?? [];
  if (layout.header && filled(header) === 0)
    throw badTable(`row ${layout.header} is empty, so it cannot be the header.`);
  const rows: string[][] = [];
  const numbers: number[] = [];
  const used = new Set<number>();
  for (let index = start + 1; index < all.length; index++) {
    const row = all[index] ?? [];
    const width = widthOf(row);
    // Reports that were printed in pages, or joined, repeat their header.
    if (width === 0 || (header.length > 1 && header.every((name, column) => name === (row[column] ?? "")))) continue;
    if (start >= 0 && (width > header.length || row.length < widthOf(header)))
      throw ragged(row, index, header, delimiter);
    for (let column = 0; column < width; column++) if (header[column] ? false : row[column]) used.add(column);
    rows.push(row);
    numbers.push(index + 1);
  }
  if (layout.total_row !== "keep" && rows.length > 1 && isTotal(rows.at(-1) ?? [])) {
    // Taken for data, it would double every sum, or be paid.
    if (!layout.total_row)
      throw ambiguous(`row ${numbers.at(-1)} looks like a total. Give "total_row" as "skip" or "keep".`);
    rows.pop();
  }
  if (layout.units_row !== "keep" && start >= 0 && hasUnits(rows, header, layout)) {
    // Taken for data, it would turn its columns of numbers into text.
    if (!layout.units_row)
      throw ambiguous(`row ${numbers[0]} looks like a row of units. Give "units_row" as "skip" or "keep".`);
    rows.shift();
    numbers.shift();
  }
  return { delimiter, names: namesOf(header, used), rows, numbers };
}

function split(text: string, delimiter: string, preview = 0): Papa.ParseResult<string[]> {
  const parsed = Papa.parse<string[]>(text, { delimiter, newline: "\n", preview });
  for (const row of parsed.data)
    for (let column = 0; column < row.length; column++) row[column] = row[column]?.trim() ?? "";
  return parsed;
}

function ragged(row: readonly string[], index: number, header: readonly string[], delimiter: string): HoldfastError {
  const fix =
    row.length > header.length
      ? `Put quotes round any cell that holds ${JSON.stringify(delimiter)}, or give "header" if the header is another row.`
      : "Complete it, or remove it if it is a note.";
  const count = `${row.length} cell${row.length === 1 ? "" : "s"}`;
  return badTable(
    `row ${index + 1} (${clip(row.join(delimiter), 60)}) has ${count}, and the header has ${widthOf(header)}. ${fix}`,
  );
}

/** A column with no name is dropped if it is empty, and otherwise named by its position. */
function namesOf(header: readonly string[], used: ReadonlySet<number>): string[] {
  const width = [...used].reduce((most, column) => Math.max(most, column + 1), widthOf(header));
  const seen = new Set<string>();
  return Array.from({ length: width }, (_, column) => {
    const name = unguarded(header[column] ?? "").normalize() || (used.has(column) ? `column_${column + 1}` : "");
    if (name !== "" && seen.has(name)) throw ambiguous(`two columns are named "${name}". Rename one of them.`);
    seen.add(name);
    return name;
  });
}

/** The separator that gives the most rows of one width. Decimal commas look like one too, but they miss the header. */
function findDelimiter(text: string, layout: Layout): string {
  const skipped = layout.header ? text.split("\n", layout.header - 1).join("\n").length : 0;
  const sample = text
    .slice(skipped)
    .replace(/^[ \n]*\n/, "")
    .slice(0, SAMPLE.characters);
  const ranked = DELIMITERS.map((delimiter) => {
    const { data } = split(sample, delimiter, SAMPLE.rows);
    const rows = data.filter((row) => filled(row) > 0);
    const { width, count } = commonest(rows.map((row) => row.length).filter((width) => width > 1));
    const first = rows.find((row) => row.length === width) ?? [];
    // In a table of one column, a separator is just a character in some of its cells.
    const underTitle = isHeading(first) && count * 2 > rows.length - rows.indexOf(first);
    const spaced = filled(data[data.indexOf(first) - 1] ?? []) === 0;
    const plausible = rows[0]?.length !== 1 || (underTitle && (count > 1 || spaced));
    return { delimiter, width, count: plausible ? count : 0 };
  }).sort((a, b) => b.count - a.count || b.width - a.width);
  const [best, next] = ranked;
  if (!best || best.count === 0) return DELIMITERS.find((delimiter) => !text.includes(delimiter)) ?? ",";
  if (next?.count === best.count && next.width === best.width) {
    const choices = `${JSON.stringify(best.delimiter)} or ${JSON.stringify(next.delimiter)}`;
    throw ambiguous(`its cells could be separated by ${choices}. Give "delimiter".`);
  }
  return best.delimiter;
}

/** Of equally common widths, the widest. */
function commonest(widths: readonly number[]): { width: number; count: number } {
  const counts = new Map<number, number>();
  for (const width of widths) counts.set(width, (counts.get(width) ?? 0) + 1);
  const [[width, count] = [0, 0]] = [...counts].sort((a, b) => b[1] - a[1] || b[0] - a[0]);
  return { width, count };
}

const isFigure = (cell: string): boolean => /^[-+$€£]?\d[\d.,:/ -]*%?$/.test(cell);

function isTotal(row: readonly string[]): boolean {
  const label = row.find((cell) => cell !== "") ?? "";
  return /^((grand )?totals?|totale?|totaal|sum|summe|gesamt):?$/i.test(label) && row.some(isFigure);
}

/** Whether the first row has words only above figures, or in brackets. A column that is declared as text may have any. */
function hasUnits(rows: readonly string[][], header: readonly string[], { columns = {} }: Layout): boolean {
  const [first = [], ...below] = rows.slice(0, SAMPLE.rows);
  const says = (cell = ""): boolean => cell !== "" && !isPlaceholder(cell);
  const texts = Object.keys(columns)
    .filter((name) => columns[name] === "text")
    .map(plainName);
  const isUnit = (cell: string, column: number): boolean => {
    const figures = below.map((row) => row[column] ?? "").filter(says);
    if (isFigure(cell) || isSheetError(cell) || texts.includes(plainName(header[column] ?? ""))) return false;
    return figures.length > 0 && figures.every(isFigure);
  };
  const units = first.map((cell, column) => says(cell) && isUnit(cell, column));
  return (
    units.includes(true) && first.every((cell, column) => units[column] || !says(cell) || /^[([].*[)\]]$/.test(cell))
  );
}

function isHeading(row: readonly string[]): boolean {
  return row.some((cell) => cell !== "" && !isFigure(cell));
}

/** The first row that is as wide as the table. What is above it must look like a title, or the choice is not made. */
function findHeader(all: readonly string[][], columns: readonly string[]): number {
  const first = all.findIndex((row) => filled(row) > 0);
  const sample = all.slice(0, first + SAMPLE.rows);
  const wanted = columns.map(plainName);
  const named =
    wanted.length > 0 ? sample.findIndex((row) => wanted.every((name) => row.map(plainName).includes(name))) : -1;
  if (named >= 0) return named;
  const widest = sample.reduce((most, row) => Math.max(most, filled(row)), 0);
  if (widest <= 1 && sample.every((row) => row.length <= 1)) {
    // With one column, only the gap under a title tells it from the header.
    const next = all.findIndex((row, index) => index > first && filled(row) > 0);
    const spaced = next > first + 1 && filled(all[next + 1] ?? []) > 0 && isHeading(all[next] ?? []);
    if (spaced)
      throw ambiguous(`the header could be row ${first + 1} or row ${next + 1}. Give "header", or "columns".`);
    return first;
  }
  const { width } = commonest(sample.filter((row) => filled(row) > 1).map((row) => row.length));
  // A column of row labels often has no name.
  const names = (row: readonly string[]): number => filled(row) + (row[0] === "" && row[1] && row.length === 2 ? 1 : 0);
  const candidate = sample.findIndex(
    (row) => names(row) > 1 && names(row) * 2 > widest && row.length >= Math.min(width, widest),
  );
  const start = candidate < 0 ? first : candidate;
  const header = all[start] ?? [];
  const figures = header.filter(isFigure).length;
  if (start > first && figures > 0)
    throw ambiguous(`the header could be row ${first + 1} or row ${start + 1}. Give "header", or "columns".`);
  const fuller = sample.findIndex((row, index) => index > start && filled(row) > 0);
  const below = all[fuller] ?? [];
  if (
    widthOf(header) < widthOf(below) &&
    widthOf(below) <= header.length &&
    !below.some(isFigure) &&
    filled(below) === widest
  )
    throw ambiguous(`the header could be row ${start + 1} or row ${fuller + 1}. Give "header", or "columns".`);
  if (figures > 0 && header.some((cell) => isFigure(cell) && !/^(19|20)\d\d(-\d\d)?$/.test(cell)))
    throw ambiguous(`row ${start + 1} holds figures, so it may not be a header. Give "header": its number, or false.`);
  return start;
}
