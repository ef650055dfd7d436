import type { JSONSchema7, LanguageModelV3FunctionTool, LanguageModelV3ToolResultPart } from "@ai-sdk/provider";
import type { Message, Part, Reply } from "../models/model.js";
import { isList, isObject, type JsonObject } from "../workflow/json.js";
import type { OfferedTool } from "./agent.js";

export type Call = Extract<Part, { type: "call" }>;

export function userMessage(text: string): Message {
  return { role: "user", content: [{ type: "text", text }] };
}

export function assistantMessage({ parts }: Reply): Message {
  const content = parts.map((part) => {
    const vendor = part.vendor && { providerOptions: part.vendor as never };
    if (part.type !== "call") return { type: part.type, text: part.text, ...vendor };
    // Vendors refuse a history whose arguments are not an object, even when their own model wrote them.
    return {
      type: "tool-call" as const,
      toolCallId: part.id,
      toolName: part.name,
      input: isObject(part.input) ? part.input : {},
      ...vendor,
    };
  });
  return { role: "assistant", content };
}

export function resultPart(
  { id, name }: Call,
  type: "text" | "error-text",
  value: string,
): LanguageModelV3ToolResultPart {
  return { type: "tool-result", toolCallId: id, toolName: name, output: { type, value } };
}

export function toolSpecification(name: string, { binding, fixedNames }: OfferedTool): LanguageModelV3FunctionTool {
  const schema: JsonObject = binding.input?.accepts ?? {};
  const visible = (key: unknown): boolean => !fixedNames.includes(String(key));
  const properties = Object.entries(isObject(schema.properties) ? schema.properties : {}).filter(([key]) =>
    visible(key),
  );
  const required = isList(schema.required) && { required: schema.required.filter(visible) };
  const inputSchema = {
    type: "object",
    ...schema,
    properties: Object.fromEntries(properties),
    ...required,
  } as JSONSchema7;
  return { type: "function", name, description: binding.description ?? "", inputSchema };
}
