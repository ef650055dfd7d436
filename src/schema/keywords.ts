import { isList, isObject, type Json, type JsonObject, type Trail } from "../plumbing/json.js";

export const TYPES = ["string", "number", "integer", "boolean", "array", "object", "null"];

export const NUMERIC = (
  "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems minContains " +
  "maxContains minProperties maxProperties"
).split(" ");

/** The keywords that map names to schemas, and those that hold a schema or a list of them. */
export const SCHEMA_MAPS = ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];
export const SCHEMA_HOLDERS = (
  "items prefixItems additionalItems unevaluatedItems contains additionalProperties unevaluatedProperties " +
  "propertyNames allOf anyOf oneOf not if then else"
).split(" ");

/** The schemas directly inside a schema, each with its trail. */
export function subschemas(schema: JsonObject): [Trail, Json][] {
  return Object.entries(schema).flatMap(([keyword, value]): [Trail, Json][] => {
    if (SCHEMA_MAPS.includes(keyword) && isObject(value)) {
      return Object.entries(value).map(([name, inner]) => [[keyword, name], inner]);
    }
    if (!SCHEMA_HOLDERS.includes(keyword)) return [];
    return isList(value) ? value.map((inner, index) => [[keyword, index], inner]) : [[[keyword], value]];
  });
}

/** A schema with each schema directly inside it changed. Data, such as a `default`, stays as it is. */
export function mapSubschemas(schema: JsonObject, change: (inner: Json) => Json): JsonObject {
  const changed = (keyword: string, value: Json): Json => {
    if (SCHEMA_MAPS.includes(keyword) && isObject(value))
      return Object.fromEntries(Object.entries(value).map(([name, inner]) => [name, change(inner)]));
    if (!SCHEMA_HOLDERS.includes(keyword)) return value;
    return isList(value) ? value.map((inner) => change(inner)) : change(value);
  };
  return Object.fromEntries(Object.entries(schema).map(([keyword, value]) => [keyword, changed(keyword, value)]));
}

/** Whether the validator can run this as a `pattern`. */
export function isPattern(value: Json): boolean {
  try {
    return typeof value === "string" && new RegExp(value, "u") instanceof RegExp;
  } catch {
    return false;
  }
}

/** A schema with only those `format` keywords, at any depth, that are to be asserted. */
export function withFormats({ format, ...rest }: JsonObject, asserts: (format: Json) => boolean): JsonObject {
  return {
    ...mapSubschemas(rest, (inner) => (isObject(inner) ? withFormats(inner, asserts) : inner)),
    ...(format !== undefined && asserts(format) && { format }),
  };
}

/** A copy of a library's or a server's schema, as JSON and with no `$schema`. */
export function withoutDialect(schema: unknown): JsonObject {
  const { $schema: _dialect, ...rest } = JSON.parse(JSON.stringify(schema));
  return rest;
}
