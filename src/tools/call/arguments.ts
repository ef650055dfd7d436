import { HoldfastError, messageOf } from "../../plumbing/errors.js";
import { copyOf, isObject, type JsonObject, own, put, sameJson, toJson } from "../../plumbing/json.js";
import { editsOf, shownArguments } from "../../questions/answer-form.js";
import type { Validator } from "../../questions/answers.js";
import { issuesText, type Verdict } from "../../schema/schema.js";
import type { Binding } from "./binding.js";

/** The arguments of a call, in the three forms that they take. */
export interface Arguments {
  /** As the step or the model gave them. A schema's transforms apply to these, and so only once. */
  readonly input: JsonObject;
  /** As the schema gave them back. The tool gets these. */
  readonly live: unknown;
  /** `live` as JSON: what is recorded, and what an approver sees. */
  readonly shown: JsonObject;
  /** What was shown at the first gate, if an approver has edited that. */
  readonly requested?: JsonObject | undefined;
}

/** The arguments whose values an approver wrote. */
export function editedKeys(args: Arguments): string[] {
  return args.requested ? Object.keys(editedValues(args) ?? {}) : [];
}

/** Those arguments with their new values. Undefined if there are none. */
export function editedValues({ shown, requested }: Arguments): JsonObject | undefined {
  const edits = requested && editsOf(shown, requested);
  return edits && Object.keys(edits).length > 0 ? edits : undefined;
}

export function validateArguments(
  { name, input: schema }: Binding,
  input: JsonObject,
  limit = Infinity,
): Arguments | Promise<Arguments> {
  const copy = toJson(input, "with", { limit });
  if (!schema) return { input, live: copy, shown: input };
  const conclude = (verdict: Verdict): Arguments => {
    if (verdict.issues) {
      const message = `The arguments do not fit ${name}: ${issuesText(verdict.issues)}.`;
      throw new HoldfastError("bad_arguments", message, { final: true, issues: verdict.issues });
    }
    // A transform may give something that JSON cannot hold, such as a URL or a bigint. It is shown as text.
    const shown = toJson(verdict.value, "with", { convert: String });
    return { input, live: verdict.value, shown: isObject(shown) ? shown : input };
  };
  const verdict = schema.validate(copy);
  return verdict instanceof Promise ? verdict.then(conclude) : conclude(verdict);
}

/**
 * The arguments that an approval lets run: exactly those shown, but for the approver's edits. Validating again brings
 * back values such as Dates; wherever that gives something else than was shown (a random default), what was shown wins.
 */
export async function approvedArguments(
  binding: Binding,
  input: JsonObject,
  shown: JsonObject,
  given: JsonObject = {},
): Promise<Arguments> {
  const edits = editsOf(given, shown);
  const fresh = await validateArguments(binding, { ...input, ...edits });
  const edited = Object.keys(edits).length > 0;
  if (!isObject(fresh.live)) return fresh;
  const live: Record<string, unknown> = {};
  const final: Record<string, JsonObject[string]> = {};
  for (const key of new Set([...Object.keys(shown), ...(edited ? Object.keys(fresh.shown) : [])])) {
    const [before, after] = [own(shown, key), own(fresh.shown, key)];
    // A key that the schema derives from an edited one follows the edit.
    const useFresh =
      Object.hasOwn(edits, key) ||
      sameJson(before, after) ||
      (edited && (await isDerived(binding, input, key, before)));
    const value = useFresh ? after : before;
    if (value === undefined) continue;
    put(live, key, useFresh ? fresh.live[key] : copyOf(value));
    put(final, key, value);
  }
  return { input: fresh.input, live, shown: final };
}

/** Whether the unedited input gives this key the same value each time. If so, only an edit can have changed it. */
async function isDerived(
  binding: Binding,
  input: JsonObject,
  key: string,
  shown: JsonObject[string] | undefined,
): Promise<boolean> {
  return sameJson(own((await validateArguments(binding, input)).shown, key), shown);
}

/** Checks an approver's edits while the question is still open. */
export function editValidator(binding: Binding): Validator {
  return async ({ args = {} }, { question, terms }) => {
    const shown = shownArguments(question);
    const reserved = binding.reserved?.find((key) => Object.hasOwn(args, key));
    if (reserved !== undefined) return { fault: `Only a workflow can set "${reserved}"` };
    try {
      const approved = await approvedArguments(binding, terms.input ?? shown, shown, args);
      const known = (key: string): boolean => Object.hasOwn(binding.input ? approved.shown : shown, key);
      const stray = Object.keys(args).find((key) => !known(key));
      return stray === undefined ? { args: approved.shown } : { fault: `${binding.name} takes no argument "${stray}"` };
    } catch (error) {
      return {
        fault: messageOf(error).replace(/\.$/, ""),
        issues: error instanceof HoldfastError ? error.issues : undefined,
      };
    }
  };
}
