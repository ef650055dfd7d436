// How the approvals of a question add up. Nothing here reads or writes the store.

import type { Decision, Question } from "../kernel/run.js";
import { isObject, type JsonObject, sameJson } from "../plumbing/json.js";
import { editsOf, shownArguments } from "./answer-form.js";
import { personOf } from "./approvers.js";

/** A gated call's arguments as they were asked about, or as an approver's edit left them. */
export interface Revision {
  readonly args: JsonObject;
  /** All the edits that lead to them from the arguments of the question. */
  readonly edits: JsonObject;
  /** Who made the last of those edits. */
  readonly by: string | null;
}

export function hasQuorum({ quorum = 1 }: Question): boolean {
  return quorum > 1;
}

/** A rejection does not lapse: acting on one late does no harm. */
export function hasLapsed({ action, validUntil }: Decision, now: number): boolean {
  return validUntil !== undefined && action !== "reject" && Date.parse(validUntil) <= now;
}

/** Whether two sets of edits make the same call. */
export function sameEdits(question: Question, a: JsonObject | undefined, b: JsonObject | undefined): boolean {
  const shown = shownArguments(question);
  return sameJson(editsOf(a, shown), editsOf(b, shown));
}

/** Every revision so far. Its place in the list is its number, and `current` is the last. */
export function revisionsOf(question: Question, votes: readonly Decision[]): { all: Revision[]; current: Revision } {
  const shown = shownArguments(question);
  let current: Revision = { args: shown, edits: {}, by: null };
  const all = [current];
  for (const { args: edits = {}, approvedArgs, by } of votes) {
    if (sameEdits(question, edits, current.edits)) continue;
    current = { args: approvedArgs ?? { ...shown, ...edits }, edits, by };
    all.push(current);
  }
  return { all, current };
}

/** The votes that count: each person's latest, if it is still good and approves the same thing as the newest vote. */
export function countedVotes(question: Question, votes: readonly Decision[], now: number): Decision[] {
  const newest = votes.at(-1);
  const latest = new Map(votes.map((vote) => [personOf(vote.by), vote]));
  return [...latest.values()].filter(
    (vote) =>
      !hasLapsed(vote, now) && sameEdits(question, vote.args, newest?.args) && sameJson(vote.value, newest?.value),
  );
}

/** A question with the arguments that its approvals have left it. */
export function withEdits(question: Question, decisions: readonly Decision[]): Question {
  const { question: call } = question;
  const approvals = decisions.filter(({ action }) => action === "approve");
  const { all, current } = revisionsOf(question, approvals);
  if (all.length === 1 || !isObject(call)) return question;
  return { ...question, question: { ...call, args: current.args }, requestedArgs: requestedArguments(question) };
}

/** An open question as people are to see it: with the arguments that an approval would let run, and its count. */
export function withVotes(question: Question, votes: readonly Decision[], now: number): Question {
  const { quorum = 1 } = question;
  if (quorum === 1) return question;
  const { all } = revisionsOf(question, votes);
  const approvedBy = countedVotes(question, votes, now).flatMap(({ by }) => by ?? []);
  return {
    ...withEdits(question, votes),
    ...(question.kind === "gate" && { revision: all.length - 1 }),
    approvedBy,
    approvalsDue: quorum - approvedBy.length,
  };
}

/** The arguments that the step or the model asked for, before any edit at any gate. */
export function requestedArguments(question: Question): JsonObject {
  return question.requestedArgs ?? shownArguments(question);
}
