import { clip, type Json, type JsonObject, put } from "../../workflow/json.js";
import { suggest } from "../../workflow/suggest.js";
import {
  type DateOrder,
  type Decimal,
  isPlaceholder,
  isSheetError,
  readAmount,
  readBoolean,
  readDate,
  readDeclared,
  unguarded,
} from "./cells.js";
import { ambiguous, badTable, type Grid, plainName } from "./delimited.js";

export const COLUMN_TYPES = ["auto", "text", "number", "date", "boolean"] as const;
export type ColumnType = (typeof COLUMN_TYPES)[number];

export interface Spelling {
  readonly columns?: Readonly<Record<string, ColumnType>> | undefined;
  readonly decimal?: Decimal | undefined;
  readonly dates?: DateOrder | undefined;
}

/** One way to read a column. `way` is the decimal mark or the order of a date. */
interface Reading {
  readonly option?: "decimal" | "dates";
  readonly way?: string;
  read(cell: string): Json | undefined;
}

interface Column {
  readonly name: string;
  readonly position: number;
  /** The ways in which every cell can be read. Text has none. */
  readonly readings: readonly Reading[];
}

/** A grid's rows as objects. A column has one type, so one code such as 007 keeps all of its column text. */
export function typedRows(grid: Grid, spelling: Spelling): JsonObject[] {
  const declared = declaredColumns(grid.names, spelling.columns);
  const columns = grid.names.flatMap((found, position): Column[] => {
    const [name, type] = declared.get(found) ?? [found, "auto"];
    return found === "" ? [] : [{ name, position, readings: readingsOf(grid, position, name, type, spelling) }];
  });
  // The ways in which the file spells what it leaves in no doubt.
  const shown = new Set(columns.flatMap(({ readings }) => (readings.length === 1 && readings[0]?.way) || []));
  const readers = columns.map((column) => ({ ...column, reading: choose(column, shown, grid) }));
  return grid.rows.map((row) => {
    const record: Record<string, Json> = {};
    for (const { name, position, reading } of readers) {
      const cell = row[position];
      put(record, name, cell ? (reading ? (reading.read(cell) ?? null) : unguarded(cell)) : null);
    }
    return record;
  });
}

/** Each declared column's name and type, by the name that the file gives it. */
export function declaredColumns(
  names: readonly string[],
  columns: Spelling["columns"] = {},
): Map<string, [string, ColumnType]> {
  const entries = Object.entries(columns).map(([name, type]): [string, [string, ColumnType]] => {
    const [found, other] = names.includes(name) ? [name] : names.filter((it) => plainName(it) === plainName(name));
    if (found === undefined) throw badTable(`there is no column "${name}". ${suggest(name, names)}`);
    if (other !== undefined)
      throw ambiguous(`"${name}" could be the column "${found}" or "${other}". Spell it as one of them.`);
    return [found, [name, type]];
  });
  return new Map(entries);
}

/** A column may have one currency sign. With two, the signs are part of the data. */
function candidates(type: ColumnType, { decimal, dates }: Spelling, first: string): Reading[] {
  const currency = /\p{Sc}/u.exec(first)?.[0];
  const number = (cell: string, way: Decimal) =>
    type === "number" ? readDeclared(cell, way) : readAmount(cell, way, currency);
  const marks: Decimal[] = decimal ? [decimal] : [".", ","];
  const orders: DateOrder[] = dates ? [dates] : ["dmy", "mdy"];
  const byType = {
    number: marks.map((way): Reading => ({ option: "decimal", way, read: (cell) => number(cell, way) })),
    date: orders.map((way): Reading => ({ option: "dates", way, read: (cell) => readDate(cell, way) })),
    boolean: [{ read: readBoolean }],
    text: [],
  };
  return type === "auto" ? Object.values(byType).flat() : byType[type];
}

function readingsOf(
  { rows, numbers }: Grid,
  position: number,
  name: string,
  type: ColumnType,
  spelling: Spelling,
): Reading[] {
  const says = (cell: string | undefined): cell is string =>
    !!cell && !isPlaceholder(cell) && !(type === "auto" && isSheetError(cell));
  const first = rows.find((row) => says(row[position]))?.[position];
  if (first === undefined && type === "auto") return [];
  let readings = candidates(type, spelling, first ?? "");
  for (let index = 0; index < rows.length && readings.length > 0; index++) {
    const cell = rows[index]?.[position];
    if (!says(cell) || readings.every(({ read }) => read(cell) !== undefined)) continue;
    readings = readings.filter(({ read }) => read(cell) !== undefined);
    if (readings.length === 0 && type !== "auto")
      throw badTable(
        `row ${numbers[index]} has "${clip(cell, 40)}" under ${name}, which is not a ${type} like those above it.`,
      );
  }
  const failed = readings.length > 0 ? rows.findIndex((row) => isSheetError(row[position] ?? "")) : -1;
  if (failed < 0) return readings;
  const fix = "Correct it in the spreadsheet, or declare the column as text.";
  throw badTable(`row ${numbers[failed]} has "${rows[failed]?.[position]}" under ${name}, in place of a value. ${fix}`);
}

/** Where a column reads two ways with different values, the rest of the file must settle it. */
function choose({ name, position, readings }: Column, shown: ReadonlySet<string>, grid: Grid): Reading | undefined {
  const [first, second] = readings;
  if (!first || !second) return first;
  const index = grid.rows.findIndex((row) => row[position] && first.read(row[position]) !== second.read(row[position]));
  if (index < 0) return first;
  const ways = new Set(readings.flatMap(({ way = "" }) => (shown.has(way) ? way : [])));
  const cell = grid.rows[index]?.[position] ?? "";
  // Where commas separate cells, a point is the decimal mark.
  if (ways.size === 0 && first.option === "decimal" && grid.delimiter === "," && cell.includes(".")) ways.add(".");
  const chosen = ways.size === 1 ? readings.find(({ way }) => way !== undefined && ways.has(way)) : undefined;
  if (chosen) return chosen;
  const meanings = `${first.read(cell)} or ${second.read(cell)}`;
  const fix = `Give "${first.option}" as "${first.way}" or "${second.way}", or declare the column as text.`;
  throw ambiguous(`row ${grid.numbers[index]} has ${cell} under ${name}, which could be ${meanings}. ${fix}`);
}
