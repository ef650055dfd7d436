import type { Question } from "../kernel/run.js";
import { HoldfastError } from "../plumbing/errors.js";
import { isObject, type JsonObject, own, sameJson, toJson } from "../plumbing/json.js";
import { suggest } from "../plumbing/suggest.js";
import { type Answer, answerSchema, needsValue } from "../schema/policy.js";
import { type Issue, issuesText, MOST_ISSUES, standardIssues } from "../schema/schema.js";

export function badAnswer(message: string, issues?: readonly Issue[]): HoldfastError {
  return new HoldfastError("bad_answer", message, { issues: issues?.slice(0, MOST_ISSUES) });
}

/** An answer of at most `limit` bytes, to whatever question. */
export function parseAnswer(given: unknown, limit: number): Answer {
  const json = toJson(given, "The answer");
  if (Buffer.byteLength(JSON.stringify(json)) > limit) {
    throw new HoldfastError(
      "limit_question",
      `The answer is larger than limits.question (${limit} bytes). Send less, or raise the limit.`,
    );
  }
  const { data, error } = answerSchema.safeParse(json, { jitless: true });
  if (data) return data;
  const issues = standardIssues(error.issues);
  throw badAnswer(`An answer is {action, text?, value?, args?}. ${issuesText(issues)}.`);
}

/** An empty reply, to a question that says what that means, as the action that it means. */
export function spelledOut({ blank }: Question, answer: Answer): Answer {
  return blank !== undefined && answer.action === undefined && answer.text?.trim() === ""
    ? { ...answer, action: blank }
    : answer;
}

/** Refuses an answer whose keys are not those that the question takes. */
export function checkForm({ kind, actions, schema, freeText }: Question, { action, text, value, args }: Answer): void {
  if (actions.length === 0) {
    if (action !== undefined)
      throw badAnswer(`This question has no actions. Answer it with ${schema ? "a value" : "text"} alone.`);
    if (schema ? value === undefined : text === undefined)
      throw badAnswer(`This question needs ${schema ? "a value" : "text"}.`);
  } else if (action === undefined) {
    if (!(freeText && text?.trim())) throw badAnswer(`The answer needs an action. Choose from: ${actions.join(", ")}.`);
  } else if (!actions.includes(action)) {
    throw badAnswer(`"${action}" is not an action of this question. ${suggest(action, actions)}`);
  }
  if (args !== undefined && !(kind === "gate" && action === "approve"))
    throw badAnswer('"args" goes only with the approval of a gated call.');
  if (value !== undefined && !(kind === "ask" ? schema : action === "done")) {
    throw badAnswer('"value" goes only with an ask that has a schema, or with "done" for an unknown outcome.');
  }
  if (value === undefined && action === "done" && kind === "unknown-outcome" && schema)
    throw badAnswer(
      '"done" needs a value here, because the workflow reads the result of this call. Give the result that the call had, or null.',
    );
  if (value === undefined && needsValue({ kind, actions, schema }, action))
    throw badAnswer(`"${action}" needs a value that fits the question's schema.`);
}

export function shownArguments({ question }: Question): JsonObject {
  return isObject(question) && isObject(question.args) ? question.args : {};
}

/** The keys of an answer's `args` that differ from what was shown. */
export function editsOf(args: JsonObject | undefined, shown: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(args ?? {}).filter(([key, value]) => !sameJson(value, own(shown, key))));
}
