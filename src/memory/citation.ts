import type { Memory } from "./memory.js";

type Cited = Pick<Memory, "source" | "title" | "headings" | "page" | "line">;

/** Where a chunk is, as one would look it up: `a.md:12` or `a.pdf, page 3`. */
export function locationOf({ source = "", page, line }: Cited): string {
  if (page !== undefined) return `${source}, page ${page}`;
  return line === undefined ? source : `${source}:${line}`;
}

/** What a chunk is about: its document's title, and the headings above it. A note has none. */
export function headingOf({ title, headings = [] }: Cited): string {
  return (title === undefined ? headings : [title, ...headings]).join(" › ");
}

/** What a memory is found by. A section called "Returns" seldom names its product, so it is searched with its heading. */
export function searchedText(memory: Cited & Pick<Memory, "text">): string {
  const heading = headingOf(memory);
  return heading === "" ? memory.text : `${heading}\n${memory.text}`;
}
