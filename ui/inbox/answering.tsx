// The part of a card that answers: its form, its buttons, and the second look at an edit.
import { type MouseEvent, type ReactNode, useId, useMemo, useState } from "react";
import type { QuestionView } from "../../src/client/access/audience.js";
import type { Question } from "../../src/kernel/run.js";
import { isObject, type Json, type JsonObject, own } from "../../src/plumbing/json.js";
import { safe, words } from "../../src/plumbing/text.js";
import { argumentSchema } from "../../src/questions/approval-text.js";
import { type Doubt, doubtOf } from "../../src/questions/doubt.js";
import { gatedCall } from "../../src/questions/summary.js";
import { plainSchema } from "../../src/schema/plain.js";
import type { Answer } from "../../src/schema/policy.js";
import { useForm } from "../forms/form.js";
import { nestedAt } from "../forms/inputs.js";
import { useKept } from "../forms/kept.js";
import { Dialog } from "../parts/page.js";
import { Changes, Details } from "./details.js";
import type { Sender } from "./sending.js";

/** Each label answers the card's title, and names the action that the question's reason speaks of. */
const OUTCOME_LABELS: Readonly<Record<Doubt, Readonly<Record<string, string>>>> = {
  lost: { retry: "No, call it again (retry)", done: "Yes, go on (done)", fail: "Fail the step" },
  made: { retry: "Yes, call it again (retry)", done: "No, take its result (done)", fail: "Fail the step" },
  other: { retry: "Yes, make it (retry)", done: "No, the other call did its job (done)", fail: "Fail the step" },
};

/** The schema of a question's form. A value that is no object is its one field, which is named `lone`. */
function formFor({ kind, schema }: Question, agreed: Json | undefined): { schema: JsonObject; lone?: string } {
  if (kind === "unknown-outcome") {
    const description = schema
      ? "What the call gave, if it did take effect. Later steps use this."
      : "What the call gave, as JSON, if it did take effect.";
    const properties = { result: { ...nestedAt("result", schema ?? {}), title: "Result", description } };
    return { schema: { properties, required: schema ? ["result"] : [] }, lone: "result" };
  }
  if (!schema) return { schema: {} };
  const preset = agreed === undefined ? schema : { ...schema, default: agreed };
  if (kind === "gate" || isObject(plainSchema(schema, schema).properties)) return { schema: preset };
  return { schema: { properties: { value: nestedAt("value", preset) }, required: ["value"] }, lone: "value" };
}

/** The second half of a double click was aimed at whatever was there before, so it answers nothing. */
function once(act: () => unknown): (click: MouseEvent) => void {
  return ({ detail }) => void (detail < 2 && act());
}

interface Props {
  question: QuestionView;
  sender: Sender;
  /** Names what is typed, so that it is still there after a look at another question. */
  draft: string;
  version: string;
}

export function Answering({ question, sender, draft, version }: Props): ReactNode {
  const { kind, actions, fixed, editable, freeText, revision, decisions, meanings } = question;
  const args = gatedCall(question)?.args;
  // A quorum must agree on one value, so each approver begins with the last one's.
  const { schema, lone } = useMemo(() => formFor(question, decisions.at(-1)?.value), [question, decisions]);
  const locked = (name: string): boolean => fixed?.includes(name) === true || editable?.includes(name) === false;
  const form = useForm(schema, { values: args, locked, keep: `${draft} ${version}` });
  const [text, setText] = useKept(draft, "");
  const [editing, setEditing] = useState(form.edited);
  const [unconfirmed, setUnconfirmed] = useState<Answer>();
  const id = useId();

  const send = async (answer: Answer): Promise<void> => {
    setUnconfirmed(undefined);
    const refusal = await sender.send({ ...answer, revision, ...(text.trim() !== "" && { text }) });
    if (refusal) form.show(refusal.issues.map((issue) => (lone ? { ...issue, trail: [lone, ...issue.trail] } : issue)));
    else setText("");
  };
  const main = actions.includes("approve") ? "approve" : kind === "ask" ? actions[0] : undefined;
  const answer = async (action: string | undefined): Promise<void> => {
    const needed = kind === "unknown-outcome" ? action === "done" : action === main;
    const offered = kind === "ask" && action !== "reject" && question.schema !== undefined;
    if (!form.controls || (kind === "gate" && !editing) || !(needed || offered)) return send({ action });
    if (!needed && !form.edited) return setUnconfirmed({ action });
    const filled = form.collect();
    if (!filled) return;
    if (kind !== "gate") await send({ action, value: lone ? filled[lone] : filled });
    else if (Object.keys(filled).length > 0) setUnconfirmed({ action, args: filled });
    else await send({ action });
  };
  const label = (action: string): string => {
    if (kind === "unknown-outcome") return OUTCOME_LABELS[doubtOf(question)][action] ?? action;
    return kind === "gate" && action === "approve" && form.edited ? "Approve with changes" : safe(words(action));
  };
  const written = actions.length === 0 && !question.schema;
  const names = Object.keys({ ...args, ...(isObject(schema.properties) && schema.properties) });
  return (
    <>
      {args && (
        <section className="labelled">
          <header>
            <h3>Details</h3>
            {!names.every(locked) && (
              <button type="button" className="quiet" onClick={() => [form.reset(), setEditing(!editing)]}>
                {editing ? "Discard changes" : "Edit"}
              </button>
            )}
          </header>
          {editing ? form.controls : <Details value={args} schema={argumentSchema(question)} />}
        </section>
      )}
      {!args && form.controls}
      <div className="field">
        <label htmlFor={id}>
          {written ? "Your answer" : "Reason"}
          {!written && <small> optional</small>}
        </label>
        <textarea id={id} rows={written ? 3 : 1} value={text} onChange={({ target }) => setText(target.value)} />
      </div>
      {meanings && (
        <dl className="meanings">
          {actions.map((action) => (
            <div key={action}>
              <dt>{label(action)}</dt>
              <dd>{safe(own(meanings, action) ?? "")}</dd>
            </div>
          ))}
        </dl>
      )}
      <fieldset className="buttons answers" disabled={sender.busy} aria-label="Answers">
        {actions.map((action) => (
          <button
            key={action}
            type="button"
            className={action === main ? "primary" : action === "reject" ? "danger" : undefined}
            onClick={once(() => answer(action))}
          >
            {label(action)}
          </button>
        ))}
        {(actions.length === 0 || freeText) && (
          <button
            type="button"
            className={main ? undefined : "primary"}
            disabled={(written || freeText) && text.trim() === ""}
            onClick={once(() => answer(undefined))}
          >
            {freeText ? "Send the text alone" : "Send"}
          </button>
        )}
      </fieldset>
      {unconfirmed && (
        <Dialog
          title={args ? "Approve with these changes?" : "Leave the form out?"}
          onClose={() => setUnconfirmed(undefined)}
        >
          {args ? (
            <Changes from={args} to={{ ...args, ...unconfirmed.args }} schema={question.schema} />
          ) : (
            <p>
              You have not filled in the form. Your answer “{label(unconfirmed.action ?? "")}” will be sent without it.
            </p>
          )}
          {args && (question.quorum ?? 1) > 1 && <p className="lead">Everyone else must then approve these details.</p>}
          <div className="buttons answers">
            <button type="button" onClick={() => setUnconfirmed(undefined)}>
              Go back
            </button>
            <button type="button" className="primary" onClick={once(() => send(unconfirmed))}>
              {args ? "Confirm and approve" : "Send without it"}
            </button>
          </div>
        </Dialog>
      )}
    </>
  );
}
