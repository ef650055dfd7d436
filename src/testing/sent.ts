import type { Call } from "../project/inspect.js";
import { requestSections } from "../project/request-text.js";
import { isList, isObject, type Json } from "../workflow/json.js";

/**
 * What each model call was sent, by path, as text for a case to pin. A later turn has only what it adds, and the model's
 * own words are left out, since the case supplies them.
 */
export function sentTexts(calls: readonly Call[]): Map<string, string> {
  const texts = new Map<string, string>();
  const previous = new Map<string, Json | undefined>();
  for (const call of calls.filter(({ kind }) => kind === "model")) {
    const conversation = call.path.replace(/\/turn\[\d+\]$/, "");
    const sent = withoutServerTools(call.sent);
    const { sections, continues } = requestSections(sent, previous.get(conversation));
    previous.set(conversation, sent);
    const lines = sections
      .filter(([title, body]) => body !== "" && !(continues && title === "assistant"))
      .map(([title, body]) => `[${title}]\n${body}\n`);
    // A question's id is random.
    texts.set(call.path, lines.join("").replace(/\bq_[0-9a-f]{20}\b/g, "q_…") || "(nothing new)\n");
  }
  return texts;
}

/** A case starts no MCP server, so it cannot know how one describes its tools. A model knows them as `server__tool`. */
function withoutServerTools(sent: Json | undefined): Json | undefined {
  if (!isObject(sent) || !isList(sent.tools)) return sent;
  return { ...sent, tools: sent.tools.filter((tool) => !(isObject(tool) && String(tool.name).includes("__"))) };
}
