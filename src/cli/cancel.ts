import { HoldfastError } from "../workflow/errors.js";
import type { Action } from "./commands.js";
import { type SessionFlags, whoAmI, withEngine } from "./session.js";

export const cancel: Action<SessionFlags> = ([id = ""], flags, output) =>
  withEngine(flags, output, async (engine) => {
    const run = await engine.cancel(id, { by: whoAmI(flags) });
    if (run.status === "completed" || run.status === "failed") {
      throw new HoldfastError("run_ended", `The run ${id} has already ${run.status}, so there is nothing to cancel.`);
    }
    return output.result(run, () => `${run.status} ${id}`);
  });
