import { storedView, tagsOf } from "../events/run-view.js";
import type { Append, Summary } from "../kernel/commits.js";
import { NO_USAGE, type Run } from "../kernel/run.js";
import type { Program } from "../workflow/run/program.js";
import { beginning, busyError, type Start } from "./beginning.js";
import type { WorkerServices } from "./services.js";

/** Creates a run with no holder, for a worker to take. Gives undefined if the id was taken. */
export async function enqueue(program: Program, start: Start, services: WorkerServices): Promise<Run | undefined> {
  const { store, clock } = services;
  const { started, create } = beginning(program, start, services);
  const { id } = start;
  const batch = { seq: 1, at: clock.now(), entries: [started], notices: [] };
  // No worker need look at a run before there is room in its queue. One with a session must record that it waits.
  const parked = create.locks?.[0]?.type === "queue";
  const status = parked ? "waiting" : "running";
  const summary = { status, output: null, error: null, usage: { ...NO_USAGE } } satisfies Summary;
  const release = { wakeAt: parked ? null : batch.at };
  const append: Append = { ...batch, run: id, epoch: 1, create, read: 0, summary, release };
  const result = await store.append(() => append);
  if (result.type === "busy") throw busyError(create, result);
  if (result.type !== "appended") return undefined;
  services.committed(id, started.workflow, batch);
  const stored = parked && (await store.run(id));
  if (stored) return storedView(stored, store, clock.now());
  const { workflow, startedAt } = started;
  return { id, workflow, ...summary, cost: 0, questions: [], ...tagsOf(started), startedAt, updatedAt: startedAt };
}
