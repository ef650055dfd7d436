import type { JSONSchema7, LanguageModelV3Content } from "@ai-sdk/provider";
import { HoldfastError, messageOf } from "../workflow/errors.js";
import { clip, copyOf, isObject, type Json } from "../workflow/json.js";
import type { LanguageModel, Model, Part } from "./model.js";

/** Calls an AI SDK adapter. `key` is masked in its errors. */
export function sdkModel(name: string, adapter: LanguageModel, key?: string): Model {
  return {
    name,
    async call({ messages, tools, schema, signal }) {
      try {
        const { content, finishReason, usage } = await adapter.doGenerate({
          prompt: messages,
          abortSignal: signal,
          ...(tools.length > 0 && { tools }),
          ...(schema && { responseFormat: { type: "json", schema: schema as JSONSchema7 } }),
        });
        const { total = 0, cacheRead = 0, cacheWrite = 0 } = usage.inputTokens;
        return {
          reply: { parts: content.flatMap(partsOf), finish: finishReason.unified },
          usage: { input: total, output: usage.outputTokens.total ?? 0, cacheRead, cacheWrite },
        };
      } catch (error) {
        const { code, message } = explain(name, error);
        throw new HoldfastError(code, clip(key ? message.replaceAll(key, "***") : message, 1000));
      }
    },
  };
}

function partsOf(content: LanguageModelV3Content): Part[] {
  const vendor = content.providerMetadata && {
    vendor: copyOf(content.providerMetadata) as NonNullable<Part["vendor"]>,
  };
  if (content.type === "text" || content.type === "reasoning")
    return [{ type: content.type, text: content.text, ...vendor }];
  if (content.type !== "tool-call" || content.providerExecuted) return [];
  return [
    { type: "call", id: content.toolCallId, name: content.toolName, input: parseInput(content.input), ...vendor },
  ];
}

function parseInput(text: string): Json {
  try {
    return JSON.parse(text.trim() || "{}");
  } catch {
    return text;
  }
}

function explain(name: string, error: unknown): { code: string; message: string } {
  const { statusCode, url } = isObject(error) ? error : {};
  if (typeof url === "string" && statusCode === undefined) {
    return {
      code: "model_unreachable",
      message: `${name} cannot be reached at ${new URL(url).origin}: ${messageOf(error)}. Check the address, and that the server is up.`,
    };
  }
  return {
    code: "model_failed",
    message: `${name} failed${statusCode ? ` with HTTP ${statusCode}` : ""}: ${messageOf(error)}`,
  };
}
