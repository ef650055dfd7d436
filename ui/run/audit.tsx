import { type ReactNode, useMemo } from "react";
import type { RunEvent } from "../../src/events/event.js";
import { safe } from "../../src/plumbing/text.js";
import { changesOf } from "../../src/questions/approval-text.js";
import { titleOf } from "../../src/questions/summary.js";
import { moment } from "../format.js";
import { sentenceOf } from "../inbox/decisions.js";
import { Rows } from "../parts/rows.js";
import type { Story } from "./story.js";

/** Who did what, if the event says so. */
function deedOf(event: RunEvent): string | undefined {
  switch (event.type) {
    case "run.started":
      if (event.generation) return `Began generation ${event.generation}`;
      return event.user ? `Started by ${event.user}` : "Started";
    case "run.forked":
      return `Forked from ${event.parent}`;
    case "run.migrated":
      return "Moved to a newer definition";
    case "run.recovered":
      return "Recovered after its process died";
    case "run.resumed":
      return "Tried again";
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
      const changes = changesOf(event.decision).join(", ");
      const due = approvalsDue ? ` (${approvalsDue} more needed)` : "";
      return sentenceOf(event.decision) + (changes && `, with ${changes}`) + due + (text ? `: ${text}` : "");
    }
    case "question.reminded":
      return "A reminder was due";
    case "question.expired":
      return "Nobody answered in time";
    case "question.withdrawn":
      return "The question was withdrawn";
    case "secret.read":
      return `Read the secret ${event.name}`;
    default:
      return undefined;
  }
}

export function Audit({
  story,
  chosen,
  onChoose,
}: {
  story: Story;
  chosen: number;
  onChoose(event: RunEvent): void;
}): ReactNode {
  // biome-ignore lint/correctness/useExhaustiveDependencies: the events grow in place, and new lines say that they have
  const deeds = useMemo(() => story.events.filter(deedOf), [story.lines]);
  return (
    <Rows label="Audit trail" items={deeds} chosen={deeds.findIndex(({ seq }) => seq === chosen)} onChoose={onChoose}>
      {(event) => (
        <div className="deed" title={deedOf(event)}>
          <small>{moment("decision" in event ? event.decision.at : event.at)}</small>
          <span>{safe(deedOf(event) ?? "")}</span>
          <small className="code roomy">{event.path}</small>
        </div>
      )}
    </Rows>
  );
}
