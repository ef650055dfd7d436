import type { Agent, OfferedTool } from "../../agent/agent.js";
import { LONGEST_RESULT, type sharedAgentKeys } from "../../agent/definition.js";
import { FINISH, wireName } from "../../agent/setup.js";
import type { ModelPreference } from "../../models/models.js";
import { mergeParams } from "../../models/providers/params.js";
import { maskKey } from "../../models/providers/providers.js";
import { isObject, type JsonObject, own, type Trail } from "../../plumbing/json.js";
import type { Binding } from "../../tools/call/binding.js";
import { compileDuration } from "../../workflow/check/duration.js";
import type { Check, Resources } from "../kind.js";
import { calledTool, offerTools } from "../tools/tools.js";
import { findSchema, loadCode } from "../tools/user-tools.js";
import { type AgentKeys, checkSharedKeys, findAgent, type Written } from "./agent-keys.js";
import { brief } from "./briefing.js";
import { chooseModel, compileModelName, defaultModel, requireModel, type WrittenWish } from "./step-model.js";

type StepKeys = Pick<AgentKeys, keyof typeof sharedAgentKeys> & { readonly agent?: string | JsonObject | undefined };

/** A step's agent, with the step's own keys over the agent's. */
export async function compileAgent(step: StepKeys, check: Check, resources: Resources): Promise<Agent> {
  checkSharedKeys(step, check, resources.models);
  const written = step.agent === undefined ? undefined : await findAgent(step.agent, ["agent"], check, resources);
  const name = typeof step.agent === "string" ? step.agent : written?.keys.name;
  return new Compiler(resources).compile(name, written ?? { keys: {}, check }, { keys: step, check });
}

/** Compiles one step's agent and those that it can reach. Agents may name each other, so each is compiled once. */
class Compiler {
  readonly #delegates = new Map<string, Agent>();

  constructor(private readonly resources: Resources) {}

  async compile(name: string | undefined, base: Written, step?: Written): Promise<Agent> {
    const { resources } = this;
    const from = (key: keyof typeof sharedAgentKeys): Written => (step?.keys[key] === undefined ? base : step);
    const value = <Key extends keyof typeof sharedAgentKeys>(key: Key): AgentKeys[Key] => from(key).keys[key];
    const [schema, temperature, maxTokens] = [value("schema"), value("temperature"), value("max_tokens")];
    const params = mergeParams(base.keys.params ?? {}, step?.keys.params ?? {});
    const {
      tokens = Infinity,
      result = Math.min(LONGEST_RESULT, tokens),
      compact,
    } = {
      ...base.keys.context,
      ...step?.keys.context,
    };
    const connection = await this.#connection(base);
    maskKey(resources.tools.project.secrets, connection.apiKey, name ?? "agent");
    const named = ({ keys, check }: Written) =>
      keys.model === undefined ? undefined : compileModelName(keys.model, ["model"], check, resources.models);
    const meant = connection.model ?? named(base);
    const fallback = value("fallback") ?? [];
    const preference: WrittenWish = {
      model: (step && named(step)) ?? meant ?? defaultModel(base.check),
      fallback: [fallback].flat().map((written, index) => {
        const at = typeof fallback === "string" ? ["fallback"] : ["fallback", index];
        return compileModelName(written, at, from("fallback").check, resources.models);
      }),
      connection: { ...connection, model: meant },
    };
    requireModel(preference, base.check, resources);

    const tools = new Map<string, OfferedTool | Agent>();
    const agent: Agent = {
      name,
      description: base.keys.description,
      instructions: base.keys.instructions?.replaceAll("$${", () => "${"),
      tools,
      schema: schema === undefined ? undefined : await findSchema(schema, ["schema"], from("schema").check, resources),
      finish: value("finish") ?? false,
      turns: value("turns"),
      tuning: {
        ...(temperature !== undefined && { temperature }),
        ...(maxTokens !== undefined && { maxTokens }),
        ...(Object.keys(params).length > 0 && { params }),
      },
      context: { tokens, result, compact },
      onRepeat: value("on_repeat") ?? "warn",
      timeout: compileDuration(base.keys.timeout, ["timeout"], base.check),
      beforeRun: await this.#hook("before_run", base),
      afterRun: await this.#hook("after_run", base),
      model: chooseModel(preference, resources.models),
    };
    if (!step && name !== undefined) this.#delegates.set(name, agent);

    const offer = (name: string, offered: OfferedTool | Agent, { check }: Written, at: Trail): void => {
      const told = wireName(name);
      if (tools.has(told) || (agent.finish && told === FINISH))
        check.error(
          "duplicate_key",
          at,
          `The model would be offered two tools named "${told}".`,
          "Remove or rename one.",
        );
      tools.set(told, offered);
    };
    for (const [name, tool] of await offerTools(value("tools") ?? [], from("tools").check, resources))
      offer(name, tool, from("tools"), ["tools"]);
    for (const [index, name] of (value("agents") ?? []).entries()) {
      const delegate = await this.#delegate(name, ["agents", index], from("agents").check);
      if (delegate) offer(name, delegate, from("agents"), ["agents", index]);
    }
    await brief(agent, tools, base, step, resources);
    return agent;
  }

  async #delegate(name: string, at: Trail, check: Check): Promise<Agent | undefined> {
    const known = this.#delegates.get(name);
    const written = known ? undefined : await findAgent(name, at, check, this.resources);
    return known ?? (written && this.compile(name, written));
  }

  async #hook(key: "before_run" | "after_run", { keys, check }: Written): Promise<Binding | undefined> {
    const call = keys[key];
    if (call === undefined) return undefined;
    return (await calledTool({ call }, check.at(check.under(key)), this.resources, {})).binding;
  }

  /** A key must not be stored with the definition, so the definition names the export that has it. */
  async #connection({
    keys: { connection: name },
    check,
  }: Written): Promise<NonNullable<ModelPreference["connection"]>> {
    if (typeof name === "object") return { baseURL: name.base_url };
    const code = name === undefined ? undefined : await loadCode(check, this.resources);
    if (name === undefined || !code) return {};
    const found = own(code.exports, name);
    if (isConnection(found)) return found;
    const message = `There is no connection "${name}" in ${code.source}.`;
    check.error("unknown_function", ["connection"], message, "Export an object with baseURL, apiKey or model.");
    return {};
  }
}

function isConnection(value: unknown): value is NonNullable<ModelPreference["connection"]> {
  const fits = ([key, field]: [string, unknown]): boolean =>
    key === "model" || (/^(?:baseURL|apiKey)$/.test(key) && (field === undefined || typeof field === "string"));
  return isObject(value) && Object.entries(value).every(fits);
}
