import type { Action } from "../action.js";
import { driveAndReport } from "../drive.js";
import { type EngineFlags, withEngine } from "../with-engine.js";
import { type InputFlags, inputLimit, readInputs } from "./run.js";

interface Flags extends EngineFlags, InputFlags {
  readonly from?: string;
  readonly latest?: boolean;
  readonly id?: string;
}

export const fork: Action<Flags> = ([parent = ""], flags, output) =>
  withEngine(flags, output, async (engine) => {
    const { from, latest, id } = flags;
    const { workflow, status } = await engine.get(parent);
    const began = await engine.describe(workflow, { id: parent }).catch((error: unknown) => {
      // Its old code may have gone, which is one reason to fork it onto today's.
      if (!latest) throw error;
    });
    const today = latest ? await engine.describe(workflow).catch(() => undefined) : undefined;
    const inputs = await readInputs(flags, (today ?? began)?.inputs ?? {}, await inputLimit(engine, workflow));
    if (!output.json && (status === "waiting" || status === "running"))
      output.note(`${parent} is still ${status}, and goes on beside its fork. To stop it: holdfast cancel ${parent}`);
    return driveAndReport(engine, flags, output, () =>
      engine.fork(parent, { from, latest, id, inputs, trusted: true }),
    );
  });
