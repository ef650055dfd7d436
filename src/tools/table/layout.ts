// What a file leaves unsaid about its own layout. Each guess is made from a sample, or refused as ambiguous.
import Papa from "papaparse";
import { isPlaceholder, isSheetError } from "./cells.js";
import { ambiguous, plainName } from "./grid.js";

export interface Layout {
  readonly format?: string | undefined;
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

const DELIMITERS = [",", ";", "\t", "|"];
export const SAMPLE = { characters: 1 << 18, rows: 200 };

export const filled = (row: readonly string[]): number => row.reduce((count, cell) => count + (cell === "" ? 0 : 1), 0);
export const widthOf = (row: readonly string[]): number => row.findLastIndex((cell) => cell !== "") + 1;

function firstRows(text: string, delimiter: string, preview: number): string[][] {
  const { data } = Papa.parse<string[]>(text, { delimiter, newline: "\n", preview });
  return data.map((row) => row.map((cell) => cell.trim()));
}

/** The separator that gives the most rows of one width. Decimal commas look like one too, but they miss the header. */
export function findDelimiter(text: string, layout: Layout): string {
  const skipped = layout.header ? text.split("\n", layout.header - 1).join("\n").length : 0;
  const sample = text
    .slice(skipped)
    .replace(/^[ \n]*\n/, "")
    .slice(0, SAMPLE.characters);
  const ranked = DELIMITERS.map((delimiter) => {
    const data = firstRows(sample, delimiter, SAMPLE.rows);
    const rows = data.filter((row) => filled(row) > 0);
    const { width, count } = commonest(rows.map((row) => row.length).filter((width) => width > 1));
    const first = rows.find((row) => row.length === width) ?? [];
    // In a table of one column, a separator is just a character in some of its cells.
    const underTitle = isHeading(first) && count * 2 > rows.length - rows.indexOf(first);
    const spaced = filled(data[data.indexOf(first) - 1] ?? []) === 0;
    const plausible = rows[0]?.length !== 1 || (underTitle && (count > 1 || spaced));
    return { delimiter, width, count: plausible ? count : 0 };
  }).sort((a, b) => b.count - a.count || b.width - a.width);
  if (layout.format === "tsv" && ranked.some(({ delimiter, count }) => delimiter === "\t" && count > 0)) return "\t";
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

export function isTotal(row: readonly string[]): boolean {
  const label = row.find((cell) => cell !== "") ?? "";
  return /^((grand )?totals?|totale?|totaal|sum|summe|gesamt):?$/i.test(label) && row.some(isFigure);
}

/** Whether the first row has words only above figures, or in brackets. A column that is declared as text may have any. */
export function hasUnits(rows: readonly string[][], header: readonly string[], { columns = {} }: Layout): boolean {
  const [first = [], ...below] = rows;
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
export function findHeader(sample: readonly string[][], columns: readonly string[]): number {
  const first = sample.findIndex((row) => filled(row) > 0);
  const wanted = columns.map(plainName);
  const named =
    wanted.length > 0 ? sample.findIndex((row) => wanted.every((name) => row.map(plainName).includes(name))) : -1;
  if (named >= 0) return named;
  const widest = sample.reduce((most, row) => Math.max(most, filled(row)), 0);
  if (widest <= 1 && sample.every((row) => row.length <= 1)) {
    // With one column, only the gap under a title tells it from the header.
    const next = sample.findIndex((row, index) => index > first && filled(row) > 0);
    const spaced = next > first + 1 && filled(sample[next + 1] ?? []) > 0 && isHeading(sample[next] ?? []);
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
  const header = sample[start] ?? [];
  const figures = header.filter(isFigure).length;
  if (start > first && figures > 0)
    throw ambiguous(`the header could be row ${first + 1} or row ${start + 1}. Give "header", or "columns".`);
  const fuller = sample.findIndex((row, index) => index > start && filled(row) > 0);
  const below = sample[fuller] ?? [];
  if (
    widthOf(header) < widthOf(below) &&
    widthOf(below) <= header.length &&
    !below.some(isFigure) &&
    filled(below) === widest
  )
    throw ambiguous(`the header could be row ${start + 1} or row ${fuller + 1}. Give "header", or "columns".`);
  // Notes, or headings over groups of columns, leave gaps that the last row above the figures fills.
  const last = sample.findIndex((row, index) => index > start && row.some(isFigure)) - 1;
  const gaps = header
    .slice(
      header.findIndex((cell) => cell !== ""),
      widthOf(header),
    )
    .includes("");
  if (gaps && last > start && filled(sample[last] ?? []) === widest && filled(header) < widest)
    throw ambiguous(`the header could be row ${start + 1} or row ${last + 1}. Give "header", or "columns".`);
  if (figures > 0 && header.some((cell) => isFigure(cell) && !/^(19|20)\d\d(-\d\d)?$/.test(cell)))
    throw ambiguous(`row ${start + 1} holds figures, so it may not be a header. Give "header": its number, or false.`);
  return start;
}
