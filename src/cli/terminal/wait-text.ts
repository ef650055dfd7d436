import type { Engine } from "../../client/engine.js";
import { nextTimer } from "../../events/waits.js";
import type { WaitingFor } from "../../kernel/locks.js";
import type { Run } from "../../kernel/run.js";
import { oneLine } from "./output.js";

/** What a parked run with no open question waits for: its turn, or its nearest timer. */
export async function waitText(engine: Engine, { id, waitingFor }: Run): Promise<string> {
  if (waitingFor) return turnText(waitingFor, await engine.internal.queuedBehind(id));
  const timer = await nextTimer(engine.events(id, { live: false }));
  return timer
    ? `for a timer at ${oneLine(timer.path)}, until ${new Date(timer.until).toISOString()}`
    : "for a process";
}

function turnText({ type, key }: WaitingFor, behind: string | undefined): string {
  if (type === "session") return oneLine(`for an earlier run of its session${behind ? `, ${behind}` : ""}`);
  if (type === "throttle") return oneLine(`for the throttle "${key}"`);
  return oneLine(`for its ${type}${key && ` "${key}"`}${behind ? `, behind ${behind}` : ""}`);
}
