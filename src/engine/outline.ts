import type { RunEvent } from "./event.js";
import type { Decision, Failure, Usage } from "./run.js";

/** One step, call or question of a run. */
export interface Line {
  readonly path: string;
  /** A step's kind, `model`, `tool`, or a question's kind. */
  kind: string;
  /** The model or function that it called. */
  name?: string;
  status: "running" | "waiting" | "finished" | "skipped" | "failed" | "stopped";
  readonly startedAt: string;
  endedAt?: string;
  usage?: Usage;
  error?: Failure;
  decisions?: Decision[];
}

/** What became of everything in a run, in the order in which it began. */
export function outline(events: Iterable<RunEvent>): Line[] {
  const lines = new Map<string, Line>();
  const waits = new Map<string, number>();
  for (const event of events) {
    if (event.type === "run.failed" || event.type === "run.cancelled" || event.type === "run.completed") {
      for (const line of lines.values())
        if (line.status === "running" || line.status === "waiting") line.status = "stopped";
    }
    if (event.path === "" || event.type === "warning") continue;
    const line = lines.get(event.path) ?? { path: event.path, kind: "", status: "running", startedAt: event.at };
    lines.set(event.path, line);
    const open = (waits.get(event.path) ?? 0) + update(line, event);
    waits.set(event.path, open);
    if (line.status === "running" || line.status === "waiting") line.status = open > 0 ? "waiting" : "running";
  }
  return [...lines.values()];
}

/** Gives the change in the number of things that the line waits for. */
function update(line: Line, event: RunEvent): number {
  const end = (status: Line["status"]): void => void Object.assign(line, { status, endedAt: event.at });
  const begin = (kind: string): void => {
    line.kind ||= kind;
    line.status = "running";
    delete line.endedAt;
    delete line.error;
  };
  switch (event.type) {
    case "step.started":
      begin(event.kind);
      return 0;
    case "model.started":
    case "tool.started":
      begin(event.type === "model.started" ? "model" : "tool");
      line.name = event.name;
      return 0;
    case "step.finished":
    case "model.finished":
    case "tool.finished":
      if ("usage" in event && event.usage) line.usage = event.usage;
      end("finished");
      return 0;
    case "step.skipped":
      end("skipped");
      return 0;
    case "step.failed":
    case "model.failed":
    case "tool.failed":
      line.error = event.error;
      end("failed");
      return 0;
    case "question.raised":
      begin(event.question.kind);
      return 1;
    case "timer.set":
      return 1;
    case "question.voted":
    case "question.answered":
      line.decisions = [...(line.decisions ?? []), event.decision];
      return event.type === "question.voted" ? 0 : -1;
    case "question.withdrawn":
      end("stopped");
      return -1;
    case "question.expired":
    case "timer.fired":
      return -1;
    default:
      return 0;
  }
}
