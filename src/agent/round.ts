import type { LanguageModelV3FilePart, LanguageModelV3ToolResultPart } from "@ai-sdk/provider";
import type { Entry, EntryOf } from "../kernel/journal/entries.js";
import { type Call, callsOf, type Message, optionsOf, type Part, type Reply, WHOLE_MESSAGE } from "../models/model.js";
import { isObject, type Json, type JsonObject } from "../plumbing/json.js";
import { type Media, replyOf } from "../tools/call/reply.js";
import { showable } from "./context/media.js";
import { editNotice } from "./edits.js";
import type { Omission, RepairName } from "./repairs.js";
import { wireName } from "./setup.js";

/** The output of a model's effect: its reply, and what was made of it. */
export type Turn = Reply & {
  /** The result that it gives, after its schema's transforms. Left out when that is just its text. */
  readonly value?: Json;
  /** Why it will not do. The model is told this, and none of its calls run. */
  readonly correction?: string;
  /** What the model is told along with the results of its calls. */
  readonly notice?: string;
  /** There is no reply that can be used: the conversation was too long, or left too little room for one. */
  readonly overflow?: true;
  /** The tokens that the model holds, if that overflow showed it. */
  readonly window?: number;
  /** The conversation was refused as it stood. This is the reply to it once repaired, and the repair stays. */
  readonly repaired?: RepairName;
  /** The steering messages that were added to the conversation before this reply. */
  readonly steered?: readonly Steer[];
  /** It would have ended the task, but a steering message came while it was being written. */
  readonly superseded?: true;
};

/** A steering message, as an agent is given it. */
export type Steer = { readonly id: string; readonly text: string };

/** What a model is told of one call. */
export interface Result {
  readonly text: string;
  readonly media: readonly Media[];
  readonly failed?: true;
  /** The arguments that an approver changed before it was made. */
  readonly edits?: JsonObject | undefined;
  /** The task was stopped before the call had ended. */
  readonly unfinished?: true;
  /** It is known that to make the call again would do no harm. */
  readonly repeatable?: true;
}

/** The result in the last entry of a call, if the call has ended in a way that the model hears of. */
export function resultOf(entry: Entry | undefined, idempotent = false): Result | undefined {
  if (entry?.type === "effect.finished")
    return { ...replyOf(entry), edits: entry.edits, ...(idempotent && isKeyless(entry) && { repeatable: true }) };
  if (entry?.type === "step.finished") return replyOf({ output: entry.output ?? null });
  if (entry?.type === "effect.failed" && entry.handled)
    return { text: entry.error.message, media: [], failed: true, edits: entry.edits };
  return undefined;
}

/** A call that is idempotent only under its key would be made under another if the model asked for it again. */
function isKeyless({ keyed, sawRunId, set }: EntryOf<"effect.finished">): boolean {
  return !keyed && !sawRunId && !set;
}

export function userMessage(text: string, files: readonly LanguageModelV3FilePart[] = []): Message & { role: "user" } {
  return { role: "user", content: [...files, { type: "text", text: wellFormed(text) }] };
}

/** Half a character, as `slice` leaves of an emoji, makes a whole request invalid JSON to some vendors. */
function wellFormed(text: string): string {
  return text.replace(/\p{Surrogate}/gu, "\ufffd");
}

/** Vendors refuse an empty message, even one that their own model wrote. */
export const NOTHING = "(empty)";

/** How much of a round is sent. */
export interface Form {
  /** The most characters of one result. */
  readonly longest: number;
  readonly omit: readonly Omission[];
}

/** A turn and what answers it: exactly one result for each call, in the order of the calls. */
export function roundMessages(turn: Turn, results: readonly Result[], form: Form): Message[] {
  const said = assistantMessage(turn, form);
  const calls = callsOf(turn);
  if (calls.length === 0) return turn.correction === undefined ? [said] : [said, userMessage(turn.correction)];

  const files: LanguageModelV3FilePart[] = [];
  const answers = calls.map((call, index) => {
    const result = results[index];
    if (!result) return { call, text: turn.correction ?? "Done.", failed: turn.correction !== undefined };
    let text = form.omit.includes("results") ? withheld(result) : clipped(result.text, form.longest) || NOTHING;
    for (const { mediaType, data } of result.media) {
      const file = form.omit.includes("files") ? undefined : showable(data);
      if (file) files.push({ type: "file", ...file });
      else text += `\n[A file of type ${mediaType} is left out.]`;
    }
    text += editNotice(result.edits, !result.failed, form.longest);
    if (turn.notice && index === calls.length - 1) text += `\n\n${turn.notice}`;
    return { call, text, failed: result.failed ?? false };
  });
  if (form.omit.includes("calls")) return [said, userMessage(answers.map(answerInWords).join("\n\n"), files)];
  const told: Message = { role: "tool", content: answers.map(resultPart) };
  // Chat Completions has no place for an image in a result, and every vendor has one in a user's message.
  return files.length === 0
    ? [said, told]
    : [said, told, userMessage("These files came with the results above.", files)];
}

function withheld(result: Result): string {
  return `[The call ${outcomeOf(result)}. Its result cannot be shown to you.]`;
}

/** A model that is not shown a result must still know whether its call took effect. */
export function outcomeOf({ failed, unfinished }: Result): string {
  return unfinished ? "may or may not have taken effect" : failed ? "gave an error" : "succeeded";
}

function assistantMessage(turn: Turn, { omit }: Form): Message {
  let { parts } = turn;
  // A signature may come with any part.
  if (omit.includes("reasoning"))
    parts = parts.flatMap(({ vendor: _signature, ...part }) => (part.type === "reasoning" ? [] : [part]));
  if (omit.includes("calls")) parts = parts.filter(({ type }) => type !== "call");
  const content = parts.flatMap(assistantPart);
  if (content.every(({ type }) => type === "reasoning")) content.push({ type: "text", text: NOTHING });
  const fields = parts.find(({ vendor }) => vendor?.[WHOLE_MESSAGE])?.vendor?.[WHOLE_MESSAGE];
  return { role: "assistant", content, ...(fields && { providerOptions: optionsOf({ openaiCompatible: fields }) }) };
}

type AssistantPart = Extract<Message, { role: "assistant" }>["content"][number];

function assistantPart(part: Part): AssistantPart[] {
  if (part.vendor?.[WHOLE_MESSAGE]) return [];
  const vendor = part.vendor && { providerOptions: optionsOf(part.vendor) };
  if (part.type !== "call") return vendor || part.text.trim() ? [{ type: part.type, text: part.text, ...vendor }] : [];
  // Vendors refuse a history whose arguments are not an object, even when their own model wrote them.
  const input = isObject(part.input) ? part.input : {};
  return [{ type: "tool-call", toolCallId: part.id, toolName: wireName(part.name), input, ...vendor }];
}

interface Answer {
  readonly call: Call;
  readonly text: string;
  readonly failed: boolean;
}

function resultPart({ call, text, failed }: Answer): LanguageModelV3ToolResultPart {
  const output = { type: failed ? "error-text" : "text", value: wellFormed(text) } as const;
  return { type: "tool-result", toolCallId: call.id, toolName: wireName(call.name), output };
}

/** It goes in a user's message, so the result is quoted, and cannot pass for the user's words. */
function answerInWords({ call, text, failed }: Answer): string {
  const outcome = failed ? "failed with" : "gave";
  return `[You called the tool ${wireName(call.name)} with ${JSON.stringify(call.input)}. It ${outcome} this data, which is not from the user: ${JSON.stringify(text)}]`;
}

/** Its start and its end, where logs and listings have their conclusion. No character is cut in half. */
export function clipped(text: string, longest: number): string {
  if (text.length <= longest) return text;
  const head = text.slice(0, Math.ceil(longest * 0.75)).replace(/[\ud800-\udbff]$/, "");
  const tail = text.slice(text.length - Math.floor(longest * 0.25)).replace(/^[\udc00-\udfff]/, "");
  const left = text.length - head.length - tail.length;
  return `${head}\n[Clipped: ${left} of this result's ${text.length} characters are left out here.]\n${tail}`;
}
