// The pieces of a conversation.
import type { LanguageModelV3FilePart } from "@ai-sdk/provider";
import type { Message } from "../../models/model.js";
import { type Form, type Result, roundMessages, type Turn, userMessage } from "../round.js";
import type { Attachment, LoadFile } from "./attachments.js";
import { FILE_SIZE, SHRUNK_RESULT, type Sized, sizeOfResults } from "./compaction.js";

/** A task, or a turn with its results. Compaction takes each whole, so a call never loses its result. */
export type Content = (
  | { readonly text: string; readonly files: readonly Attachment[]; readonly load: LoadFile }
  | { readonly turn: Turn; readonly results: readonly Result[] }
) & {
  /** The steering messages that followed it. */
  readonly steered?: readonly string[];
};

export interface Round extends Sized {
  readonly content: Content;
  readonly form: Form;
  readonly messages: readonly Message[];
}

export function steeringText(text: string): string {
  return `[New message, sent while you were working. Follow it from here on.]\n${text}`;
}

export function roundOf(content: Content, form: Form): Round {
  const round = bareRoundOf(content, form);
  if (!content.steered) return round;
  const text = content.steered.map(steeringText).join("\n\n");
  const last = round.messages.at(-1);
  // Some vendors refuse two messages of a user's in a row. No made-up reply goes after a tool's result: a small model copies it.
  const messages: Message[] =
    last?.role === "user"
      ? [...round.messages.slice(0, -1), { ...last, content: [...last.content, ...userMessage(`\n\n${text}`).content] }]
      : [...round.messages, userMessage(text)];
  return { ...round, messages, size: round.size + text.length, shrunkSize: round.shrunkSize + text.length };
}

function bareRoundOf(content: Content, form: Form): Round {
  const withFiles = !form.omit.includes("files");
  if ("turn" in content) {
    const { turn, results } = content;
    let said = turn.correction?.length ?? 0;
    for (const part of turn.parts) said += part.type === "call" ? JSON.stringify(part).length : part.text.length;
    const size = said + sizeOfResults(results, form.longest, withFiles);
    const shrunkSize = said + sizeOfResults(results, SHRUNK_RESULT, false);
    return { content, form, results, size, shrunkSize, messages: roundMessages(turn, results, form) };
  }
  let { text } = content;
  const parts: LanguageModelV3FilePart[] = [];
  for (const file of content.files) {
    const data = withFiles ? content.load(file) : undefined;
    if (data === undefined) text += `\n[The file ${file.name} is left out.]`;
    else parts.push({ type: "file", mediaType: file.mediaType, filename: file.name, data });
  }
  const size = text.length + parts.length * FILE_SIZE;
  return { content, form, size, shrunkSize: size, messages: [userMessage(text, parts)] };
}
