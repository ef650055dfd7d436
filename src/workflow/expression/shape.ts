import { describe, isList, isObject, type Json, type JsonObject, own, type Trail } from "../../plumbing/json.js";
import { suggest } from "../../plumbing/suggest.js";

/** What the checker knows of a value, as a JSON Schema. Whatever it cannot tell is {@link ANY}, which fits everything. */
export type Shape = JsonObject;

export const ANY: Shape = {};
export const TEXT: Shape = { type: "string" };
export const NUMBER: Shape = { type: "number" };
export const BOOLEAN: Shape = { type: "boolean" };

export function constantShape(value: Json): Shape {
  if (isList(value)) return listShape(value.map(constantShape));
  if (isObject(value)) {
    return objectShape(Object.fromEntries(Object.entries(value).map(([key, field]) => [key, constantShape(field)])));
  }
  return { type: value === null ? "null" : typeof value, const: value };
}

/** An object with exactly these fields. */
export function objectShape(properties: Readonly<Record<string, Shape>>): Shape {
  return { type: "object", properties, required: Object.keys(properties), exact: true };
}

export function listShape(items: readonly Shape[]): Shape {
  return { type: "array", items: unionShape(items) };
}

const WIDEST_UNION = 16;

export function unionShape(shapes: readonly Shape[]): Shape {
  const distinct = [...new Set(shapes.flatMap(branches))];
  if (distinct.length === 1) return distinct[0] ?? ANY;
  return distinct.length === 0 || distinct.length > WIDEST_UNION ? ANY : { anyOf: distinct };
}

function branches(shape: Shape): Shape[] {
  const choices = shape.type === undefined ? (shape.anyOf ?? shape.oneOf) : undefined;
  return isList(choices) ? choices.flatMap((choice) => branches(asShape(choice))) : [shape];
}

function asShape(value: Json | undefined): Shape {
  return isObject(value) ? value : ANY;
}

/** The types that a value may have, or undefined if it may have any. Integers count as numbers. */
export function typesOf(shape: Shape): string[] | undefined {
  const types: string[] = [];
  for (const { type, properties } of branches(shape)) {
    const named = type ?? (properties ? "object" : undefined);
    if (named === undefined) return undefined;
    for (const name of isList(named) ? named : [named]) types.push(name === "integer" ? "number" : String(name));
  }
  return types;
}

export function mayBe(shape: Shape, type: string): boolean {
  return typesOf(shape)?.includes(type) ?? true;
}

const TYPE_NAMES: Readonly<Record<string, string>> = {
  string: "text",
  number: "a number",
  boolean: "true or false",
  array: "a list",
  object: "an object",
};

export function shapeName(shape: Shape): string {
  return [...new Set(typesOf(shape))].map((type) => TYPE_NAMES[type] ?? type).join(" or ");
}

/** The values that a shape allows, if it lists them. */
export function choicesOf(shape: Shape): readonly Json[] | undefined {
  const lists = branches(shape).map((branch) => (branch.type === "null" ? [null] : branch.enum));
  return lists.every(isList) ? lists.flat() : undefined;
}

/** Every value that a shape allows, if each is a choice or a constant. */
export function valuesOf(shape: Shape): readonly Json[] | undefined {
  const lists = branches(shape).map((branch) => (branch.const === undefined ? choicesOf(branch) : [branch.const]));
  return lists.every(isList) ? lists.flat() : undefined;
}

/** A schema that lists properties means those alone, unless it says otherwise: a typo must not pass as an extra. */
function isClosed(shape: Shape): boolean {
  const open = ["additionalProperties", "patternProperties", "allOf", "anyOf", "oneOf", "$ref", "if"];
  return isObject(shape.properties) && !open.some((key) => shape[key]);
}

export function fieldNames(shape: Shape): string[] {
  return branches(shape).flatMap((branch) => Object.keys(asShape(branch.properties)));
}

/** Undefined when no value of this shape has the field. */
export function fieldShape(shape: Shape, name: string): Shape | undefined {
  const found = branches(shape).flatMap((branch) => {
    if (!mayBe(branch, "object")) return [];
    const declared = own(asShape(branch.properties), name);
    if (declared !== undefined) return [asShape(declared)];
    return isClosed(branch) ? [] : [branch.patternProperties ? ANY : asShape(branch.additionalProperties)];
  });
  return found.length > 0 ? unionShape(found) : undefined;
}

/** The shape of `x[key]`, for a key that is not written out. */
export function memberShape(shape: Shape): Shape {
  return shape.exact ? unionShape(Object.values(asShape(shape.properties)).map(asShape)) : itemShape(shape);
}

export function itemShape(shape: Shape): Shape {
  const lists = branches(shape).filter((branch) => branch.type !== "null");
  return unionShape(lists.map((list) => (list.prefixItems ? ANY : asShape(list.items))));
}

export interface Mismatch {
  readonly trail: Trail;
  /** Completes a sentence that starts with the place. */
  readonly fault: string;
  readonly hint: string;
  readonly key?: boolean;
}

/** Why no value of `shape` can satisfy `schema`. It is silent where it cannot tell. */
export function mismatches(shape: Shape, schema: Shape, trail: Trail = []): Mismatch[] {
  const given = typesOf(shape);
  if (given && !given.some((type) => mayBe(schema, type))) {
    return [
      {
        trail,
        fault: `is ${shapeName(shape)}, where ${shapeName(schema)} is needed`,
        hint: "Convert it, or pass another value.",
      },
    ];
  }
  if (shape.const !== undefined) return constantMismatches(shape.const, schema, trail);
  if (shape.type === "array")
    return isObject(schema.items) ? mismatches(itemShape(shape), itemShape(schema), [...trail, 0]) : [];
  if (!isObject(shape.properties) || !isObject(schema.properties)) return [];

  const found: Mismatch[] = [];
  for (const [name, field] of Object.entries(shape.properties)) {
    const wanted = fieldShape(schema, name);
    if (wanted) found.push(...mismatches(asShape(field), wanted, [...trail, name]));
    else if (shape.exact && trail.length === 0) {
      const hint = suggest(name, fieldNames(schema), "It takes none.");
      found.push({ trail: [...trail, name], key: true, fault: "is not something that it takes", hint });
    }
  }
  for (const name of isList(schema.required) ? schema.required.map(String) : []) {
    if (!fieldShape(shape, name)) found.push({ trail, fault: `lacks "${name}"`, hint: `Add "${name}".` });
  }
  return found;
}

function constantMismatches(value: Json, schema: Shape, trail: Trail): Mismatch[] {
  const choices = choicesOf(schema);
  if (choices && !choices.includes(value)) {
    return [{ trail, fault: `cannot be ${describe(value)}`, hint: suggest(String(value), choices.map(String)) }];
  }
  if (typeof value !== "number") return [];
  const { type, minimum, maximum } = schema;
  const needed =
    (type === "integer" && !Number.isInteger(value) && "a whole number") ||
    (typeof minimum === "number" && value < minimum && `at least ${minimum}`) ||
    (typeof maximum === "number" && value > maximum && `at most ${maximum}`);
  return needed ? [{ trail, fault: `cannot be ${value}`, hint: `It must be ${needed}.` }] : [];
}
