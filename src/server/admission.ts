import type { Run } from "../engine/run.js";
import type { Engine } from "../project/engine.js";
import { HoldfastError } from "../workflow/errors.js";
import { type Caller, has } from "./roles.js";

const DEFAULT_RUNS_PER_USER = 100;

const counts = new WeakMap<Engine, Map<string, number>>();

/**
 * Starts work unless its caller already has their share of runs going in this process, which drives whatever it is
 * asked to start. A run counts until it ends or waits.
 */
export async function admitted(engine: Engine, caller: Caller, start: () => Promise<Run>): Promise<Run> {
  if (has(caller, "manage")) return start();
  const going = counts.get(engine) ?? new Map<string, number>();
  counts.set(engine, going);
  const most = engine.project.settings.server?.runs_per_user ?? DEFAULT_RUNS_PER_USER;
  const count = (): number => going.get(caller.name) ?? 0;
  if (count() >= most) {
    const message = `You have ${most} runs going, which is all that server.runs_per_user allows. Send this when one has ended.`;
    throw new HoldfastError("limit_runs", message);
  }
  going.set(caller.name, count() + 1);
  const release = (): unknown => (count() > 1 ? going.set(caller.name, count() - 1) : going.delete(caller.name));
  let rest: Promise<unknown> | undefined;
  try {
    const run = await start();
    if (run.status === "running") rest = engine.resume(run.id, { failed: false });
    return run;
  } finally {
    if (rest) rest.then(release, release);
    else release();
  }
}
