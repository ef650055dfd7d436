import { HoldfastError } from "../plumbing/errors.js";
import { isObject, type Json } from "../plumbing/json.js";
import type { Binding } from "../tools/call/binding.js";
import { type CallOptions, callTool } from "../tools/call/call.js";
import type { ToolContext } from "../tools/tool.js";
import type { Frame } from "../workflow/run/frame.js";
import type { Agent } from "./agent.js";
import type { Attachment } from "./context/attachments.js";
import type { Task } from "./task.js";

/** What both hooks are told. */
export type HookTask = {
  readonly agent: string | null;
  readonly prompt: string;
  readonly files: readonly Attachment[];
};

export type Changed<Change> = Change | undefined | Promise<Change | undefined>;

/** Gives a new prompt, or nothing to keep it. To throw fails the step before any model is called. */
export type BeforeRun = (task: HookTask, context: ToolContext) => Changed<string | { readonly prompt: string }>;

/** Gives a new output, or nothing to keep it. To throw fails the step. */
export type AfterRun = (
  result: HookTask & { readonly output: Json },
  context: ToolContext,
) => Changed<{ readonly output: unknown }>;

function told(agent: Agent, { prompt, files = [] }: Task): HookTask {
  return { agent: agent.name ?? null, prompt, files };
}

/** A hook is user code, so it is an effect: a restart uses what it gave, and does not run it again. */
export async function beforeRun(
  frame: Frame,
  agent: Agent,
  hook: Binding,
  task: Task,
  options?: CallOptions,
): Promise<string> {
  const given = await callTool(frame.child("/before_run"), hook, told(agent, task), options);
  const prompt = isObject(given) ? given.prompt : (given ?? task.prompt);
  if (typeof prompt !== "string") throw misused(hook, "text, { prompt }");
  return prompt;
}

export async function afterRun(frame: Frame, agent: Agent, hook: Binding, task: Task, output: Json): Promise<Json> {
  const given = await callTool(frame.child("/after_run"), hook, { ...told(agent, task), output });
  if (given === null) return output;
  if (!isObject(given) || given.output === undefined) throw misused(hook, "{ output }");
  return given.output;
}

function misused({ name }: Binding, wanted: string): HoldfastError {
  return new HoldfastError("bad_result", `${name} must return ${wanted} or nothing. To stop the agent, throw.`, {
    final: true,
  });
}
