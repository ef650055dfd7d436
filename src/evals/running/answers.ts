import { placeOf } from "../../kernel/journal/paths.js";
import type { Question } from "../../kernel/run.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { clip, type Json, sameJson, toJson } from "../../plumbing/json.js";
import { cached } from "../../plumbing/maps.js";
import { gatedCall } from "../../questions/summary.js";
import { ScriptedEntries } from "../../testing/placement.js";
import type { ScriptedAnswer } from "../file/eval-file.js";
import type { Row } from "./data.js";
import type { Closed } from "./recorded.js";

/** Answers the questions of one run: as a person answered the recorded run, or else as the eval's file says. */
export function answering(scripted: readonly ScriptedAnswer[], row: Row): (question: Question) => Json | "expire" {
  const entries = new ScriptedEntries(scripted);
  const unused = [...(row.recording?.closed ?? [])];
  const given = new Map<string, Json>();
  const answerTo = (question: Question): Json => {
    for (const [index, closed] of unused.entries()) {
      const answer = repeated(closed, question);
      if (answer !== undefined && unused.splice(index, 1)) return answer;
    }
    const entry = entries.take(question.path, () => true);
    if (entry)
      return entry.expire ? "expire" : entry.answer({ row: row.values, question: toJson(question, "question") });
    const asked = clip(JSON.stringify(question.question), 300);
    throw new HoldfastError(
      "not_answered",
      `Nothing answers the question at ${question.path}, ${asked}. Add an entry under "answers".`,
    );
  };
  // One that is left to expire is still open when the next is looked at.
  return (question) => cached(given, question.id, () => answerTo(question));
}

/** A person's answer to a gate holds for the very call that they saw, or made of it. One to an `ask` holds for its step. */
function repeated({ question: before, decision }: Closed, question: Question): Json | undefined {
  const [call, earlier] = [gatedCall(question), gatedCall(before)];
  if (call && decision?.approvedArgs && call.name === earlier?.name && sameJson(call.args, decision.approvedArgs))
    return { action: "approve" };
  const same = call ? sameJson(call, earlier) : !earlier && placeOf(before.path) === placeOf(question.path);
  if (!same) return undefined;
  if (!decision) return "expire";
  const { action, text, value, args } = decision;
  return toJson({ action, text, value, args }, "The answer");
}
