import { diagnose } from "../project/doctor.js";
import type { Action } from "./commands.js";
import { EXIT } from "./output.js";
import { table } from "./table.js";

export const doctor: Action<{ model?: string; call?: boolean }> = async (_args, flags, output) => {
  const found = await diagnose(flags);
  const { model, source, passedOver, address, addressSource, keySource, reply, problem } = found;
  const rows = [
    ["node", found.node],
    ["project", found.project],
    ["model", model === null ? "none" : `${model}, from ${source}`],
    ...passedOver.map((other) => ["", `not ${other.model}, from ${other.source}`]),
    ...(model !== null && source !== "--model"
      ? [["", "A step, agent or workflow that names a model uses its own."]]
      : []),
    ...(address === null ? [] : [["address", `${address}, from ${addressSource}`]]),
    ...(address === null ? [] : [["key", keySource === null ? "none" : `from ${keySource}`]]),
    ...(reply === null ? [] : [["reply", reply]]),
    ...(problem ? [["problem", problem.message]] : []),
  ];
  output.result(found, () => table(rows));
  if (!problem && !flags.call) output.note("Nothing was called. Add --call to send the model one short prompt.");
  return problem ? EXIT.failed : EXIT.done;
};
