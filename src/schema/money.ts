// A schema says with `x-money` that a number is an amount. The console bundles this file, so it imports nothing of Node's.
import { isList, isObject, type Json, type JsonObject, own, type Trail } from "../plumbing/json.js";
import { decimalOf, numberText, shifted } from "../plumbing/numbers.js";
import { subschemas } from "./keywords.js";
import { memberSchema, plainSchema } from "./plain.js";

export const MONEY = "x-money";

/** How to read one stored number. */
export interface Money {
  readonly currency: string;
  /** The digits of the currency's minor unit. */
  readonly decimals: number;
  /** The stored number is the amount with its point moved this many places to the right. */
  readonly scale: number;
}

/** ISO 4217's minor units, where they are not 2. `Intl` has other figures, which vary from one browser to the next. */
const CURRENCIES_BY_DECIMALS = {
  0: "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF",
  3: "BHD IQD JOD KWD LYD OMR TND",
  4: "CLF UYW",
};

let currencies: ReadonlyMap<string, number> | undefined;

function decimalsOf(currency: string): number | undefined {
  currencies ??= new Map([
    ...Intl.supportedValuesOf("currency").map((code) => [code, 2] as const),
    ...Object.entries(CURRENCIES_BY_DECIMALS).flatMap(([decimals, codes]) =>
      codes.split(" ").map((code) => [code, Number(decimals)] as const),
    ),
  ]);
  return currencies.get(currency);
}

const CODE = /^[A-Z][A-Z\d]{1,9}$/;

/** `siblings` is the object that the value is in. An unknown currency makes it a plain number, as its unit would be a guess. */
export function moneyOf(schema: JsonObject, siblings: JsonObject): Money | undefined {
  const mark = schema[MONEY];
  if (!isObject(mark) || markFault(mark)) return undefined;
  const named = typeof mark.currency_from === "string" ? own(siblings, mark.currency_from) : mark.currency;
  const currency = typeof named === "string" ? named.toUpperCase() : "";
  const decimals = typeof mark.decimals === "number" ? mark.decimals : decimalsOf(currency);
  if (decimals === undefined || !CODE.test(currency)) return undefined;
  return { currency, decimals, scale: mark.unit === "minor" ? decimals : 0 };
}

/** The amount in whole units, with every digit that it has. Undefined if the value is no number. */
export function amountOf(value: Json | undefined, { scale }: Money): string | undefined {
  const decimal = decimalOf(value);
  return decimal === undefined ? undefined : shifted(decimal, -scale);
}

/** Such as `EUR 41 000.00`, in every locale. */
export function moneyText(value: Json | undefined, money: Money): string | undefined {
  const amount = amountOf(value, money);
  return amount === undefined ? undefined : `${money.currency} ${numberText(amount, money.decimals)}`;
}

export interface Amount {
  readonly trail: Trail;
  readonly text: string;
}

/** Each part of a value that its schema says is money. */
export function amountsIn(value: Json, root: JsonObject | undefined): Amount[] {
  if (!root || !mentionsMoney(root)) return [];
  const within = (part: Json, schema: JsonObject, trail: Trail, siblings: JsonObject): Amount[] => {
    const member = (inner: Json, key: string | number): Amount[] =>
      within(inner, memberSchema(schema, key, root), [...trail, key], isObject(part) ? part : siblings);
    if (isList(part)) return part.flatMap(member);
    if (isObject(part)) return Object.entries(part).flatMap(([key, inner]) => member(inner, key));
    const money = moneyOf(schema, siblings);
    const text = money && moneyText(part, money);
    return text === undefined ? [] : [{ trail, text }];
  };
  return within(value, plainSchema(root, root), [], {});
}

export function mentionsMoney(schema: Json): boolean {
  return isObject(schema) && (MONEY in schema || subschemas(schema).some(([, inner]) => mentionsMoney(inner)));
}

const KEYS = ["currency", "currency_from", "unit", "decimals"];
const EXAMPLE = `Write ${MONEY}: { currency: EUR, unit: minor } for a number of cents, or unit: major for euros.`;

/** What is wrong with the value of an `x-money`, and the fix. */
export function markFault(mark: Json): [fault: string, fix: string] | undefined {
  if (!isObject(mark)) return [`"${MONEY}" must be a map.`, EXAMPLE];
  const { currency, currency_from: from, unit, decimals } = mark;
  const stray = Object.keys(mark).find((key) => !KEYS.includes(key));
  if (stray !== undefined) return [`"${MONEY}" has no key "${stray}".`, `Its keys are ${KEYS.join(", ")}.`];
  if (unit !== "major" && unit !== "minor") return [`"${MONEY}" needs a "unit": major or minor.`, EXAMPLE];
  if (decimals !== undefined && !(Number.isInteger(decimals) && Number(decimals) >= 0 && Number(decimals) <= 18))
    return [`The "decimals" of "${MONEY}" must be a whole number from 0 to 18.`, "Give the digits of the minor unit."];
  if (typeof (currency ?? from) !== "string" || (currency !== undefined && from !== undefined))
    return [
      `"${MONEY}" needs one of "currency" and "currency_from".`,
      "Give a code such as EUR, or the name of the property beside it that holds one.",
    ];
  if (typeof currency === "string" && !(CODE.test(currency) && (decimals ?? decimalsOf(currency)) !== undefined))
    return [`"${currency}" is not an ISO 4217 currency.`, 'Write a code in capitals. Any other needs "decimals".'];
  return undefined;
}
