import { readXml } from "../../documents/zip.js";
import { badTable } from "../grid.js";
import { type Book, isTrue, unescaped } from "./book.js";
import { formatted } from "./formats.js";

/** A number is one that the sheet stores as a number. All else is text, as a CSV file would spell it. */
export type Cell = string | number;

export interface Sheet {
  /** The rows that hold anything, in order, by their numbers. */
  readonly rows: ReadonlyMap<number, readonly (Cell | undefined)[]>;
  readonly width: number;
  /** The address of the first formula that has no result. */
  readonly uncalculated: string | undefined;
}

/** Rows times columns. One stray cell in a far corner is enough to pass it. */
const MOST_CELLS = 20_000_000;
const LAST_ROW = 1_048_576;

export function readSheet(xml: Uint8Array, book: Book): Sheet {
  const rows = new Map<number, (Cell | undefined)[]>();
  const merged: string[] = [];
  let [row, column, width] = [0, 0, 0];
  let uncalculated: string | undefined;
  let cell = { type: "n", style: 0, text: "", formula: false, phonetic: false };
  readXml(xml, {
    open(tag, { r: address, t: type = "n", s: style, ref }) {
      if (tag === "row") [row, column] = [address ? Number(address) : row + 1, 0];
      else if (tag === "c") {
        column = address ? columnOf(address) : column + 1;
        cell = { type, style: Number(style ?? 0), text: "", formula: false, phonetic: false };
      } else if (tag === "f") cell.formula = true;
      else if (tag === "rPh") cell.phonetic = true;
      else if (tag === "mergeCell" && ref) merged.push(ref);
    },
    text(text, within) {
      if (within === "v" || (within === "t" && !cell.phonetic)) cell.text += text;
    },
    close(tag) {
      if (tag !== "c") return;
      const { type, style, text, formula } = cell;
      if (formula && type === "n" && (text === "" || (text === "0" && book.uncalculated)))
        uncalculated ??= addressOf(row, column);
      const value = text === "" ? "" : cellValue(type, text, style, book);
      if (value === "") return;
      width = Math.max(width, column);
      if (!(row <= LAST_ROW) || width * (rows.size + 1) > MOST_CELLS)
        throw badTable(`the sheet has more than ${MOST_CELLS} cells by ${addressOf(row, column)}. Split it.`);
      const cells = rows.get(row) ?? [];
      cells[column - 1] = value;
      rows.set(row, cells);
    },
  });
  fillMerged(rows, merged);
  dropMidnights(rows, width);
  return { rows, width, uncalculated };
}

function cellValue(type: string, text: string, style: number, { strings, formats, system }: Book): Cell {
  if (type === "s") return strings[Number(text)]?.trim() ?? "";
  if (type === "b") return String(isTrue(text));
  if (type === "d") return text.slice(0, 19);
  const number = type === "n" ? Number(text) : Number.NaN;
  return Number.isFinite(number) ? formatted(number, formats[style] ?? "number", system) : unescaped(text).trim();
}

/** A label that spans rows belongs to each of them. An amount does not, or it would be counted in each. */
function fillMerged(rows: ReadonlyMap<number, (Cell | undefined)[]>, ranges: readonly string[]): void {
  let room = MOST_CELLS;
  for (const range of ranges) {
    const [first = 0, last = 0] = range.match(/\d+/g)?.map(Number) ?? [];
    const index = columnOf(range) - 1;
    const label = rows.get(first)?.[index];
    for (let row = first + 1; typeof label === "string" && row <= last && room-- > 0; row++) {
      const cells = rows.get(row);
      if (cells) cells[index] ??= label;
    }
  }
}

const MOMENT = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d$/;

/** Programs such as pandas give every date a time. A column with none but midnight is one of dates. */
function dropMidnights(rows: ReadonlyMap<number, (Cell | undefined)[]>, width: number): void {
  const all = [...rows.values()];
  for (let index = 0; index < width; index++) {
    const timed = all.filter(({ [index]: cell }) => typeof cell === "string" && MOMENT.test(cell));
    if (timed.every((cells) => String(cells[index]).endsWith("T00:00:00")))
      for (const cells of timed) cells[index] = String(cells[index]).slice(0, 10);
  }
}

/** From 1. */
function columnOf(address: string): number {
  let column = 0;
  for (let at = 0; at < 3 && address.charCodeAt(at) > 64; at++) column = column * 26 + (address.charCodeAt(at) & 31);
  return column;
}

function addressOf(row: number, column: number): string {
  let letters = "";
  for (let rest = column; rest > 0; rest = Math.floor((rest - 1) / 26))
    letters = String.fromCharCode(65 + ((rest - 1) % 26)) + letters;
  return `${letters}${row}`;
}
