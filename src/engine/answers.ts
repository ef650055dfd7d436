import { HoldfastError } from "../workflow/errors.js";
import { sameJson } from "../workflow/json.js";
import type { Answer } from "../workflow/policy.js";
import { issuesText, jsonIssues } from "../workflow/schema.js";
import { badAnswer, checkForm, editsOf, shownArguments, spelledOut } from "./answer-form.js";
import { type Clock, isoTime } from "./clock.js";
import type { Program } from "./program.js";
import type { Decision, Identity, Question } from "./run.js";
import type { Decide, QuestionState, Store, StoredQuestion } from "./store.js";

export interface Desk {
  readonly store: Store;
  readonly clock: Clock;
  /** The most bytes in an answer. */
  readonly limit: number;
  programOf(run: string): Promise<Program | undefined>;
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
export async function acceptAnswer(desk: Desk, id: string, submission: Submission): Promise<Question> {
  for (;;) {
    const stored = await findQuestion(desk.store, id);
    const { question } = stored;
    const decision = await judge(desk, stored, submission);
    if (await (desk.decide?.(question.run, decision) ?? desk.store.decide(decision))) return question;
  }
}

export async function findQuestion(store: Store, id: string): Promise<StoredQuestion> {
  const stored = await store.question(id);
  if (stored) return stored;
  throw new HoldfastError("unknown_question", `There is no question "${id}" in ${store.location}.`);
}

export interface QuestionStatus extends Question {
  readonly state: QuestionState;
  /** Every accepted answer, in order. While it is open, these are approvals towards its quorum. */
  readonly decisions: readonly Decision[];
}

export async function questionStatus(store: Store, id: string, now: number): Promise<QuestionStatus> {
  const stored = await findQuestion(store, id);
  const state = stored.state === "open" && !isOpen(stored, now) ? "expired" : stored.state;
  return { ...stored.question, state, decisions: stored.decisions };
}

/** The change that an answer would make to a question. It throws the refusal, if there is one, and writes nothing. */
export async function judge(desk: Desk, stored: StoredQuestion, submission: Submission): Promise<Decide> {
  const { question, decisions } = stored;
  const { id, path, answerTtl = Infinity } = question;
  const { by, signal } = submission;
  const answer = spelledOut(question, submission.answer);
  checkOpen(stored, desk.clock.now());
  checkAuthority(question, submission);
  checkForm(question, answer);
  if (answer.value !== undefined || answer.args !== undefined) await checkData(stored, answer, desk);
  // Loading user code to validate with takes time, and the deadline may have passed in it.
  const now = desk.clock.now();
  checkOpen(stored, now);

  const at = submission.at ?? now;
  const until = Math.min(at + answerTtl, submission.validUntil ?? Infinity);
  const given: Decision = {
    ...answer,
    by: by ?? null,
    at: isoTime(at),
    ...(until < Infinity && { validUntil: isoTime(until) }),
    ...(signal !== undefined && { signal }),
  };
  if (hasLapsed(given, now))
    throw new HoldfastError("answer_lapsed", `The answer was good only until ${given.validUntil}. Answer again.`);
  const deciding = withQuorum(stored, given, now);
  const decision = deciding ?? given;
  const message = { type: deciding ? "question.answered" : "question.voted", path, id, decision } as const;
  return { id, seen: decisions.length, state: deciding ? "answered" : "open", decision, message, signal };
}

/** A rejection does not lapse: acting on one late does no harm. */
export function hasLapsed({ action, validUntil }: Decision, now: number): boolean {
  return validUntil !== undefined && action !== "reject" && Date.parse(validUntil) <= now;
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

export function mayAnswer({ approvers }: Question, { by, roles = [] }: Identity): boolean {
  return !approvers || approvers.some((approver) => approver === by || roles.includes(approver));
}

function checkAuthority(question: Question, identity: Identity): void {
  const { by } = identity;
  if (!mayAnswer(question, identity)) {
    const who = by === undefined ? "the answer names nobody" : `${by} is not among them`;
    throw new HoldfastError(
      "not_approver",
      `Only ${question.approvers?.join(" or ")} may answer ${question.id}, and ${who}.`,
    );
  }
  if ((question.quorum ?? 1) > 1 && !by?.trim()) {
    throw new HoldfastError(
      "not_approver",
      `${question.id} needs ${question.quorum} different people, so say who answers.`,
    );
  }
}

async function checkData(stored: StoredQuestion, answer: Answer, desk: Desk): Promise<void> {
  const { question, terms } = stored;
  if (terms.validator !== undefined) {
    const validator = (await desk.programOf(question.run))?.validators.get(terms.validator);
    const fault = validator ? await validator(answer, stored) : "The code that checks this answer has gone";
    if (fault) throw badAnswer(`${fault}.`);
  } else if (question.schema && answer.value !== undefined) {
    const issues = jsonIssues(question.schema, answer.value);
    if (issues.length > 0) throw badAnswer(`${issuesText(issues, "value")}.`);
  }
}

/** "Dana" and "dana " are one person. */
function person(by: string | null): string {
  return (by ?? "").normalize("NFKC").trim().toLowerCase();
}

/**
 * The decision, if this answer settles the question. Approvals count towards a quorum only while they are good, and
 * only if they approve the same thing. The quorum lapses with the first of them.
 */
function withQuorum({ question, decisions }: StoredQuestion, given: Decision, now: number): Decision | undefined {
  const { id, kind, quorum = 1 } = question;
  if (given.action !== (kind === "unknown-outcome" ? "retry" : "approve") || quorum === 1) return given;
  const shown = shownArguments(question);
  const edits = editsOf(given.args, shown);
  const votes = decisions.filter(
    (vote) => !hasLapsed(vote, now) && sameJson(editsOf(vote.args, shown), edits) && sameJson(vote.value, given.value),
  );
  if (votes.some(({ by }) => person(by) === person(given.by))) {
    throw new HoldfastError(
      "already_answered",
      `${given.by} has already approved ${id}. It needs ${quorum} different people.`,
    );
  }
  votes.push(given);
  if (votes.length < quorum) return undefined;
  const [validUntil] = votes.flatMap((vote) => vote.validUntil ?? []).sort();
  return { ...given, approvedBy: votes.flatMap(({ by }) => by ?? []), ...(validUntil && { validUntil }) };
}
