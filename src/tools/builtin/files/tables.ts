import Papa from "papaparse";
import * as z from "zod";
import { asText, type Json, type JsonObject, own } from "../../../plumbing/json.js";
import { refused } from "../../refused.js";
import { guarded } from "../../table/cells.js";
import { delimiterArgument, formatOf, formatSchema, readRows, refuseUnused, tableKeys } from "../../table/read.js";
import { builtin, limitOf, listed } from "../builtin.js";
import { pathArgument, rootArgument, workspaceOf } from "./workspace.js";
import { ownFilesGate, write } from "./write.js";

const rowsSchema = z.array(z.record(z.string(), z.unknown()));

export const readTable = builtin({
  name: "read_table",
  description: "Reads a CSV, TSV, Excel (.xlsx), JSON or JSON Lines file as a list of rows, each an object.",
  input: z.strictObject({
    path: pathArgument,
    ...tableKeys,
    offset: z.int().positive().optional().describe("The first row to give, from 1."),
    limit: z.int().positive().optional().describe("The most rows to give."),
    root: rootArgument,
  }),
  reserved: ["root"],
  output: rowsSchema,
  idempotent: true,
  async run(args, call) {
    const bytes = await workspaceOf(call, args.root).bytes(args.path, call.frame.limits.value);
    const rows = await readRows(bytes, args, (quoted) => call.secrets.masker.text(quoted));
    return listed(rows.slice((args.offset ?? 1) - 1), limitOf(args.limit, call), (row) => JSON.stringify(row), call);
  },
});

export const writeTable = builtin({
  name: "write_table",
  description: "Writes rows to a CSV, TSV, JSON or JSON Lines file, replacing it.",
  input: z.strictObject({
    path: pathArgument,
    rows: rowsSchema.describe("The rows, each an object."),
    columns: z.array(z.string()).min(1).optional().describe("The columns, in order. Default: every key of the rows."),
    format: formatSchema.exclude(["xlsx"]).optional().describe("Default: from the file's extension, else csv."),
    delimiter: delimiterArgument.describe("What separates cells. Default: a comma, or a tab for tsv."),
    bom: z.boolean().optional().describe("Begins with a byte-order mark, by which Excel knows UTF-8."),
    root: rootArgument,
  }),
  reserved: ["root"],
  output: z.object({ path: z.string(), rows: z.number() }),
  idempotent: true,
  wait: ownFilesGate,
  run(args, call) {
    const rows = args.rows as JsonObject[];
    const format = formatOf(args);
    if (format === "xlsx")
      throw refused("bad_table", `${args.path} is a workbook, and those are only read. Write CSV.`);
    refuseUnused({ path: args.path, delimiter: args.delimiter }, format);
    const keys = new Set(rows.flatMap(Object.keys));
    const absent = rows.length > 0 ? args.columns?.find((name) => !keys.has(name)) : undefined;
    if (absent !== undefined) throw refused("bad_arguments", `No row has the column "${absent}".`);
    const columns = args.columns ?? [...keys];
    const cells = (row: JsonObject): Json[] => columns.map((name) => own(row, name) ?? null);
    const record = (row: JsonObject): string =>
      JSON.stringify(args.columns ? Object.fromEntries(columns.map((name) => [name, own(row, name) ?? null])) : row);
    let text: string;
    if (format === "jsonl") text = rows.map((row) => `${record(row)}\n`).join("");
    else if (format === "json") text = `[${rows.map((row) => `\n  ${record(row)}`).join(",")}\n]\n`;
    else text = delimited([columns, ...rows.map(cells)], args.delimiter ?? (format === "tsv" ? "\t" : ","));
    return { path: write(args, (args.bom ? "\uFEFF" : "") + text, call).path, rows: rows.length };
  },
});

function delimited(grid: readonly (readonly Json[])[], delimiter: string): string {
  const cells = grid.map((row) => row.map((cell) => (typeof cell === "number" ? cell : guarded(asText(cell)))));
  // A spreadsheet set to another separator would start a new cell, and so perhaps a formula, at any of these.
  const quotes = (cell: unknown): boolean => typeof cell === "string" && /[,;\t|]/.test(cell);
  return grid[0]?.length === 0 ? "" : `${Papa.unparse(cells, { delimiter, newline: "\n", quotes })}\n`;
}
