import type { Usage } from "../src/kernel/run.js";

export { words } from "../src/plumbing/text.js";

const UNITS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["m", 60_000],
  ["s", 1000],
] as const;

/** To two units: `1d 23h`, `4.2s`, `80ms`. */
export function duration(milliseconds: number): string {
  if (milliseconds < 1000) return `${Math.max(0, Math.round(milliseconds))}ms`;
  if (milliseconds < 60_000) return `${(milliseconds / 1000).toFixed(1)}s`;
  const first = UNITS.findIndex(([, size]) => milliseconds >= size);
  return UNITS.slice(first, first + 2)
    .map(([unit, size], index) => [
      Math.floor((milliseconds % (index ? (UNITS[first]?.[1] ?? 0) : Infinity)) / size),
      unit,
    ])
    .flatMap(([count, unit]) => (count ? `${count}${unit}` : []))
    .join(" ");
}

export function ago(time: string, now: number): string {
  const age = now - Date.parse(time);
  return age < 60_000 ? "just now" : `${duration(age).split(" ")[0]} ago`;
}

export function moment(time: string): string {
  return new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
}

/** A time as a `datetime-local` control holds it: to the minute, in the browser's zone. */
export function localMinute(time: Date): string {
  return new Date(time.getTime() - time.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

export function count(number: number, noun: string): string {
  return `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
}

export function tokens(usage: Usage | undefined): string {
  return usage && usage.input + usage.output > 0 ? (usage.input + usage.output).toLocaleString() : "–";
}
