import type { Index, Match, Term } from "./indexes.js";
import { termsOf } from "./terms.js";

const MOST_WORDS = 32;
const MOST_COMMON_WORDS = 6;

/**
 * The keys of the memories that best fit a query's words. Those with a rare word come first, and all of them are
 * ranked. Of those with only common words, the newest are.
 */
export async function searchText(
  index: Index,
  scopes: readonly string[],
  query: string,
  limit: number,
): Promise<number[]> {
  const words = [...new Set(termsOf(query))];
  // A long message has its point at the start or at the end.
  if (words.length > MOST_WORDS) words.splice(MOST_WORDS / 2, words.length - MOST_WORDS);
  const counted = await index.count(scopes, words);
  const rare: Term[] = [];
  const common: Term[] = [];
  let ranked = 0;
  for (const term of counted.filter(({ count }) => count > 0).sort((a, b) => a.count - b.count)) {
    ranked += term.count;
    if (term.count <= index.most && ranked <= index.budget) rare.push(term);
    else if (term.count <= index.most || common.length < MOST_COMMON_WORDS) common.push(term);
  }

  const match = (terms: readonly Term[], join: Match["join"]): Match => ({
    words: terms.map(({ word }) => word),
    join,
  });
  const found = new Set(
    rare.length > 0 ? await index.rank(scopes, match(rare, "any"), [...rare, ...common], limit) : [],
  );
  for (const join of ["all", "any"] as const) {
    if (found.size >= limit || common.length === 0) break;
    for (const key of await index.rank(scopes, match(common, join), common, limit)) found.add(key);
  }
  return [...found].slice(0, limit);
}

/** Keeps one list's first place from outweighing good places in both. */
const DAMPING = 60;

/** Reciprocal rank fusion: scores of words and of vectors cannot be compared, and places in a list can. */
export function fuse(rankings: readonly (readonly number[])[]): number[] {
  const scores = new Map<number, number>();
  for (const ranking of rankings)
    for (const [place, key] of ranking.entries()) scores.set(key, (scores.get(key) ?? 0) + 1 / (DAMPING + place));
  return [...scores].sort((a, b) => b[1] - a[1]).map(([key]) => key);
}
