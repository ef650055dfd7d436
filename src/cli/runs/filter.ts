import { type RunSelector, statusOf, waitsForOf } from "../../client/runs/filter.js";
import { parseLabels } from "../../schema/labels.js";

export interface FilterFlags
  extends Partial<
    Record<"status" | "workflow" | "user" | "session" | "cause" | "waitsFor" | "since" | "until", string>
  > {
  readonly label?: string[];
}

export function selectorOf({
  status,
  workflow,
  user,
  session,
  label,
  cause,
  waitsFor,
  since,
  until,
}: FilterFlags): RunSelector {
  return {
    status: statusOf(status),
    workflow,
    user,
    session,
    labels: label && parseLabels(label),
    cause,
    waitsFor: waitsForOf(waitsFor),
    since,
    until,
  };
}
