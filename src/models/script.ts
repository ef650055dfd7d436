import * as z from "zod";
import { NO_USAGE } from "../engine/run.js";
import { mapSchema } from "../workflow/definition.js";
import type { Document } from "../workflow/document.js";
import { HoldfastError } from "../workflow/errors.js";
import { clip } from "../workflow/json.js";
import { isError, refusal } from "../workflow/problem.js";
import { Reporter } from "../workflow/reporter.js";
import type { Message, Model, Part } from "./model.js";

const scriptSchema = z.array(
  z.strictObject({
    match: z.string().optional(),
    turn: z.int().nonnegative().optional(),
    text: z.string().optional(),
    calls: z.array(z.strictObject({ tool: z.string(), args: mapSchema.default({}) })).optional(),
  }),
);

/** A model that takes each reply from a list. It keeps no state, so it behaves the same after a restart. */
export function scriptModel(name: string, document: Document): Model {
  const reporter = new Reporter(document, [...document.problems]);
  const script = document.data === undefined ? undefined : reporter.parse(scriptSchema, document.data);
  if (!script || reporter.problems.some(isError)) throw refusal("bad_script", reporter.problems);
  return {
    name,
    async call({ messages, turn }) {
      const request = messages.map(messageText).join("\n");
      const entry = script.find((entry) => (entry.turn ?? turn) === turn && request.includes(entry.match ?? ""));
      if (!entry) {
        const asked = clip(messageText(messages.findLast(({ role }) => role === "user")), 200);
        throw new HoldfastError(
          "no_script_entry",
          `${name} has no entry for turn ${turn} of ${JSON.stringify(asked)}. Add one.`,
          { final: true },
        );
      }
      const calls = (entry.calls ?? []).map(
        ({ tool, args }, index): Part => ({ type: "call", id: `call_${turn}_${index}`, name: tool, input: args }),
      );
      const text: Part[] = entry.text === undefined ? [] : [{ type: "text", text: entry.text }];
      return {
        reply: { parts: [...text, ...calls], finish: calls.length > 0 ? "tool-calls" : "stop" },
        usage: NO_USAGE,
      };
    },
  };
}

function messageText(message: Message | undefined): string {
  if (message === undefined || message.role === "system") return message?.content ?? "";
  const texts = message.content.map((part) => {
    if (part.type === "text") return part.text;
    if (part.type === "tool-call") return `${part.toolName} ${JSON.stringify(part.input)}`;
    return part.type === "tool-result" && "value" in part.output ? String(part.output.value) : "";
  });
  return texts.join("\n");
}
