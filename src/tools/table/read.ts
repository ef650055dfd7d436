import { extname } from "node:path";
import * as z from "zod";
import { HoldfastError } from "../../plumbing/errors.js";
import type { JsonObject } from "../../plumbing/json.js";
import { encodingArgument, textOf } from "../documents/text.js";
import { refused } from "../refused.js";
import { COLUMN_TYPES, type ColumnType, typedRows } from "./columns.js";
import { readGrid } from "./delimited.js";
import { badTable, type Mask } from "./grid.js";
import { readRecords } from "./records.js";

export const formatSchema = z.enum(["csv", "tsv", "json", "jsonl", "xlsx"]);
export const delimiterArgument = z
  .string()
  .regex(/^[^"\r\n]$/, "must be one character")
  .optional();

type Format = z.output<typeof formatSchema>;

/** What may be said of a table's file, where the file does not say it. */
export const tableKeys = {
  format: formatSchema.optional().describe("Default: from the file's extension, else csv."),
  sheet: z.string().min(1).optional().describe("The name of a workbook's sheet. Default: detected."),
  columns: z
    .record(z.string(), z.enum(COLUMN_TYPES))
    .optional()
    .describe("Columns that must be there, in any letter case, each with its type."),
  header: z
    .union([z.int().positive(), z.literal(false)])
    .optional()
    .describe("The number of the header's row, or false if there is none. Default: detected."),
  delimiter: delimiterArgument.describe("What separates cells. Default: detected."),
  decimal: z.enum([".", ","]).optional().describe("The decimal mark. Default: detected."),
  dates: z.enum(["dmy", "mdy"]).optional().describe("The order of day and month. Default: detected."),
  date_system: z
    .literal([1900, 1904])
    .optional()
    .describe(
      "The year that a spreadsheet's serial dates count from. Default: 1900. Not for a workbook, which has its own.",
    ),
  total_row: z.enum(["skip", "keep"]).optional().describe("What to do if the last row is labelled as a total."),
  units_row: z.enum(["skip", "keep"]).optional().describe("What to do if the first row gives the columns' units."),
  encoding: encodingArgument,
};

export type TableFile = z.output<z.ZodObject<typeof tableKeys>> & { readonly path: string };

export function formatOf({ path, format }: Pick<TableFile, "path" | "format">): Format {
  const extension = extname(path).slice(1).toLowerCase().replace("ndjson", "jsonl").replace("xlsm", "xlsx");
  if (!format && /^(xlsb?|ods|numbers)$/.test(extension))
    throw badTable(`${path} is a workbook, and the only kind that is read is .xlsx. Save it as that, or as CSV.`);
  return format ?? formatSchema.safeParse(extension).data ?? "csv";
}

/** Refuses options that would do nothing for a file, and names them all. */
export function refuseUnused(file: TableFile, format: Format): void {
  const faults = [...unusedOptions(file, format)].flatMap(([why, keys]) => {
    const given = keys.filter((key) => file[key] !== undefined).map((key) => `"${key}"`);
    return given.length > 0 ? `${file.path} ${why}. Remove ${given.join(" and ")}.` : [];
  });
  if (faults.length > 0) throw badTable(faults.join(" "));
}

/** Each reason why some options do not apply. */
function* unusedOptions({ columns = {}, header }: TableFile, format: Format): Generator<[string, (keyof TableFile)[]]> {
  const declares = (type: ColumnType): boolean => Object.values(columns).includes(type);
  if (format === "xlsx") {
    yield [
      "is a workbook, which has its own cells, encoding and date system",
      ["delimiter", "encoding", "date_system"],
    ];
  } else {
    yield ["is not a workbook, so it has no sheets", ["sheet"]];
    if (!declares("date"))
      yield ['has no column that "columns" declares as date, so no number is read as one', ["date_system"]];
  }
  if (format === "json" || format === "jsonl") {
    yield ["is JSON, whose rows are objects with their own keys", ["header", "delimiter", "total_row", "units_row"]];
    if (!declares("number"))
      yield ['is JSON, whose text stays text unless "columns" declares it as number', ["decimal"]];
    if (!declares("date")) yield ['is JSON, whose text stays text unless "columns" declares it as date', ["dates"]];
  } else if (header === false) yield ["is read with no header, so it has no row of units under one", ["units_row"]];
}

/** A file's rows, each an object. `path` gives the format, and is what an error calls the file. */
export async function readRows(bytes: Uint8Array, file: TableFile, mask: Mask = (text) => text): Promise<JsonObject[]> {
  const format = formatOf(file);
  refuseUnused(file, format);
  const text = format === "xlsx" ? "" : await textOf(bytes, file);
  const options = { ...file, format, mask };
  try {
    if (format === "xlsx") return (await import("./workbook/workbook.js")).readWorkbook(bytes, options);
    if (format === "json" || format === "jsonl") return readRecords(text, format, options);
    return typedRows(readGrid(text, options, mask), options);
  } catch (error) {
    throw error instanceof HoldfastError ? refused(error.code, `In ${file.path}, ${error.message}`) : error;
  }
}
