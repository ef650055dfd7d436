import type { Agent } from "../../agent/agent.js";
import { attach, type ReadFile } from "../../agent/context/attachments.js";
import { runAgent } from "../../agent/loop.js";
import type { Link } from "../../agent/task.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { asText, describe, isObject, type Json } from "../../plumbing/json.js";
import { sessionLink, unsentFiles } from "../../sessions/history.js";
import type { Behaviour } from "../../workflow/check/plan.js";
import { TEXT } from "../../workflow/expression/shape.js";
import type { Frame, StepRun } from "../../workflow/run/frame.js";
import { compileAgent } from "../agents/agents.js";
import type { Check, Resources } from "../kind.js";
import type { PromptStep } from "./keys.js";

export async function compilePrompt(step: PromptStep, check: Check, resources: Resources): Promise<Behaviour<StepRun>> {
  const text = check.prose(step.prompt, ["prompt"]);
  const sources = check.template(step.attach ?? null, ["attach"]);
  const history = check.template(step.history ?? null, ["history"]);
  const show = step.show === undefined ? undefined : check.template(step.show, ["show"]);
  const reported = check.problems.length;
  const agent = await compileAgent(step, check, resources);
  // An agent that could not be read may have had a schema, and a hook may give anything.
  const shape = agent.afterRun ? {} : (agent.schema?.gives ?? (check.problems.length > reported ? {} : TEXT));
  const read: ReadFile = async (path, limit) => {
    const { Workspace } = await import("../../tools/builtin/files/workspace.js");
    return new Workspace(resources.tools).bytes(path, limit);
  };

  const run = async (frame: Frame): Promise<Json> => {
    if (show) frame.show = show.evaluate(frame);
    const prompt = asText(text.evaluate(frame));
    const link =
      step.history === "session"
        ? await sessionLink(frame, agent.name, resources.memoryStores.history)
        : linkOf(history.evaluate(frame));
    const files = [
      ...(step.history === "session" ? unsentFiles(frame, link?.run) : []),
      ...(step.attach === undefined ? [] : await attach(frame, sources.evaluate(frame), read)),
    ];
    return runAgent(frame, agent, { prompt, ...(files.length > 0 && { files }), ...(link && { history: link }) });
  };
  const pure = agent.tools.size === 0 && !agent.beforeRun && !agent.afterRun;
  return { run, shape: () => shape, pure, undoable: canUndo(agent, new Set()) };
}

/** Whether the agent, or one that it may hand a task to, has a tool with an `undo`. */
function canUndo(agent: Agent, seen: Set<Agent>): boolean {
  if (seen.has(agent)) return false;
  seen.add(agent);
  return [...agent.tools.values()].some((tool) => ("binding" in tool ? tool.binding.undo : canUndo(tool, seen)));
}

function linkOf(value: Json): Link | undefined {
  if (value === null) return undefined;
  const { run, step } = isObject(value) ? value : {};
  if (typeof run === "string" && typeof step === "string") return { run, step };
  throw new HoldfastError("no_history", `"history" gave ${describe(value)}, not {run, step} or null.`, { final: true });
}
