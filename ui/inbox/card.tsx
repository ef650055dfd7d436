import { type ReactNode, useContext, useEffect, useRef, useState } from "react";
import type { QuestionView } from "../../src/client/access/audience.js";
import type { Question } from "../../src/kernel/run.js";
import { safe } from "../../src/plumbing/text.js";
import { argumentSchema, countText } from "../../src/questions/approval-text.js";
import { callOf, titleOf } from "../../src/questions/summary.js";
import { url } from "../api.js";
import { useNow } from "../clock.js";
import { type Load, useLoad } from "../data.js";
import { ago, moment } from "../format.js";
import { MeContext, useRight } from "../me.js";
import { Icon } from "../parts/icon.js";
import { Loaded, Notice } from "../parts/states.js";
import { Answering } from "./answering.js";
import { Deadline } from "./deadline.js";
import { amountOf, Decisions, OUTCOMES } from "./decisions.js";
import { Changes, Details } from "./details.js";
import { type Desk, NotTaken, type Sender, useSender } from "./sending.js";

const OFTEN = 1500;
const SELDOM = 15_000;

/** A question is read again until nothing more is expected of it. Even then, its call may be tried again or undone. */
export function useQuestion<View extends QuestionView>(path: string, version?: unknown): Load<View> {
  const [every, setEvery] = useState(OFTEN);
  const load = useLoad<View>(path, { version, every });
  const { state = "open", outcome } = load.data ?? {};
  const expects = state === "open" || outcome?.status === "pending" || outcome?.status === "running";
  if (every !== (expects ? OFTEN : SELDOM)) setEvery(expects ? OFTEN : SELDOM);
  return load;
}

interface Props {
  id: string;
  /** Changes when the question may have. */
  version?: unknown;
  onAnswered?: (() => void) | undefined;
  /** Shown beneath it once there is nothing left for the reader to do. */
  after?: ReactNode;
}

export function QuestionCard({ id, version, ...props }: Props): ReactNode {
  const { name } = useContext(MeContext);
  const readAt = url`v1/questions/${id}`;
  const desk = { readAt, answerAt: url`v1/questions/${id}/answer?as=${name}`, name };
  return <Asked key={id} load={useQuestion(readAt, version)} desk={desk} {...props} />;
}

interface AskedProps extends Pick<Props, "onAnswered" | "after"> {
  load: Load<QuestionView>;
  desk: Desk;
}

export function Asked({ load, desk, onAnswered, after }: AskedProps): ReactNode {
  const { data: question, error } = load;
  const sender = useSender(desk, question, onAnswered);
  const now = useNow(15_000);
  const { name } = desk;
  const card = useRef<HTMLElement>(null);
  // An answer takes away the button that had the keyboard's focus.
  useEffect(() => {
    if (sender.busy) card.current?.focus({ preventScroll: true });
  }, [sender.busy]);
  const notTaken = question && sender.failed && (
    <NotTaken attempt={sender.failed} stale={error !== undefined} {...{ question, name }} />
  );
  if (error?.code === "unknown_question")
    return (
      <>
        {notTaken}
        <Notice tone="stopped">This question is not for {safe(name)}, or it has been deleted.</Notice>
      </>
    );
  if (!question) return <Loaded load={load}>{() => null}</Loaded>;
  const open = question.state === "open";
  return (
    <article
      ref={card}
      tabIndex={-1}
      className={open ? "card question" : "card question closed"}
      aria-label={safe(titleOf(question))}
    >
      <Heading question={question} now={now} />
      {question.show !== undefined && (
        <section className="labelled">
          {question.kind === "gate" && <h3>What it is for</h3>}
          <Details value={question.show} />
        </section>
      )}
      {open && question.yours ? (
        <Yours key={name} {...{ question, sender, name }} />
      ) : (
        <Arguments question={question} />
      )}
      {/* All that comes unbidden is beneath the buttons, so that they never move. */}
      {notTaken}
      {error && <Notice tone="waiting">{safe(error.message)} This may be out of date.</Notice>}
      {open && !question.yours && <NotYours question={question} />}
      <Decisions question={question} now={now} />
      {open && <Terms question={question} name={name} />}
      {(!open || question.approvedBy?.includes(name)) && after}
    </article>
  );
}

const KINDS = { gate: "Approval", ask: "Question", "unknown-outcome": "Unknown outcome" };

function whyOf({ kind, reason }: Question): string | undefined {
  if (reason !== undefined) return reason;
  if (kind === "unknown-outcome")
    return "The call began and was cut off, so it may or may not have happened. Check with the other system first.";
  return kind === "gate" ? "Nothing happens until this is approved, and then with exactly these details." : undefined;
}

/** A closed question holds the arguments that were asked about. This gives it those that were approved. */
function asDecided(question: QuestionView): QuestionView {
  const last = question.state === "answered" ? question.decisions.at(-1) : undefined;
  const call = callOf(question);
  if (!call || !last?.args) return question;
  return { ...question, question: { function: call.name, args: last.approvedArgs ?? { ...call.args, ...last.args } } };
}

function Heading({ question, now }: { question: QuestionView; now: number }): ReactNode {
  const { kind, run, workflow, path, askedAt, expiresAt, state, quorum = 1, approvalsDue, outcome } = question;
  const readsRuns = useRight("read");
  const [why, amount] = [whyOf(question), amountOf(asDecided(question))];
  return (
    <>
      <header>
        <p className="origin">
          <span className="kind">{KINDS[kind]}</span>
          {readsRuns ? <a href={url`#/runs/${run}?at=${path}`}>{workflow}</a> : <span>{workflow}</span>}
          <time title={moment(askedAt)}>{ago(askedAt, now)}</time>
        </p>
        {state === "open" && (
          <p className="buttons">
            {approvalsDue !== undefined && (
              <span className="badge plain">
                <Icon name="people" />
                {quorum - approvalsDue} of {quorum} approvals
              </span>
            )}
            <Deadline at={expiresAt} now={now} />
          </p>
        )}
        {outcome && <span className={`badge ${OUTCOMES[outcome.status].tone}`}>{OUTCOMES[outcome.status].badge}</span>}
      </header>
      <div>
        <h2>
          {safe(titleOf(question))} {amount && <span className="amount">{amount}</span>}
        </h2>
        {why && (state === "open" || question.reason) && <p className="lead">{safe(why)}</p>}
      </div>
    </>
  );
}

function Arguments({ question }: { question: QuestionView }): ReactNode {
  const call = callOf(asDecided(question));
  return (
    call && (
      <section className="labelled">
        <h3>Details</h3>
        <Details value={call.args} schema={argumentSchema(question)} />
      </section>
    )
  );
}

/** Details never change under a finger that is about to approve. Someone else's edit takes the buttons away until it is seen. */
function Yours({ question, sender, name }: { question: QuestionView; sender: Sender; name: string }): ReactNode {
  const { id, kind, revision, requestedArgs, approvedBy = [], approvalsDue, decisions, schema } = question;
  const last = decisions.at(-1);
  const version = JSON.stringify([revision, last?.value]);
  const [seen, setSeen] = useState(version);
  const [reopened, setReopened] = useState<number>();
  if (seen !== version && last?.by === name) setSeen(version);
  const args = callOf(question)?.args;
  const edits = requestedArgs && args && <Changes from={requestedArgs} to={args} schema={schema} />;
  if (seen !== version)
    return (
      <Notice tone="waiting">
        <p>{safe(last?.by ?? "Someone")} has just changed the details. You have not approved the new ones.</p>
        {edits}
        <button type="button" onClick={() => setSeen(version)}>
          Show the new details
        </button>
      </Notice>
    );
  const own = decisions.findLastIndex(({ by }) => by === name);
  if (approvedBy.includes(name) && reopened !== own)
    return (
      <>
        <Arguments question={question} />
        <div className="approved">
          <strong role="status">
            You have approved this. {approvalsDue} more must approve before anything happens.
          </strong>
          <button type="button" onClick={() => setReopened(own)}>
            Change my answer
          </button>
        </div>
      </>
    );
  return (
    <>
      {edits && (
        <Notice tone="waiting">
          <p>It has been edited since it was asked for.</p>
          {edits}
        </Notice>
      )}
      {kind === "unknown-outcome" && <Arguments question={question} />}
      <Answering key={version} draft={`${name} ${id}`} {...{ question, sender, version }} />
    </>
  );
}

function namesOf(approvers: readonly string[]): string {
  const plain = (item: string): string => (item === "owner" ? "whoever started it" : item.replace(/^(user|role):/, ""));
  return safe(approvers.map(plain).join(" or "));
}

function NotYours({ question: { approvers } }: { question: QuestionView }): ReactNode {
  return (
    <Notice tone="stopped">
      You cannot answer this. It needs the name or role {namesOf(approvers ?? ["admin"])}, which is given under{" "}
      <code>users</code> in holdfast.yaml. {approvers && "A role does not count in a run that you started."}
    </Notice>
  );
}

function Terms({ question, name }: { question: QuestionView; name: string }): ReactNode {
  const { yours, approvers, approvedBy, approvalsDue, expiresAt, default: fallback, revision, kind } = question;
  // An edit is an objection, so nobody's silence approves that call.
  const assumed = fallback?.action === "approve" && revision ? undefined : fallback;
  const then = assumed
    ? `the answer is ${assumed.action ? `“${assumed.action}”` : "its default"}`
    : kind === "gate"
      ? "it is not carried out"
      : "it expires";
  return (
    <footer>
      {yours && <span>Answering as {safe(name)}.</span>}
      {approvers && <span>For {namesOf(approvers)}.</span>}
      {approvalsDue && approvedBy && <span>{safe(countText(approvedBy, approvalsDue))}</span>}
      {expiresAt && (
        <span>
          With no answer by {moment(expiresAt)}, {safe(then)}.
        </span>
      )}
    </footer>
  );
}
