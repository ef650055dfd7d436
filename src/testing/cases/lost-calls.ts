import type { RunEvent } from "../../events/event.js";
import { isWithin } from "../../kernel/journal/paths.js";
import type { Failure } from "../../kernel/run.js";
import type { Stub } from "./case.js";

type Ending = Pick<Stub, "result" | "error" | "reconcile">;

/**
 * How to stub the calls whose newest attempt does not tell their story, by path. One failed its step, and only a clean-up
 * found out what became of it. Of another, a person is still being asked.
 */
export function lostCalls(events: readonly RunEvent[]): Map<string, Ending> {
  const doubted = new Map<string, Failure>();
  const cleaned = new Map<string, Failure>();
  const results = new Map<string, NonNullable<Stub["reconcile"]>>();
  const asking = new Map<string, string>();
  for (const event of events) {
    const { type, path } = event;
    if (type === "tool.failed" && event.uncertain) doubted.set(path, event.error);
    if (type === "tool.finished") {
      doubted.delete(path);
      if (cleaned.has(path)) results.set(path, { done: event.output });
    }
    if (type === "cleanup.started")
      for (const [call, error] of doubted) if (isWithin(call, path) && !cleaned.has(call)) cleaned.set(call, error);
    if (type === "step.retried" || type === "run.started")
      for (const calls of [cleaned, results])
        for (const call of calls.keys()) if (isWithin(call, path)) calls.delete(call);
    if (type === "question.raised" && event.question.kind === "unknown-outcome") asking.set(event.question.id, path);
    if (type === "question.answered" || type === "question.expired" || type === "question.withdrawn")
      asking.delete(event.id);
  }
  for (const path of asking.values()) results.set(path, "unknown");
  return new Map(
    [...cleaned.keys(), ...results.keys()].map((path) => {
      const failure = cleaned.get(path);
      const error = failure && { code: failure.code, message: failure.message, permanent: true };
      return [path, { result: undefined, error, reconcile: results.get(path) }];
    }),
  );
}
