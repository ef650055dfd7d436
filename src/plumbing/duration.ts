import * as z from "zod";

const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
const WEEK = 7 * DAY;
const LONGEST = 100 * 365 * DAY;

/** Node fires a longer timer at once. */
export const LONGEST_TIMER = 2 ** 31 - 1;

const AMOUNT = String.raw`(\d{1,15}(?:\.\d{1,9})?)`;
const unit = (letter: string): string => `(?:${AMOUNT} ?${letter} ?)?`;
const SHORT = new RegExp(`^${["w", "d", "h", "m", "s", "ms"].map(unit).join("")}$`, "i");
const ISO = new RegExp(`^P${unit("W")}${unit("D")}(?:T${unit("H")}${unit("M")}${unit("S")})?$`, "i");
const UNITS = [WEEK, DAY, HOUR, MINUTE, SECOND, 1];

export const DURATION_HELP = "a duration such as 500ms, 30s, 5m, 2h, 3d or PT1H30M";

/** Milliseconds, or undefined if the text is no duration. Months and years are none: their length varies. */
export function parseDuration(text: string): number | undefined {
  // Elsewhere 6M is six months, and to prune at six minutes in its place would delete nearly everything.
  if (/^[\d. ]+M$/.test(text.trim())) return undefined;
  const amounts = (SHORT.exec(text.trim()) ?? ISO.exec(text.trim()))?.slice(1);
  if (!amounts?.some((amount) => amount !== undefined)) return undefined;
  const total = UNITS.reduce((sum, size, index) => sum + size * Number(amounts[index] ?? 0), 0);
  return total <= LONGEST ? Math.round(total) : undefined;
}

/** Milliseconds since 1970 of an ISO 8601 time. It must name its zone, or it would differ between machines. */
export function parseInstant(text: string): number | undefined {
  const spelled = text.trim().toUpperCase().replace(" ", "T");
  const withSeconds = spelled.replace(/(T\d\d:\d\d)(?=[Z+-])/, "$1:00");
  return z.iso.datetime({ offset: true }).safeParse(withSeconds).success ? Date.parse(withSeconds) : undefined;
}

export function formatDuration(milliseconds: number): string {
  const whole = (size: number, within = Infinity): number => Math.floor((milliseconds % within) / size);
  const pair = (large: string, small: number, letter: string): string => (small ? `${large}${small}${letter}` : large);
  if (milliseconds < SECOND) return `${Math.round(milliseconds)}ms`;
  if (milliseconds < MINUTE) return `${Number((milliseconds / SECOND).toFixed(1))}s`;
  if (milliseconds < HOUR) return pair(`${whole(MINUTE)}m`, whole(SECOND, MINUTE), "s");
  if (milliseconds < DAY) return pair(`${whole(HOUR)}h`, whole(MINUTE, HOUR), "m");
  return pair(`${whole(DAY)}d`, whole(HOUR, DAY), "h");
}

/** A duration as written, parsed to milliseconds. */
export const durationSchema = z.string({ error: `must be ${DURATION_HELP}` }).transform((text, context) => {
  const milliseconds = parseDuration(text);
  if (milliseconds === undefined) context.addIssue(`must be ${DURATION_HELP}, not "${text}"`);
  return milliseconds ?? 0;
});

export const positiveDurationSchema = durationSchema.refine((milliseconds) => milliseconds > 0, "must be above zero");

/** A duration as a workflow writes it: milliseconds, or the text of one that holds an expression. */
export function orExpression(schema: z.ZodType<number, string>): z.ZodType<number | string, string> {
  return z.string({ error: `must be ${DURATION_HELP}` }).transform((text, context) => {
    if (text.includes("${")) return text;
    const { data, error } = schema.safeParse(text);
    if (error?.issues[0]) context.addIssue(error.issues[0].message);
    return data ?? 0;
  });
}
