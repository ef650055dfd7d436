import { HoldfastError } from "../../plumbing/errors.js";
import { asText, isList, isObject, type Json, put, type Trail } from "../../plumbing/json.js";
import type { Values } from "./expression.js";
import { constantShape, listShape, objectShape, type Shape, TEXT } from "./shape.js";

/** A value of a definition, with the expressions in it compiled. */
export interface Template {
  evaluate(values: Values): Json;
  /** What it gives. Known only once every step has been compiled. */
  shape(): Shape;
  /** Its value, when it holds no expression. */
  readonly constant?: Json;
}

export type Piece = string | { readonly source: string; readonly closed: boolean };

/** Splits text into its literal parts and the sources of its `${…}`. */
export function splitText(text: string): Piece[] {
  const pieces: Piece[] = [];
  let literal = "";
  let from = 0;
  for (let open = text.indexOf("${"); open >= 0; open = text.indexOf("${", from)) {
    if (open > from && text[open - 1] === "$") {
      literal += `${text.slice(from, open)}{`;
      from = open + 2;
      continue;
    }
    const close = closingBrace(text, open + 2);
    literal += text.slice(from, open);
    if (literal !== "") pieces.push(literal);
    pieces.push({ source: text.slice(open + 2, close), closed: close < text.length });
    literal = "";
    from = close + 1;
  }
  literal += text.slice(from);
  return literal === "" ? pieces : [...pieces, literal];
}

/** Skips the braces of map literals, and anything inside a string. */
function closingBrace(text: string, start: number): number {
  let depth = 0;
  let quote = "";
  for (let index = start; index < text.length; index++) {
    const character = text.charAt(index);
    if (quote !== "") {
      if (character === "\\") index++;
      else if (text.startsWith(quote, index)) [index, quote] = [index + quote.length - 1, ""];
    } else if (character === '"' || character === "'") {
      quote = text.startsWith(character.repeat(3), index) ? character.repeat(3) : character;
      index += quote.length - 1;
    } else if (character === "{") depth++;
    else if (character === "}" && depth-- === 0) return index;
  }
  return text.length;
}

export function constantTemplate(constant: Json): Template {
  return { constant, evaluate: () => constant, shape: () => constantShape(constant) };
}

/** Compiles one `${…}` found at `trail`. */
type CompilePiece = (piece: Exclude<Piece, string>, trail: Trail) => Template;

/** Compiles every string in a value. Keys are never expanded. */
export function compileTemplate(value: Json, trail: Trail, compilePiece: CompilePiece): Template {
  if (typeof value === "string") return compileText(value, trail, compilePiece);
  if (isList(value)) {
    const items = value.map((item, index) => compileTemplate(item, [...trail, index], compilePiece));
    if (items.every(isConstant)) return constantTemplate(items.map((item) => item.constant ?? null));
    return {
      evaluate: (values) => items.map((item) => item.evaluate(values)),
      shape: () => listShape(items.map((item) => item.shape())),
    };
  }
  if (!isObject(value)) return constantTemplate(value);
  const fields = Object.entries(value).map(([key, field]) => ({
    key,
    template: compileTemplate(field, [...trail, key], compilePiece),
  }));
  if (fields.every(({ template }) => isConstant(template))) {
    return constantTemplate(Object.fromEntries(fields.map(({ key, template }) => [key, template.constant ?? null])));
  }
  return {
    evaluate(values) {
      const result: Record<string, Json> = {};
      for (let index = 0; index < fields.length; index++) {
        const { key, template } = fields[index] as (typeof fields)[number];
        put(result, key, template.evaluate(values));
      }
      return result;
    },
    shape: () => objectShape(Object.fromEntries(fields.map(({ key, template }) => [key, template.shape()]))),
  };
}

function isConstant(template: Template): boolean {
  return template.constant !== undefined;
}

function compileText(text: string, trail: Trail, compilePiece: CompilePiece): Template {
  const parts = splitText(text).map((piece) => (typeof piece === "string" ? piece : compilePiece(piece, trail)));
  const [first] = parts;
  if (typeof first !== "object" && parts.length <= 1) return constantTemplate(first ?? "");
  if (typeof first === "object" && parts.length === 1) return first;
  return {
    evaluate(values) {
      let result = "";
      for (const part of parts) {
        result += typeof part === "string" ? part : asText(part.evaluate(values));
        if (result.length > values.limits.value) {
          const message = `A text grew past limits.value (${values.limits.value} bytes). Insert less, or raise the limit.`;
          throw new HoldfastError("limit_value", message, { final: true });
        }
      }
      return result;
    },
    shape: () => TEXT,
  };
}
