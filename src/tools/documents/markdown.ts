// Every format is read as Markdown, so headings and tables are found in one way.
import { parseDocument } from "yaml";
import { clip } from "../../plumbing/json.js";

/** A document as Markdown. Only a PDF has more than one page. */
export interface Document {
  readonly title: string | undefined;
  readonly pages: number;
  /** From 1. */
  page(number: number): Promise<string>;
}

export interface Heading {
  readonly level: number;
  readonly text: string;
}

/** A heading with nothing under it stays with the next, so a section may have several. */
export interface Section {
  readonly headings: Heading[];
  text: string;
}

/** Every chunk beneath a heading repeats it. */
const LONGEST_HEADING = 200;
const FRONT_MATTER = /^---[ \t]*\n([\w-]+:.*\n(?:.*\n){0,200}?)---[ \t]*(?:\n|$)/;

/** Together they hold all of the text, whose lines end in `\n`. A comment in a code block is no heading. */
export function sectionsOf(text: string): Section[] {
  const frontMatter = FRONT_MATTER.exec(text)?.[0] ?? "";
  let section: Section = { headings: [], text: frontMatter };
  const sections = [section];
  const lines = text.slice(frontMatter.length).split(/(?<=\n)/);
  let fence: string | undefined;
  let hasBody = false;
  for (let index = 0; index < lines.length; index++) {
    let line = lines[index] ?? "";
    const mark = /^(`{3,}(?=[^`]*$)|~{3,})/.exec(line)?.[1];
    const level = fence || mark ? 0 : markedLevel(line);
    const underlined = fence || mark || level ? 0 : underlinedLevel(lines, index);
    if (mark) fence = fence === undefined ? mark : mark.startsWith(fence) ? undefined : fence;
    if (level || underlined) {
      if (hasBody) section = { headings: [], text: "" };
      if (hasBody) sections.push(section);
      section.headings.push({ level: level || underlined, text: headingText(line.slice(level)).replace(/ #+$/, "") });
      if (underlined) line += lines[++index];
      hasBody = false;
    } else hasBody ||= line.trim() !== "";
    section.text += line;
  }
  return sections;
}

function markedLevel(line: string): number {
  return /^#{1,6}(?=[ \t])/.exec(line)?.[0].length ?? 0;
}

/** One line of text, with a row of `=` or `-` under it. */
function underlinedLevel(lines: readonly string[], index: number): number {
  const underline = /^(={3,}|-{3,})\s*$/.exec(lines[index + 1] ?? "")?.[1];
  if (!underline || !/^[\p{L}\p{N}]/u.test(lines[index] ?? "") || /[\p{L}\p{N}]/u.test(lines[index - 1] ?? ""))
    return 0;
  return underline.startsWith("=") ? 1 : 2;
}

/** On one line, and short. */
export function headingText(text: string): string {
  return clip(text.replace(/\s+/g, " ").trim(), LONGEST_HEADING);
}

/** The front matter's title, or else the first heading if all the others are beneath it. */
export function titleOf(text: string): string | undefined {
  const written = parseDocument(FRONT_MATTER.exec(text)?.[1] ?? "", { schema: "failsafe" }).get("title");
  if (typeof written === "string" && written.trim() !== "") return headingText(written);
  const [first, ...others] = sectionsOf(text).flatMap(({ headings }) => headings);
  return (first?.level === 1 && others.every(({ level }) => level > 1) && first.text) || undefined;
}

export function tableRow(cells: readonly string[]): string {
  return `| ${cells.map((cell) => cell.replace(/\s+/g, " ").trim().replaceAll("|", "\\|")).join(" | ")} |`;
}
