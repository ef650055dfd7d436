import { resolve } from "node:path";
import { HoldfastError, ignoring } from "../plumbing/errors.js";
import { isList, isObject, type Json } from "../plumbing/json.js";
import { suggest } from "../plumbing/suggest.js";
import { MESSAGE_INPUT_HELP, messageInputOf } from "../workflow/check/message-input.js";
import type { WorkflowObject } from "../workflow/syntax/typed.js";
import { isAgentFile, nameOf } from "./documents/library.js";
import { OBJECT_FILE, type Programs, type WorkflowReference } from "./programs.js";
import { isFile } from "./project/files.js";

/** How to send a message to something: run `workflow`, with the message as the input `input`. */
export interface Conversation {
  readonly workflow: WorkflowReference;
  readonly input: string;
}

export interface AgentSummary {
  readonly name: string;
  readonly description: string | undefined;
}

/** `target` is a workflow, the router or an agent, in that order, by name or by file. */
export async function conversationWith(target: WorkflowReference, programs: Programs): Promise<Conversation> {
  const program = isAgentFile(target) ? undefined : await programs.current(target).catch(ignoring("unknown_workflow"));
  if (!program) return { workflow: await agentWorkflow(String(target), programs), input: "message" };
  const input = messageInputOf(program.plan.inputs);
  if (input !== undefined) return { workflow: target, input };
  throw new HoldfastError(
    "bad_inputs",
    `The workflow ${program.plan.name} has no input for a message. ${MESSAGE_INPUT_HELP}`,
  );
}

async function agentWorkflow(target: string, programs: Programs): Promise<WorkflowObject> {
  const library = programs.library();
  const byFile = /\.md$/i.test(target);
  const document = await library.find(
    "agent",
    byFile && isFile(resolve(target)) ? resolve(target) : target,
    OBJECT_FILE,
  );
  if (!document) {
    const names = [...(await library.names("agent", OBJECT_FILE)), ...(await library.names("workflow", OBJECT_FILE))];
    const hint = suggest(target, names, "Write agents/NAME.prompt.md.");
    throw new HoldfastError("unknown_workflow", `There is no agent, workflow or router "${target}". ${hint}`);
  }
  const name = byFile ? nameOf(document) : target;
  // An agent has the same memories whether it is reached by name or by file.
  const named = (await library.find("agent", name, OBJECT_FILE))?.file === document.file;
  return replying(name, named ? name : document.file, document.data);
}

/** An agent as the workflow that answers one message. `keys` are those of its file. */
export function replying(name: string, agent: string, keys: Json | undefined): WorkflowObject {
  const description = descriptionIn(keys);
  const steps = { reply: { agent, prompt: "${inputs.message}", history: "session" } };
  return { name, ...(description !== undefined && { description }), inputs: { message: "string" }, steps };
}

function descriptionIn(keys: Json | undefined): string | undefined {
  return isObject(keys) && typeof keys.description === "string" ? keys.description : undefined;
}

/** The collections that an agent's own definition names. */
export async function collectionsOf(agent: string, programs: Programs): Promise<string[]> {
  const library = programs.library();
  if (!(await library.names("agent", OBJECT_FILE)).includes(agent)) return [];
  const { data } = (await library.find("agent", agent, OBJECT_FILE)) ?? {};
  const named = isObject(data) && isObject(data.memory) ? data.memory.collections : undefined;
  return isList(named) ? named.map(String) : [];
}

export async function listAgents(programs: Programs): Promise<AgentSummary[]> {
  const library = programs.library();
  const describe = async (name: string): Promise<AgentSummary> => {
    const { data } = (await library.find("agent", name, OBJECT_FILE)) ?? {};
    return { name, description: descriptionIn(data) };
  };
  return Promise.all((await library.names("agent", OBJECT_FILE)).map(describe));
}
