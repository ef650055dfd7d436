import type pg from "pg";
import { parseExactJson } from "../../plumbing/exact-json.js";

const TEXT_LIST = 1009;
/** The ids of date[], timestamp[], interval[], numeric[] and bytea[]. */
const LISTS_AS_TEXT = [1182, 1115, 1187, 1231, 1001];

const LIST_OF = { FLOAT4: 1021, FLOAT8: 1022, TIMESTAMPTZ: 1185, JSON: 199, JSONB: 3807 };

/** Values as JSON can hold them without loss. The driver would move dates into this machine's time zone. */
export function typesOf({ types }: typeof pg): pg.CustomTypesConfig {
  const { INT8, NUMERIC, FLOAT4, FLOAT8, DATE, TIMESTAMP, TIMESTAMPTZ, INTERVAL, BYTEA } = types.builtins;
  const { JSON: JSON_TEXT, JSONB } = types.builtins;
  const exact = (text: string): unknown => {
    const digits = text.replace(/(\.\d*?)0+$/, "$1").replace(/^-?[0.]*|\./g, "");
    return Number.isFinite(Number(text)) &&
      (digits.length <= 15 || (Number.isSafeInteger(Number(text)) && !text.includes(".")))
      ? Number(text)
      : text;
  };
  const driverParser: (oid: number) => (text: string) => unknown = types.getTypeParser;
  const finite = (text: string): unknown => (Number.isFinite(Number(text)) ? Number(text) : text);
  // A Date has no room for `infinity`, nor for the microseconds that tell two rows apart.
  const instant = (text: string): unknown => {
    const date = driverParser(TIMESTAMPTZ)(text);
    if (!(date instanceof Date) || Number.isNaN(date.getTime())) return text;
    return date.toISOString().replace("Z", `${/\.\d{3}(\d+)/.exec(text)?.[1] ?? ""}Z`);
  };
  const listOf = (parse: (text: string) => unknown) => {
    const item = (value: unknown): unknown =>
      Array.isArray(value) ? value.map(item) : typeof value === "string" ? parse(value) : value;
    return (text: string): unknown => item(driverParser(TEXT_LIST)(text));
  };
  const parsers = new Map<number, (text: string) => unknown>([
    [INT8, exact],
    [NUMERIC, exact],
    [FLOAT4, finite],
    [FLOAT8, finite],
    [DATE, String],
    [INTERVAL, String],
    [TIMESTAMP, (text) => text.replace(" ", "T")],
    [TIMESTAMPTZ, instant],
    [BYTEA, (text) => Buffer.from(text.slice(2), "hex").toString("base64")],
    [JSON_TEXT, parseExactJson],
    [JSONB, parseExactJson],
    [LIST_OF.FLOAT4, listOf(finite)],
    [LIST_OF.FLOAT8, listOf(finite)],
    [LIST_OF.TIMESTAMPTZ, listOf(instant)],
    [LIST_OF.JSON, listOf(parseExactJson)],
    [LIST_OF.JSONB, listOf(parseExactJson)],
    ...LISTS_AS_TEXT.map((oid) => [oid, driverParser(TEXT_LIST)] as const),
  ]);
  return { getTypeParser: (oid: number) => parsers.get(oid) ?? driverParser(oid) };
}
