import type { Json } from "../workflow/json.js";

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"?|-?\d[\d.eE+-]*/g;

/** Valid JSON, with quotes round each whole number that a double cannot hold, where it would lose its last digits. */
export function exactJsonText(text: string): string {
  if (!/(?:^|[:,[])\s*-?\d{16}/.test(text)) return text;
  const isLong = (token: string): boolean => /^-?\d{16,}$/.test(token) && !Number.isSafeInteger(Number(token));
  return text.replace(STRING_OR_NUMBER, (token) => (isLong(token) ? `"${token}"` : token));
}

/** `JSON.parse`, but a whole number that a double cannot hold becomes text. */
export function parseExactJson(text: string): Json {
  // A fault is reported at its place in the text as it was given.
  const parsed = JSON.parse(text);
  const exact = exactJsonText(text);
  return exact === text ? parsed : JSON.parse(exact);
}
