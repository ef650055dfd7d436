// 1.500 is one number in London and another in Berlin, and it may be money. What could be either is never guessed at.
import { AMBIGUOUS, shifted } from "../../src/plumbing/numbers.js";

const PLAIN = /^-?\d+(\.\d+)?$/;
const DECIMAL_COMMA = /^-?\d+,(\d{1,2}|\d{4,})$/;
/** Thousands that are set apart in one way, and a fraction in another. */
const GROUPED = /^(-?[1-9]\d{0,2}([\s'’.,])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?$/;
const JSON_TOKENS = /"(?:[^"\\]|\\.)*"|[-\d.e+]+/gi;

function ambiguity(text: string): string {
  const [whole, fraction] = [text.replace(/[.,]/, ""), `${text.replace(",", ".")}0`];
  return `${text} could mean ${whole} or ${Number(fraction)}. Write ${whole} for the first, or ${fraction} for the second.`;
}

/** The digits of what was typed. A phone's keypad has only its own country's decimal mark, so a comma can be one. */
export function readDecimal(given: string): { readonly decimal: string } | { readonly fault: string } {
  const typed = given
    .trim()
    .replace(/^\+/, "")
    .replace(/^−/, "-")
    .replace(/^(-?)\./, (_, sign) => `${sign}0.`);
  if (AMBIGUOUS.test(typed)) return { fault: ambiguity(typed) };
  const [, whole, , fraction] = GROUPED.exec(typed) ?? [];
  const comma = DECIMAL_COMMA.test(typed) && (0.5).toLocaleString().includes(",");
  const text = whole ? `${whole.replace(/[^-\d]/g, "")}.${fraction ?? 0}` : comma ? typed.replace(",", ".") : typed;
  if (PLAIN.test(text)) return { decimal: shifted(text, 0) };
  return { fault: "Write a plain number such as 1500.50, with no units." };
}

/** Whether a JSON number would hold every one of these digits. */
export function isExact(decimal: string): boolean {
  return Number(decimal).toLocaleString("en", { useGrouping: false, maximumSignificantDigits: 21 }) === decimal;
}

/** What is wrong with the numbers that were typed into JSON, if anything. Those that it came with are what they say. */
export function faultInNumbers(json: string, initial: string): string | undefined {
  const given = new Set(initial.match(JSON_TOKENS));
  const typed = json.match(JSON_TOKENS)?.find((token) => AMBIGUOUS.test(token) && !given.has(token));
  return typed && ambiguity(typed);
}
