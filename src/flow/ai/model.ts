// `flow.model`.
import type { LanguageModelV3, LanguageModelV3CallOptions, LanguageModelV3GenerateResult } from "@ai-sdk/provider";
import * as z from "zod";
import type { Agent } from "../../agent/agent.js";
import { sharedAgentKeys } from "../../agent/definition.js";
import { callModel, reachable } from "../../agent/model-call.js";
import { turnPath } from "../../events/paths.js";
import { digestOf } from "../../kernel/journal/digest.js";
import { recorded } from "../../kernel/program/effect.js";
import { withToolRemedies } from "../../models/http/refused-tools.js";
import { callsOf, type LanguageModel } from "../../models/model.js";
import { reservedParams } from "../../models/providers/params.js";
import { withCleanStream } from "../../models/text/stream.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { isObject, type Json, toJson } from "../../plumbing/json.js";
import { chooseModel } from "../../steps/agents/step-model.js";
import type { Frame } from "../../workflow/run/frame.js";
import { parseOptions, workKeys } from "../calls/arguments.js";
import type { Binder } from "../calls/binder.js";
import type { Body } from "../replay/body.js";
import { withEditNotices } from "./edited-calls.js";
import { type Loop, Loops } from "./loops.js";
import { brokenStream, generatedFrom, recordedReply, type SdkReply, streamOf } from "./reply.js";
import { Prepared } from "./request.js";

const optionsSchema = z.strictObject({
  step: z.string().default("ai"),
  fallback: sharedAgentKeys.fallback,
  params: sharedAgentKeys.params,
  retry: workKeys.retry,
  timeout: workKeys.timeout,
});

/** A language model of the AI SDK whose every request is a step of the run. */
export function durableModel(
  body: Body,
  binder: Binder,
  given: string | LanguageModel | undefined,
  options: unknown,
): LanguageModelV3 {
  const { step, fallback: others = [], params, ...settings } = parseOptions(optionsSchema, options ?? {});
  const { models } = binder.resources;
  const fallback = [others].flat();
  if (given !== undefined && typeof given !== "string" && !(isObject(given) && (given.doGenerate || given.doStream)))
    throw new Error("Give it the name of a model, a language model of the AI SDK, or nothing.");
  for (const name of [given, ...fallback]) {
    const fault = typeof name === "string" && models.fault(name);
    if (fault) throw new Error(fault.join(" "));
  }
  const [reserved] = reservedParams(params ?? {});
  if (reserved !== undefined) throw new Error(`"params" cannot set "${reserved}". Give that to the AI SDK.`);
  const choose = chooseModel({ model: given ?? binder.defaultModel, fallback }, models);
  const loops = Loops.of(body);

  async function doGenerate(options: LanguageModelV3CallOptions): Promise<LanguageModelV3GenerateResult> {
    const placed = body.prepare("model", step, () => {
      const loop = loops.continued(body, options.prompt);
      const prompt = withEditNotices(options.prompt, loops.asked, body.instance.execution.journal);
      const request = new Prepared({ ...options, prompt }, params, loop?.last);
      return { request, loop: loop ?? loops.begin(body, step, request) };
    });
    if (!placed) return new Promise(() => {});
    const { request, loop } = placed;
    const [turn, before] = [loop.turns++, loop.last];
    loop.last = request;
    const segment = turnPath(loop.name, turn);
    const unrecorded = unrecordedTools(loops, loop, request);
    const work = (frame: Frame, resumed: boolean): Json | Promise<Json> => {
      if (unrecorded && !resumed) frame.warn("tool_not_recorded", unrecorded);
      return recorded(frame)?.output ?? ask(frame, choose, turn, request, before, options.abortSignal);
    };
    const call = { kind: "model", digest: request.words, hint: request.instructions, work, ...settings };
    const reply = (await body.call("model", step, () => call, segment)) as SdkReply;
    return generatedFrom(reply, loops.add(loop, turn, callsOf(reply), request), body.pathOf(segment));
  }

  const object = typeof given === "object" ? given : undefined;
  return {
    specificationVersion: "v3",
    provider: object?.provider ?? "holdfast",
    modelId: object?.modelId ?? (typeof given === "string" ? given : "default"),
    supportedUrls: (object && "supportedUrls" in object && object.supportedUrls) || {},
    doGenerate,
    // streamText only logs what this throws, and the run would complete with half an answer. A broken stream is thrown on.
    doStream: async (options) => ({ stream: await doGenerate(options).then(streamOf, brokenStream) }),
  };
}

/** A warning, if the request holds results that came from no call of the flow. */
function unrecordedTools(loops: Loops, { body, name, turns }: Loop, { messages }: Prepared): string | undefined {
  if (body.position !== body.pathOf(turnPath(name, turns - 2))) return undefined;
  const names = loops
    .answered(messages)
    .flatMap(({ asked, failed }) => (asked.madeAt || failed ? [] : asked.call.name));
  if (names.length === 0) return undefined;
  return `${[...new Set(names)].join(", ")} ran outside the flow, and will run again on every replay. Pass the tools through flow.tools.`;
}

async function ask(
  frame: Frame,
  choose: Agent["model"],
  turn: number,
  request: Prepared,
  before: Prepared | undefined,
  abortSignal: AbortSignal | undefined,
): Promise<Json> {
  const { execution, limits } = frame;
  if (turn >= limits.turns) {
    const message = `The loop had no answer after limits.turns (${limits.turns}) turns. Stop it sooner with stopWhen, or raise the limit.`;
    throw new HoldfastError("limit_turns", message, { final: true });
  }
  request.follow(before);
  const { setup, digest } = request;
  const hash = digestOf(setup);
  const { shared, added } = request.recorded;
  const messages = toJson(added, "The prompt", { limit: limits.value });
  const model = await reachable(frame, choose);
  execution.keep(hash, setup);
  return callModel(frame, {
    model,
    turn,
    input: { setup: hash, shared, messages },
    digest,
    maxTokens: request.tuning.maxTokens,
    streams: true,
    sent: () => request.tokens,
    async perform(given, usageOf) {
      const signal = abortSignal ? AbortSignal.any([given.signal, abortSignal]) : given.signal;
      const response = await withToolRemedies(withCleanStream(model)).call({ ...given, ...request.request, signal });
      given.signal.throwIfAborted();
      return { output: recordedReply(response, request, model.name, execution.clock.now()), usage: usageOf(response) };
    },
  });
}
