import { clip, type Json, type JsonObject, put } from "../../plumbing/json.js";
import { suggest } from "../../plumbing/suggest.js";
import {
  type DateOrder,
  type DateSystem,
  type Decimal,
  isPlaceholder,
  isSheetError,
  readAmount,
  readBoolean,
  readDate,
  readDeclared,
  readSerialDate,
  unguarded,
} from "./cells.js";
import { ambiguous, badTable, type Grid, type GridColumn, type Mask, plainName } from "./grid.js";

export const COLUMN_TYPES = ["auto", "text", "number", "date", "boolean"] as const;
export type ColumnType = (typeof COLUMN_TYPES)[number];

export interface Spelling {
  readonly columns?: Readonly<Record<string, ColumnType>> | undefined;
  readonly decimal?: Decimal | undefined;
  readonly dates?: DateOrder | undefined;
  readonly date_system?: DateSystem | undefined;
  readonly mask: Mask;
}

/** One way to read a column. `way` is the decimal mark or the order of a date. */
interface Reader {
  readonly option?: "decimal" | "dates";
  readonly way?: string;
  read(cell: string): Json | undefined;
}

/** A way that fits every cell, and what it makes of them. */
type Reading = Omit<Reader, "read"> & { readonly values: readonly Json[] };

interface Column extends GridColumn {
  readonly type: ColumnType;
}

/** A grid's rows as objects. A column has one type, so one code such as 007 keeps all of its column text. */
export function typedRows(grid: Grid, spelling: Spelling): JsonObject[] {
  const declared = declaredColumns(
    grid.columns.map(({ name }) => name),
    spelling.columns,
  );
  const columns = grid.columns.map((found) => {
    const [name, type] = declared.get(found.name) ?? [found.name, "auto"];
    const column = { ...found, name, type };
    return { ...column, readings: readingsOf(column, grid, spelling) };
  });
  // The ways in which the file spells what it leaves in no doubt.
  const shown = new Set(columns.flatMap(({ readings }) => (readings.length === 1 && readings[0]?.way) || []));
  const typed = columns.map((column) => ({
    name: column.name,
    values: choose(column, column.readings, shown, grid) ?? column.cells.map((cell) => (cell ? unguarded(cell) : null)),
  }));
  return grid.numbers.map((_, index) => {
    const record: Record<string, Json> = {};
    for (const { name, values } of typed) put(record, name, values[index] ?? null);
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
function readersFor(type: ColumnType, { decimal, dates, date_system }: Spelling, first: string): Reader[] {
  const currency = /\p{Sc}/u.exec(first)?.[0];
  const number = (cell: string, way: Decimal) =>
    type === "number" ? readDeclared(cell, way) : readAmount(cell, way, currency);
  const date = (cell: string, way: DateOrder) =>
    readDate(cell, way) ?? (type === "date" ? readSerialDate(cell, date_system) : undefined);
  const marks: Decimal[] = decimal ? [decimal] : [".", ","];
  const orders: DateOrder[] = dates ? [dates] : ["dmy", "mdy"];
  const byType = {
    number: marks.map((way): Reader => ({ option: "decimal", way, read: (cell) => number(cell, way) })),
    date: orders.map((way): Reader => ({ option: "dates", way, read: (cell) => date(cell, way) })),
    boolean: [{ read: readBoolean }],
    text: [],
  };
  return type === "auto" ? Object.values(byType).flat() : byType[type];
}

/** The ways in which every cell can be read. Text has none. */
function readingsOf({ name, type, cells, stored }: Column, { numbers }: Grid, spelling: Spelling): Reading[] {
  const says = (cell: string): boolean =>
    cell !== "" && !isPlaceholder(cell) && !(type === "auto" && isSheetError(cell));
  const first = cells.find(says);
  if (type === "text" || (first === undefined && type === "auto")) return [];
  let furthest = 0;
  const spelled = cells.find((cell, index) => says(cell) && stored?.[index] === undefined);
  const readings = readersFor(type, spelling, spelled ?? "").flatMap(({ read, ...how }) => {
    const values: Json[] = [];
    for (const cell of cells) {
      const number = how.option === "decimal" ? stored?.[values.length] : undefined;
      const value = number ?? (says(cell) ? read(cell) : null);
      if (value === undefined) break;
      values.push(value);
    }
    furthest = Math.max(furthest, values.length);
    return values.length === cells.length ? { ...how, values } : [];
  });
  const place = (index: number): string =>
    `row ${numbers[index]} has "${clip(spelling.mask(cells[index] ?? ""), 40)}" under ${name}`;
  if (readings.length === 0 && type !== "auto")
    throw badTable(`${place(furthest)}, which is not a ${type} like those above it.`);
  const failed = readings.length > 0 ? cells.findIndex(isSheetError) : -1;
  if (failed >= 0)
    throw badTable(
      `${place(failed)}, in place of a value. Correct it in the spreadsheet, or declare the column as text.`,
    );
  if (type === "auto" && namesDate(name) && cells.every((cell) => !says(cell) || readSerialDate(cell))) {
    const [usual, other] = [readSerialDate(first ?? ""), readSerialDate(first ?? "", 1904)];
    const meaning = `which could be a spreadsheet's number for ${usual}, or for ${other} with "date_system": 1904`;
    throw ambiguous(`${place(cells.findIndex(says))}, ${meaning}. Declare it under "columns", as date or number.`);
  }
  return readings;
}

function namesDate(name: string): boolean {
  const words = name.replace(/(?<=[a-z])(?=[A-Z])|[_-]/g, " ");
  return /\b(date|deadline|expiry|fecha)\b|datum$|^due$| (at|on)$/i.test(words);
}

/** Where a column reads two ways with different values, the rest of the file must settle it. */
function choose(
  { name, cells }: Column,
  readings: readonly Reading[],
  shown: ReadonlySet<string>,
  grid: Grid,
): Reading["values"] | undefined {
  const [first, second] = readings;
  if (!first || !second) return first?.values;
  const index = first.values.findIndex((value, index) => value !== second.values[index]);
  if (index < 0) return first.values;
  const ways = new Set(readings.flatMap(({ way = "" }) => (shown.has(way) ? way : [])));
  const cell = cells[index] ?? "";
  // Where commas separate cells, a point is the decimal mark.
  if (ways.size === 0 && first.option === "decimal" && grid.delimiter === "," && cell.includes(".")) ways.add(".");
  const chosen = ways.size === 1 ? readings.find(({ way }) => way !== undefined && ways.has(way)) : undefined;
  if (chosen) return chosen.values;
  const meanings = `${first.values[index]} or ${second.values[index]}`;
  const fix = `Give "${first.option}" as "${first.way}" or "${second.way}", or declare the column as text.`;
  throw ambiguous(`row ${grid.numbers[index]} has ${cell} under ${name}, which could be ${meanings}. ${fix}`);
}
