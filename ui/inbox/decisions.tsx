// What has been decided, and what came of it.
import type { ReactNode } from "react";
import type { QuestionView } from "../../src/client/access/audience.js";
import type { CallOutcome } from "../../src/client/inbox/outcomes.js";
import type { Decision, Question } from "../../src/kernel/run.js";
import { sameData } from "../../src/plumbing/same-data.js";
import { safe } from "../../src/plumbing/text.js";
import { amountsOf, argumentSchema, changesOf } from "../../src/questions/approval-text.js";
import { callOf } from "../../src/questions/summary.js";
import { moment } from "../format.js";
import { Notice } from "../parts/states.js";
import { Changes, Details } from "./details.js";

export function verbOf(action: string | undefined): string {
  return action === "approve"
    ? "Approved"
    : action === "reject"
      ? "Rejected"
      : action
        ? safe(`Answered “${action}”`)
        : "Answered";
}

export function sentenceOf({ by, action, assumed }: Decision): string {
  if (assumed) return `Nobody answered, so the default was taken: ${action ?? "its text"}`;
  return `${verbOf(action)} by ${safe(by ?? "someone unnamed")}`;
}

/** The one amount of money in a question's call, if it has just one. */
export function amountOf(question: Question): string | undefined {
  const [only, ...others] = Object.values(amountsOf(question));
  return others.length === 0 ? only : undefined;
}

interface DecidedProps {
  decision: Decision;
  question?: Question | undefined;
  /** Why it counts for nothing. */
  voided?: string | undefined;
  /** It is what happened in the end. */
  final?: boolean;
  /** False if it only agrees to someone else's edits. */
  edits?: boolean;
}

export function Decided({ decision, question, voided, final = true, edits = true }: DecidedProps): ReactNode {
  const { action, text, value, at, args, requestedArgs, approvedArgs } = decision;
  const call = question && callOf(question);
  // An open question that has been edited no longer holds the arguments that an earlier vote was for.
  const known = call && (approvedArgs ?? (question.revision && voided ? undefined : { ...call.args, ...args }));
  const decided = action === "approve" && known;
  const amount = question && decided && amountOf({ ...question, question: { args: decided } });
  const against = action === "reject" || action === "fail";
  return (
    <Notice tone={against || voided || !final ? "stopped" : "finished"}>
      <strong>{sentenceOf(decision)}</strong>
      {amount && (
        <>
          {" "}
          for <span className="amount">{amount}</span>
        </>
      )}{" "}
      <time>{moment(at)}</time>
      {voided && <p>This approval no longer counts. {voided}</p>}
      {text && <p>{safe(text)}</p>}
      {edits && requestedArgs && approvedArgs && (
        <Changes from={requestedArgs} to={approvedArgs} schema={question?.schema} />
      )}
      {edits && args && !approvedArgs && <p>Changed: {safe(changesOf(decision).join(", "))}</p>}
      {value !== undefined && <Details value={value} schema={question?.schema} />}
    </Notice>
  );
}

/** An approval stops counting when its sender corrects it, when it lapses, or when someone else edits the call. */
function whyVoid(decision: Decision, { quorum = 1, approvedBy, decisions }: QuestionView, now: number) {
  const counted = approvedBy ?? decisions.at(-1)?.approvedBy;
  if (quorum === 1 || decision.approvalsDue === undefined) return undefined;
  if (decision !== decisions.findLast(({ by }) => by === decision.by)) return "They have answered again since.";
  if (!counted || counted.includes(decision.by ?? "")) return undefined;
  const lapsed = decision.validUntil !== undefined && Date.parse(decision.validUntil) <= now + CLOCK_SKEW;
  return lapsed ? "It was given too long ago." : "Someone else has approved other details.";
}

const CLOCK_SKEW = 30_000;

/** Only a call that has succeeded is green. */
export const OUTCOMES = {
  pending: { tone: "waiting", badge: "Not done yet", text: "It has not been carried out yet." },
  asked_again: {
    tone: "waiting",
    badge: "Needs more approval",
    text: "It has not been carried out. It waits for another approval.",
  },
  running: { tone: "waiting", badge: "Under way", text: "It is being carried out." },
  succeeded: { tone: "finished", badge: "Done", text: "It was carried out." },
  failed: { tone: "failed", badge: "Failed", text: "It was tried, and it failed." },
  unknown: { tone: "failed", badge: "Not known", text: "It was cut off, and may or may not have taken effect." },
  not_made: { tone: "stopped", badge: "Not done", text: "It was not carried out." },
  undone: { tone: "stopped", badge: "Undone", text: "It was carried out, and later undone." },
} as const satisfies Record<CallOutcome["status"], unknown>;

export function Decisions({ question, now }: { question: QuestionView; now: number }): ReactNode {
  const { decisions, state, outcome } = question;
  const went =
    state === "open" ||
    (outcome ? outcome.status === "succeeded" : state === "answered" && decisions.at(-1)?.action !== "reject");
  return (
    <>
      {state !== "open" && <Ending question={question} />}
      {decisions.map((decision, index) => (
        <Decided
          key={`${decision.by} ${decision.at}`}
          decision={decision}
          question={question}
          voided={whyVoid(decision, question, now)}
          final={went}
          edits={!sameData(decision.args, decisions[index - 1]?.args)}
        />
      ))}
    </>
  );
}

function Ending({ question }: { question: QuestionView }): ReactNode {
  const { state, outcome, run } = question;
  const closed = { expired: "Its deadline has passed.", withdrawn: "It needs no answer any more." };
  const why = state === "expired" || state === "withdrawn" ? closed[state] : undefined;
  if (!outcome) return why && <Notice tone="stopped">{why}</Notice>;
  const { tone, text } = OUTCOMES[outcome.status];
  return (
    <Notice tone={tone}>
      <strong>
        {why} {text}
      </strong>
      {outcome.error && <p>{safe(outcome.error)}</p>}
      {tone === "failed" && !outcome.error && (
        <p>
          Tell whoever runs this workflow, and give them this reference: <code>{safe(run)}</code>
        </p>
      )}
      {outcome.args && (
        <>
          <p>Another approver changed it afterwards, to this:</p>
          <Details value={outcome.args} schema={argumentSchema(question)} />
        </>
      )}
    </Notice>
  );
}
