import { messageOf } from "../../plumbing/errors.js";
import { parseExactJson } from "../../plumbing/exact-json.js";
import { asText, describe, isList, isObject, type Json, type JsonObject, own } from "../../plumbing/json.js";
import { declaredColumns, type Spelling, typedRows } from "./columns.js";
import { ambiguous, badTable } from "./grid.js";

/** The rows of JSON (a list of objects, or an object that holds one such list) or of JSON Lines. */
export function readRecords(text: string, format: "json" | "jsonl", spelling: Spelling): JsonObject[] {
  const rows = (format === "jsonl" && !/^\s*\[/.test(text) ? fromLines(text) : fromJson(text)).map((row, index) => {
    if (isObject(row)) return row;
    throw badTable(
      `row ${index + 1} is ${describe(typeof row === "string" ? spelling.mask(row) : row)}, not an object.`,
    );
  });
  return spelling.columns && rows.length > 0 ? withColumns(rows, spelling) : rows;
}

function fromJson(text: string): readonly Json[] {
  let value: Json;
  try {
    value = parseExactJson(text.trim() || "[]");
  } catch (error) {
    // Exports often put JSON Lines in a file named .json.
    if (/^\s*\{.*\}\s*\n\s*\{/.test(text)) return fromLines(text);
    throw badTable(`it is not valid JSON: ${messageOf(error)}.`);
  }
  if (!isObject(value)) return isList(value) ? value : [value];
  const lists = Object.entries(value).flatMap(([key, field]) =>
    isList(field) && field.every(isObject) ? [{ key, field }] : [],
  );
  const full = lists.filter(({ field }) => field.length > 0);
  if (full.length > 1)
    throw ambiguous(`its rows could be under ${full.map(({ key }) => `"${key}"`).join(" or ")}. Keep one list.`);
  return (full[0] ?? lists[0])?.field ?? [value];
}

function fromLines(text: string): Json[] {
  return text.split(/\r\n?|\n/).flatMap((line, index) => {
    try {
      return line.trim() === "" ? [] : [parseExactJson(line)];
    } catch (error) {
      throw badTable(`line ${index + 1} is not valid JSON: ${messageOf(error)}.`);
    }
  });
}

/** Declared columns are renamed and converted as they are in a CSV file. JSON has its own types for the rest. */
function withColumns(rows: readonly JsonObject[], spelling: Spelling): JsonObject[] {
  const keys = new Set<string>();
  for (const row of rows) for (const key of Object.keys(row)) keys.add(key);
  const declared = declaredColumns([...keys], spelling.columns);
  const typed = [...declared].filter(([, [, type]]) => type !== "auto");
  const isDone = (value: Json | undefined, type: string): boolean => typeof value === "number" && type === "number";
  const columns = typed.map(([key, [, type]], position) => ({
    name: key,
    position,
    cells: rows.map((row) => (isDone(row[key], type) ? "" : asText(own(row, key) ?? null))),
  }));
  const grid = { delimiter: "", columns, numbers: rows.map((_, index) => index + 1) };
  const converted = typedRows(grid, { ...spelling, columns: Object.fromEntries(typed.map(([, column]) => column)) });
  return rows.map((row, index) =>
    Object.fromEntries(
      Object.entries(row).map(([key, value]) => {
        const [name, type] = declared.get(key) ?? [key, "auto"];
        return [name, type === "auto" || isDone(value, type) ? value : (own(converted[index], name) ?? null)];
      }),
    ),
  );
}
