// What the approval of a gated call approves.
import { HoldfastError } from "../workflow/errors.js";
import type { JsonObject } from "../workflow/json.js";
import type { Answer } from "../workflow/policy.js";
import { badAnswer, editsOf } from "./answer-form.js";
import { editableBy, personOf } from "./approvers.js";
import { HIDDEN_LINK } from "./hidden-links.js";
import type { Identity, Question } from "./run.js";
import type { StoredQuestion } from "./store.js";
import { revisionsOf, sameEdits } from "./votes.js";

/**
 * All the edits that an approval stands for: those of the revision that its sender saw, and the sender's own. It throws
 * if the sender may not make theirs, or has not seen what someone else has changed.
 */
export function approvedEdits(
  { question, decisions }: StoredQuestion,
  { args, revision }: Answer,
  identity: Identity,
): JsonObject | undefined {
  const { all, current } = revisionsOf(question, decisions);
  const number = revision ?? all.length - 1;
  const seen = all[number];
  if (!seen) throw badAnswer(`${question.id} has no revision ${revision}. Its newest is ${all.length - 1}.`);
  const own = editsOf(args, seen.args);
  checkEditable(question, Object.keys(args ?? {}), Object.keys(own), identity);
  if (JSON.stringify(own).includes(HIDDEN_LINK))
    throw badAnswer("An argument that holds a callback URL cannot be edited, because the URL's token is hidden.");
  const edits = { ...seen.edits, ...own };
  const unseen = all.slice(number + 1).findLast(({ by }) => personOf(by) !== personOf(identity.by));
  if (unseen && !sameEdits(question, edits, current.edits)) {
    const fix = `Read the question again, and answer its revision ${all.length - 1}.`;
    throw new HoldfastError("question_changed", `${unseen.by} has edited the arguments of ${question.id}. ${fix}`);
  }
  return Object.keys(edits).length > 0 ? edits : undefined;
}

function checkEditable(question: Question, named: string[], changed: string[], identity: Identity): void {
  const fixed = named.find((key) => question.fixed?.includes(key));
  if (fixed !== undefined) throw badAnswer(`"${fixed}" is fixed by the workflow, and cannot be edited.`);
  const editable = editableBy(question, identity);
  const locked = editable && changed.find((key) => !editable.includes(key));
  if (locked === undefined) return;
  const rest = editable?.length ? `You may edit: ${editable.join(", ")}.` : "Approve the call as it is, or reject it.";
  throw badAnswer(`"${locked}" cannot be edited, because the gate does not list it under "editable". ${rest}`);
}
