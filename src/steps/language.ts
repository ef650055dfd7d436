import type { StepRun } from "../engine/frame.js";
import type { Language } from "../workflow/checker.js";
import type { Library } from "../workflow/document.js";
import type { Limits } from "../workflow/limits.js";
import { readAgent } from "./agent-keys.js";
import { ask } from "./ask.js";
import { block } from "./block.js";
import { call } from "./call.js";
import { each } from "./each.js";
import { checkImports } from "./imports.js";
import type { Check, Kind, Resources } from "./kind.js";
import { loop } from "./loop.js";
import { checkModel } from "./models.js";
import { prompt } from "./prompt.js";
import { route } from "./route.js";
import { script } from "./script.js";
import { sleep } from "./sleep.js";
import { team } from "./team.js";
import { value } from "./value.js";
import { workflow } from "./workflow.js";

export const KINDS: readonly Kind[] = [
  value,
  call,
  prompt,
  route,
  each,
  loop,
  workflow,
  team,
  block,
  ask,
  sleep,
  script,
];

export function createLanguage(resources: Resources, library: Library, limits: Limits): Language<StepRun> {
  const checkTop = async (check: Check): Promise<void> => {
    await checkImports(check, resources);
    const { model, agents = {} } = check.workflow.keys;
    if (model !== undefined) checkModel(model, check, resources.models);
    for (const [name, agent] of Object.entries(agents)) readAgent(agent, check.under("agents", name), resources.models);
  };
  return { kinds: KINDS.map((kind) => kind.bind(resources)), library, limits, checkTop };
}
