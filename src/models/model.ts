import type { LanguageModelV3, LanguageModelV3FunctionTool, LanguageModelV3Message } from "@ai-sdk/provider";
import type { Usage } from "../engine/run.js";
import type { Json, JsonObject } from "../workflow/json.js";

/** Any language model object of the AI SDK. */
export type LanguageModel = LanguageModelV3;

export type Message = LanguageModelV3Message;

export interface Request {
  readonly messages: Message[];
  readonly tools: LanguageModelV3FunctionTool[];
  /** The JSON Schema that the reply's text must fit. */
  readonly schema: JsonObject | undefined;
  /** Of this step, from 0. */
  readonly turn: number;
  readonly signal: AbortSignal;
}

/** `vendor` is what the provider wants back with the part, such as a thinking signature. */
export type Part = (
  | { readonly type: "text"; readonly text: string }
  | { readonly type: "reasoning"; readonly text: string }
  /** `input` is the model's text when that is not JSON. */
  | { readonly type: "call"; readonly id: string; readonly name: string; readonly input: Json }
) & { readonly vendor?: { readonly [provider: string]: JsonObject } };

/** A model's reply, as the journal keeps it. */
export type Reply = {
  readonly parts: readonly Part[];
  readonly finish: "stop" | "length" | "content-filter" | "tool-calls" | "error" | "other";
};

export interface Model {
  readonly name: string;
  call(request: Request): Promise<{ readonly reply: Reply; readonly usage: Usage }>;
}

export function textOf({ parts }: Reply): string {
  return parts.map((part) => (part.type === "text" ? part.text : "")).join("");
}
