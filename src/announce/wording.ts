// How announcements are put to people, in Slack and in e-mail.
import { asText, isObject, type Json } from "../plumbing/json.js";
import type { Alert, Envelope } from "./envelope.js";

export function subjectOf(question: Json): { title: string; details: string } {
  const pretty = (value: Json = null): string => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
  if (!isObject(question)) return { title: asText(question), details: "" };
  if (typeof question.function === "string") {
    const amounts = Object.entries(isObject(question.amounts) ? question.amounts : {});
    const [only, ...others] = amounts.map(([, text]) => asText(text));
    const details = [
      ...amounts.map(([place, text]) => `${place}: ${asText(text)}`),
      pretty(question.args),
      ...(question.show === undefined ? [] : [`What it is for:\n${pretty(question.show)}`]),
    ];
    const sum = only !== undefined && others.length === 0 ? ` for ${only}` : "";
    return { title: `A call to ${question.function}${sum}`, details: details.join("\n") };
  }
  if (typeof question.text === "string" && "show" in question)
    return { title: question.text, details: pretty(question.show) };
  return { title: "A question waits for an answer.", details: pretty(question) };
}

/** One line that says what has happened to a question with this title. */
export function headlineOf(envelope: Envelope, title: string): string {
  if (envelope.type !== "wait.created") return `${outcomeOf(envelope)} ${title}`;
  return `${envelope.reminder ? "Reminder: " : ""}${envelope.revision ? "Edited: " : ""}${title}`;
}

function outcomeOf({ type, answer, answered_by: names = [] }: Envelope): string {
  const action = isObject(answer) && typeof answer.action === "string" ? ` "${answer.action}"` : "";
  if (type === "wait.answered") return `Answered${action}${names.length > 0 ? ` by ${names.join(" and ")}` : ""}:`;
  return type === "wait.expired" ? `Expired${action && `, so the answer is${action}`}:` : "Withdrawn:";
}

export function alertText({ type, workflow, run_id: run, trigger, error }: Alert): { title: string; details: string } {
  const details = error ? `${error.code}${error.path ? ` at ${error.path}` : ""}: ${error.message}` : "";
  if (type === "schedule.failed")
    return { title: `${trigger ? `The schedule ${trigger}` : "A schedule"} of ${workflow} cannot start`, details };
  const ended = { "run.failed": "failed", "run.completed": "completed", "run.cancelled": "was cancelled" }[type];
  return { title: `The run ${run} of ${workflow} ${ended}`, details };
}
