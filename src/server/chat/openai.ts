import * as z from "zod";
import { audienceOf } from "../../client/access/audience.js";
import type { Caller } from "../../client/access/roles.js";
import type { Engine } from "../../client/engine.js";
import { writtenIn } from "../../events/turns.js";
import { randomId } from "../../kernel/ids.js";
import type { Run } from "../../kernel/run.js";
import { answerText } from "../../models/text/reasoning.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { replyText } from "../../sessions/history.js";
import { fingerprintOf } from "../auth/callers.js";
import { refusalOf, refusalResponse } from "../http/refusals.js";
import { type Exchange, route } from "../http/route.js";
import { DONE, eventStream, frame } from "../http/sse.js";
import { type ChatTarget, chatRunId, findTarget, targetsOf } from "./chat-targets.js";
import { chatLimiterOf } from "./limits.js";
import { bodySchema, inputsOf, traceOf, workflowOf } from "./openai-request.js";
import { eventsUntil, failureOf, type Piece, Reply } from "./replies.js";

function modelOf({ name, kind, description }: ChatTarget) {
  return { id: name, object: "model", created: 0, owned_by: "holdfast", kind, description };
}

/** The reply, and why it ends. Throws for a run that will give none. */
async function endingOf(
  engine: Engine,
  run: Run,
  target: ChatTarget,
  caller: Caller,
): Promise<{ text: string; finish: string }> {
  const { id, status, output, questions, error } = run;
  if (status === "completed") return { text: replyText(output), finish: "stop" };
  if (status === "waiting" || status === "running") {
    const text = `This is not finished: it waits${questions.length > 0 ? " for a person to answer" : ""}. The run is ${id}.`;
    return { text, finish: "stop" };
  }
  const failed = new HoldfastError("run_failed", failureOf(run, caller), { run: id });
  if (error?.code !== "reply_cut_off" || !error.path) throw failed;
  const reply = new Reply(target.version.program);
  for await (const event of engine.events(id, { live: false })) reply.hear(event);
  if (!reply.isWrittenAt(error.path)) throw failed;
  const [call] = await engine.inspect(id, error.path);
  return { text: answerText(writtenIn(call?.output)), finish: "length" };
}

function summaryOf({ id, status, questions, usage: { input, output, cacheRead } }: Run, ignored: readonly string[]) {
  return {
    usage: {
      prompt_tokens: input,
      completion_tokens: output,
      total_tokens: input + output,
      prompt_tokens_details: { cached_tokens: cacheRead },
    },
    holdfast: { run: id, status, questions: questions.map(({ id }) => id), ignored },
  };
}

const ATTEMPT = "x-stainless-retry-count";
/** OpenAI's clients try three times by default, and wait up to ten minutes for each reply. */
const RETRIED_WITHIN = 30 * 60_000;

/**
 * OpenAI's clients send a message again when they lose its reply, and a second run could pay a second time. They send no
 * Idempotency-Key, but they number their attempts. So a later attempt goes to the newest run of the same request.
 */
async function runIdOf(
  { engine, request, bytes }: Exchange,
  caller: Caller,
  target: ChatTarget,
): Promise<string | undefined> {
  const key = request.headers.get("idempotency-key");
  if (key !== null) return chatRunId(caller, target, key);
  const attempt = request.headers.get(ATTEMPT);
  if (attempt === null) return undefined;
  const prefix = `${chatRunId(caller, target, fingerprintOf(bytes))}:`;
  const since = engine.clock.now() - RETRIED_WITHIN;
  const recent = attempt === "0" ? [] : await engine.list({ user: caller.name, limit: 1000, outputs: false });
  const earlier = recent.find(({ id, startedAt }) => id.startsWith(prefix) && Date.parse(startedAt) > since);
  return earlier?.id ?? prefix + randomId();
}

type Call = Exchange & { readonly caller: Caller; readonly body: z.output<typeof bodySchema> };

/** A request that started no run must not be tried again: that attempt would be given an earlier, equal request's reply. */
function refuseForGood({ request: { headers }, caller, log }: Call, error: unknown): Response {
  const started = error instanceof HoldfastError && error.run !== undefined;
  const response = refusalResponse(error, audienceOf(caller), log);
  if (!started && headers.has(ATTEMPT) && !headers.has("idempotency-key"))
    response.headers.set("x-should-retry", "false");
  return response;
}

async function complete(call: Call): Promise<unknown> {
  const { engine, caller, body } = call;
  const target = await findTarget(engine, caller, body.model);
  const inputs = inputsOf(target, body);
  const { workflow, ignored } = workflowOf(target, body);
  const options = {
    id: await runIdOf(call, caller, target),
    user: caller.name,
    trace: traceOf(body),
  };
  const texts = body.messages.map(({ content }) => content);
  const sent = { target, id: options.id, text: texts.at(-1) ?? "", history: texts.slice(0, -1) };
  const head = (run: Run, object: string) => ({
    id: run.id,
    object,
    created: Math.floor(Date.parse(run.startedAt) / 1000),
    model: target.name,
  });
  if (!body.stream) {
    const run = await chatLimiterOf(engine).send(caller, sent, () => engine.run(workflow, inputs, options));
    const { text, finish } = await endingOf(engine, run, target, caller);
    const message = { role: "assistant", content: text, refusal: null };
    const choices = [{ index: 0, message, finish_reason: finish, logprobs: null }];
    return { ...head(run, "chat.completion"), choices, ...summaryOf(run, ignored) };
  }

  const started = await chatLimiterOf(engine).send(caller, sent, () => engine.start(workflow, inputs, options));
  const chunk = (fields: object): string => frame({ ...head(started, "chat.completion.chunk"), ...fields });
  const choice = (delta: object, finish: string | null = null) => ({
    choices: [{ index: 0, delta, finish_reason: finish }],
  });
  return eventStream(call, async function* (signal) {
    const reply = new Reply(target.version.program);
    let begun = false;
    function* say(piece: Piece | undefined): Generator<string> {
      if (piece) yield chunk(choice({ content: (piece.fresh && begun ? "\n\n" : "") + piece.text }));
      begun ||= piece !== undefined;
    }
    yield chunk(choice({ role: "assistant", content: "" }));
    try {
      // Unlike `resume`, this waits for the run's turn in its queue.
      const settled = engine.run(workflow, inputs, { ...options, id: started.id });
      for await (const event of eventsUntil(engine, started.id, settled, signal)) yield* say(reply.hear(event));
      if (signal.aborted) return;
      const run = await settled;
      const { text, finish } = await endingOf(engine, run, target, caller);
      yield* say(reply.finish(text));
      const { usage, holdfast } = summaryOf(run, ignored);
      yield chunk({ ...choice({}, finish), holdfast });
      if (body.stream_options?.include_usage) yield chunk({ choices: [], usage });
    } catch (error) {
      const { code, message } = refusalOf(error, audienceOf(caller), call.log);
      yield frame({ error: { code, message, run: started.id } });
    }
    yield DONE;
  });
}

export const OPENAI_ROUTES = [
  route({
    method: "GET",
    path: "/v1/models",
    id: "listModels",
    summary: "List the agents and workflows that take a message, as OpenAI models",
    needs: "chat",
    gives: z.object({ object: z.literal("list"), data: z.array(z.looseObject({ id: z.string() })) }),
    handle: async ({ engine, caller }) => ({ object: "list", data: (await targetsOf(engine, caller)).map(modelOf) }),
  }),
  route({
    method: "GET",
    path: "/v1/models/:name",
    id: "getModel",
    summary: "Get an agent or a workflow as an OpenAI model",
    needs: "chat",
    gives: z.looseObject({ id: z.string() }),
    handle: async ({ engine, caller, param }) => modelOf(await findTarget(engine, caller, param("name"))),
  }),
  route({
    method: "POST",
    path: "/v1/chat/completions",
    id: "createChatCompletion",
    summary: "Talk to an agent or a workflow, in OpenAI's Chat Completions format",
    needs: "chat",
    body: bodySchema,
    gives: z.looseObject({ id: z.string(), choices: z.array(z.looseObject({})) }),
    streams: true,
    handle: (call) => complete(call).catch((error: unknown) => refuseForGood(call, error)),
  }),
];
