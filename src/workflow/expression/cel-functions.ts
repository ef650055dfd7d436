import type { Environment } from "@marcbachmann/cel-js";
import { isObject, type Json, own, put, sameJson } from "../../plumbing/json.js";
import { formatValue, round, styledText } from "./format.js";

/** What the evaluator lends to its functions. */
export interface Meter {
  /** Charges for a text or a list by its size. */
  weigh<T>(value: T): T;
  /** The value as JSON, charged for by its size. */
  plain(value: unknown): Json;
  numberOf(value: unknown, user: string): number;
}

function truthy(value: unknown): boolean {
  if (Array.isArray(value)) return value.length > 0;
  return isObject(value) ? Object.keys(value).length > 0 : Boolean(value);
}

function get(holder: unknown, key: unknown): unknown {
  if (isObject(holder)) return own(holder, String(key)) ?? null;
  const indexed = Array.isArray(holder) || typeof holder === "string";
  return indexed && /^(number|bigint)$/.test(typeof key) && Number.isInteger(Number(key))
    ? (holder.at(Number(key)) ?? null)
    : null;
}

/** The functions that expressions have beyond standard CEL. docs/reference/expressions.md lists them. */
export function registerFunctions(cel: Environment, { weigh, plain, numberOf }: Meter): void {
  const merge = (maps: unknown[]): Record<string, unknown> => {
    const merged: Record<string, unknown> = {};
    for (const map of maps) {
      if (!isObject(map)) throw new Error("merge() takes a list of maps");
      for (const [key, value] of weigh(Object.entries(map))) put(merged, key, value);
    }
    return merged;
  };
  const contains = (holder: unknown, part: unknown): boolean => {
    const wanted = plain(part);
    if (Array.isArray(holder)) return holder.some((item) => sameJson(plain(item), wanted));
    if (typeof wanted !== "string") return false;
    return typeof holder === "string" ? holder.includes(wanted) : isObject(holder) && Object.hasOwn(holder, wanted);
  };
  const sort = (list: unknown[]): unknown[] =>
    list.every((item) => typeof item === "string")
      ? list.toSorted()
      : list.map((item) => numberOf(item, "sort()")).sort((a, b) => a - b);
  const quotient = (dividend: unknown, divisor: unknown): number => {
    const [a, b] = [numberOf(dividend, "quotient()"), numberOf(divisor, "quotient()")];
    if (b === 0) throw new Error("division by zero");
    return Number.isInteger(a) && Number.isInteger(b) ? Math.trunc(a / b) : a / b;
  };
  const byTime = (sign: 1 | -1) => (pairs: unknown[], since: unknown) => {
    let best: { time: number; value: unknown } | undefined;
    for (const pair of pairs) {
      const time = numberOf(get(pair, 0), "a pair of time and value");
      if (time > numberOf(since, "a time") && (!best || sign * time > sign * best.time))
        best = { time, value: get(pair, 1) };
    }
    return best ? best.value : null;
  };
  const functions: Record<string, (...args: never[]) => unknown> = {
    "text(dyn): string": (value: unknown) => weigh(styledText(plain(value), "compact")),
    "text(dyn, string): string": (value: unknown, style: string) => weigh(styledText(plain(value), style)),
    "format(dyn, string): string": (value: unknown, spec: string) => weigh(formatValue(plain(value), spec)),
    "truthy(dyn): bool": truthy,
    "get(dyn, dyn): dyn": get,
    "contains(dyn, dyn): bool": contains,
    "merge(list): dyn": merge,
    "sort(list): list": sort,
    "slice(list, dyn): list": (list: unknown[], from: unknown) => list.slice(numberOf(from, "slice()")),
    "slice(list, dyn, dyn): list": (list: unknown[], from: unknown, to: unknown) =>
      list.slice(numberOf(from, "slice()"), numberOf(to, "slice()")),
    "latest(list, dyn): dyn": byTime(1),
    "earliest(list, dyn): dyn": byTime(-1),
    "abs(dyn): dyn": (value: unknown) => Math.abs(numberOf(value, "abs()")),
    "floor(dyn): dyn": (value: unknown) => Math.floor(numberOf(value, "floor()")),
    "round(dyn): dyn": (value: unknown) => round(numberOf(value, "round()"), 0),
    "round(dyn, dyn): dyn": (value: unknown, digits: unknown) =>
      round(numberOf(value, "round()"), Math.trunc(numberOf(digits, "round()"))),
    "pow(dyn, dyn): dyn": (base: unknown, power: unknown) => numberOf(base, "pow()") ** numberOf(power, "pow()"),
    "quotient(dyn, dyn): dyn": quotient,
  };
  for (const [signature, run] of Object.entries(functions)) cel.registerFunction(signature, run, { async: false });
}
