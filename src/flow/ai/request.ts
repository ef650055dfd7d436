// A request of the AI SDK, as a model of ours takes it and as the journal records it.
import type { LanguageModelV3CallOptions } from "@ai-sdk/provider";
import { CHARACTERS_PER_TOKEN } from "../../agent/context/compaction.js";
import { digestOf } from "../../kernel/journal/digest.js";
import {
  type Message,
  type Request,
  schemaNotice,
  type ToolSpecification,
  type Tuning,
  WHOLE_MESSAGE,
} from "../../models/model.js";
import { isObject, type JsonObject, sameJson, sizeOf, toJson } from "../../plumbing/json.js";
import { RecordedMessages } from "./messages.js";

export class Prepared {
  readonly messages: readonly Message[];
  /** Stands for what the user's messages say. Replay compares it. */
  readonly words: string;
  /** Stands for the system prompt. */
  readonly instructions: string;
  readonly schema: JsonObject | undefined;
  tools: readonly ToolSpecification[];
  tuning: Tuning;
  readonly #system: string;
  readonly #others: NonNullable<Request["sdkOptions"]>;
  readonly #said: RecordedMessages;
  #recorded: RecordedMessages | undefined;

  /** `before` is the request before it in its loop. */
  constructor(options: LanguageModelV3CallOptions, params: JsonObject | undefined, before: Prepared | undefined) {
    const { prompt, tools = [], temperature, maxOutputTokens, abortSignal: _signal, ...others } = options;
    const { responseFormat } = others;
    this.messages = prompt;
    this.#system = prompt
      .slice(0, leadingOf(prompt))
      .map(({ content }) => content)
      .join("\n\n");
    const said = prompt.filter(({ role }) => role === "user");
    this.#said = new RecordedMessages(said, before ? before.#said : undefined);
    this.words = digestOf(this.#said.digest);
    this.instructions = digestOf(this.#system);
    this.tools = tools
      .filter((tool) => tool.type === "function")
      .map((tool) => ({ ...tool, description: tool.description ?? "", inputSchema: objectOf(tool.inputSchema) }));
    this.schema =
      responseFormat?.type === "json" && responseFormat.schema ? objectOf(responseFormat.schema) : undefined;
    this.tuning = {
      ...(temperature !== undefined && { temperature }),
      ...(maxOutputTokens !== undefined && { maxTokens: maxOutputTokens }),
      ...(params && { params }),
    };
    this.#others = { ...others, tools: tools.filter((tool) => tool.type !== "function") };
    // It is the default, and some servers refuse to be told so.
    if (others.toolChoice?.type === "auto") delete this.#others.toolChoice;
  }

  /** Takes over what has not changed. Replay has no need of this. */
  follow(before: Prepared | undefined): void {
    this.#recorded ??= this.#record(before?.recorded);
    // A model remembers what its server has refused by the identity of these.
    if (before && sameJson(before.tuning, this.tuning)) this.tuning = before.tuning;
    if (before && digestOf(before.tools) === digestOf(this.tools)) this.tools = before.tools;
  }

  get request(): Pick<Request, "messages" | "tools" | "schema" | "tuning" | "sdkOptions"> {
    const { tools, schema, tuning } = this;
    const messages = this.messages.map(withMessageFields);
    // Not every server can hold a reply to a schema, least of all beside tools.
    if (schema) {
      const [first] = messages;
      if (first?.role === "system") messages[0] = { ...first, content: first.content + schemaNotice(schema) };
      else messages.unshift({ role: "system", content: schemaNotice(schema) });
    }
    return { messages, tools, schema, tuning, sdkOptions: this.#others };
  }

  /** All that is sent besides the messages. Headers and the settings of providers may hold keys, so they are left out. */
  get setup(): JsonObject {
    const { toolChoice, topP, topK, seed, stopSequences, presencePenalty, frequencyPenalty } = this.#others;
    const tools = [
      ...this.tools.map(({ type, name, description, inputSchema }) => ({ type, name, description, inputSchema })),
      ...(this.#others.tools ?? []).map(({ type, name }) => ({ type, name })),
    ];
    const settings = { toolChoice, topP, topK, seed, stopSequences, presencePenalty, frequencyPenalty };
    return objectOf({ system: this.#system || undefined, tools, schema: this.schema, ...this.tuning, ...settings });
  }

  /** Stands for what shapes the reply and is not recorded. */
  get digest(): string {
    const { providerOptions, responseFormat, tools } = this.#others;
    return digestOf([providerOptions, responseFormat, tools, this.recorded.digest]);
  }

  /** The messages after the system prompt. */
  get recorded(): RecordedMessages {
    this.#recorded ??= this.#record();
    return this.#recorded;
  }

  /** About how many it has. */
  get tokens(): number {
    return (sizeOf(this.setup) + this.recorded.size) / CHARACTERS_PER_TOKEN;
  }

  #record(before?: RecordedMessages): RecordedMessages {
    return new RecordedMessages(this.messages.slice(leadingOf(this.messages)), before);
  }
}

function leadingOf(messages: readonly Message[]): number {
  const first = messages.findIndex(({ role }) => role !== "system");
  return first < 0 ? messages.length : first;
}

function objectOf(value: object): JsonObject {
  const json = toJson(value, "The request");
  return isObject(json) ? json : {};
}

/** Fields that go back on the message itself have come through the AI SDK as an empty part. */
function withMessageFields(message: Message): Message {
  if (message.role !== "assistant") return message;
  const carrier = message.content.find(({ providerOptions }) => providerOptions?.[WHOLE_MESSAGE]);
  const fields = carrier?.providerOptions?.[WHOLE_MESSAGE];
  if (!fields) return message;
  const content = message.content.filter((part) => part !== carrier);
  return { ...message, content, providerOptions: { ...message.providerOptions, openaiCompatible: fields } };
}
