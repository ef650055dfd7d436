import type { SteeringMessage } from "../../events/steering.js";
import { clip } from "../../plumbing/json.js";
import { oneLine } from "./output.js";

const MOST_TURNS = 5;

/** Who said what to a run's agents, and which of them had it. */
export function steeringLines({ by, sentAt, path, text, status, deliveredTo }: SteeringMessage): string[] {
  const more = deliveredTo.length > MOST_TURNS ? ` and ${deliveredTo.length - MOST_TURNS} more` : "";
  const fate = {
    pending: "pending: no agent has had it yet",
    undelivered: "undelivered: the run ended before any agent had it",
    delivered: `delivered at ${deliveredTo.slice(0, MOST_TURNS).join(", ")}${more}`,
  }[status];
  const head = `steered by ${by ?? "someone unnamed"} at ${sentAt}${path === null ? "" : `, for ${path}`}`;
  return [oneLine(`${head}: ${clip(text, 400)}`), `  ${oneLine(fate)}`];
}
