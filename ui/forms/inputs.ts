import type { JsonObject } from "../../src/plumbing/json.js";

/** A workflow's inputs as one schema. `*` stands for inputs of any other name. */
export function schemaOfInputs({ "*": others, ...properties }: Readonly<Record<string, JsonObject>>): JsonObject {
  const required = Object.keys(properties).filter((name) => properties[name]?.default === undefined);
  const nested = Object.entries(properties).map(([name, schema]) => [name, nestedAt(name, schema)]);
  return { properties: Object.fromEntries(nested), required, ...(others && { additionalProperties: others }) };
}

/** A schema as a property of another, with its references moved along. */
export function nestedAt(name: string, schema: JsonObject): JsonObject {
  const base = `#/properties/${name.replaceAll("~", "~0").replaceAll("/", "~1")}`;
  return JSON.parse(JSON.stringify(schema), (key, value) =>
    key === "$ref" && typeof value === "string" && value.startsWith("#") ? base + value.slice(1) : value,
  );
}
