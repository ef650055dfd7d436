// A workbook stores a date, a time and a postcode alike as a number. Only the cell's format tells them apart.
import type { DateSystem } from "../cells.js";

/** `digits` is the width that a code is padded to with zeros. */
export type NumberFormat = "number" | "date" | "moment" | "time" | "duration" | { readonly digits: number };

const within = (id: number, ...ranges: [number, number][]): boolean =>
  ranges.some(([first, last]) => id >= first && id <= last);

/** `code` is the format as the workbook spells it. Built-in formats have only their `id`. */
export function numberFormat(id: number, code: string | undefined): NumberFormat {
  if (code === undefined) {
    if (id === 22) return "moment";
    if (id === 46) return "duration";
    if (within(id, [18, 21], [32, 33], [45, 47])) return "time";
    return within(id, [14, 17], [27, 36], [50, 58], [71, 74]) ? "date" : "number";
  }
  if (/^0{2,40}$/.test(code)) return { digits: code.length };
  const unquoted = code.slice(0, 255).replace(/"[^"]*"|[\\_*]./g, "");
  if (/\[(h+|m+|s+)\]/i.test(unquoted)) return "duration";
  const tokens = unquoted.replace(/\[[^\]]*\]|general|am\/pm/gi, "");
  if (tokens.includes("#")) return "number";
  if (/[hs]/i.test(tokens)) return /[dy]/i.test(tokens) ? "moment" : "time";
  return /[dmy]/i.test(tokens) ? "date" : "number";
}

const DAY = 86_400;
/** The last day of the year 9999. */
const LAST_SERIAL = 2_958_465;

/** What a number means under its format: itself, or text in ISO 8601's spelling. */
export function formatted(value: number, format: NumberFormat, system: DateSystem): string | number {
  // A spreadsheet keeps 15 digits. The rest is the noise of binary sums, as in 0.30000000000000004.
  if (format === "number") return Number.isInteger(value) ? value : Number(value.toPrecision(15));
  if (typeof format === "object")
    return Number.isSafeInteger(value) && value >= 0 ? String(value).padStart(format.digits, "0") : value;
  const seconds = Math.round(Math.abs(value) * DAY);
  if (format === "duration" || (format === "time" && value < 1)) {
    const parts = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60, seconds % 60];
    return (value < 0 ? "-" : "") + parts.map((part) => String(part).padStart(2, "0")).join(":");
  }
  if (Math.abs(value) > LAST_SERIAL) return value;
  // Excel believes in 29 February 1900.
  const epoch = system === 1904 ? Date.UTC(1904, 0, 1) : Date.UTC(1899, 11, value >= 0 && value < 60 ? 31 : 30);
  const moment = new Date(epoch + Math.sign(value) * seconds * 1000).toISOString();
  return moment.slice(0, format === "date" ? 10 : 19);
}
