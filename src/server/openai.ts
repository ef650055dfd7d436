import * as z from "zod";
import type { Run } from "../engine/run.js";
import { replyText } from "../memory/history.js";
import { HoldfastError } from "../workflow/errors.js";
import { admitted } from "./admission.js";
import { chatRunId, findPartner, type Partner, partnersOf } from "./partners.js";
import { refusalOf } from "./refusals.js";
import { eventsUntil, failureOf, type Piece, Reply } from "./replies.js";
import type { Caller } from "./roles.js";
import { route } from "./route.js";
import { DONE, eventStream, frame } from "./sse.js";

const textPart = z.looseObject({ type: z.literal("text"), text: z.string() });
const messageSchema = z.looseObject({
  role: z.enum(["system", "developer", "user", "assistant"]),
  content: z
    .union([z.string(), z.array(textPart)], "must be text: images, files and tool calls are not taken")
    .transform((content) => (typeof content === "string" ? content : content.map(({ text }) => text).join("\n"))),
});

type Message = z.output<typeof messageSchema>;

const noTools = z
  .array(z.unknown())
  .max(0, "cannot be given: an agent has its own tools, and runs them here")
  .nullish();

/** Keys that would change the reply's form are refused. Those that tune a model are for the agent's file to set. */
const requestSchema = z.looseObject({
  model: z.string().describe("The name of an agent or a workflow."),
  messages: z
    .array(messageSchema)
    .refine((messages) => messages.at(-1)?.role === "user", "must end with a message from the user")
    .describe("The conversation so far."),
  stream: z.boolean().nullish().describe("Sends the reply as it is written."),
  stream_options: z.looseObject({ include_usage: z.boolean().optional() }).nullish(),
  n: z.literal(1, "can only be 1").nullish(),
  tools: noTools,
  functions: noTools,
  response_format: z.looseObject({ type: z.literal("text", "can only be text: give the agent a schema") }).nullish(),
});

function modelOf({ name, kind, description }: Partner) {
  return { id: name, object: "model", created: 0, owned_by: "holdfast", kind, description };
}

/** The client holds the history. It reaches the model as quoted data, so it cannot pose as the agent's instructions. */
function promptOf(messages: readonly Message[]): string {
  const earlier = messages.slice(0, -1).map(({ role, content }) => JSON.stringify({ role, content }));
  const last = messages.at(-1)?.content ?? "";
  return earlier.length === 0 ? last : `The conversation so far:\n${earlier.join("\n")}\n\nThe user now says:\n${last}`;
}

function inputsOf({ version, input, kind }: Partner, messages: readonly Message[]): Record<string, unknown> {
  if (kind === "agent") return { [input]: promptOf(messages) };
  const history = messages.slice(0, -1).map(({ role, content }) => ({ role, content }));
  return {
    ...(Object.hasOwn(version.program.plan.inputs, "history") && { history }),
    [input]: messages.at(-1)?.content,
  };
}

/** Throws for a run that will give no reply. */
function textOf(run: Run, caller: Caller): string {
  const { id, status, output, questions } = run;
  if (status === "completed") return replyText(output);
  if (status === "waiting" || status === "running")
    return `This is not finished: it waits${questions.length > 0 ? " for a person to answer" : ""}. The run is ${id}.`;
  throw new HoldfastError("run_failed", failureOf(run, caller), { run: id });
}

function summaryOf({ id, status, questions, usage: { input, output, cacheRead } }: Run) {
  return {
    usage: {
      prompt_tokens: input,
      completion_tokens: output,
      total_tokens: input + output,
      prompt_tokens_details: { cached_tokens: cacheRead },
    },
    holdfast: { run: id, status, questions: questions.map(({ id }) => id) },
  };
}

export const OPENAI_ROUTES = [
  route({
    method: "GET",
    path: "/v1/models",
    id: "listModels",
    summary: "List the agents and workflows that take a message, as OpenAI models",
    needs: "chat",
    gives: z.object({ object: z.literal("list"), data: z.array(z.looseObject({ id: z.string() })) }),
    handle: async ({ engine, caller }) => ({ object: "list", data: (await partnersOf(engine, caller)).map(modelOf) }),
  }),
  route({
    method: "GET",
    path: "/v1/models/:name",
    id: "getModel",
    summary: "Get an agent or a workflow as an OpenAI model",
    needs: "chat",
    gives: z.looseObject({ id: z.string() }),
    handle: async ({ engine, caller, param }) => modelOf(await findPartner(engine, caller, param("name"))),
  }),
  route({
    method: "POST",
    path: "/v1/chat/completions",
    id: "createChatCompletion",
    summary: "Talk to an agent or a workflow, in OpenAI's Chat Completions format",
    needs: "chat",
    body: requestSchema,
    gives: z.looseObject({ id: z.string(), choices: z.array(z.looseObject({})) }),
    streams: true,
    async handle(call) {
      const { engine, caller, request, body } = call;
      const partner = await findPartner(engine, caller, body.model);
      const key = request.headers.get("idempotency-key");
      const inputs = inputsOf(partner, body.messages);
      const options = {
        id: key === null ? undefined : chatRunId(caller, partner, key),
        user: caller.name,
        remote: true,
      };
      const head = (run: Run, object: string) => ({
        id: run.id,
        object,
        created: Math.floor(Date.parse(run.startedAt) / 1000),
        model: partner.name,
      });
      if (!body.stream) {
        const run = await admitted(engine, caller, () => engine.run(partner.version, inputs, options));
        const message = { role: "assistant", content: textOf(run, caller), refusal: null };
        const choices = [{ index: 0, message, finish_reason: "stop", logprobs: null }];
        return { ...head(run, "chat.completion"), choices, ...summaryOf(run) };
      }

      const started = await admitted(engine, caller, () => engine.start(partner.version, inputs, options));
      const chunk = (fields: object): string => frame({ ...head(started, "chat.completion.chunk"), ...fields });
      const choice = (delta: object, finish: string | null = null) => ({
        choices: [{ index: 0, delta, finish_reason: finish }],
      });
      return eventStream(call, async function* (signal) {
        const reply = new Reply(partner.version);
        let begun = false;
        function* say(piece: Piece | undefined): Generator<string> {
          if (piece) yield chunk(choice({ content: (piece.fresh && begun ? "\n\n" : "") + piece.text }));
          begun ||= piece !== undefined;
        }
        yield chunk(choice({ role: "assistant", content: "" }));
        try {
          const rest = engine.resume(started.id, { failed: false });
          for await (const event of eventsUntil(engine, started.id, rest, signal)) yield* say(reply.hear(event));
          if (signal.aborted) return;
          const run = await rest;
          yield* say(reply.finish(textOf(run, caller)));
          const { usage, holdfast } = summaryOf(run);
          yield chunk({ ...choice({}, "stop"), holdfast });
          if (body.stream_options?.include_usage) yield chunk({ choices: [], usage });
        } catch (error) {
          const { code, message } = refusalOf(error);
          yield frame({ error: { code, message, run: started.id } });
        }
        yield DONE;
      });
    },
  }),
];
