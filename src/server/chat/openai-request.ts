import * as z from "zod";
import type { TraceLabels } from "../../kernel/journal/entries.js";
import type { Version } from "../../loader/programs.js";
import { isObject, own } from "../../plumbing/json.js";
import type { WorkflowObject } from "../../workflow/syntax/typed.js";
import type { ChatTarget } from "./chat-targets.js";

// A Chat Completions request, and the run that it asks for. A key that would change the form of the reply is taken only
// with the value that asks for nothing. Chat front ends tune a model unbidden, and often cannot be told not to, so tuning
// is never refused: it is applied, or the reply names it.

const textPart = z.looseObject({ type: z.literal("text"), text: z.string() });
const messageSchema = z.looseObject({
  role: z.enum(["system", "developer", "user", "assistant"]),
  content: z
    .union([z.string(), z.array(textPart)], "must be text: images, files and tool calls are not taken")
    .transform((content) => (typeof content === "string" ? content : content.map(({ text }) => text).join("\n"))),
});

const only = (value: string | number | boolean, fix: string) =>
  z.literal(value, `can only be ${value}: ${fix}`).nullish().describe(`Only ${value}.`);
const OWN_TOOLS = "an agent has its own tools, and runs them here";
const none = (fix: string) => z.array(z.unknown()).max(0, `cannot be given: ${fix}`).nullish().describe("Only none.");
const label = z.string().max(512).nullish().describe("Goes into the metadata of the run's trace.");
/** At these values, the protocol's defaults, they ask for nothing. */
const SAMPLING = { top_p: 1, frequency_penalty: 0, presence_penalty: 0 } as const;
const sampling = z.number().nullish().describe('Not applied. Set it under "params" in the agent\'s file.');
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
    top_p: sampling,
    frequency_penalty: sampling,
    presence_penalty: sampling,
    logprobs: only(false, "a run does not keep them"),
    store: only(false, "there are no stored completions, but the run can be read under /v1/runs"),
    stop: none('set it under "params" in the agent\'s file'),
    tools: none(OWN_TOOLS),
    functions: none(OWN_TOOLS),
    tool_choice: z
      .enum(["auto", "none"], `can only be auto or none: ${OWN_TOOLS}`)
      .nullish()
      .describe("Chooses among no tools."),
    parallel_tool_calls: z.boolean().nullish().describe("Applies to no tools."),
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

export function inputsOf({ version, input, kind }: ChatTarget, { messages }: ChatRequest): Record<string, unknown> {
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

/**
 * What to run, and the request's tuning that it does not follow. The rest is written into the agent's one step, so the
 * run's own definition has it.
 */
export function workflowOf(
  { kind, version, file, errors }: ChatTarget,
  request: ChatRequest,
): { workflow: Version | WorkflowObject; ignored: string[] } {
  const { documents, entry } = version.program.definition;
  const [source, agent] = [own(documents, entry), own(documents, file)];
  const step = isObject(source) && isObject(source.steps) ? source.steps.reply : undefined;
  // A workflow's steps tune their own models, and a last good version can only run as it is.
  const tunable = kind === "agent" && errors.length === 0 && isObject(source) && isObject(step) && isObject(agent);
  const params = tunable ? JSON.stringify(agent.params ?? {}) : "";
  const limit = tunable && typeof agent.max_tokens === "number" ? agent.max_tokens : Infinity;

  const tuning: Record<string, number> = {};
  const ignored: string[] = [];
  for (const key of ["temperature", "max_tokens", "max_completion_tokens"] as const) {
    const value = request[key];
    const name = key === "temperature" ? key : "max_tokens";
    if (typeof value !== "number") continue;
    if (!tunable || OVERRIDES[name].test(params)) ignored.push(key);
    else tuning[name] = name === "max_tokens" ? Math.min(value, limit) : value;
  }
  const given: Readonly<Record<string, unknown>> = request;
  for (const [key, plain] of Object.entries(SAMPLING)) if ((given[key] ?? plain) !== plain) ignored.push(key);

  if (!tunable || Object.keys(tuning).length === 0) return { workflow: version, ignored };
  return { workflow: { ...source, steps: { reply: { ...step, ...tuning } } }, ignored };
}

/** How vendors spell each key in a request's body. An agent's "params" go over its step's tuning. */
const OVERRIDES = { temperature: /"temperature":/, max_tokens: /"max\w*tokens":/i };
