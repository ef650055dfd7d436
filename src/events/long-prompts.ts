// A long prompt often repeats much of an earlier one: a document for each item, or all results so far for each task.
// So it is cut into pieces at places that depend only on the text nearby, and the run keeps each piece once. Lists of
// pieces are cut and kept in the same way, up to one that stands for the whole text.
import type { Execution } from "../kernel/execution.js";
import { digestOf } from "../kernel/journal/digest.js";
import { isList, isObject, type Json, type JsonObject } from "../plumbing/json.js";
import { linkHider } from "../questions/hidden-links.js";

/** A shorter text is recorded as it is. */
const LONG = 8192;
const SHORTEST_PIECE = 256;
const LONGEST_PIECE = 4096;
const LONGEST_LIST = 32;
/** A piece ends in one of these if one is near, so that no link or key is cut in two. */
const BREAK = /[^\s,"\u3000-\ud7ff]{0,1024}[\s,"\u3000-\ud7ff]|[\udc00-\udfff]?/y;

/**
 * A model call's input as it is recorded. If its `prompt` or its `messages` are long and repeat earlier ones, `whole` is
 * the hash under which the run keeps them. The prompt then has a note in the place of whatever the run had already.
 */
export function shortInput(execution: Execution, input: JsonObject): JsonObject {
  const { prompt, messages, ...rest } = input;
  const text = typeof prompt === "string" ? prompt : (JSON.stringify(messages) ?? "");
  if (text.length < LONG) return input;
  const pieces = endsOf(text).map((end, index, ends): Piece => {
    const value = text.slice(ends[index - 1], end);
    const hash = digestOf(value);
    return { value, end, hash, known: execution.journal.kept.has(hash) };
  });
  // A slice of a text would keep the whole text in memory.
  const keep = ({ value, hash, known }: Piece): string => (known ? hash : execution.keep(hash, structuredClone(value)));
  if (!pieces.some(({ known }) => known)) {
    // A later text that repeats over half of this one has its middle piece, and is known by that.
    keep(pieces.find(({ end }) => end * 2 >= text.length) as Piece);
    return input;
  }
  let hashes = pieces.map(keep);
  while (hashes.length > 1) hashes = listsOf(hashes).map((list) => execution.keep(digestOf(list), list));
  return { ...rest, ...(prompt !== undefined && { prompt: withoutRepeats(pieces) }), whole: hashes[0] as string };
}

/** The input that `shortInput` was given. `kept` has the values that the run keeps, by hash. */
export function wholeInput(input: Json | undefined, kept: ReadonlyMap<string, Json>): Json | undefined {
  if (!isShort(input)) return input;
  const textAt = (hash: Json | undefined): string => {
    const value = kept.get(String(hash));
    return isList(value) ? value.map(textAt).join("") : String(value);
  };
  const { whole, ...rest } = input;
  return "prompt" in rest ? { ...rest, prompt: textAt(whole) } : { ...rest, messages: JSON.parse(textAt(whole)) };
}

export function isShort(input: Json | undefined): input is JsonObject & { readonly whole: string } {
  return isObject(input) && typeof input.whole === "string";
}

interface Piece {
  readonly value: string;
  readonly end: number;
  readonly hash: string;
  /** The run had it before. */
  readonly known: boolean;
}

function withoutRepeats(pieces: readonly Piece[]): string {
  const parts: (string | number)[] = [];
  // A view knows a callback URL's token by its start, which may be in a piece that is left out.
  const hide = linkHider();
  for (const { value, known } of pieces) {
    const shown = hide(value);
    const last = parts.at(-1);
    if (known && typeof last === "number") parts[parts.length - 1] = last + value.length;
    else parts.push(known ? value.length : shown);
  }
  return parts.map((part) => (typeof part === "string" ? part : `[… ${part} characters recorded before …]`)).join("");
}

/** Where each piece of a text ends. */
function endsOf(text: string): number[] {
  const ends: number[] = [];
  for (let start = 0; start < text.length; ) {
    const most = Math.min(text.length, start + LONGEST_PIECE);
    let at = start + SHORTEST_PIECE;
    // A rolling hash of the last 32 characters. Its top nine bits are all set at one place in 512.
    for (let hash = 0; at < most && hash >>> 23 !== 511; at++)
      hash = ((hash << 1) + Math.imul(text.charCodeAt(at), 0x9e3779b1)) | 0;
    BREAK.lastIndex = at;
    start = BREAK.test(text) ? BREAK.lastIndex : text.length;
    ends.push(start);
  }
  return ends;
}

/** A list ends at one hash in eight. */
function listsOf(hashes: readonly string[]): string[][] {
  const lists: string[][] = [];
  let start = 0;
  for (const [index, hash] of hashes.entries()) {
    const length = index + 1 - start;
    if (index + 1 < hashes.length && length < LONGEST_LIST && (length < 2 || hash.charCodeAt(0) % 8 > 0)) continue;
    lists.push(hashes.slice(start, index + 1));
    start = index + 1;
  }
  return lists;
}
