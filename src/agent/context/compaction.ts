import { editNotice } from "../edits.js";
import type { Result } from "../round.js";

export const CHARACTERS_PER_TOKEN = 4;
/** About what a vendor counts for one image, in characters. */
export const FILE_SIZE = 6000;
/** The characters that are kept of an old result. */
export const SHRUNK_RESULT = 200;
const CLIP_NOTICE = 80;

export type Compaction = {
  /** Rounds before this one are left out. */
  readonly dropped: number;
  /** Rounds before this one have their results cut short. */
  readonly shrunk: number;
  /** From now on, the most characters of each result of the newest round. */
  readonly newest?: number;
  /** Stands for all the rounds that are left out. `kept` counts those that are not, which a later conversation goes by. */
  readonly summary?: { readonly text: string; readonly kept: number };
};

/** How large a conversation may be, in tokens. */
export interface Limit {
  /** Above this, old rounds are compacted. */
  readonly budget: number;
  /** Above this, the newest results are clipped too. */
  readonly ceiling: number;
  /** The conversation as it stands did not fit, so whatever can be given up must be. */
  readonly overflowed?: true;
}

/** A conversation that did not fit is compacted as if its limit were this share of its size. */
const AFTER_OVERFLOW = 0.8;
/** The shares of a model's window that a conversation may take. The rest is for the reply. */
const OF_WINDOW = { budget: 0.75, ceiling: 0.9 };

/** The limits after a conversation of `tokens` did not fit: for the next call, and for those after it. */
export function limitsAfterOverflow(limit: Limit, tokens: number, window?: number): { next: Limit; later: Limit } {
  const smaller = tokens * AFTER_OVERFLOW;
  const later =
    window === undefined
      ? { ...limit, budget: smaller }
      : {
          budget: Math.min(limit.budget, window * OF_WINDOW.budget),
          ceiling: Math.min(limit.ceiling, window * OF_WINDOW.ceiling),
        };
  const next = { budget: Math.min(later.budget, smaller), ceiling: Math.min(later.ceiling, smaller) };
  return { next: { ...next, overflowed: true }, later };
}

/** The characters that these results take when each is clipped to `longest`. */
export function sizeOfResults(results: readonly Result[], longest: number, withFiles: boolean): number {
  let size = 0;
  for (const { text, media, edits, failed } of results) {
    size += Math.min(text.length, longest + CLIP_NOTICE) + (withFiles ? media.length * FILE_SIZE : 0);
    size += editNotice(edits, !failed, longest).length;
  }
  return size;
}

/** A round, as far as compaction knows it. */
export interface Sized {
  /** In characters, as it is and once shrunk. */
  readonly size: number;
  readonly shrunkSize: number;
  /** Undefined for a task. */
  readonly results?: readonly Result[];
}

interface State {
  readonly rounds: readonly Sized[];
  /** The round of the task in hand, which is never dropped. */
  readonly task: number;
  readonly compaction: Compaction;
  readonly tokens: number;
  /** Those of the tokens that are in no round. */
  readonly extra: number;
  /** Old rounds are to be summarised, so they go whole, and none has its results cut short first. */
  readonly summarises: boolean;
}

/**
 * What to give up if a conversation is over its limit: old results first, then old rounds. It goes down to half, so that
 * the next turns again only add to what the vendor has cached. The newest round stays, and is clipped only if it would
 * not fit with all the others gone.
 */
export function planCompaction(state: State, limit: Limit): Compaction | undefined {
  const { rounds, task, tokens, summarises } = state;
  if (tokens <= limit.budget) return undefined;
  const clip = clipOfNewest(state, limit);
  // A clipped round is large by itself. Going down to half would cost every round before it.
  const before = (tokens - (clip ? limit.ceiling : limit.budget / 2)) * CHARACTERS_PER_TOKEN;
  let excess = before - (clip?.saved ?? 0);
  let { dropped, shrunk } = state.compaction;
  const shrinkable = summarises ? 0 : rounds.length - 1;
  for (let round = rounds[shrunk]; round && excess > 0 && shrunk < shrinkable; round = rounds[++shrunk])
    excess -= round.size - round.shrunkSize;
  // An earlier task goes with all its turns, or what is left would not begin with a user's message.
  const mustGo = (round: Sized): boolean => excess > 0 || (dropped < task && round.results !== undefined);
  for (let round = rounds[dropped]; round && dropped < rounds.length - 1 && mustGo(round); round = rounds[++dropped])
    if (dropped !== task) excess -= summarises ? round.size : round.shrunkSize;
  if (excess >= before) return undefined;
  return { dropped, shrunk: Math.max(shrunk, dropped), ...(clip && { newest: clip.longest }) };
}

/** The share of the room that a clipped round takes. The rest is for the rounds before it. */
const CLIPPED_SHARE = 0.7;

/** A clipped round keeps its files for as long as each of its results may be as large as one. */
export function keepsFiles(longest: number): boolean {
  return longest >= FILE_SIZE;
}

/** One length for all results of the newest round, so that the short ones stay whole. */
function clipOfNewest({ rounds, task, extra }: State, limit: Limit): { longest: number; saved: number } | undefined {
  const { results, size, shrunkSize } = rounds.at(-1) ?? {};
  if (!results || size === undefined || shrunkSize === undefined) return undefined;
  const ceiling = limit.ceiling * CHARACTERS_PER_TOKEN;
  const left = ceiling - extra * CHARACTERS_PER_TOKEN - (rounds[task]?.size ?? 0);
  // A limit that the instructions and the task use up by themselves must not leave the model blind.
  const room = limit.overflowed ? left : Math.max(left, ceiling / 2);
  if (size <= room) return undefined;
  const turnSize = shrunkSize - sizeOfResults(results, SHRUNK_RESULT, false);
  const sizeAt = (longest: number): number => turnSize + sizeOfResults(results, longest, keepsFiles(longest));
  let [longest, tooLong] = [SHRUNK_RESULT, Math.ceil(size)];
  while (tooLong - longest > 1) {
    const middle = Math.floor((longest + tooLong) / 2);
    if (sizeAt(middle) <= room * CLIPPED_SHARE) longest = middle;
    else tooLong = middle;
  }
  const saved = size - sizeAt(longest);
  return saved > 0 ? { longest, saved } : undefined;
}
