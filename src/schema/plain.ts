// The console bundles this file for the browser, so it imports nothing of Node's.
import { isList, isObject, type Json, type JsonObject, own } from "../plumbing/json.js";
import { follow } from "./refs.js";

/** References may lead in a circle. */
const MOST_HOPS = 16;

/**
 * What a schema says of one value, as a single map: its `$ref` followed, its `allOf` merged, and "this or null" written
 * as a list of types. Generators spell one shape in all of these ways.
 */
export function plainSchema(schema: Json | undefined, root: JsonObject, hops = 0): JsonObject {
  if (!isObject(schema) || hops > MOST_HOPS) return {};
  const { $ref, allOf, ...written } = schema;
  const inner = (part: Json | undefined): JsonObject => plainSchema(part, root, hops + 1);
  const parts = [...(typeof $ref === "string" ? [follow($ref, root)] : []), ...(isList(allOf) ? allOf : [])].map(inner);
  const { anyOf, oneOf, ...rest } = written;
  const branches = anyOf ?? oneOf;
  const [only, ...others] = isList(branches) ? branches.map(inner).filter(({ type }) => type !== "null") : [];
  if (!only || others.length > 0 || !isList(branches)) return [...parts, written].reduce(merged);
  const nullable = branches.length > 1 && only.type !== undefined && { type: [only.type, "null"].flat() };
  return [...parts, { ...only, ...nullable }, rest].reduce(merged);
}

function merged(first: JsonObject, second: JsonObject): JsonObject {
  const { properties, required } = first;
  return {
    ...first,
    ...second,
    ...(isObject(properties) && isObject(second.properties) && { properties: { ...properties, ...second.properties } }),
    ...(isList(required) && isList(second.required) && { required: [...required, ...second.required] }),
  };
}

/** The plain schema of one property or item of a value that has this plain schema. */
export function memberSchema(schema: JsonObject, key: string | number, root: JsonObject): JsonObject {
  const { properties, additionalProperties, prefixItems, items } = schema;
  if (typeof key === "string")
    return plainSchema((isObject(properties) ? own(properties, key) : undefined) ?? additionalProperties, root);
  const tuple = isList(items) ? items : prefixItems;
  return plainSchema((isList(tuple) ? tuple[key] : undefined) ?? items, root);
}
