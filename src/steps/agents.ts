import type { Agent, OfferedTool } from "../agent/agent.js";
import { agentSchema, type ToolUse } from "../agent/definition.js";
import type { Frame } from "../engine/frame.js";
import type { Models } from "../models/models.js";
import { isObject, type Json, type JsonObject, own, type Trail } from "../workflow/json.js";
import { Reporter } from "../workflow/reporter.js";
import { suggest } from "../workflow/suggest.js";
import type { Check, Resources } from "./kind.js";
import { findSchema, findTool, withGate } from "./user-code.js";

type AgentKeys = ReturnType<typeof agentSchema.parse>;

/** An agent's keys, and the place where they are written. */
interface Written {
  readonly keys: AgentKeys;
  readonly check: Check;
}

/** A step's agent, with the step's own `model`, `tools` and `schema` over the agent's. */
export async function compileAgent(
  step: AgentKeys & { agent?: string | JsonObject | undefined },
  check: Check,
  resources: Resources,
): Promise<Agent> {
  const agent = step.agent === undefined ? undefined : await findAgent(step.agent, check, resources);
  const from = (key: keyof AgentKeys): Written => (step[key] === undefined && agent ? agent : { keys: step, check });
  const [tools, schema] = [from("tools"), from("schema")];
  if (step.model !== undefined) checkModel(step.model, check, resources.models);
  const named = step.model ?? agent?.keys.model;
  resources.preflight.push(() => resources.models.choose(named ?? check.workflow.keys.model, {}));
  return {
    name: typeof step.agent === "string" ? step.agent : agent?.keys.name,
    instructions: agent?.keys.instructions?.replaceAll("$${", () => "${"),
    tools: await offerTools(tools.keys.tools ?? [], tools.check, resources),
    schema:
      schema.keys.schema === undefined
        ? undefined
        : await findSchema(schema.keys.schema, ["schema"], schema.check, resources),
    model: modelFor(named, check, resources),
  };
}

/** The model for a step that names this one, or none. */
export function modelFor(named: string | undefined, { workflow }: Check, { models }: Resources): Agent["model"] {
  return (frame: Frame) => models.choose(named ?? workflow.keys.model, frame.execution.journal.models);
}

export function checkModel(name: string, reporter: Reporter, models: Models): void {
  const fault = models.fault(name);
  if (fault) reporter.error("unknown_model", ["model"], ...fault);
}

export function readAgent(source: Json, place: Reporter, models: Models): AgentKeys {
  const { keys = {} } = place.salvage(agentSchema, source);
  if (keys.model !== undefined) checkModel(keys.model, place, models);
  const expression = /(?<!\$)\$\{.{0,20}/.exec(keys.instructions ?? "")?.[0];
  if (expression) {
    const hint = "Put it in the step's prompt, or write $${ for a literal ${.";
    place.error(
      "bad_expression",
      { trail: ["instructions"], text: expression },
      "An agent's instructions are the same for every step, so they take no ${…}.",
      hint,
    );
  }
  return keys;
}

async function findAgent(
  reference: string | JsonObject,
  check: Check,
  resources: Resources,
): Promise<Written | undefined> {
  const written = (source: Json, place: Reporter): Written => ({
    keys: readAgent(source, place, resources.models),
    check: check.at(place),
  });
  if (isObject(reference)) return written(reference, check.under("agent"));
  const { document, keys } = check.workflow;
  const inline = own(keys.agents, reference);
  if (inline !== undefined) return written(inline, new Reporter(document, check.problems, ["agents", reference]));
  const { library } = check.checker;
  const file = await library.find("agent", reference, document.file);
  if (file) {
    for (const problem of file.problems) check.problems.push(problem);
    return file.data === undefined ? undefined : written(file.data, new Reporter(file, check.problems));
  }
  const names = [...Object.keys(keys.agents ?? {}), ...(await library.names("agent", document.file))];
  check.error(
    "unknown_agent",
    ["agent"],
    `There is no agent "${reference}".`,
    suggest(reference, names, `Write agents/${reference}.prompt.md.`),
  );
  return undefined;
}

async function offerTools(
  uses: readonly ToolUse[],
  check: Check,
  resources: Resources,
): Promise<Map<string, OfferedTool>> {
  const offered = new Map<string, OfferedTool>();
  for (const [index, use] of uses.entries()) {
    const at: Trail = ["tools", index];
    const { name, with: args = {}, wait } = typeof use === "string" ? { name: use, wait: undefined } : use;
    const binding = withGate(await findTool(name, "tool", at, check, resources), wait, [...at, "wait"], check);
    const fixed = check.template(args, [...at, "with"]);
    if (!binding) continue;
    if (binding.plain || (binding.input && !binding.input.accepts)) {
      check.error(
        "bad_tool",
        at,
        `A model cannot be told how to call "${name}".`,
        "Declare it with tool({ description, input, run }), with a Zod 4 or JSON Schema input.",
      );
    } else if (offered.has(name)) check.error("duplicate_key", at, `"${name}" is listed twice.`, "Remove one of them.");
    check.fit(fixed, { ...binding.input?.accepts, required: [] }, [...at, "with"], name);
    offered.set(name, { binding, fixed, fixedNames: Object.keys(args) });
  }
  return offered;
}
