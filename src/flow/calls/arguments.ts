// The arguments and options of a flow's calls.
import type * as z from "zod";
import { digestOf } from "../../kernel/journal/digest.js";
import { positiveDurationSchema } from "../../plumbing/duration.js";
import { isObject, type Json, type JsonObject, toJson, withSortedKeys } from "../../plumbing/json.js";
import type { Problem } from "../../plumbing/problem.js";
import type { Limits } from "../../schema/limits.js";
import { Reporter } from "../../workflow/check/reporter.js";
import { stepKeys } from "../../workflow/syntax/definition.js";
import { dataDocument } from "../../workflow/syntax/document.js";

/** The options of every call that does work. */
export const workKeys = {
  retry: stepKeys.retry,
  timeout: positiveDurationSchema.optional(),
  idempotent: stepKeys.idempotent,
};

const OPTIONS = dataDocument("options", null);

/** Runs a check of options, and throws what it reports. */
export function checked<Result>(check: (reporter: Reporter) => Result | undefined): Result {
  const reporter = new Reporter(OPTIONS, []);
  const result = check(reporter);
  if (result === undefined || reporter.problems.length > 0) throw new Error(problemsText(reporter.problems));
  return result;
}

export function parseOptions<Options>(schema: z.ZodType<Options>, options: unknown): Options {
  if (!isObject(options)) throw new Error("Its options must be an object.");
  return schema.safeParse(options).data ?? checked((reporter) => reporter.parse(schema, options));
}

/** The checker's findings, without the places that a file would give them. */
export function problemsText(problems: readonly Problem[]): string {
  return problems.map(({ message, hint }) => `${message.replace(/ \(at \S+\)$/, "")} ${hint}`).join(" ");
}

/** A copy of a call's arguments, taken before the code can change them. */
export function argumentsOf(given: unknown, name: string, { value: limit }: Limits): JsonObject {
  const copy = toJson(given ?? {}, name, { limit });
  if (!isObject(copy)) throw new Error(`Its ${name} must be an object.`);
  return copy;
}

/** The same for values that differ only in the order of their keys. */
export function digestOfArguments(...values: Json[]): string {
  return digestOf(values.map(withSortedKeys));
}
