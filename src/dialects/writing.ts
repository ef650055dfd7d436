import type { Json } from "../workflow/json.js";

/** The source of a CEL expression. */
export type Cel = string;

/** A part of a text: as it is written, or the value of an expression. */
export type Part = string | { readonly cel: Cel };

export const wrap = (cel: Cel): string => `\${${cel}}`;

/** JSON is CEL. */
export const literal = (value: Json): Cel => JSON.stringify(value);

export function field(holder: Cel, key: string, optional = false): Cel {
  const mark = optional ? "?" : "";
  const plain = /^[A-Za-z_]\w*$/.test(key) && !["true", "false", "null", "in"].includes(key);
  return plain ? `${holder}.${mark}${key}` : `${holder}[${mark}${literal(key)}]`;
}

/** The most items that CEL takes in one literal. */
const LONGEST_LIST = 1000;

export function listOf(items: readonly Cel[]): Cel {
  const first = `[${items.slice(0, LONGEST_LIST).join(", ")}]`;
  return items.length > LONGEST_LIST ? `(${first} + ${listOf(items.slice(LONGEST_LIST))})` : first;
}

export function mapOf(fields: Iterable<readonly [string, Cel]>): Cel {
  return `{${Array.from(fields, ([key, value]) => `${literal(key)}: ${value}`).join(", ")}}`;
}

/** Text that must arrive as it is written. */
export const escapeText = (text: string): string => text.replaceAll("${", () => "$${");

/** A value in which nothing is an expression. */
export function escapeValue(value: Json): Json {
  return mapTexts(value, escapeText);
}

/** A copy with something else for each string. Keys stay. */
export function mapTexts(
  value: Json,
  change: (text: string, trail: readonly (string | number)[]) => Json,
  trail: readonly (string | number)[] = [],
): Json {
  if (typeof value === "string") return change(value, trail);
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map((item, index) => mapTexts(item, change, [...trail, index]));
  return Object.fromEntries(
    Object.entries(value).map(([key, inner]) => [key, mapTexts(inner, change, [...trail, key])]),
  );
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
