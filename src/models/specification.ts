import type { LanguageModelV3CallOptions, LanguageModelV3FilePart } from "@ai-sdk/provider";
import type { Message } from "./model.js";

/** The AI SDK's model specifications that can be called: those of its versions 5, 6 and 7. */
export const SPECIFICATIONS = ["v2", "v3", "v4"];

/**
 * Options of specification 3, as an adapter of this specification takes them. For all that is sent here, only 4 differs:
 * a file's data says what kind it is. Its adapters leave out a file that does not, and say nothing.
 */
export function optionsFor(
  { specificationVersion }: { readonly specificationVersion: string },
  options: LanguageModelV3CallOptions,
): LanguageModelV3CallOptions {
  return specificationVersion === "v4" ? { ...options, prompt: options.prompt.map(withTaggedFiles) } : options;
}

function withTaggedFiles(message: Message): Message {
  if (message.role !== "user") return message;
  return { ...message, content: message.content.map((part) => (part.type === "file" ? tagged(part) : part)) };
}

/** The types of specification 4 need Node 22, so the part keeps the type of specification 3. */
function tagged(part: LanguageModelV3FilePart): LanguageModelV3FilePart {
  const { data } = part;
  return Object.assign(
    { ...part },
    { data: data instanceof URL ? { type: "url", url: data } : { type: "data", data } },
  );
}
