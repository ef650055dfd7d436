// 1.500 is one number in London and another in Berlin, and it may be money. What could be either is never guessed at.

/** A mark before exactly three digits may separate thousands. */
const AMBIGUOUS = /^[-+]?[1-9]\d{0,2}[.,]\d{3}$/;
const PLAIN = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const DECIMAL_COMMA = /^[-+]?\d+,(\d{1,2}|\d{4,})$/;
const JSON_TOKENS = /"(?:[^"\\]|\\.)*"|[-\d.e+]+/gi;

function ambiguity(text: string): string {
  const [whole, fraction] = [text.replace(/[.,]/, ""), `${text.replace(",", ".")}0`];
  return `${text} could mean ${whole} or ${Number(fraction)}. Write a plain number: ${whole}, or ${fraction}.`;
}

/** The number that was typed. A phone's keypad has only its own country's decimal mark, so a comma can be one. */
export function readNumber(typed: string): { readonly value?: number; readonly fault?: string } {
  if (AMBIGUOUS.test(typed)) return { fault: ambiguity(typed) };
  const text = DECIMAL_COMMA.test(typed) && (0.5).toLocaleString().includes(",") ? typed.replace(",", ".") : typed;
  if (!PLAIN.test(text)) return { fault: "Write a plain number such as 1500.50, with no separators or units." };
  return Math.abs(Number(text)) <= Number.MAX_SAFE_INTEGER ? { value: Number(text) } : { fault: "This is too large." };
}

/** What is wrong with the numbers that were typed into JSON, if anything. Those that it came with are what they say. */
export function faultInNumbers(json: string, initial: string): string | undefined {
  const given = new Set(initial.match(JSON_TOKENS));
  const typed = json.match(JSON_TOKENS)?.find((token) => AMBIGUOUS.test(token) && !given.has(token));
  return typed && ambiguity(typed);
}

/** A long number with its thousands set apart by spaces, which read the same in every country. */
export function grouped(value: number): string {
  return value.toLocaleString("en", { maximumFractionDigits: 20 }).replaceAll(",", "\u202f");
}
