import { isList, isObject, type Json, type JsonObject, sameJson } from "../workflow/json.js";
import type { ToolSpecification } from "./model.js";

const offered = new WeakMap<ToolSpecification, ToolSpecification>();

/**
 * A tool as every vendor takes it: one schema that a vendor refuses fails every call of its agent. The arguments are
 * still validated against the schema as it was written.
 */
export function offeredTool(tool: ToolSpecification): ToolSpecification {
  let known = offered.get(tool);
  if (!known) {
    known = withPlainRoot({ ...tool, inputSchema: JSON.parse(JSON.stringify(tool.inputSchema), withItems) });
    offered.set(tool, known);
  }
  return known;
}

/** OpenAI refuses a list that does not say what it holds. */
function withItems(_key: string, part: Json): Json {
  return isObject(part) && [part.type].flat().includes("array") ? { ...part, items: part.items ?? {} } : part;
}

/** Anthropic and OpenAI refuse a union at the root. Its members' properties go there, and its rule in the description. */
function withPlainRoot(tool: ToolSpecification): ToolSpecification {
  const { anyOf, oneOf, allOf, not, ...root } = tool.inputSchema;
  const rule = JSON.stringify({ anyOf, oneOf, allOf, not });
  if (rule === "{}") return tool;
  const forms = new Map<string, Json[]>();
  for (const [name, form] of propertiesIn(tool.inputSchema)) {
    const known = forms.get(name) ?? [];
    if (!known.some((other) => sameJson(other, form))) forms.set(name, [...known, form]);
  }
  const properties = Array.from(forms, ([name, all]) => [name, all.length > 1 ? { anyOf: all } : all[0]]);
  return {
    ...tool,
    description: `${tool.description}\n\nThe arguments must also fit this JSON Schema: ${rule}`.trim(),
    inputSchema: { ...root, properties: Object.fromEntries(properties) },
  };
}

function propertiesIn({ properties, anyOf, oneOf, allOf }: JsonObject): [string, Json][] {
  const members = [anyOf, oneOf, allOf].flatMap((list) => (isList(list) ? list : []));
  return [
    ...Object.entries(isObject(properties) ? properties : {}),
    ...members.flatMap((member) => (isObject(member) ? propertiesIn(member) : [])),
  ];
}
