import { type ReactNode, useId, useMemo, useState } from "react";
import type { QuestionView } from "../../src/client/access/audience.js";
import type { Decision, Question } from "../../src/kernel/run.js";
import { asText, isObject, type JsonObject } from "../../src/plumbing/json.js";
import { safe } from "../../src/plumbing/text.js";
import { changesBetween, changesOf, countText } from "../../src/questions/approval-text.js";
import { type Doubt, doubtOf } from "../../src/questions/doubt.js";
import type { Answer } from "../../src/schema/policy.js";
import { api, url } from "../api.js";
import { useNow } from "../clock.js";
import { type Load, useAction, useLoad } from "../data.js";
import { ago, duration, moment, words } from "../format.js";
import { useRight } from "../me.js";
import { fieldsOf } from "./fields.js";
import { useForm } from "./form.js";
import { Icon } from "./icon.js";
import { Fault, Loaded, Notice } from "./states.js";
import { Facts, Value } from "./value.js";

interface Props {
  id: string;
  /** Changes when the question may have. */
  version?: unknown;
  /** Looks again this often, for a question that can change unannounced. */
  every?: number | undefined;
  onAnswered?(): void;
}

export function QuestionCard({ id, version, every, onAnswered }: Props): ReactNode {
  const path = url`v1/questions/${id}`;
  return (
    <Asked load={useLoad<QuestionView>(path, { version, every })} answerAt={`${path}/answer`} onAnswered={onAnswered} />
  );
}

interface AskedProps {
  load: Load<QuestionView>;
  answerAt: string;
  onAnswered?: (() => void) | undefined;
}

export function Asked({ load, answerAt, onAnswered }: AskedProps): ReactNode {
  const send = async (answer: Answer): Promise<void> => {
    // A refusal may mean that someone else has answered.
    await api(answerAt, answer).finally(load.reload);
    onAnswered?.();
  };
  return <Loaded load={load}>{(question) => <Card question={question} send={send} />}</Loaded>;
}

function callOf({ kind, question }: Question): { name: string; args: JsonObject } | undefined {
  if (kind === "ask" || !isObject(question)) return undefined;
  return { name: asText(question.function ?? null), args: isObject(question.args) ? question.args : {} };
}

export function titleOf(question: Question): string {
  const call = callOf(question);
  if (!call) return safe(asText(question.question));
  if (question.kind === "gate") return safe(words(call.name));
  const name = safe(call.name);
  const titles = { lost: `Did ${name} take effect?`, made: `Call ${name} again?`, other: `Make this call to ${name}?` };
  return titles[doubtOf(question)];
}

const KINDS = { gate: "Approval", ask: "Question", "unknown-outcome": "Unknown outcome" };

function whyOf({ kind, reason }: Question): string | undefined {
  if (reason !== undefined) return reason;
  if (kind === "unknown-outcome")
    return "The call began and was cut off, so it may or may not have happened. Check with the other system first.";
  return kind === "gate" ? "Nothing happens until this is approved, and then with exactly these details." : undefined;
}

function Card({ question, send }: { question: QuestionView; send(answer: Answer): Promise<void> }): ReactNode {
  const {
    kind,
    run,
    workflow,
    path,
    askedAt,
    show,
    approvers,
    requestedArgs,
    approvedBy = [],
    approvalsDue,
    decisions,
    state,
  } = question;
  const call = callOf(question);
  const now = useNow(15_000);
  const why = whyOf(question);
  const open = state === "open";
  const readsRuns = useRight("read");
  return (
    <article className={open ? "card question" : "card question closed"} aria-label={titleOf(question)}>
      <header>
        <p className="origin">
          <span className="kind">{KINDS[kind]}</span>
          {readsRuns ? <a href={url`#/runs/${run}?at=${path}`}>{workflow}</a> : <span>{workflow}</span>}
          <time title={moment(askedAt)}>{ago(askedAt, now)}</time>
        </p>
        {open && <Deadline question={question} now={now} />}
      </header>
      <div>
        <h2>{titleOf(question)}</h2>
        {why && open && <p className="lead">{safe(why)}</p>}
      </div>
      {show !== undefined && <Facts value={show} />}
      {!open && call && <Facts value={call.args} />}
      {decisions.map((decision) => (
        <Decided key={`${decision.by} ${decision.at}`} decision={decision} counts={counts(decision, question)} />
      ))}
      {open && call && requestedArgs && (
        <p className="lead">
          {safe(
            `Edited since it was asked for: ${changesBetween(requestedArgs, call.args).join(", ") || "nothing differs now"}.`,
          )}
        </p>
      )}
      {open ? <Answering question={question} send={send} /> : <Closed question={question} />}
      {open && (approvers || approvalsDue) && (
        <footer>
          <Icon name="people" />
          {approvers && `For ${approvers.join(" or ")}. `}
          {approvalsDue && safe(countText(approvedBy, approvalsDue))}
        </footer>
      )}
    </article>
  );
}

/** An approval stops counting when it lapses, when its sender corrects it, or when someone else edits the call. */
function counts(decision: Decision, { quorum = 1, approvedBy, decisions }: QuestionView): boolean {
  const last = decisions.at(-1);
  const counted = approvedBy ?? last?.approvedBy;
  if (quorum === 1 || !counted) return true;
  return counted.includes(decision.by ?? "") && decision === decisions.findLast(({ by }) => by === decision.by);
}

/** Details never change under a finger that is about to approve. Someone else's edit takes the form away until it is seen. */
function Answering({ question, send }: { question: QuestionView; send(answer: Answer): Promise<void> }): ReactNode {
  const { revision, yours } = question;
  const [seen, setSeen] = useState(revision ?? 0);
  const sendSeen = async (answer: Answer): Promise<void> => {
    const shown = callOf(question)?.args ?? {};
    await send({ ...answer, revision });
    if (changesBetween(shown, { ...shown, ...answer.args }).length > 0) setSeen(seen + 1);
  };
  if (!yours || revision === undefined || revision <= seen)
    return <AnswerForm key={revision} question={question} send={sendSeen} />;
  return (
    <Notice tone="waiting">
      <p>The details have just been edited. You have not approved the new ones.</p>
      <button type="button" onClick={() => setSeen(revision)}>
        Show the new details
      </button>
    </Notice>
  );
}

const SOON = 3_600_000;

function Deadline({ question: { expiresAt, default: assumed }, now }: { question: Question; now: number }): ReactNode {
  if (expiresAt === null) return null;
  const left = Date.parse(expiresAt) - now;
  return (
    <span className={left < SOON ? "badge failed" : "badge waiting"} title={moment(expiresAt)}>
      <Icon name="clock" />
      {left <= 0
        ? "Past its deadline"
        : left < 60_000
          ? "Under a minute left"
          : `${duration(left - (left % 60_000))} left`}
      {assumed?.action && `, then ${assumed.action}`}
    </span>
  );
}

export function sentenceOf({ by, action, assumed }: Decision): string {
  if (assumed) return `Nobody answered, so the default was taken: ${action ?? "its text"}`;
  const verb =
    action === "approve" ? "Approved" : action === "reject" ? "Rejected" : action ? `Answered “${action}”` : "Answered";
  return safe(`${verb} by ${by ?? "someone unnamed"}`);
}

export function Decided({ decision, counts = true }: { decision: Decision; counts?: boolean }): ReactNode {
  const { action, text, value, at } = decision;
  const changes = changesOf(decision);
  return (
    <Notice tone={action === "reject" || action === "fail" || !counts ? "stopped" : "finished"}>
      <strong>{sentenceOf(decision)}</strong> <time>{moment(at)}</time>
      {!counts && <p>This approval no longer counts.</p>}
      {text && <p>{safe(text)}</p>}
      {changes.length > 0 && <p>Changed: {safe(changes.join(", "))}</p>}
      {value !== undefined && <Value value={value} />}
    </Notice>
  );
}

function Closed({ question: { state } }: { question: QuestionView }): ReactNode {
  if (state === "answered") return null;
  return (
    <Notice tone="stopped">
      {state === "expired" ? "Its deadline has passed." : "Its run no longer waits for it."}
    </Notice>
  );
}

/** Each label answers the card's title, and names the action that the question's reason speaks of. */
const OUTCOMES: Readonly<Record<Doubt, Readonly<Record<string, string>>>> = {
  lost: { retry: "No, call it again (retry)", done: "Yes, go on (done)", fail: "Fail the step" },
  made: { retry: "Yes, call it again (retry)", done: "No, take its result (done)", fail: "Fail the step" },
  other: { retry: "Yes, make it (retry)", done: "No, the other call did its job (done)", fail: "Fail the step" },
};

function AnswerForm({ question, send }: { question: QuestionView; send(answer: Answer): Promise<void> }): ReactNode {
  const { kind, actions, schema, yours, fixed, editable, freeText, approvers } = question;
  const call = callOf(question);
  // A value that is not an object is the one field of its form.
  const lone = kind === "unknown-outcome" || (kind === "ask" && schema !== undefined && !isObject(schema.properties));
  const fields = useMemo(() => {
    if (kind === "unknown-outcome")
      return fieldsOf({
        properties: { result: { description: "What the call gave, as JSON, if it did take effect." } },
        ...(schema && { required: ["result"] }),
      });
    return fieldsOf(
      lone ? { properties: { value: schema ?? {} }, required: ["value"] } : (schema ?? {}),
      callOf(question)?.args,
    );
  }, [question, kind, schema, lone]);
  const form = useForm(
    fields,
    (name) => !yours || fixed?.includes(name) === true || editable?.includes(name) === false,
  );
  const [text, setText] = useState("");
  const sending = useAction();
  const id = useId();

  const answer = (action: string | undefined): void => {
    const needs = action === "approve" || action === "done" || (kind === "ask" && actions.length <= 1);
    const fills = needs || (kind === "ask" && form.edited && action !== "reject");
    const filled = fills && fields.length > 0 ? form.collect() : {};
    if (!filled) return;
    const [only] = Object.values(filled);
    const data =
      kind === "gate"
        ? only !== undefined && { args: filled }
        : fills && (lone ? { value: only } : schema && { value: filled });
    sending.run(() => send({ action, ...(text.trim() !== "" && { text }), ...data }));
  };
  const label = (action: string): string => {
    if (kind === "unknown-outcome") return OUTCOMES[doubtOf(question)][action] ?? action;
    return kind === "gate" && action === "approve" && form.edited ? "Approve with changes" : words(action);
  };
  const written = actions.length === 0 && !schema;
  const main = actions.includes("approve") ? "approve" : kind === "ask" ? actions[0] : undefined;
  return (
    <>
      {kind === "unknown-outcome" && call && <Facts value={call.args} />}
      {form.controls}
      {yours ? (
        <>
          <div className="field">
            <label htmlFor={id}>
              {written ? "Your answer" : "Reason"}
              {!written && <small> optional</small>}
            </label>
            <textarea id={id} rows={written ? 3 : 1} value={text} onChange={({ target }) => setText(target.value)} />
          </div>
          <Fault error={sending.error} />
          <fieldset className="buttons answers" disabled={sending.busy}>
            {actions.map((action) => (
              <button
                key={action}
                type="button"
                className={action === main ? "primary" : action === "reject" ? "danger" : undefined}
                onClick={() => answer(action)}
              >
                {label(action)}
              </button>
            ))}
            {(actions.length === 0 || freeText) && (
              <button
                type="button"
                className={main ? undefined : "primary"}
                disabled={(written || freeText) && text.trim() === ""}
                onClick={() => answer(undefined)}
              >
                {freeText ? "Send the text alone" : "Send"}
              </button>
            )}
          </fieldset>
        </>
      ) : (
        <Notice tone="stopped">
          You cannot answer this. It needs the name or role {(approvers ?? ["admin"]).join(" or ")}, which is given
          under <code>users</code> in holdfast.yaml. {approvers && "A role does not count in a run that you started."}
        </Notice>
      )}
    </>
  );
}
