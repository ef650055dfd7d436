import { HoldfastError } from "../workflow/errors.js";
import type { Json, JsonObject } from "../workflow/json.js";
import { defaultAnswer, type Policy } from "../workflow/policy.js";
import { isoTime } from "./clock.js";
import type { Message, Terms } from "./entries.js";
import type { Frame } from "./frame.js";
import { newQuestionId } from "./ids.js";
import { keyOf, type QuestionRecord } from "./journal.js";
import type { Decision, Question } from "./run.js";

/** A question before it has an id. */
export interface Asking {
  readonly kind: Question["kind"];
  readonly question: Json;
  readonly actions: readonly string[];
  readonly policy: Policy;
  readonly show?: Json | undefined;
  readonly schema?: JsonObject | undefined;
  readonly terms?: Terms;
}

/** The newest question under this path and key, in whatever state. */
export function asked({ execution, path }: Frame, key: string): QuestionRecord | undefined {
  return execution.journal.asked.get(keyOf(path, key));
}

/**
 * Raises a question, unless it already stands, and gives the answer. `key` tells apart the questions of one path.
 * Throws `expired` if the deadline passes with no default.
 */
export async function ask(frame: Frame, key: string, asking: () => Asking): Promise<Decision> {
  let record = asked(frame, key);
  if (!record || record.state === "withdrawn" || (record.state === "expired" && record.seq < frame.since)) {
    record = raise(frame, key, asking());
  }
  if (record.state === "open") await answerTo(record, frame);
  if (record.decision) return record.decision;
  throw new HoldfastError("expired", `Nobody answered by the deadline, ${record.question.expiresAt}.`, {
    final: true,
    path: frame.path,
  });
}

function raise(
  frame: Frame,
  key: string,
  { kind, question: text, actions, policy, show, schema, terms }: Asking,
): QuestionRecord {
  frame.throwIfStopped();
  const { execution, path, limits } = frame;
  const now = execution.clock.now();
  const fallback = defaultAnswer(policy, actions);
  const question: Question = {
    id: newQuestionId(),
    run: execution.id,
    kind,
    path,
    question: text,
    actions,
    askedAt: isoTime(now),
    expiresAt: policy.timeout === undefined ? null : isoTime(now + policy.timeout),
    ...(show !== undefined && { show }),
    ...(schema && { schema }),
    ...(fallback && { default: fallback }),
    ...(policy.approvers && { approvers: policy.approvers }),
    ...(policy.quorum && { quorum: policy.quorum }),
  };
  // An unknown outcome must be asked about whatever its size: there is no other way on.
  if (kind !== "unknown-outcome" && Buffer.byteLength(JSON.stringify(question)) > limits.question) {
    const message = `This question is larger than limits.question (${limits.question} bytes). Show less, or raise the limit.`;
    throw new HoldfastError("limit_question", message, { final: true });
  }
  execution.record({ type: "question.raised", path, key, question, terms });
  return asked(frame, key) as QuestionRecord;
}

function answerTo(record: QuestionRecord, frame: Frame): Promise<void> {
  const { execution, path } = frame;
  const { id, expiresAt } = record.question;
  return frame.wait((wake) => {
    execution.awaited.set(id, wake);
    const cancelDeadline =
      expiresAt === null ? undefined : execution.alarms.add(Date.parse(expiresAt), false, () => expire(record, frame));
    return (stopped) => {
      execution.awaited.delete(id);
      cancelDeadline?.();
      if (stopped) execution.record({ type: "question.withdrawn", path, id });
    };
  });
}

/** An expiry races with answers from other processes, so it takes the same way in as they do. */
function expire({ question }: QuestionRecord, { execution, path }: Frame): void {
  const { id } = question;
  const decision = question.default && { ...question.default, by: null, at: question.expiresAt ?? question.askedAt };
  const message: Message = decision
    ? { type: "question.answered", path, id, decision }
    : { type: "question.expired", path, id };
  execution.write((store) => store.decide({ id, seen: undefined, state: "expired", decision: undefined, message }));
}
