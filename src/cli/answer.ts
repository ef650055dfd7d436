import type { Action } from "./commands.js";
import { driveAndReport } from "./drive.js";
import { type SessionFlags, whoAmI, withEngine } from "./session.js";
import { expand, parseData, parseMap } from "./values.js";

interface Flags extends SessionFlags {
  readonly text?: string;
  readonly value?: string;
  readonly args?: string;
}

export const answer: Action<Flags> = ([id = "", action], flags, output) =>
  withEngine(flags, output, async (engine) => {
    const { question: limit } = engine.project.limits;
    const value =
      flags.value === undefined ? undefined : await parseData((await expand(flags.value, limit)).text, "--value");
    const args = flags.args === undefined ? undefined : await parseMap(flags.args, "--args", limit);
    return driveAndReport(engine, flags, output, () =>
      engine.answer(id, { action, text: flags.text, value, args }, { by: whoAmI(flags) }),
    );
  });
