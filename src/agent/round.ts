import type { LanguageModelV3FilePart, LanguageModelV3ToolResultPart } from "@ai-sdk/provider";
import type { Entry } from "../engine/entries.js";
import { type Call, type Message, optionsOf, type Part, type Reply, WHOLE_MESSAGE } from "../models/model.js";
import { type Media, replyOf } from "../tools/reply.js";
import { isObject, type Json } from "../workflow/json.js";
import { wireName } from "./setup.js";

/** The output of a model's effect: its reply, and what was made of it. */
export type Turn = Reply & {
  /** The result that it gives, after its schema's transforms. Left out when that is just its text. */
  readonly value?: Json;
  /** Why it will not do. The model is told this, and none of its calls run. */
  readonly correction?: string;
  /** What the model is told along with the results of its calls. */
  readonly notice?: string;
  /** There is no reply: the conversation was refused as too long. */
  readonly overflow?: true;
};

/** What a model is told of one call. */
export interface Result {
  readonly text: string;
  readonly media: readonly Media[];
  readonly failed?: true;
}

/** The result in the last entry of a call, if the call has ended in a way that the model hears of. */
export function resultOf(entry: Entry | undefined): Result | undefined {
  if (entry?.type === "effect.finished") return replyOf(entry);
  if (entry?.type === "step.finished") return replyOf({ output: entry.output ?? null });
  if (entry?.type === "effect.failed" && entry.handled) return { text: entry.error.message, media: [], failed: true };
  return undefined;
}

export function userMessage(text: string, files: readonly LanguageModelV3FilePart[] = []): Message {
  return { role: "user", content: [...files, { type: "text", text }] };
}

/** Vendors refuse an empty message, even one that their own model wrote. */
export const NOTHING = "(empty)";

/** A turn and what answers it: exactly one result for each call, in the order of the calls. */
export function roundMessages(turn: Turn, results: readonly Result[], longest: number, withMedia: boolean): Message[] {
  const content = turn.parts.flatMap(assistantPart);
  if (content.every(({ type }) => type === "reasoning")) content.push({ type: "text", text: NOTHING });
  const fields = turn.parts.find(({ vendor }) => vendor?.[WHOLE_MESSAGE])?.vendor?.[WHOLE_MESSAGE];
  const said: Message = {
    role: "assistant",
    content,
    ...(fields && { providerOptions: optionsOf({ openaiCompatible: fields }) }),
  };
  const calls = turn.parts.filter((part) => part.type === "call");
  if (calls.length === 0) return turn.correction === undefined ? [said] : [said, userMessage(turn.correction)];

  const files: LanguageModelV3FilePart[] = [];
  const answers = calls.map((call, index) => {
    const result = results[index];
    if (!result) return resultPart(call, turn.correction ?? "Done.", turn.correction !== undefined);
    let text = clipped(result.text, longest) || NOTHING;
    for (const { mediaType, data } of result.media) {
      if (withMedia && SHOWN_MEDIA.test(mediaType)) files.push({ type: "file", mediaType, data });
      else text += `\n[A file of type ${mediaType} is left out.]`;
    }
    return resultPart(
      call,
      turn.notice && index === calls.length - 1 ? `${text}\n\n${turn.notice}` : text,
      result.failed,
    );
  });
  const told: Message = { role: "tool", content: answers };
  // Chat Completions has no place for an image in a result, and every vendor has one in a user's message.
  return files.length === 0
    ? [said, told]
    : [said, told, userMessage("These files came with the results above.", files)];
}

const SHOWN_MEDIA = /^(?:image\/(?:png|jpeg|gif|webp)|application\/pdf)$/;

type AssistantPart = Extract<Message, { role: "assistant" }>["content"][number];

function assistantPart(part: Part): AssistantPart[] {
  if (part.vendor?.[WHOLE_MESSAGE]) return [];
  const vendor = part.vendor && { providerOptions: optionsOf(part.vendor) };
  if (part.type !== "call") return vendor || part.text.trim() ? [{ type: part.type, text: part.text, ...vendor }] : [];
  // Vendors refuse a history whose arguments are not an object, even when their own model wrote them.
  const input = isObject(part.input) ? part.input : {};
  return [{ type: "tool-call", toolCallId: part.id, toolName: wireName(part.name), input, ...vendor }];
}

function resultPart({ id, name }: Call, value: string, failed = false): LanguageModelV3ToolResultPart {
  const output = { type: failed ? "error-text" : "text", value } as const;
  return { type: "tool-result", toolCallId: id, toolName: wireName(name), output };
}

/** Its start and its end, where logs and listings have their conclusion. No character is cut in half. */
function clipped(text: string, longest: number): string {
  if (text.length <= longest) return text;
  const head = text.slice(0, Math.ceil(longest * 0.75)).replace(/[\ud800-\udbff]$/, "");
  const tail = text.slice(text.length - Math.floor(longest * 0.25)).replace(/^[\udc00-\udfff]/, "");
  const left = text.length - head.length - tail.length;
  return `${head}\n[Clipped: ${left} of this result's ${text.length} characters are left out here.]\n${tail}`;
}
