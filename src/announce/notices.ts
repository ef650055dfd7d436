import type { Notice } from "../kernel/commits.js";
import { randomId } from "../kernel/ids.js";
import type { Entry } from "../kernel/journal/entries.js";
import type { Journal, QuestionRecord } from "../kernel/journal/journal.js";
import type { Decision, Question } from "../kernel/run.js";
import { toJson } from "../plumbing/json.js";
import { revisionsOf, withVotes } from "../questions/votes.js";
import type { Transition } from "./envelope.js";

/** The body of a notice: something that happened to a question. */
export interface Announcement {
  readonly transition: Transition;
  readonly question: Question;
  readonly at: number;
  /** The random part of its event's id. */
  readonly chance: string;
  readonly reminder?: number | undefined;
  readonly decision?: Decision | undefined;
}

const NONE: readonly Notice[] = Object.freeze([]);

/** A question names its announcers, so a process that has none of them still queues their notices. */
export function noticesOf(entries: readonly Entry[], { questions }: Journal, now: () => number): readonly Notice[] {
  if (questions.size === 0) return NONE;
  const notices: Notice[] = [];
  for (const entry of entries) {
    const change = changeOf(entry);
    const record = change && questions.get(change.id);
    if (!change || !record?.terms.announcers) continue;
    const { id: subject, ...rest } = change;
    const question = change.transition === "created" ? toAnnounce(record, entry, now()) : record.question;
    if (!question) continue;
    const announcement: Announcement = { ...rest, question, at: now(), chance: randomId() };
    const body = toJson(announcement, "The announcement");
    for (const announcer of record.terms.announcers) notices.push({ announcer, subject, body });
  }
  return notices;
}

/** The question as an entry leaves it. An approval is announced only if it edits the call, which the others must then see. */
function toAnnounce({ question, votes = [] }: QuestionRecord, entry: Entry, now: number): Question | undefined {
  if (entry.type !== "question.voted") return withVotes(question, entry.type === "question.raised" ? [] : votes, now);
  const before = votes.slice(0, votes.indexOf(entry.decision));
  const after = withVotes(question, [...before, entry.decision], now);
  return after.revision === revisionsOf(question, before).all.length ? after : undefined;
}

function changeOf(
  entry: Entry,
): (Pick<Announcement, "transition" | "reminder" | "decision"> & { id: string }) | undefined {
  switch (entry.type) {
    case "question.raised":
      return { id: entry.question.id, transition: "created" };
    case "question.voted":
      return { id: entry.id, transition: "created" };
    case "question.reminded":
      return { id: entry.id, transition: "created", reminder: entry.count };
    case "question.answered":
      return { id: entry.id, transition: entry.decision.assumed ? "expired" : "answered", decision: entry.decision };
    case "question.expired":
      return { id: entry.id, transition: "expired" };
    case "question.withdrawn":
      return { id: entry.id, transition: "withdrawn" };
    default:
      return undefined;
  }
}

/** The body is what `noticesOf` wrote. */
export function announcementOf({ body }: Notice): Announcement {
  return body as Announcement & Notice["body"];
}
