import { diagnose } from "../../client/doctor/doctor.js";
import type { Action } from "../action.js";
import { EXIT } from "../terminal/output.js";
import { table } from "../terminal/table.js";

export const doctor: Action<{ model?: string; call?: boolean }> = async (_args, flags, output) => {
  const found = await diagnose(flags);
  const { model, source, passedOver, address, addressSource, keySource, checks, problem } = found;
  const rows = [
    ["node", found.node],
    ["project", found.project],
    ["store", found.store ?? "not valid"],
    ["model", model === null ? "none" : `${model}, from ${source}`],
    ...passedOver.map((other) => ["", `not ${other.model}, from ${other.source}`]),
    ...(model !== null && source !== "--model"
      ? [["", "A step, agent or workflow that names a model uses its own."]]
      : []),
    ...(address === null ? [] : [["address", `${address}, from ${addressSource}`]]),
    ...(address === null ? [] : [["key", keySource === null ? "none" : `from ${keySource}`]]),
    ...checks.flatMap(({ name, detail, problem, warnings }) => [
      [name, `${problem ? "FAILED" : "ok"}: ${detail}`],
      ...warnings.map((warning) => ["", warning]),
    ]),
    ...(problem && checks.length === 0 ? [["problem", problem.message]] : []),
  ];
  output.result(found, () => table(rows));
  if (!problem && checks.length === 0) {
    const next = flags.call ? "This model is a script of replies." : "Add --call to try tools, a schema and streaming.";
    output.note(`Nothing was called. ${next}`);
  }
  return problem ? EXIT.failed : EXIT.done;
};
