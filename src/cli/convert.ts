import { createEngine } from "../project/engine.js";
import type { Action } from "./commands.js";
import { exportEnv } from "./with-engine.js";

export const convert: Action<{ readonly stubs?: boolean }> = async ([file = ""], flags, output) => {
  // Converting has no use for the project's store, which may be out of reach.
  const engine = await createEngine({ store: ":memory:" });
  exportEnv(engine);
  const conversion = await engine.convert(file, flags).finally(() => engine.close());
  const { text, problems, stubs } = conversion;
  if (!output.json) {
    for (const problem of problems) output.note(output.problem(problem));
    if (stubs) output.note(`Added to ${stubs.file}, for you to fill in: ${stubs.names.join(", ")}.`);
  }
  return output.result(conversion, () => text);
};
