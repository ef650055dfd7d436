import { type Clock, isoTime } from "../kernel/clock.js";
import type { Decide, QuestionState } from "../kernel/commits.js";
import type { Decision, Identity, Question } from "../kernel/run.js";
import type { Store, StoredQuestion } from "../kernel/store.js";
import { HoldfastError } from "../plumbing/errors.js";
import { type JsonObject, sameJson } from "../plumbing/json.js";
import type { Answer } from "../schema/policy.js";
import { type Issue, issuesText, jsonIssues } from "../schema/schema.js";
import { badAnswer, checkForm, spelledOut } from "./answer-form.js";
import { mayAnswer, notApprover, personOf, startersOf } from "./approvers.js";
import { approvedEdits } from "./edits.js";
import { countedVotes, hasLapsed, hasQuorum, requestedArguments, sameEdits, withVotes } from "./votes.js";

/** Says what is wrong with an answer's `value` or `args`, if anything. For sound edits, it gives all that the call gets. */
export type Validator = (
  answer: Answer,
  question: StoredQuestion,
  context: AnswerContext,
) => Promise<{
  readonly fault?: string | undefined;
  readonly issues?: readonly Issue[] | undefined;
  readonly args?: JsonObject;
}>;

/** A program's validators, by the name that a question's context gives. */
export type Validators = ReadonlyMap<string, Validator>;

/** What it takes to judge an answer and hand it in. */
export interface AnswerContext {
  readonly store: Store;
  readonly clock: Clock;
  /** The most bytes in an answer. */
  readonly limit: number;
  validatorsOf(run: string): Promise<Validators | undefined>;
  /** Takes the place of the store's, for an answer. */
  readonly decide?: ((run: string, decision: Decide) => Promise<boolean>) | undefined;
}

/** An answer, and where it came from. */
export interface Submission extends Identity {
  readonly answer: Answer;
  /** When it was given, if that was before now. */
  readonly at?: number | undefined;
  /** When its sender wants it to lapse. */
  readonly validUntil?: number | undefined;
  /** The id of the kept signal that it uses up. */
  readonly signal?: string | undefined;
}

/** Puts a valid answer in its run's inbox, or says why not. The first to get there wins. Gives the question. */
export async function acceptAnswer(context: AnswerContext, id: string, submission: Submission): Promise<Question> {
  for (;;) {
    const stored = await findQuestion(context.store, id);
    const { question } = stored;
    const decision = await judge(context, stored, submission);
    if (await (context.decide?.(question.run, decision) ?? context.store.decide(decision))) return question;
  }
}

export async function findQuestion(store: Store, id: string): Promise<StoredQuestion> {
  const stored = await store.question(id);
  if (stored) return stored;
  throw new HoldfastError("unknown_question", `There is no question "${id}" in ${store.location}.`);
}

export interface QuestionStatus extends Question {
  readonly state: QuestionState;
  /** Every accepted answer, in order. That includes approvals that were corrected, or that no longer count. */
  readonly decisions: readonly Decision[];
}

export async function questionStatus(store: Store, id: string, now: number): Promise<QuestionStatus> {
  return statusOf(await findQuestion(store, id), now);
}

export function statusOf(stored: StoredQuestion, now: number): QuestionStatus {
  const state = stored.state === "open" && !isOpen(stored, now) ? "expired" : stored.state;
  const { question, decisions } = stored;
  return { ...(state === "open" ? withVotes(question, decisions, now) : question), state, decisions };
}

/** The change that an answer would make to a question. It throws the refusal, if there is one, and writes nothing. */
export async function judge(context: AnswerContext, stored: StoredQuestion, submission: Submission): Promise<Decide> {
  const { question, decisions } = stored;
  const { id, path, answerTtl = Infinity } = question;
  const { by, signal } = submission;
  const { revision, ...sent } = spelledOut(question, submission.answer);
  checkOpen(stored, context.clock.now());
  if (question.approvers || hasQuorum(question)) await checkAuthority(question, submission, context.store);
  checkForm(question, sent);
  const passesGate = question.kind === "gate" && sent.action === "approve";
  const { args: _own, ...rest } = sent;
  const args = passesGate ? approvedEdits(stored, { ...sent, revision }, submission) : undefined;
  const answer = { ...rest, ...(args && { args }) };
  const approvedArgs = answer.value !== undefined || args ? await checkData(stored, answer, context) : undefined;
  // Loading user code to validate with takes time, and the deadline may have passed in it.
  const now = context.clock.now();
  checkOpen(stored, now);

  const at = submission.at ?? now;
  const until = Math.min(at + answerTtl, submission.validUntil ?? Infinity);
  const given: Decision = {
    ...answer,
    ...(approvedArgs && { requestedArgs: requestedArguments(question), approvedArgs }),
    by: by ?? null,
    at: isoTime(at),
    ...(until < Infinity && { validUntil: isoTime(until) }),
    ...(signal !== undefined && { signal }),
  };
  if (hasLapsed(given, now))
    throw new HoldfastError("answer_lapsed", `The answer was good only until ${given.validUntil}. Answer again.`);
  const decision = counted(stored, given, now);
  const decides = decision.approvalsDue === undefined;
  const message = { type: decides ? "question.answered" : "question.voted", path, id, decision } as const;
  return { id, seen: decisions.length, state: decides ? "answered" : "open", decision, message, signal };
}

/** A question past its deadline is closed, whether or not any process has yet seen to it. */
export function isOpen({ question: { expiresAt }, state }: StoredQuestion, now: number): boolean {
  return state === "open" && (expiresAt === null || now < Date.parse(expiresAt));
}

function checkOpen(stored: StoredQuestion, now: number): void {
  if (isOpen(stored, now)) return;
  const { id, expiresAt } = stored.question;
  const winner = stored.decisions.at(-1);
  if (stored.state === "answered" && winner) {
    const what = winner.action === undefined ? "" : ` "${winner.action}"`;
    throw new HoldfastError(
      "already_answered",
      `${id} was already answered${what} by ${winner.by ?? "someone unnamed"} at ${winner.at}.`,
    );
  }
  if (stored.state === "withdrawn") {
    throw new HoldfastError(
      "question_withdrawn",
      `${id} was withdrawn: its run no longer waits for it. List the open questions again.`,
    );
  }
  throw new HoldfastError("question_expired", `${id} expired at ${expiresAt}, so it takes no answer.`);
}

async function checkAuthority(question: Question, identity: Identity, store: Store): Promise<void> {
  if (!(await mayAnswer(question, identity, () => startersOf(store, question.run))))
    throw notApprover(question, identity);
  if (hasQuorum(question) && !identity.by?.trim()) {
    throw new HoldfastError(
      "not_approver",
      `${question.id} needs ${question.quorum} different people, so say who answers.`,
    );
  }
}

/** For an edited call, it gives all of the arguments that would run. */
async function checkData(
  stored: StoredQuestion,
  answer: Answer,
  context: AnswerContext,
): Promise<JsonObject | undefined> {
  const { question, terms } = stored;
  if (terms.validator !== undefined) {
    const validator = (await context.validatorsOf(question.run))?.get(terms.validator);
    if (!validator) throw badAnswer("The code that checks this answer has gone.");
    const { fault, issues, args } = await validator(answer, stored, context);
    if (fault) throw badAnswer(`${fault}.`, issues);
    return args;
  }
  const issues = question.schema && answer.value !== undefined ? jsonIssues(question.schema, answer.value) : [];
  if (issues.length > 0) throw badAnswer(`${issuesText(issues, "value")}.`, issues);
  return undefined;
}

/** An answer, with where it leaves the question's quorum. A quorum that is met lapses with the first of its votes. */
function counted({ question, decisions }: StoredQuestion, given: Decision, now: number): Decision {
  const { id, kind, quorum = 1 } = question;
  if (given.action !== (kind === "unknown-outcome" ? "retry" : "approve") || quorum === 1) return given;
  const earlier = countedVotes(question, decisions, now).find(({ by }) => personOf(by) === personOf(given.by));
  if (earlier && sameEdits(question, earlier.args, given.args) && sameJson(earlier.value, given.value)) {
    throw new HoldfastError(
      "already_answered",
      `${given.by} has already approved ${id}. It needs ${quorum} different people.`,
    );
  }
  const votes = countedVotes(question, [...decisions, given], now);
  if (votes.length < quorum) return { ...given, approvalsDue: quorum - votes.length };
  const [validUntil] = votes.flatMap((vote) => vote.validUntil ?? []).sort();
  return { ...given, approvedBy: votes.flatMap(({ by }) => by ?? []), ...(validUntil && { validUntil }) };
}
