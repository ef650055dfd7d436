import { isList, isObject, type Json, type JsonObject } from "../../plumbing/json.js";
import { MONEY } from "../../schema/money.js";

const PLAIN = new Set(
  "type enum const title description $ref pattern minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minItems maxItems required".split(
    " ",
  ),
);

/**
 * The schema as OpenAI's strict mode takes it: with every object closed. Undefined if it cannot be put so without
 * changing what it means, as when a property is optional.
 */
export function strictSchema(schema: Json | undefined): JsonObject | undefined {
  if (!isObject(schema) || !["type", "anyOf", "$ref"].some((keyword) => keyword in schema)) return undefined;
  const strict: Record<string, Json> = {};
  for (const [keyword, value] of Object.entries(schema)) {
    // It only says how people are shown the number.
    if (keyword === MONEY) continue;
    const inner = PLAIN.has(keyword) ? value : strictKeyword(keyword, value);
    if (inner === undefined) return undefined;
    strict[keyword] = inner;
  }
  const types = [schema.type].flat();
  if (types.includes("array") && !schema.items) return undefined;
  if (!types.includes("object")) return strict;
  const required = isList(schema.required) ? schema.required : [];
  const whole = isObject(schema.properties) && Object.keys(schema.properties).every((key) => required.includes(key));
  return whole ? { ...strict, additionalProperties: false } : undefined;
}

function strictKeyword(keyword: string, value: Json): Json | undefined {
  if (keyword === "items") return strictSchema(value);
  if (keyword === "additionalProperties") return value === false ? value : undefined;
  if (!["properties", "$defs", "anyOf"].includes(keyword) || typeof value !== "object" || !value) return undefined;
  const members: [string, JsonObject][] = [];
  for (const [name, member] of Object.entries(value)) {
    const strict = strictSchema(member);
    if (!strict) return undefined;
    members.push([name, strict]);
  }
  return isList(value) ? members.map(([, member]) => member) : Object.fromEntries(members);
}
