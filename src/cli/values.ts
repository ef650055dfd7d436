import { statSync } from "node:fs";
import { resolve } from "node:path";
import { readText } from "../loader/project/files.js";
import { HoldfastError } from "../plumbing/errors.js";
import { parseJson } from "../plumbing/exact-json.js";
import { describe, isObject, type Json, type JsonObject } from "../plumbing/json.js";
import { formatProblem, isError } from "../plumbing/problem.js";
import { readAll } from "../plumbing/streams.js";
import { decodeText } from "../plumbing/text.js";
import { mayBe, shapeName } from "../workflow/expression/shape.js";

/** A number with this many digits may not survive as a double. The YAML reader says so where it does not. */
const LONG_NUMBER = /(?:^|[:,[])\s*-?\d{16,}\s*(?:$|[,\]}])/;

/** Reads JSON, or else YAML unless `file` is named as JSON. `name` is what an error calls the text. */
export async function parseData(text: string, name: string, file = name): Promise<Json> {
  try {
    if (!LONG_NUMBER.test(text)) return JSON.parse(text);
  } catch {
    // It may be YAML, and if it is not, that parser gives the line and column.
  }
  const { parseYaml } = await import("../workflow/syntax/yaml.js");
  const { data, problems } = parseYaml({
    file,
    shown: name,
    text,
    limit: text.length * 100 + 1000,
    expressions: false,
  });
  const errors = problems.filter(isError);
  if (data !== undefined && errors.length === 0) return data;
  throw new HoldfastError("bad_usage", errors.slice(0, 5).map(formatProblem).join("\n"));
}

/** The most bytes in an argument, and the key of `limits` that says so. */
export type Limit = readonly [name: "value" | "question", bytes: number];

/** The text of an argument: that of the file for `@file`, of stdin for `@-`, and `@text` for `@@text`. */
export async function expand(argument: string, [name, limit]: Limit): Promise<{ text: string; file?: string }> {
  if (!argument.startsWith("@") || argument.startsWith("@@")) return { text: argument.replace(/^@/, "") };
  const file = argument.slice(1);
  const check = (size: number): void => {
    if (size <= limit) return;
    const message = `${argument} is larger than limits.${name} (${limit} bytes). Pass a path instead, or raise the limit.`;
    throw new HoldfastError(`limit_${name}`, message);
  };
  if (file !== "-") check(statSync(file, { throwIfNoEntry: false })?.size ?? 0);
  const text = file === "-" ? await readStdin(check) : readText(resolve(file));
  return { text: text.replace(/\r\n/g, "\n"), file };
}

/** As a stream, since what a parent process gives its child is often a socket, which no path opens. */
async function readStdin(check: (size: number) => void): Promise<string> {
  if (process.stdin.readableEnded) throw new HoldfastError("bad_usage", "Only one value can come from @-.");
  return decodeText(await readAll(process.stdin, check), "Standard input");
}

export async function parseMap(argument: string, flag: string, limit: Limit): Promise<JsonObject> {
  const { text, file } = await expand(argument, limit);
  const value = await parseData(text, file ?? flag);
  if (isObject(value)) return value;
  throw new HoldfastError(
    "bad_usage",
    `${flag} takes a JSON object such as '{"key": 1}', or @file, and this is ${describe(value)}.`,
  );
}

/** Reads what a person typed for an input, as the type that the input declares. */
export async function parseInput(name: string, argument: string, schema: JsonObject, limit: Limit): Promise<Json> {
  const { text, file } = await expand(argument, limit);
  const word = text.trim();
  const choice = Array.isArray(schema.enum) ? schema.enum.find((choice: Json) => String(choice) === word) : undefined;
  if (choice !== undefined) return choice;
  if (!["number", "boolean", "array", "object"].some((type) => mayBe(schema, type))) return text;

  const orText = mayBe(schema, "string");
  const isNumber = orText ? String(Number(word)) === word : /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(word);
  if (mayBe(schema, "number") && isNumber && Math.abs(Number(word)) <= Number.MAX_SAFE_INTEGER) return Number(word);
  if (mayBe(schema, "boolean") && (orText ? /^(true|false)$/ : /^(true|false|yes|no)$/i).test(word))
    return /^[ty]/i.test(word);
  if (word === "null" && (schema.default === null || mayBe(schema, "null"))) return null;
  if (mayBe(schema, "array") || mayBe(schema, "object")) {
    if (file !== undefined && /\.(jsonl|ndjson)$/i.test(file)) {
      return Promise.all(
        text
          .split("\n")
          .flatMap((line, index) => (line.trim() ? parseData(line, `${file}, line ${index + 1}`, file) : [])),
      );
    }
    if (!orText || /\.(json|ya?ml)$/i.test(file ?? "")) return parseData(text, file ?? `-i ${name}`);
    if (/^[[{]/.test(word) && parseJson(word) !== undefined) return parseData(word, `-i ${name}`);
  }
  if (orText) return text;
  const hint = mayBe(schema, "number") ? " Write it as in 41000 or 0.5, with no separators or units." : "";
  throw new HoldfastError(
    "bad_inputs",
    `The input "${name}" must be ${shapeName(schema)}, not ${describe(word)}.${hint}`,
  );
}

export function wholeNumber(text: string | undefined, flag: string): number | undefined {
  if (text === undefined || /^\d{1,15}$/.test(text)) return text === undefined ? undefined : Number(text);
  throw new HoldfastError("bad_usage", `${flag} takes a whole number, not "${text}".`);
}
