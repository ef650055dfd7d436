import { HoldfastError } from "../workflow/errors.js";
import { sameJson, toJson } from "../workflow/json.js";
import { type Answer, answerSchema } from "../workflow/policy.js";
import { issuesText, jsonIssues } from "../workflow/schema.js";
import { suggest } from "../workflow/suggest.js";
import { type Clock, isoTime } from "./clock.js";
import type { Program } from "./program.js";
import type { Decision, Identity, Question } from "./run.js";
import type { Store, StoredQuestion } from "./store.js";

export interface Desk {
  readonly store: Store;
  readonly clock: Clock;
  /** The most bytes in an answer. */
  readonly limit: number;
  programOf(run: string): Promise<Program | undefined>;
}

/** Puts a valid answer in its run's inbox, or says why not. The first to get there wins. Gives the question. */
export async function acceptAnswer(
  desk: Desk,
  id: string,
  given: unknown,
  { by, roles = [] }: Identity,
): Promise<Question> {
  const answer = parseAnswer(given, desk.limit);
  for (;;) {
    const stored = await desk.store.question(id);
    if (!stored) throw new HoldfastError("unknown_question", `There is no question "${id}" in ${desk.store.location}.`);
    const { question, decisions } = stored;
    checkOpen(stored, desk.clock.now());
    checkAuthority(question, by, roles);
    checkForm(question, answer);
    await checkData(stored, answer, desk);
    // Loading user code to validate with takes time, and the deadline may have passed in it.
    const now = desk.clock.now();
    checkOpen(stored, now);

    const decision: Decision = { ...answer, by: by ?? null, at: isoTime(now) };
    const decides = isDecisive(stored, decision);
    const message = {
      type: decides ? "question.answered" : "question.voted",
      path: question.path,
      id,
      decision,
    } as const;
    if (
      await desk.store.decide({ id, seen: decisions.length, state: decides ? "answered" : "open", decision, message })
    )
      return question;
  }
}

function refusal(message: string): HoldfastError {
  return new HoldfastError("bad_answer", message);
}

function parseAnswer(given: unknown, limit: number): Answer {
  const json = toJson(given, "The answer");
  if (Buffer.byteLength(JSON.stringify(json)) > limit) {
    throw new HoldfastError(
      "limit_question",
      `The answer is larger than limits.question (${limit} bytes). Send less, or raise the limit.`,
    );
  }
  const { data, error } = answerSchema.safeParse(json, { jitless: true });
  if (data) return data;
  const issues = error.issues.map(({ path, message }) => ({ trail: path.map(String), message }));
  throw refusal(`An answer is {action, text?, value?, args?}. ${issuesText(issues)}.`);
}

function checkOpen({ question, state, decisions }: StoredQuestion, now: number): void {
  const { id, expiresAt } = question;
  const winner = decisions.at(-1);
  if (state === "answered" && winner) {
    const what = winner.action === undefined ? "" : ` "${winner.action}"`;
    throw new HoldfastError(
      "already_answered",
      `${id} was already answered${what} by ${winner.by ?? "someone unnamed"} at ${winner.at}.`,
    );
  }
  if (state === "withdrawn") {
    throw new HoldfastError(
      "question_withdrawn",
      `${id} was withdrawn: its run no longer waits for it. List the open questions again.`,
    );
  }
  if (state === "expired" || (expiresAt !== null && Date.parse(expiresAt) <= now)) {
    throw new HoldfastError("question_expired", `${id} expired at ${expiresAt}, so it takes no answer.`);
  }
}

export function mayAnswer({ approvers }: Question, by: string | undefined, roles: readonly string[]): boolean {
  return !approvers || approvers.some((approver) => approver === by || roles.includes(approver));
}

function checkAuthority(question: Question, by: string | undefined, roles: readonly string[]): void {
  if (!mayAnswer(question, by, roles)) {
    const who = by === undefined ? "the answer names nobody" : `${by} is not among them`;
    throw new HoldfastError(
      "not_approver",
      `Only ${question.approvers?.join(" or ")} may answer ${question.id}, and ${who}.`,
    );
  }
  if ((question.quorum ?? 1) > 1 && !by) {
    throw new HoldfastError(
      "not_approver",
      `${question.id} needs ${question.quorum} different people, so say who answers.`,
    );
  }
}

function checkForm({ kind, actions, schema }: Question, { action, text, value, args }: Answer): void {
  if (actions.length === 0) {
    if (action !== undefined)
      throw refusal(`This question has no actions. Answer it with ${schema ? "a value" : "text"} alone.`);
    if (schema ? value === undefined : text === undefined)
      throw refusal(`This question needs ${schema ? "a value" : "text"}.`);
  } else if (action === undefined) {
    throw refusal(`The answer needs an action. Choose from: ${actions.join(", ")}.`);
  } else if (!actions.includes(action)) {
    throw refusal(`"${action}" is not an action of this question. ${suggest(action, actions)}`);
  }
  if (args !== undefined && !(kind === "gate" && action === "approve"))
    throw refusal('"args" goes only with the approval of a gated call.');
  if (value !== undefined && !(kind === "ask" ? schema : action === "done")) {
    throw refusal('"value" goes only with an ask that has a schema, or with "done" for an unknown outcome.');
  }
  if (kind === "ask" && schema && value === undefined && (action === "approve" || actions.length === 1)) {
    throw refusal(`"${action}" needs a value that fits the question's schema.`);
  }
}

async function checkData(stored: StoredQuestion, answer: Answer, desk: Desk): Promise<void> {
  if (answer.value === undefined && answer.args === undefined) return;
  const { question, terms } = stored;
  if (terms.validator !== undefined) {
    const validator = (await desk.programOf(question.run))?.validators.get(terms.validator);
    const fault = validator ? await validator(answer, stored) : "The code that checks this answer has gone";
    if (fault) throw refusal(`${fault}.`);
  } else if (question.schema && answer.value !== undefined) {
    const issues = jsonIssues(question.schema, answer.value);
    if (issues.length > 0) throw refusal(`${issuesText(issues, "value")}.`);
  }
}

/** Approvals count towards a quorum only if they approve the same thing. */
function isDecisive({ question, decisions }: StoredQuestion, decision: Decision): boolean {
  if (decision.action !== "approve") return true;
  const agreeing = decisions.filter(
    ({ args, value }) => sameJson(args ?? {}, decision.args ?? {}) && sameJson(value, decision.value),
  );
  if (agreeing.some(({ by }) => by === decision.by)) {
    throw new HoldfastError(
      "already_answered",
      `${decision.by} has already approved ${question.id}. It needs ${question.quorum} different people.`,
    );
  }
  return agreeing.length + 1 >= (question.quorum ?? 1);
}
