// A question in a few words. The console bundles this file for the browser, so it imports nothing of Node's.
import type { Question } from "../kernel/run.js";
import { asText, isObject, type JsonObject } from "../plumbing/json.js";
import { words } from "../plumbing/text.js";
import { doubtOf } from "./doubt.js";

/** The call that a gate or an unknown outcome is about. */
export function callOf({ kind, question }: Question): { name: string; args: JsonObject } | undefined {
  if (kind === "ask" || !isObject(question)) return undefined;
  return { name: asText(question.function ?? null), args: isObject(question.args) ? question.args : {} };
}

/** The call that a gate asks about. */
export function gatedCall(question: Question): ReturnType<typeof callOf> {
  return question.kind === "gate" ? callOf(question) : undefined;
}

export function titleOf(question: Question): string {
  const call = callOf(question);
  if (!call) return asText(question.question);
  const { name } = call;
  if (question.kind === "gate") return words(name);
  const titles = { lost: `Did ${name} take effect?`, made: `Call ${name} again?`, other: `Make this call to ${name}?` };
  return titles[doubtOf(question)];
}
