// Numbers as text that reads the same in every country. The console bundles this file, so it imports nothing of Node's.
import type { Json } from "./json.js";

/** A mark before exactly three digits separates thousands in some countries, and a fraction in others. */
export const AMBIGUOUS = /^[-+]?[1-9]\d{0,2}[.,]\d{3}$/;

const DECIMAL = /^(-?)(\d+)(?:\.(\d+))?$/;

/** The digits of a number, or of text that is one. Undefined for any other value, and for one that needs an exponent. */
export function decimalOf(value: Json | undefined): string | undefined {
  const text = typeof value === "number" || typeof value === "string" ? String(value) : "";
  return DECIMAL.test(text) ? text : undefined;
}

/** Moves the point to the right. No arithmetic is done, so 19.99 gives exactly 1999. */
export function shifted(decimal: string, places: number): string {
  const [, sign = "", whole = "", fraction = ""] = DECIMAL.exec(decimal) ?? [];
  const zeros = "0".repeat(Math.abs(places));
  const digits = zeros + whole + fraction + zeros;
  const point = zeros.length + whole.length + places;
  const after = digits.slice(point).replace(/0+$/, "");
  return sign + digits.slice(0, point).replace(/^0+/, "").padStart(1, "0") + (after && `.${after}`);
}

/** With at least this many decimals, and one more where that tells a fraction from thousands. */
export function withDecimals(decimal: string, decimals = 0): string {
  const [whole = "", fraction = ""] = decimal.split(".");
  const padded = fraction.padEnd(decimals, "0");
  const text = whole + (padded && `.${padded}`);
  return AMBIGUOUS.test(text) ? `${text}0` : text;
}

/** The same, with spaces between its thousands. */
export function numberText(decimal: string, decimals = 0): string {
  return withDecimals(decimal, decimals).replace(/\d+/, (whole) => {
    const first = whole.length % 3 || 3;
    return whole.slice(0, first) + whole.slice(first).replace(/\d{3}/g, " $&");
  });
}
