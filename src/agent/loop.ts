import type { LanguageModelV3ToolResultPart } from "@ai-sdk/provider";
import { effect, recorded, refuse } from "../engine/effect.js";
import { HALTED } from "../engine/failure.js";
import type { Frame } from "../engine/frame.js";
import { type Message, type Model, type Reply, type Request, textOf } from "../models/model.js";
import { callTool } from "../tools/call.js";
import { HoldfastError, messageOf } from "../workflow/errors.js";
import { clip, isObject, type Json, toJson } from "../workflow/json.js";
import { issuesText } from "../workflow/schema.js";
import { suggest } from "../workflow/suggest.js";
import type { Agent } from "./agent.js";
import { assistantMessage, type Call, resultPart, toolSpecification, userMessage } from "./messages.js";

/**
 * Runs an agent until it answers. Each model call and each tool call is an effect of its own, and the conversation is
 * rebuilt from them, so nothing is stored twice and a restart picks up in the middle of a turn.
 */
export async function runAgent(frame: Frame, agent: Agent, prompt: string): Promise<Json> {
  const messages: Message[] = agent.instructions ? [{ role: "system", content: agent.instructions }] : [];
  messages.push(userMessage(prompt));
  const tools = [...agent.tools].map(([name, offered]) => toolSpecification(name, offered));
  const called = new Set<string>();

  for (let turn = 0; turn < frame.limits.turns; turn++) {
    const turnFrame = frame.child(`/turn[${turn}]`);
    const request = { messages, tools, schema: agent.schema?.accepts, turn };
    const reply = await callModel(
      turnFrame,
      agent.model,
      request,
      turn === 0 ? { agent: agent.name ?? null, prompt } : undefined,
    );
    const calls = reply.parts.filter((part) => part.type === "call");
    if (calls.length === 0) return frame.execution.busy(resultOf(reply, agent));
    if (turn + 1 === frame.limits.turns) {
      for (const { name } of calls) called.add(name);
      break;
    }
    // Every call must have ended before this does, even if one of them is halted.
    const outcomes = await Promise.allSettled(
      calls.map((call, index) => runCall(turnFrame.child(`/tool[${index}]`), agent, call)),
    );
    const results = outcomes.map((outcome) => {
      if (outcome.status === "rejected") throw outcome.reason;
      return outcome.value;
    });
    messages.push(assistantMessage(reply), { role: "tool", content: results });
    for (const { name } of calls) called.add(name);
  }
  const message = `The agent had no answer after limits.turns (${frame.limits.turns}) turns. It called ${[...called].join(", ")}. Narrow the task, or raise the limit.`;
  throw new HoldfastError("limit_turns", message, { final: true });
}

export async function callModel(
  frame: Frame,
  choose: Agent["model"],
  request: Omit<Request, "signal">,
  input: Json | undefined,
): Promise<Reply> {
  const known = recorded(frame);
  if (known) return known.output as Reply;
  const model = await reachableModel(frame, choose);
  const { usage } = frame.execution.journal;
  if (usage.input + usage.output >= frame.limits.tokens) {
    throw new HoldfastError("limit_tokens", `The run has used up limits.tokens (${frame.limits.tokens}).`, {
      final: true,
    });
  }
  const output = await effect(frame, {
    kind: "model",
    name: model.name,
    input,
    idempotent: true,
    async perform({ signal }) {
      const { reply, usage } = await model.call({ ...request, messages: [...request.messages], signal });
      if (reply.finish === "length")
        throw new HoldfastError(
          "reply_cut_off",
          `The reply was cut off by its length limit: ${clip(textOf(reply), 2000)}`,
        );
      return { output: reply, usage };
    },
  });
  return output as Reply;
}

/** A process that lacks a key leaves the run as it is, for one that has it. */
async function reachableModel(frame: Frame, choose: Agent["model"]): Promise<Model> {
  try {
    return await frame.execution.busy(choose(frame));
  } catch (obstacle) {
    frame.execution.leave(obstacle);
    await frame.execution.holdBack(frame);
    throw HALTED;
  }
}

/** Whatever goes wrong with a call is the model's to hear of, unless nobody knows whether it happened. */
async function runCall(frame: Frame, agent: Agent, call: Call): Promise<LanguageModelV3ToolResultPart> {
  const offered = agent.tools.get(call.name);
  const fixed = offered?.fixed.evaluate(frame);
  try {
    if (!offered || !isObject(call.input)) {
      const fault = offered
        ? new HoldfastError("bad_arguments", `The arguments of ${call.name} must be a JSON object.`)
        : new HoldfastError(
            "unknown_tool",
            `There is no tool "${call.name}". ${suggest(call.name, agent.tools.keys())}`,
          );
      recorded(frame);
      throw refuse(frame, fault, true);
    }
    const input = { ...call.input, ...(isObject(fixed) && fixed) };
    const output = await callTool(frame, offered.binding, input, { fixed: offered.fixedNames, handled: true });
    return resultPart(call, "text", typeof output === "string" ? output : JSON.stringify(output));
  } catch (thrown) {
    const entry = frame.execution.journal.effects.get(frame.path)?.entry;
    if (entry?.type !== "effect.failed" || !entry.handled) throw thrown;
    return resultPart(call, "error-text", messageOf(thrown));
  }
}

async function resultOf(reply: Reply, { schema }: Agent): Promise<Json> {
  const text = textOf(reply);
  if (!schema) return text;
  let value: Json;
  try {
    value = JSON.parse(text);
  } catch {
    throw new HoldfastError("bad_reply", `The reply is not JSON: ${clip(text, 2000)}`);
  }
  const verdict = await schema.validate(value);
  if (verdict.issues)
    throw new HoldfastError("bad_reply", `The reply does not fit the schema: ${issuesText(verdict.issues)}.`);
  return toJson(verdict.value, "the reply");
}
