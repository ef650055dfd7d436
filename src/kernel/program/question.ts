import { HoldfastError } from "../../plumbing/errors.js";
import type { Json, JsonObject } from "../../plumbing/json.js";
import { defaultAnswer, type Policy } from "../../schema/policy.js";
import { isoTime } from "../clock.js";
import type { QuestionContext } from "../journal/entries.js";
import { keyOf, type QuestionRecord } from "../journal/journal.js";
import type { Decision, Question } from "../run.js";
import type { Scope } from "./scope.js";

/** A question before it has an id. */
export interface Asking {
  readonly kind: Question["kind"];
  readonly question: Json;
  readonly actions: readonly string[];
  readonly meanings?: Question["meanings"] | undefined;
  readonly policy: Policy;
  readonly show?: Json | undefined;
  readonly schema?: JsonObject | undefined;
  readonly argsSchema?: JsonObject | undefined;
  readonly fixed?: readonly string[] | undefined;
  readonly editable?: readonly string[] | undefined;
  readonly requestedArgs?: JsonObject | undefined;
  readonly freeText?: boolean;
  readonly blank?: string | undefined;
  /** A deadline that it inherits, in place of the policy's `timeout`. */
  readonly expiresAt?: string | null | undefined;
  readonly terms?: QuestionContext;
}

/** The newest question under this path and key, in whatever state. */
export function asked({ execution, path }: Scope, key: string): QuestionRecord | undefined {
  return execution.journal.asked.get(keyOf(path, key));
}

/**
 * Raises a question, unless it already stands, and gives the answer. `key` tells apart the questions of one path.
 * Throws `expired` if the deadline passes with no default.
 */
export async function ask(scope: Scope, key: string, asking: () => Asking): Promise<Decision> {
  return decisionOf(standing(scope, key, asking), scope);
}

/** The question that stands under this key. If none does, it raises one. */
export function standing(scope: Scope, key: string, asking: () => Asking): QuestionRecord {
  const known = asked(scope, key);
  return known && stands(known, scope) ? known : raise(scope, key, asking());
}

/** A question that was withdrawn, or that expired before a retry or a resume, must be asked anew. */
export function stands({ state, seq }: QuestionRecord, scope: Scope): boolean {
  return state !== "withdrawn" && !(state === "expired" && seq < scope.since);
}

/** Waits for the answer to a question that stands. Throws `expired` if the deadline passes with no default. */
export async function decisionOf(record: QuestionRecord, scope: Scope): Promise<Decision> {
  if (record.state === "open") await scope.driver.answer(scope, record);
  if (record.decision) return record.decision;
  throw new HoldfastError("expired", `Nobody answered by the deadline, ${record.question.expiresAt}.`, {
    final: true,
    path: scope.path,
  });
}

/** Raises a new question, which takes the place of any other under this path and key. */
export function raise(scope: Scope, key: string, asking: Asking): QuestionRecord {
  scope.throwIfStopped();
  const { execution, path, limits } = scope;
  const question = questionOf(scope.driver.questionId(scope, key), asking, scope);
  // An unknown outcome must be asked about whatever its size: there is no other way on.
  if (asking.kind !== "unknown-outcome" && Buffer.byteLength(JSON.stringify(question)) > limits.question) {
    const message = `This question is larger than limits.question (${limits.question} bytes). Show less, or raise the limit.`;
    throw new HoldfastError("limit_question", message, { final: true });
  }
  const announcers = execution.services.announcers(question);
  const terms = announcers.length > 0 ? { ...asking.terms, announcers } : asking.terms;
  execution.record({ type: "question.raised", path, key, question, terms });
  return asked(scope, key) as QuestionRecord;
}

function questionOf(id: string, asking: Asking, { execution, path }: Scope): Question {
  const { kind, question, actions, policy, show, schema, fixed, editable, requestedArgs, freeText, blank } = asking;
  const { timeout, approvers, quorum, correlation, reason, tags, answer_ttl: answerTtl, remind } = policy;
  const { meanings, argsSchema } = asking;
  const now = execution.clock.now();
  const fallback = defaultAnswer(policy, actions);
  return {
    id,
    run: execution.id,
    kind,
    path,
    question,
    actions,
    askedAt: isoTime(now),
    expiresAt: asking.expiresAt ?? (timeout === undefined ? null : isoTime(now + timeout)),
    ...(show !== undefined && { show }),
    ...(schema && { schema }),
    ...(argsSchema && { argsSchema }),
    ...(meanings && { meanings }),
    ...(fallback && { default: fallback }),
    ...(approvers && { approvers }),
    ...(quorum && { quorum }),
    ...(correlation && { correlation }),
    ...(reason && { reason }),
    ...(tags && { tags }),
    ...(answerTtl && { answerTtl }),
    ...(remind && { remind }),
    ...(fixed?.length && { fixed }),
    ...(editable && { editable }),
    ...(requestedArgs && { requestedArgs }),
    ...(freeText && { freeText }),
    ...(blank && { blank }),
  };
}
