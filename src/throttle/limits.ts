import * as z from "zod";
import { parseDuration } from "../plumbing/duration.js";
import { keySchema } from "./key.js";

/** At most `amount` in any `window` milliseconds. */
export interface Rate {
  readonly amount: number;
  readonly window: number;
}

export interface Limits {
  readonly rate?: Rate | undefined;
  readonly tokens?: Rate | undefined;
  readonly concurrency?: number | undefined;
}

const RATE_HELP = "a whole number for each period, such as 5/s, 50/m or 100/10s";

function parseRate(text: string): Rate | undefined {
  const [, digits, period = ""] = /^\s*(\d{1,15})\s*\/\s*(\S+)\s*$/.exec(text) ?? [];
  const window = parseDuration(/^\d/.test(period) ? period : `1${period}`);
  const amount = Number(digits);
  return window && amount > 0 ? { amount, window } : undefined;
}

const rateSchema = () =>
  z.string({ error: `must be ${RATE_HELP}` }).transform((text, context) => {
    const rate = parseRate(text);
    if (!rate) context.addIssue(`must be ${RATE_HELP}, not "${text}"`);
    return rate;
  });

/** One that limits nothing is refused. */
function throttleSchema<Keys extends z.ZodRawShape>(more: Keys) {
  const keys = {
    rate: rateSchema().optional().describe("The most calls in any period of that length, such as 5/s or 100/10m."),
    concurrency: z.int().positive().optional().describe("The most calls at once."),
    ...more,
  };
  const limits = Object.keys(keys).filter((key) => key !== "key");
  return z
    .strictObject(keys)
    .refine(
      (given) => Object.entries(given).some(([key, value]) => key !== "key" && value !== undefined),
      `limits nothing\nGive it ${limits.join(" or ")}.`,
    );
}

export const THROTTLE_HELP = "Limits on its calls, across all processes on the store.";
const KEY_HELP = "The limits apply separately to each value.";
const toolKey = () => keySchema("args", "args.account");

export const toolThrottleSchema = () =>
  throttleSchema({ key: toolKey().optional().describe(`An expression over args and run. ${KEY_HELP}`) });

/** In code, the key may also be a function of the arguments. */
export const codeThrottleSchema = () =>
  throttleSchema({
    key: z.union([toolKey(), z.custom<(args: unknown) => unknown>((key) => typeof key === "function")]).optional(),
  });

export const providerThrottleSchema = () =>
  throttleSchema({
    tokens: rateSchema().optional().describe("The most tokens in any period of that length, such as 400000/m."),
    key: keySchema("model", "model").optional().describe(`An expression over model and run. ${KEY_HELP}`),
  });
