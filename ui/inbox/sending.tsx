// Sending an answer, and saying what became of it if it was not taken.
import { type ReactNode, useEffect, useRef, useState } from "react";
import type { QuestionView } from "../../src/client/access/audience.js";
import { own } from "../../src/plumbing/json.js";
import { safe } from "../../src/plumbing/text.js";
import type { Answer } from "../../src/schema/policy.js";
import { api, asRefusal, type Refusal } from "../api.js";
import { refresh } from "../data.js";
import { Notice } from "../parts/states.js";

/** Where a question is read and answered, and by whom. */
export interface Desk {
  readonly readAt: string;
  readonly answerAt: string;
  readonly name: string;
}

interface Attempt {
  readonly action: string | undefined;
  /** How many answers the question had before it. */
  readonly before: number;
  readonly refusal: Refusal;
}

export interface Sender {
  /** Gives the refusal, if there was one. */
  send(answer: Answer): Promise<Refusal | undefined>;
  readonly busy: boolean;
  readonly failed: Attempt | undefined;
}

export function useSender(
  { readAt, answerAt }: Desk,
  question: QuestionView | undefined,
  onAnswered?: () => void,
): Sender {
  const [busy, setBusy] = useState(false);
  const [failed, setFailed] = useState<Attempt>();
  const send = async (answer: Answer): Promise<Refusal | undefined> => {
    setBusy(true);
    setFailed(undefined);
    const refusal = await api(answerAt, answer).then(() => undefined, asRefusal);
    // A refusal may mean that someone else has answered, or that someone else is signed in.
    void refresh(refusal ? "v1/me" : "v1/inbox");
    await refresh(readAt);
    setFailed(refusal && { action: answer.action, before: question?.decisions.length ?? 0, refusal });
    setBusy(false);
    if (!refusal) onAnswered?.();
    return refusal;
  };
  return { send, busy, failed };
}

const CAUSES: Readonly<Record<string, string>> = {
  question_changed: "Someone else edited the details first. Read them again.",
  question_expired: "The deadline had passed.",
  question_withdrawn: "The question had been withdrawn.",
};

interface Props {
  attempt: Attempt;
  question: QuestionView;
  name: string;
  /** The question could not be read again. */
  stale: boolean;
}

export function NotTaken({ attempt: { action, before, refusal }, question, name, stale }: Props): ReactNode {
  const place = useRef<HTMLDivElement>(null);
  const { code, message, issues, refused } = refusal;
  useEffect(() => void (issues.length > 0 || place.current?.scrollIntoView({ block: "nearest" })), [issues]);
  // Only its reply may have been lost.
  const since = question.decisions.slice(before);
  if (!refused && since.some((decision) => decision.by === name && decision.action === action)) return null;
  const yours = `Your answer${action ? ` “${safe(action)}”` : ""}`;
  const winner = question.state === "answered" ? question.decisions.at(-1) : undefined;
  const first =
    code === "already_answered" &&
    winner &&
    `${winner.by === name ? "You" : (winner.by ?? "Someone")} had answered first.`;
  const faults = issues.map((issue) => issue.message.replace(/\.?$/, ".")).join(" ");
  const again = question.state === "open" ? "Nothing was recorded. Answer again." : "Nothing was recorded.";
  const [title, cause] = refused
    ? [`${yours} was refused.`, first || own(CAUSES, code) || (faults ? `Correct what is marked: ${faults}` : message)]
    : stale
      ? [`${yours} may not have been sent.`, "This card will say, as soon as the server can be reached."]
      : [`${yours} was not sent.`, code === "unreachable" ? again : `${message} ${again}`];
  return (
    <div ref={place}>
      <Notice tone="failed">
        <strong>{title}</strong> {safe(cause)}
      </Notice>
    </div>
  );
}
