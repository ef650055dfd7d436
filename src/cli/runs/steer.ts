import type { Action } from "../action.js";
import { oneLine } from "../terminal/output.js";
import { type EngineFlags, whoAmI, withEngine } from "../with-engine.js";

interface Flags extends EngineFlags {
  readonly path?: string;
  readonly id?: string;
}

export const steer: Action<Flags> = ([run = "", text = ""], flags, output) =>
  withEngine(flags, output, async (engine) => {
    const message = await engine.steer(run, text, { path: flags.path, id: flags.id, by: whoAmI(flags) });
    const { status, questions } = await engine.get(run);
    const whom = message.path === null ? "The agents at work get it" : `Each agent under ${message.path} gets it`;
    if (!output.json && message.status === "pending") output.note(oneLine(`${whom} before the next turn.`));
    if (!output.json && status === "waiting" && questions.length > 0)
      output.note(`The run still waits for an answer: holdfast questions --run ${run}`);
    return output.result(message, () => `${message.status === "pending" ? "sent" : message.status} ${message.id}`);
  });
