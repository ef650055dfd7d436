// What a schema says, in words for someone who has never seen one.
import { Validator } from "@cfworker/json-schema";
import { asText, isList, type Json, type JsonObject, own } from "../../src/plumbing/json.js";
import { decimalOf, numberText } from "../../src/plumbing/numbers.js";
import { safe, words } from "../../src/plumbing/text.js";
import { type Money, moneyText } from "../../src/schema/money.js";
import { count } from "../format.js";

/** Money is shown in whole units, so a name such as `total_cents` would mislead. */
export function labelOf(name: string, { title }: JsonObject, money?: Money): string {
  const label = typeof title === "string" ? title : words(name);
  return safe(money ? label.replace(/( in)? ?\b(cents?|pence|minor( units)?)$/i, "") || "Amount" : label);
}

/** A value that is no list or map. */
export function scalarText(value: Json | undefined, money?: Money): string {
  const amount = money && moneyText(value, money);
  if (amount !== undefined) return amount;
  if (value === undefined || value === null) return "Nothing";
  if (typeof value === "boolean") return value ? "Yes" : "No";
  const decimal = typeof value === "number" ? decimalOf(value) : undefined;
  // Four digits are as often a year.
  if (decimal !== undefined) return /^\d{4}$/.test(decimal) ? decimal : numberText(decimal);
  const text = asText(value);
  return safe(text === "" || (text !== text.trim() && text.length < 80) ? JSON.stringify(text) : text);
}

const FORMATS: Readonly<Record<string, string>> = {
  email: "an e-mail address, such as name@example.com",
  uri: "a web address, such as https://example.com",
  url: "a web address, such as https://example.com",
  date: "a date, such as 2030-12-31",
  "date-time": "a date and a time, such as 2030-12-31T17:00:00Z",
  time: "a time with its zone, such as 17:00:00Z",
  uuid: "an id of 32 letters and digits in five groups",
};

type Rule = (limit: Json, number: string, schema: JsonObject) => string;

/** What each keyword wants. The first that a value breaks is the one that is told. */
const RULES: Readonly<Record<string, Rule>> = {
  format: (format) => own(FORMATS, String(format)) ?? `in the form “${format}”`,
  minimum: (_, number) => `at least ${number}`,
  exclusiveMinimum: (_, number) => `more than ${number}`,
  maximum: (_, number) => `at most ${number}`,
  exclusiveMaximum: (_, number) => `less than ${number}`,
  multipleOf: (_, number) => `a multiple of ${number}`,
  minLength: (limit) => `at least ${count(Number(limit), "character")} long`,
  maxLength: (limit) => `at most ${count(Number(limit), "character")} long`,
  pattern: (pattern, _, { examples }) =>
    isList(examples) && examples[0] ? `written like ${asText(examples[0])}` : `in the form ${pattern}`,
  minItems: (limit) => `a list of at least ${limit}`,
  maxItems: (limit) => `a list of at most ${limit}`,
  uniqueItems: () => "a list with nothing in it twice",
};

/** Leaves out the bounds that a library gives every whole number, and the pattern that it gives a format. */
function rulesOf(schema: JsonObject, money: Money | undefined): [keyword: string, limit: Json, wanted: string][] {
  return Object.entries(RULES).flatMap(([keyword, rule]) => {
    const limit = schema[keyword];
    if (limit === undefined || limit === false || Math.abs(Number(limit)) === Number.MAX_SAFE_INTEGER) return [];
    if (limit === true && keyword !== "uniqueItems") return [];
    if (keyword === "pattern" && own(FORMATS, String(schema.format))) return [];
    return [[keyword, limit, rule(limit, scalarText(limit, money), schema)]];
  });
}

/** What a field takes, to be read before it is filled in. */
export function hintOf(schema: JsonObject, money: Money | undefined): string | undefined {
  const told = rulesOf(schema, money).filter(
    ([keyword, limit]) =>
      keyword !== "format" && keyword !== "uniqueItems" && !(keyword === "minLength" && limit === 1),
  );
  const text = told.map(([, , wanted]) => wanted).join(", and ");
  return text === "" ? undefined : `${text.charAt(0).toUpperCase()}${text.slice(1)}.`;
}

/** Judged by the validator that the server has. What else a schema asks, the server says when it is sent. */
export function faultOf(value: Json, schema: JsonObject, money: Money | undefined): string | undefined {
  const broken = rulesOf(schema, money).find(([keyword, limit]) => {
    try {
      return !new Validator({ [keyword]: limit }, "2020-12").validate(value).valid;
    } catch {
      // Such as a pattern in another language's syntax.
      return false;
    }
  });
  return broken && `This must be ${broken[2]}.`;
}
