import { resolve } from "node:path";
import { HoldfastError, hasCode } from "../workflow/errors.js";
import { isObject } from "../workflow/json.js";
import { MESSAGE_INPUT_HELP, messageInputOf } from "../workflow/message-input.js";
import { suggest } from "../workflow/suggest.js";
import type { WorkflowObject } from "../workflow/typed.js";
import { isFile } from "./files.js";
import { nameOf, ROUTER_FILE } from "./library.js";
import type { Programs, WorkflowReference } from "./programs.js";

/** How to send a message to something: run `workflow`, with the message as the input `input`. */
export interface Conversation {
  readonly workflow: WorkflowReference;
  readonly input: string;
}

export interface AgentSummary {
  readonly name: string;
  readonly description: string | undefined;
}

/** Names are looked up from the project's root. */
const FROM = "<definition>";

/** `target` is a workflow, the router or an agent, in that order, by name or by file. */
export async function conversationWith(target: WorkflowReference, programs: Programs): Promise<Conversation> {
  const agentFile = typeof target === "string" && /\.prompt\.md$/i.test(target) && !ROUTER_FILE.test(target);
  const program = agentFile
    ? undefined
    : await programs.current(target).catch((error: unknown) => {
        if (!hasCode(error, "unknown_workflow")) throw error;
      });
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
  const document = await library.find("agent", byFile && isFile(resolve(target)) ? resolve(target) : target, FROM);
  if (!document) {
    const names = [...(await library.names("agent", FROM)), ...(await library.names("workflow", FROM))];
    const hint = suggest(target, names, "Write agents/NAME.prompt.md.");
    throw new HoldfastError("unknown_workflow", `There is no agent, workflow or router "${target}". ${hint}`);
  }
  const name = byFile ? nameOf(document) : target;
  // An agent has the same memories whether it is reached by name or by file.
  const named = (await library.find("agent", name, FROM))?.file === document.file;
  const reply = { agent: named ? name : document.file, prompt: "${inputs.message}", history: "session" };
  return { name, inputs: { message: "string" }, steps: { reply } };
}

export async function listAgents(programs: Programs): Promise<AgentSummary[]> {
  const library = programs.library();
  const describe = async (name: string): Promise<AgentSummary> => {
    const { data } = (await library.find("agent", name, FROM)) ?? {};
    return { name, description: isObject(data) && typeof data.description === "string" ? data.description : undefined };
  };
  return Promise.all((await library.names("agent", FROM)).map(describe));
}
