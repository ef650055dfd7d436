import type { RunEvent } from "../../src/events/event.js";
import type { Question } from "../../src/kernel/run.js";
import { changesOf } from "../../src/questions/approval-text.js";
import { titleOf } from "../../src/questions/summary.js";
import { sentenceOf } from "../inbox/decisions.js";

/** Who did what, if the event says so. */
export function deedOf(event: RunEvent, question?: Question): string | undefined {
  switch (event.type) {
    case "run.started":
      if (event.generation) return `Began generation ${event.generation}`;
      return event.user ? `Started by ${event.user}` : "Started";
    case "run.forked":
      return `Forked from ${event.parent}${event.from ? ` at ${event.from}` : ""}`;
    case "run.migrated":
      return "Moved to a newer definition";
    case "run.recovered":
      return "Recovered after its process died";
    case "run.resumed":
      return event.by ? `Retried by ${event.by}` : "Retried";
    case "run.cancelled":
      return event.by ? `Cancelled by ${event.by}` : "Cancelled";
    case "tool.interrupted":
      return event.error.message;
    case "tool.reconciled":
      if (event.found === "unknown") return event.reason;
      return `${event.name} asked its service: the lost call ${event.found === "done" ? "took" : "did not take"} effect`;
    case "run.completed":
      return "Completed";
    case "run.failed":
      return `Failed: ${event.error.message}`;
    case "question.raised":
      return `Asked ${event.question.approvers?.join(" or ") ?? "anyone"}: ${titleOf(event.question)}`;
    case "question.voted":
    case "question.answered": {
      const { text, approvalsDue } = event.decision;
      const changes = changesOf(event.decision, question?.schema).join(", ");
      const due = approvalsDue ? ` (${approvalsDue} more needed)` : "";
      return sentenceOf(event.decision) + (changes && `, with ${changes}`) + due + (text ? `: ${text}` : "");
    }
    case "question.reminded":
      return "A reminder was due";
    case "question.expired":
      return "Nobody answered in time";
    case "question.withdrawn":
      return "The question was withdrawn";
    case "steer.received":
      return `Steered${event.by ? ` by ${event.by}` : ""}: ${event.text}`;
    case "secret.read":
      return `Read the secret ${event.name}`;
    default:
      return undefined;
  }
}
