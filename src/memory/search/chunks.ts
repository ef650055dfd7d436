import { type Heading, sectionsOf } from "../../tools/documents/markdown.js";
import type { Memory } from "../memory.js";

const LONGEST_CHUNK = 1500;

export type Chunk = Pick<Memory, "text" | "title" | "headings" | "page" | "line">;

/** Where a chunk would best end, best first. */
const BREAKS = [/\n[ \t]*\n/g, /\n/g, /[.!?]\s|[。！？]/g, /\s/g];

/** Splits one document, a page at a time. A heading holds until the next of its level, on whatever page that is. */
export class Chunker {
  #above: readonly Heading[] = [];

  constructor(private readonly title: string) {}

  /** Splits at headings, and within a section at the best break that leaves a chunk at least a third full. */
  *chunksOf(page: string): Generator<Chunk & { readonly line: number }> {
    const { title } = this;
    let line = 1;
    for (const section of sectionsOf(page)) {
      for (const heading of section.headings)
        this.#above = [...this.#above.filter(({ level }) => level < heading.level), heading];
      const headings = this.#above.map(({ text }) => text).filter((text) => text !== "" && text !== title);
      let header = "";
      for (let start = 0; start < section.text.length; ) {
        const ahead = header + section.text.slice(start, start + LONGEST_CHUNK + 1);
        const whole = ahead.slice(0, lengthOfNext(ahead));
        const piece = whole.slice(header.length);
        const first = line + linesIn(piece.slice(0, piece.length - piece.trimStart().length));
        if (piece.trim() !== "")
          yield { text: whole.trim(), title, ...(headings.length > 0 && { headings }), line: first };
        line += linesIn(piece);
        start += piece.length;
        header = section.text[start] === "|" ? headerOfLastTable(whole) : "";
      }
    }
  }
}

/** The first row of the table that a text ends in. The rest of the table means nothing without it. */
function headerOfLastTable(text: string): string {
  const lines = text.split(/(?<=\n)/);
  const header = lines[lines.findLastIndex((line) => !/^\|.*\n/.test(line)) + 1] ?? "";
  // A chunk ends no sooner than this, so the next one gets past its header.
  return header.length < LONGEST_CHUNK / 3 ? header : "";
}

function lengthOfNext(text: string): number {
  if (text.length <= LONGEST_CHUNK) return text.length;
  const window = text.slice(0, LONGEST_CHUNK);
  for (const pattern of BREAKS) {
    const last = [...window.matchAll(pattern)].at(-1);
    if (last && last.index >= LONGEST_CHUNK / 3) return last.index + last[0].length;
  }
  return /[\ud800-\udbff]$/.test(window) ? LONGEST_CHUNK - 1 : LONGEST_CHUNK;
}

function linesIn(text: string): number {
  return text.split("\n").length - 1;
}
