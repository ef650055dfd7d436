import { isObject, type Json, type Trail } from "../../plumbing/json.js";
import { suggest } from "../../plumbing/suggest.js";
import { subschemas } from "../../schema/keywords.js";
import { MONEY, markFault } from "../../schema/money.js";
import type { Reporter } from "./reporter.js";

/** Refuses each `x-money` that could not be read, since its amount would be shown as a bare number. */
export function checkMoney(
  schema: Json | undefined,
  at: Trail,
  reporter: Reporter,
  siblings?: readonly string[],
): void {
  if (!isObject(schema)) return;
  const mark = schema[MONEY];
  const fault = mark === undefined ? undefined : markFault(mark);
  const from = isObject(mark) ? mark.currency_from : undefined;
  if (fault) reporter.error("bad_schema", at, ...fault);
  else if (typeof from === "string" && siblings && !siblings.includes(from))
    reporter.error("bad_schema", at, `"currency_from" names "${from}", which is no property.`, suggest(from, siblings));
  const names = isObject(schema.properties) ? Object.keys(schema.properties) : undefined;
  for (const [[keyword], inner] of subschemas(schema))
    checkMoney(inner, at, reporter, keyword === "properties" ? names : undefined);
}
