import type { Question } from "../kernel/run.js";
import { isObject, type Json, toJson } from "../plumbing/json.js";
import { amountsOf } from "../questions/approval-text.js";
import { withoutLinks } from "../questions/hidden-links.js";
import { type Answer, RESUME } from "../schema/policy.js";
import { createdEnvelope, type Envelope, eventId, isoDuration, type ReplyTo, wholeSeconds } from "./envelope.js";
import type { Announcement } from "./notices.js";

/** What happened to one of Holdfast's own questions, in agent-wait's terms. */
export function envelopeOf(announcement: Announcement, replyTo: ReplyTo | null): Envelope {
  const { transition, at, chance, reminder, decision } = announcement;
  // The author of an ask may mean to send a callback URL. One among a call's arguments is for that call alone.
  const asked = announcement.question.kind === "ask" ? announcement.question : withoutLinks(announcement.question);
  const { id, run, path, question, actions, expiresAt, answerTtl, correlation, tags = {} } = asked;
  const created = createdEnvelope({
    event_id: eventId(at, chance),
    thread_id: run,
    question_id: id,
    question: questionOf(asked),
    allowed_actions: actions.length > 0 ? actions : [RESUME],
    deadline: expiresAt === null ? null : Date.parse(expiresAt),
    default: answerOf(announcement.question.default),
    answer_ttl: answerTtl === undefined ? null : isoDuration(answerTtl),
    source: isObject(question) ? { function: question.function ?? null } : { step: path },
    reply_to: replyTo,
    correlation: correlation === undefined ? null : correlationOf(correlation),
    tags,
  });
  if (transition === "created") {
    const { approvedBy = [], approvalsDue, revision } = announcement.question;
    return {
      ...created,
      ...(approvalsDue !== undefined && { approved_by: approvedBy, approvals_due: approvalsDue }),
      ...(revision && { revision, reply_with: { ...created.reply_with, revision } }),
      ...(reminder !== undefined && { reminder }),
    };
  }
  const deadline = transition === "expired" ? expiresAt : null;
  const closedAt = decision?.at ?? deadline;
  return {
    ...created,
    type: `wait.${transition}`,
    answer: answerOf(decision),
    answered_by: decision?.approvedBy ?? (decision?.by ? [decision.by] : []),
    closed_at: wholeSeconds(closedAt === null ? at : Date.parse(closedAt)),
  };
}

/** A gate's keeps agent-wait's `function` and `args` at its top, whatever is added. */
function questionOf(asked: Question): Json {
  const { kind, question, show } = asked;
  const amounts = amountsOf(asked);
  const what = isObject(question) && Object.keys(amounts).length > 0 ? { ...question, amounts } : question;
  if (show === undefined) return what;
  return kind === "gate" && isObject(what) ? { ...what, show } : { text: what, show };
}

function answerOf(answer: Answer | undefined): Json {
  const { action, text, value, args } = answer ?? {};
  return answer ? toJson({ action, text, value, args }, "The answer") : null;
}

/** `stripe:ch_1` names its provider. */
function correlationOf(correlation: string): Envelope["correlation"] {
  const [, provider = "holdfast", id = correlation] = /^([^:]+):(.+)$/s.exec(correlation) ?? [];
  return { provider, id };
}
