import type { Json } from "../plumbing/json.js";

/**
 * The arguments of a native call: their value, or their text if that is not JSON or has a number that a double may have
 * rounded. Such a number cannot be kept exact, as some servers and adapters have parsed it before it gets here. Text is
 * refused, and is left out of the history, so the model cannot copy the wrong digits from there.
 */
export function inputOf(text: string): Json {
  const { value, rounded } = read(text.trim() || "{}");
  if (value === undefined || rounded) return text;
  // Arguments are an object, so one that was encoded twice leaves no doubt.
  return typeof value === "string" && /^\s*\{/.test(value) ? inputOf(value) : value;
}

/** What a model is told of a call whose input is not an object. */
export function inputFault(name: string, input: Json): string {
  if (typeof input !== "string" || !read(input).rounded) return `The arguments of ${name} must be a JSON object.`;
  const fix = "If it is an id or an amount, and the tool takes text there, write its digits as a string.";
  return `${name} was not called: a number in its arguments is beyond ±${Number.MAX_SAFE_INTEGER}, and would lose digits. ${fix}`;
}

/** A number such as 6.02214076e23 has too few digits to have lost any. One that was rounded on the way has about 16. */
const MANY_DIGITS = /[\d.]{12}/;
const EXPONENT = /\de/i;

function read(text: string): { value?: Json; rounded: boolean } {
  let largest = 0;
  try {
    // A reviver makes parsing several times slower, and only these can spell a number that large.
    if (!MANY_DIGITS.test(text) && !EXPONENT.test(text)) return { value: JSON.parse(text), rounded: false };
    const value: Json = JSON.parse(text, (_key, part: unknown) => {
      if (typeof part === "number") largest = Math.max(largest, Math.abs(part));
      return part;
    });
    return { value, rounded: largest === Infinity || (largest > Number.MAX_SAFE_INTEGER && MANY_DIGITS.test(text)) };
  } catch {
    return { rounded: false };
  }
}
