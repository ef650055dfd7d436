import type { Agent, Brief, OfferedTool } from "../../agent/agent.js";
import { setCurrentAgent } from "../../memory/current-agent.js";
import { DEFAULT_HITS } from "../../memory/memory-settings.js";
import { memoriesFor } from "../../memory/tools/hits.js";
import { asText, type JsonObject, own } from "../../plumbing/json.js";
import { nearest } from "../../plumbing/suggest.js";
import { isCallable } from "../../tools/call/binding.js";
import { ANY, objectShape, TEXT } from "../../workflow/expression/shape.js";
import { constantTemplate, type Template } from "../../workflow/expression/template.js";
import type { Frame } from "../../workflow/run/frame.js";
import type { Resources } from "../kind.js";
import { loadCode } from "../tools/user-tools.js";
import type { Written } from "./agent-keys.js";
import { Contexts } from "./context.js";
import { lessonsFor, topicsOf } from "./lessons.js";

const VARIABLE = /(\\?)\{\{ ?([A-Za-z_]\w*) ?\}\}/g;
const AGENT_TOOLS = ["remember", "scratchpad"];

/** Gives an agent its variables, context files, memories and lessons. One with none of them is left as it is. */
export async function brief(
  agent: Agent,
  tools: Map<string, OfferedTool | Agent>,
  base: Written,
  step: Written | undefined,
  resources: Resources,
): Promise<void> {
  const { name } = agent;
  const { check } = step ?? base;
  const memory = { ...base.keys.memory, ...step?.keys.memory };
  const { collections = [], recall = collections.length > 0 ? DEFAULT_HITS : 0, ...retention } = memory;
  if (collections.length > 0 && recall === 0 && !tools.has("recall")) {
    const message = 'With "recall: 0" and no recall tool, nothing searches these collections.';
    const { check } = step?.keys.memory ? step : base;
    check.error("bad_value", ["memory"], message, 'Add "recall" to its tools, or remove "recall: 0".');
  }
  const share = step?.keys.share ?? base.keys.share ?? false;
  if (share) await offerSharing(tools, step?.keys.share ? step : base, resources);
  // Collections belong to no agent, so one with no name can search them.
  const searchesOwn = collections.length === 0;
  const agentTools = searchesOwn ? [...AGENT_TOOLS, "recall"] : AGENT_TOOLS;
  const needsName = share || (searchesOwn && recall > 0) || (await hasAgentTool(agentTools, tools, base, resources));
  if (needsName && name === undefined) {
    const message = "Memories, scratchpads and notes belong to an agent, and this one has no name.";
    check.error("unnamed_agent", [], message, "Name it, as in agent: { name: clerk }, or use one from agents/.");
  }
  const { fixed, fill } = await compileInstructions(agent.instructions ?? "", base, step);
  agent.instructions = fixed;

  const { memoryStores } = resources;
  // An agent must not use the collections, or the retention, of the one that called it.
  const usesMemory = recall > 0 || tools.has("recall") || tools.has("remember");
  let topics: readonly string[] = [];
  const complete: Brief = async (frame, { agent, task }) => {
    const parts: string[] = [];
    const current = { agent: name, collections, ...retention };
    if (name !== undefined || usesMemory) setCurrentAgent(frame, current);
    if (recall > 0) parts.push(...(await memoriesFor(frame, current, task.prompt, recall, memoryStores)));
    if (topics.length > 0) parts.push(...(await lessonsFor(frame, topics, memoryStores)));
    return {
      agent: fill ? { ...agent, instructions: fill(frame, task.prompt) } : agent,
      task: parts.length > 0 ? { ...task, prompt: [...parts, task.prompt].join("\n\n---\n\n") } : task,
    };
  };
  // Which steps are given lessons is known once every `ask` has been compiled.
  check.later(() =>
    check.later(() => {
      topics = step ? topicsOf(check) : [];
      if (fill || needsName || usesMemory || topics.length > 0) agent.brief = complete;
    }),
  );
}

/** Whether it has a built-in that takes its agent from whoever calls it, and not the user's own tool of that name. */
async function hasAgentTool(
  names: readonly string[],
  tools: Map<string, OfferedTool | Agent>,
  { check }: Written,
  resources: Resources,
): Promise<boolean> {
  for (const name of names) {
    const offered = tools.get(name);
    if (!offered || !("binding" in offered) || offered.fixedNames.includes("agent")) continue;
    if (!isCallable(own((await loadCode(check, resources))?.exports, name))) return true;
  }
  return false;
}

async function offerSharing(
  tools: Map<string, OfferedTool | Agent>,
  { check }: Written,
  resources: Resources,
): Promise<void> {
  const { SHARING_TOOLS } = await import("../../memory/tools/sharing-tools.js");
  for (const make of SHARING_TOOLS) {
    const source = make({ by: "model", written: {}, file: check.workflow.document.file }, resources.tools);
    if (tools.has(source.name))
      check.error(
        "duplicate_key",
        ["share"],
        `This offers "${source.name}", and so does "tools".`,
        "Rename that tool.",
      );
    const binding = { ...source, id: source.name, secrets: resources.secrets };
    tools.set(source.name, { binding, fixed: constantTemplate({}), fixedNames: [] });
  }
}

/** The system prompt: `fixed` if it is the same for every task, so that it is built once and vendors can cache it. */
async function compileInstructions(
  text: string,
  base: Written,
  step: Written | undefined,
): Promise<{ fixed?: string | undefined; fill?: (frame: Frame, message: string) => string }> {
  const variables = new Map<string, Template>();
  for (const { keys, check } of step ? [base, step] : [base])
    for (const [name, value] of Object.entries(keys.variables ?? {}))
      variables.set(name, check.template(value, ["variables", name]));
  for (const [written, escaped, name = ""] of text.matchAll(VARIABLE)) {
    if (escaped || variables.has(name)) continue;
    const near = nearest(name, variables.keys());
    const hint = near
      ? `Did you mean "${near}"?`
      : `Add it under "variables" in the step or the agent, or write \\${written}.`;
    const spot = { trail: ["instructions"], text: written };
    base.check.error("unknown_variable", spot, `Nothing gives the variable "${name}".`, hint);
  }

  const contexts = new Contexts();
  const shape = objectShape(Object.fromEntries([...variables.keys()].map((name) => [name, ANY])));
  for (const { keys, check } of step ? [step, base] : [base])
    if (keys.context_files)
      await contexts.add(keys.context_files, check.seeing({ message: () => TEXT, variables: () => shape }));

  const build = (values: JsonObject, frame?: Frame): string => {
    const filled = text.replace(VARIABLE, (written, escaped, name) =>
      escaped ? written.slice(1) : asText(own(values, name) ?? null),
    );
    return [filled, ...contexts.texts(frame)].filter(Boolean).join("\n\n---\n\n");
  };
  const valuesBy = (read: (template: Template) => JsonObject[string]): JsonObject =>
    Object.fromEntries([...variables].map(([name, template]) => [name, read(template)]));
  if (!contexts.conditional && [...variables.values()].every(({ constant }) => constant !== undefined))
    return { fixed: build(valuesBy(({ constant }) => constant ?? null)) || undefined };
  return {
    fill(frame, message) {
      const values = valuesBy((template) => template.evaluate(frame));
      return build(values, frame.child("").define({ message, variables: values }));
    },
  };
}
