import { type RunSelector, statusOf } from "../../client/runs/filter.js";
import { parseLabels } from "../../schema/labels.js";

export interface FilterFlags
  extends Partial<Record<"status" | "workflow" | "user" | "session" | "cause" | "since" | "until", string>> {
  readonly label?: string[];
}

export function selectorOf({ status, workflow, user, session, label, cause, since, until }: FilterFlags): RunSelector {
  return {
    status: statusOf(status),
    workflow,
    user,
    session,
    labels: label && parseLabels(label),
    cause,
    since,
    until,
  };
}
