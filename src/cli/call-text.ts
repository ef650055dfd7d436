import type { Call } from "../project/inspect.js";
import { asText, isList, isObject, type Json, type JsonObject, sameJson } from "../workflow/json.js";
import { type Output, oneLine, safe } from "./output.js";

type Section = readonly [title: string, body: string];

/** A call in full, but for what it shares with the model call shown `before` it. */
export function callText(call: Call, before: Call | undefined, output: Output): string {
  const { path, name, kind, sent, usage, error } = call;
  const sections: Section[] = kind === "model" ? requestSections(sent, before?.sent) : [["arguments", pretty(sent)]];
  if (kind === "model" && isObject(call.output))
    sections.push([`reply (${asText(call.output.finish ?? null)})`, partsText(call.output.parts)]);
  else sections.push(["result", pretty(call.output)], ["as a model was told it", call.text ?? ""]);
  if (error) sections.push([`error (${error.code})`, error.message]);
  const tokens = usage ? `  ${usage.input} tokens in, ${usage.output} out` : "";
  const blocks = sections
    .filter(([, body]) => body !== "")
    .map(
      ([title, body]) =>
        `  ${output.paint("dim", oneLine(title), process.stdout)}\n${safe(body).replace(/^/gm, "    ")}`,
    );
  return [output.paint("bold", oneLine(`${path}  ${name}${tokens}`), process.stdout), ...blocks].join("\n");
}

function requestSections(sent: Json | undefined, earlier: Json | undefined): Section[] {
  const { system, messages, ...settings }: JsonObject = isObject(sent) ? sent : {};
  const {
    system: earlierSystem,
    messages: earlierMessages,
    ...earlierSettings
  }: JsonObject = isObject(earlier) ? earlier : {};
  const [now, then] = [isList(messages) ? messages : [], isList(earlierMessages) ? earlierMessages : []];
  const continues =
    then.length > 0 &&
    system === earlierSystem &&
    sameJson(settings, earlierSettings) &&
    then.every((message, index) => sameJson(message, now[index]));
  const said = now
    .slice(continues ? then.length : 0)
    .flatMap((message): Section[] =>
      isObject(message) ? [[asText(message.role ?? null), partsText(message.content)]] : [],
    );
  if (continues) return [["sent", "all that the call above was sent, and then:"], ...said];
  const set = Object.entries(settings).map(([key, value]): Section => {
    return [key, isList(value) ? value.map((item) => JSON.stringify(item)).join("\n") : JSON.stringify(value)];
  });
  return [...set, ["system", asText(system ?? null)], ...said];
}

function partsText(content: Json | undefined): string {
  if (!isList(content)) return asText(content ?? null);
  const texts = content.map((part) => {
    if (!isObject(part)) return asText(part);
    const { type, text = null, name = part.toolName, input, output } = part;
    if (type === "text") return asText(text);
    if (type === "reasoning") return `(thinking) ${asText(text)}`;
    if (type === "call" || type === "tool-call") return `→ ${name} ${JSON.stringify(input)}`;
    return type === "tool-result" && isObject(output)
      ? `← ${name} ${asText(output.value ?? null)}`
      : JSON.stringify(part);
  });
  return texts.join("\n");
}

function pretty(value: Json | undefined): string {
  return JSON.stringify(value, null, 2) ?? "";
}
