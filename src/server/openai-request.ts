import * as z from "zod";
import type { TraceLabels } from "../engine/entries.js";
import type { Version } from "../project/programs.js";
import { HoldfastError } from "../workflow/errors.js";
import { isObject, type JsonObject, own } from "../workflow/json.js";
import type { WorkflowObject } from "../workflow/typed.js";
import type { Partner } from "./partners.js";

// A Chat Completions request, and the run that it asks for. Each key has its effect, or is taken only with the value
// that asks for nothing, which many clients send unbidden.

const textPart = z.looseObject({ type: z.literal("text"), text: z.string() });
const messageSchema = z.looseObject({
  role: z.enum(["system", "developer", "user", "assistant"]),
  content: z
    .union([z.string(), z.array(textPart)], "must be text: images, files and tool calls are not taken")
    .transform((content) => (typeof content === "string" ? content : content.map(({ text }) => text).join("\n"))),
});

const only = (value: string | number | boolean, fix = 'set it under "params" in the agent\'s file') =>
  z.literal(value, `can only be ${value}: ${fix}`).nullish().describe(`Only ${value}.`);
const OWN_TOOLS = "an agent has its own tools, and runs them here";
const none = (fix: string) => z.array(z.unknown()).max(0, `cannot be given: ${fix}`).nullish().describe("Only none.");
const label = z.string().max(512).nullish().describe("Goes into the metadata of the run's trace.");
const length = z
  .int()
  .positive()
  .nullish()
  .describe("For an agent, the longest reply. It cannot raise the agent's own.");

const requestSchema = z.strictObject(
  {
    model: z.string().describe("The name of an agent or a workflow."),
    messages: z
      .array(messageSchema)
      .refine((messages) => messages.at(-1)?.role === "user", "must end with a message from the user")
      .describe("The conversation so far."),
    stream: z.boolean().nullish().describe("Sends the reply as it is written."),
    stream_options: z
      .strictObject({ include_usage: z.boolean().nullish().describe("Ends the stream with the tokens used.") })
      .nullish()
      .describe("What else is streamed."),
    temperature: z.number().min(0).max(2).nullish().describe("For an agent, goes over its own."),
    max_tokens: length,
    max_completion_tokens: length,
    user: label,
    safety_identifier: label,
    metadata: z.record(z.string(), z.string()).nullish().describe("The metadata of the run's trace."),
    n: only(1, "each message has one reply"),
    top_p: only(1),
    frequency_penalty: only(0),
    presence_penalty: only(0),
    logprobs: only(false, "a run does not keep them"),
    store: only(false, "there are no stored completions, but the run can be read under /v1/runs"),
    stop: none('set it under "params" in the agent\'s file'),
    tools: none(OWN_TOOLS),
    functions: none(OWN_TOOLS),
    tool_choice: z
      .enum(["auto", "none"], `can only be auto or none: ${OWN_TOOLS}`)
      .nullish()
      .describe("Chooses among no tools."),
    response_format: z
      .strictObject({ type: z.literal("text", "can only be text: give the agent a schema").describe("Only text.") })
      .nullish()
      .describe("Only text."),
  },
  {
    error: (issue) =>
      issue.code === "unrecognized_keys"
        ? `cannot have ${issue.keys.join(", ")}. What tunes a model goes under "params" in the agent's file`
        : undefined,
  },
);

type ChatRequest = z.output<typeof requestSchema>;

/** A key that is null has not been given, whatever key it is. */
export const bodySchema = z.preprocess(
  (body) =>
    typeof body === "object" && body !== null && !Array.isArray(body)
      ? Object.fromEntries(Object.entries(body).filter(([, value]) => value !== null))
      : body,
  requestSchema,
);

export function inputsOf({ version, input, kind }: Partner, { messages }: ChatRequest): Record<string, unknown> {
  const history = messages.slice(0, -1).map(({ role, content }) => ({ role, content }));
  const last = messages.at(-1)?.content ?? "";
  if (kind === "workflow")
    return { ...(Object.hasOwn(version.program.plan.inputs, "history") && { history }), [input]: last };
  // The client holds the history. It reaches the model as quoted data, so it cannot pose as the agent's instructions.
  const quoted = history.map((message) => JSON.stringify(message)).join("\n");
  return { [input]: quoted ? `The conversation so far:\n${quoted}\n\nThe user now says:\n${last}` : last };
}

export function traceOf({ metadata, user, safety_identifier }: ChatRequest): TraceLabels | undefined {
  const all = { ...metadata, ...(user && { user }), ...(safety_identifier && { safety_identifier }) };
  return Object.keys(all).length > 0 ? { metadata: all } : undefined;
}

/** What to run. A request's tuning is written into the agent's one step, so the run's own definition has it. */
export function workflowOf(
  { name, kind, version, file, broken }: Partner,
  request: ChatRequest,
): Version | WorkflowObject {
  const { temperature } = request;
  const longest = request.max_completion_tokens ?? request.max_tokens;
  const asked: JsonObject = {
    // 1 is the protocol's default, so to a workflow it asks for nothing.
    ...(typeof temperature === "number" && (kind === "agent" || temperature !== 1) && { temperature }),
    ...(longest && { max_tokens: longest }),
  };
  const keys = Object.keys(asked);
  if (keys.length === 0) return version;

  const { documents, entry } = version.program.definition;
  const [source, agent] = [own(documents, entry), own(documents, file)];
  const step = isObject(source) && isObject(source.steps) ? source.steps.reply : undefined;
  const refusal = (cause: string): HoldfastError =>
    new HoldfastError("bad_request", `${name} ${cause}. Leave out ${keys.join(" and ")}.`);
  if (kind === "workflow" || !isObject(source) || !isObject(step) || !isObject(agent))
    throw refusal("is a workflow, whose steps tune their own models");
  if (broken) throw refusal("has errors, and its last good version can only run as it is");
  if (keys.some((key) => OVERRIDES[key]?.test(JSON.stringify(agent.params ?? {}))))
    throw refusal('has "params", which would go over what is asked for');
  const capped = longest && typeof agent.max_tokens === "number" && { max_tokens: Math.min(longest, agent.max_tokens) };
  return { ...source, steps: { reply: { ...step, ...asked, ...capped } } };
}

/** How vendors spell each key in a request's body. */
const OVERRIDES: Readonly<Record<string, RegExp>> = { temperature: /"temperature":/, max_tokens: /"max\w*tokens":/i };
