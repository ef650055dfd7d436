// A question as a line of a list, and the words that find it.
import type { Question } from "../../kernel/run.js";
import { clip, isList, isObject, type Json, type Trail } from "../../plumbing/json.js";
import { argumentSchema } from "../../questions/approval-text.js";
import { hideLinks } from "../../questions/hidden-links.js";
import { callOf, titleOf } from "../../questions/summary.js";
import { amountsIn } from "../../schema/money.js";

/** All of it may be shown to whoever may answer the question. */
export interface Listed extends Pick<Question, "id" | "kind" | "askedAt" | "expiresAt" | "quorum"> {
  readonly workflow: string;
  readonly title: string;
  /** Its call's amount of money, if it has just one. */
  readonly amount?: string | undefined;
  /** The first of its other arguments, and of what it shows. */
  readonly about: string;
}

export interface Searchable {
  readonly listed: Listed;
  readonly words: string;
  /** Those of its reason, which the public may not be shown. */
  readonly reason: string;
}

const LONGEST_LINE = 200;
/** Every open question's words are kept in memory. */
const LONGEST_WORDS = 4000;

export function searchable(question: Question, workflow: string): Searchable {
  const { id, run, kind, askedAt, expiresAt, quorum, show = null, reason = "" } = question;
  const args = callOf(question)?.args ?? {};
  const amounts = amountsIn(args, argumentSchema(question));
  const [amount] = amounts.length === 1 ? amounts : [];
  const title = titleOf(question);
  const values = [...valuesIn(args, amount?.trail), ...valuesIn(show)];
  const sums = amounts.flatMap(({ text }) => [text, text.replaceAll(" ", "")]);
  const about = clip(
    hideLinks(values.filter((value) => !amount?.text.startsWith(`${value} `)).join(" · ")),
    LONGEST_LINE,
  );
  const words = hideLinks([id, run, workflow, ...sums, title, ...values].join("\n")).slice(0, LONGEST_WORDS);
  const line = clip(hideLinks(title), LONGEST_LINE);
  return {
    listed: {
      id,
      kind,
      workflow,
      title: line,
      amount: amount?.text,
      about,
      askedAt,
      expiresAt,
      ...(quorum && { quorum }),
    },
    words: folded(words),
    reason: folded(hideLinks(reason).slice(0, LONGEST_WORDS)),
  };
}

/** The texts and numbers in a value, but for the one at `except`. */
function valuesIn(value: Json, except?: Trail): string[] {
  if (except?.length === 0 || value === null || value === "" || typeof value === "boolean") return [];
  if (isObject(value) && Object.hasOwn(value, "$secret")) return [];
  if (!isList(value) && !isObject(value)) return [String(value)];
  const below = (key: string): Trail | undefined => (except && String(except[0]) === key ? except.slice(1) : undefined);
  return Object.entries(value).flatMap(([key, inner]) => valuesIn(inner, below(key)));
}

function folded(text: string): string {
  return text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
}

/** Every word must be there, whatever its case and accents. A number may be written with any country's separators. */
export function matcher(search: string, withReason: boolean): (question: Searchable) => boolean {
  const spellings = folded(search)
    .split(/\s+/)
    .filter(Boolean)
    .map((word) => [...new Set([word, word.replace(/(?<=\d)[.,'’](?=\d{3}(?!\d))/g, "").replace(/,(?=\d+$)/, ".")])]);
  return ({ words, reason }) =>
    spellings.every((ways) => ways.some((word) => words.includes(word) || (withReason && reason.includes(word))));
}
