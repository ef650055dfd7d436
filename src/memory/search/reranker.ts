import { HoldfastError } from "../../plumbing/errors.js";
import { refused } from "../../tools/refused.js";
import { searchedText } from "../citation.js";
import type { Memory } from "../memory.js";
import { type Folders, LOCAL, localReranker } from "./local-models.js";
import { fuse } from "./ranking.js";

/** Gives a score for each text. The higher it is, the better the text answers the query. */
export type RerankFunction = (
  query: string,
  texts: string[],
  options: { signal: AbortSignal },
) => ArrayLike<number> | Promise<ArrayLike<number>>;

/** A local model's name, or a function. */
export type Reranking = string | RerankFunction;

/** Puts hits, which come best first, in a better order. */
export type Reranker = (query: string, hits: readonly Memory[], signal: AbortSignal | undefined) => Promise<Memory[]>;

export function rerankerOf(reranking: Reranking, folders: Folders): Reranker {
  if (typeof reranking === "string" && !reranking.startsWith(LOCAL)) {
    const example = `${LOCAL}cross-encoder/ms-marco-MiniLM-L6-v2`;
    throw refused("unknown_model", `${reranking} cannot rerank. Name a local cross-encoder, such as ${example}.`);
  }
  const score = typeof reranking === "string" ? localReranker(reranking, folders) : reranking;
  return async (query, hits, signal = new AbortController().signal) => {
    if (hits.length < 2) return [...hits];
    const scores = Array.from((await score(query, hits.map(searchedText), { signal })) ?? []);
    if (scores.length !== hits.length || !scores.every(Number.isFinite))
      throw new HoldfastError("bad_result", "A reranker must give a number for each text in the list that it gets.");
    const scored = [...scores.entries()].sort((a, b) => b[1] - a[1]).map(([index]) => index);
    return fuse([scored]).flatMap((index) => hits[index] ?? []);
  };
}
