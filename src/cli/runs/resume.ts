import type { Engine } from "../../client/engine.js";
import type { Run } from "../../kernel/run.js";
import { HoldfastError } from "../../plumbing/errors.js";
import type { Action } from "../action.js";
import { converse, driveAndReport } from "../drive.js";
import type { Output } from "../terminal/output.js";
import { withProgress } from "../terminal/progress.js";
import { reportAll, worstExitCode } from "../terminal/report.js";
import { reportUndelivered } from "../terminal/undelivered.js";
import { type EngineFlags, whoAmI, withEngine } from "../with-engine.js";
import { type BulkFlags, isBulk, runBulk } from "./bulk.js";

const AT_ONCE = 100;

export const resume: Action<EngineFlags & BulkFlags> = ([id], flags, output) =>
  withEngine(flags, output, (engine) => {
    const by = whoAmI(flags);
    if (isBulk(id, flags))
      return runBulk(
        "resume",
        (selector, options) => engine.resumeAll(selector, { ...options, by }),
        engine,
        flags,
        output,
      );
    if (id === undefined) return resumeDue(engine, flags, output);
    return driveAndReport(engine, flags, output, () => engine.resume(id, { by }));
  });

async function resumeDue(engine: Engine, flags: EngineFlags, output: Output): Promise<number> {
  const due = (await engine.internal.due()).values();
  const driven: Run[] = [];
  const work = async (): Promise<void> => {
    for (const id of due) driven.push(await resumeOne(engine, id));
  };
  await withProgress(engine, output, () => Promise.all(Array.from({ length: AT_ONCE }, work)));

  const runs: Run[] = [];
  for (const run of driven) runs.push(await converse(engine, run, flags, output));
  if (runs.length === 0 && !output.json)
    output.note(
      `No run in ${await engine.internal.location()} is interrupted or due. To try a failed one again, give its id, or --status failed.`,
    );
  await reportAll(engine, runs, runs, output);
  await reportUndelivered(engine, output);
  return worstExitCode(runs);
}

/** One run that cannot go on here must not keep the others from it. */
async function resumeOne(engine: Engine, id: string): Promise<Run> {
  try {
    return await engine.resume(id, { failed: false });
  } catch (error) {
    if (!(error instanceof HoldfastError)) throw error;
    const run = await engine.get(id);
    return run.status === "completed" ? run : { ...run, error: { code: error.code, message: error.message } };
  }
}
