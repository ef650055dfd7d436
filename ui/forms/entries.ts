// The controls that hold one value each. Whatever its type, what a control holds is text.

import { parseExactJson } from "../../src/plumbing/exact-json.js";
import { isList, isObject, type Json, type JsonObject } from "../../src/plumbing/json.js";
import { decimalOf, shifted, withDecimals } from "../../src/plumbing/numbers.js";
import { sameData } from "../../src/plumbing/same-data.js";
import { amountOf, type Money } from "../../src/schema/money.js";
import { localMinute } from "../format.js";
import { faultInNumbers, isExact, readDecimal } from "./numbers.js";
import { scalarText } from "./wording.js";

export type EntryKind = "text" | "number" | "choice" | "date" | "datetime-local" | "json";

export interface Choice {
  readonly value: Json;
  readonly label: string;
}

export interface Entry {
  readonly kind: EntryKind;
  readonly schema: JsonObject;
  readonly money: Money | undefined;
  /** Its value is text that holds a number. */
  readonly quoted: boolean;
}

export type Reading = { readonly value?: Json | undefined; readonly fault?: string | undefined };

/** What a date control holds while only a part of it is filled in. */
export const INCOMPLETE = "incomplete";

export function typesOf({ type }: JsonObject): readonly Json[] {
  return type === undefined ? [] : isList(type) ? type : [type];
}

/** What is there decides, so that a value is always shown as it is. */
export function typeOf(schema: JsonObject, value: Json | undefined): Json | undefined {
  if (value !== undefined && value !== null) return isList(value) ? "array" : typeof value;
  const [only, ...others] = typesOf(schema).filter((type) => type !== "null");
  if (only === undefined) return isObject(schema.properties) ? "object" : undefined;
  return others.length > 0 ? undefined : only === "integer" ? "number" : only;
}

export function choicesOf(schema: JsonObject, value?: Json): Choice[] {
  const branches = schema.oneOf ?? schema.anyOf;
  const named = isList(branches)
    ? branches.flatMap((branch) => (isObject(branch) && branch.type !== "null" ? [branch] : []))
    : [];
  if (named.length > 0 && named.every((branch) => branch.const !== undefined))
    return named.map(({ const: value = null, title }) => ({ value, label: scalarText(title ?? value) }));
  const constant = schema.const === undefined ? undefined : [schema.const];
  const values = isList(schema.enum)
    ? schema.enum
    : (constant ?? (typeOf(schema, value) === "boolean" ? [true, false] : []));
  return values.map((value) => ({ value, label: scalarText(value) }));
}

const DATE = /^\d{4}-\d\d-\d\d$/;
const INSTANT = /^\d{4}-\d\d-\d\dT.*(Z|[-+]\d\d:\d\d)$/;

export function entryOf(schema: JsonObject, value: Json | undefined, given: Money | undefined): Entry {
  const type = typeOf(schema, value);
  const blank = value === undefined || value === null;
  const choices = choicesOf(schema, value);
  const money = (type === "number" || type === "string") && (blank || decimalOf(value)) ? given : undefined;
  const entry = (kind: EntryKind): Entry => ({ kind, schema, money, quoted: type === "string" });
  if (choices.length > 0 && (blank || choices.some((choice) => sameData(choice.value, value)))) return entry("choice");
  if (money || type === "number") return entry("number");
  if (type !== "string") return entry("json");
  if (schema.format === "date" && (blank || DATE.test(String(value)))) return entry("date");
  const instant = blank || (INSTANT.test(String(value)) && !Number.isNaN(Date.parse(String(value))));
  return entry(schema.format === "date-time" && instant ? "datetime-local" : "text");
}

export function textOf({ kind, money }: Entry, value: Json | undefined): string {
  if (value === undefined || value === null) return "";
  if (kind === "choice") return JSON.stringify(value);
  if (kind === "json") return JSON.stringify(value, null, 2);
  if (kind === "datetime-local") return localMinute(new Date(String(value)));
  const decimal = kind === "number" && (money ? amountOf(value, money) : decimalOf(value));
  return decimal ? withDecimals(decimal, money?.decimals) : String(value);
}

/** The value of text that is not blank. */
export function read(entry: Entry, text: string, initial: string): Reading {
  const { kind } = entry;
  if (kind === "text") return { value: text };
  if (kind === "number") return readNumber(entry, text);
  if (kind === "date" || kind === "datetime-local") {
    const time = new Date(text);
    if (text === INCOMPLETE || Number.isNaN(time.getTime())) return { fault: "Fill in the whole date." };
    return { value: kind === "date" ? text : time.toISOString().replace(".000Z", "Z") };
  }
  const fault = kind === "json" && faultInNumbers(text, initial);
  if (fault) return { fault };
  try {
    return { value: parseExactJson(text) };
  } catch {
    return { fault: 'Write this as JSON: text in "quotes", a number, [a, list] or {"name": value}.' };
  }
}

function readNumber({ schema, money, quoted }: Entry, text: string): Reading {
  const typed = readDecimal(text);
  if ("fault" in typed) return typed;
  const stored = shifted(typed.decimal, money?.scale ?? 0);
  const types = typesOf(schema);
  if (money && shifted(typed.decimal, money.decimals).includes("."))
    return { fault: `${money.currency} has ${money.decimals === 0 ? "no" : `only ${money.decimals}`} decimals.` };
  if (stored.includes(".") && types.includes("integer") && !types.includes("number"))
    return { fault: "This must be a whole number." };
  if (quoted) return { value: money?.scale === 0 ? withFraction(stored, money.decimals) : stored };
  return isExact(stored) ? { value: Number(stored) } : { fault: "This has too many digits." };
}

function withFraction(decimal: string, digits: number): string {
  const [whole = "", fraction = ""] = decimal.split(".");
  return digits === 0 ? whole : `${whole}.${fraction.padEnd(digits, "0")}`;
}
