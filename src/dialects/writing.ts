import { isList, isObject, type Json } from "../plumbing/json.js";
import { chunked } from "../plumbing/maps.js";
import { escapeText } from "../workflow/expression/escape.js";

/** The source of a CEL expression. */
export type Cel = string;

/** A part of a text: as it is written, or the value of an expression. */
export type Part = string | { readonly cel: Cel };

export const wrap = (cel: Cel): string => `\${${cel}}`;

export function literal(value: Json): Cel {
  if (isList(value)) return listOf(value.map(literal));
  if (isObject(value)) return mapOf(Object.entries(value).map(([key, inner]) => [key, literal(inner)]));
  return JSON.stringify(value);
}

export function field(holder: Cel, key: string, optional = false): Cel {
  const mark = optional ? "?" : "";
  const plain = /^[A-Za-z_]\w*$/.test(key) && !["true", "false", "null", "in"].includes(key);
  return plain ? `${holder}.${mark}${key}` : `${holder}[${mark}${literal(key)}]`;
}

/** The most items that CEL takes in one literal. */
const LONGEST_LITERAL = 1000;
/** CEL nests a run of one operator, and takes only so much nesting. */
const LONGEST_RUN = 16;

/** Any number of operands with an operator between them. */
export function joined(operands: readonly Cel[], operator: "&&" | "||" | "+"): Cel {
  if (operands.length <= LONGEST_RUN) return operands.join(` ${operator} `);
  const groups = chunked(operands, LONGEST_RUN).map((group) => `(${joined(group, operator)})`);
  return joined(groups, operator);
}

export function listOf(items: readonly Cel[]): Cel {
  if (items.length <= LONGEST_LITERAL) return `[${items.join(", ")}]`;
  return `(${joined(chunked(items, LONGEST_LITERAL).map(listOf), "+")})`;
}

export function mapOf(fields: Iterable<readonly [string, Cel]>): Cel {
  const all = [...fields];
  if (all.length > LONGEST_LITERAL) return `merge(${listOf(chunked(all, LONGEST_LITERAL).map(mapOf))})`;
  return `{${all.map(([key, value]) => `${literal(key)}: ${value}`).join(", ")}}`;
}

/** A list or a map, unless it is empty: a native file then leaves its key out. */
export function unlessEmpty<Value extends object>(value: Value): Value | undefined {
  return Object.keys(value).length > 0 ? value : undefined;
}

/** A native template. An expression that stands alone keeps its type. */
export function template(parts: readonly Part[]): string {
  let [done, pending] = ["", ""];
  for (const part of parts) {
    if (typeof part === "string") pending += part;
    else {
      // A `$` just before `${` would escape it.
      const lead = pending.endsWith("$") ? escapeText(pending.slice(0, -1)) + wrap('"$"') : escapeText(pending);
      [done, pending] = [done + lead + wrap(part.cel), ""];
    }
  }
  return done + escapeText(pending);
}

export function paragraphs(sections: readonly (readonly Part[])[]): Part[] {
  return sections
    .filter((parts) => parts.length > 0)
    .flatMap((parts, index) => (index > 0 ? ["\n\n", ...parts] : parts));
}

/** An agent's instructions, in which nothing is an expression or a variable. */
export const escapeInstructions = (text: string): string =>
  escapeText(text).replace(/\{\{ ?[A-Za-z_]\w* ?\}\}/g, "\\$&");

/** Of some values, the one whose time is the earliest or the latest after `since`. Null if there is none. */
export function byTime(
  which: "earliest" | "latest",
  timed: readonly (readonly [time: Cel, value: Cel])[],
  since: Cel = "0",
): Cel {
  return `${which}(${listOf(timed.map(([time, value]) => `[${time}, ${value}]`))}, ${since})`;
}
