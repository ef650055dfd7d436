// The code of an AI SDK loop gets a tool's result as it is. So the notice of an approver's edit is added to each request.
import type { LanguageModelV3ToolResultOutput as Output } from "@ai-sdk/provider";
import { editNotice } from "../../agent/edits.js";
import type { Journal } from "../../kernel/journal/journal.js";
import type { Message } from "../../models/model.js";
import type { Asked } from "./loops.js";

/** The messages of a request, with a notice after the result of each edited call. */
export function withEditNotices(messages: Message[], asked: ReadonlyMap<string, Asked>, journal: Journal): Message[] {
  const noticeOf = (part: Extract<Message, { role: "tool" }>["content"][number]): string => {
    const path = part.type === "tool-result" ? asked.get(part.toolCallId)?.madeAt : undefined;
    const entry = path === undefined ? undefined : journal.effects.get(path)?.entry;
    return editNotice(entry?.edits, entry?.type === "effect.finished");
  };
  return messages.map((message) => {
    if (message.role !== "tool" || !message.content.some(noticeOf)) return message;
    const content = message.content.map((part) => {
      const notice = noticeOf(part);
      return notice && part.type === "tool-result" ? { ...part, output: followedBy(part.output, notice) } : part;
    });
    return { ...message, content };
  });
}

function followedBy(output: Output, text: string): Output {
  switch (output.type) {
    case "text":
    case "error-text":
      return { ...output, value: output.value + text };
    case "json":
      return { ...output, type: "text", value: JSON.stringify(output.value) + text };
    case "error-json":
      return { ...output, type: "error-text", value: JSON.stringify(output.value) + text };
    case "content":
      return { ...output, value: [...output.value, { type: "text", text }] };
    case "execution-denied":
      return output;
  }
}
