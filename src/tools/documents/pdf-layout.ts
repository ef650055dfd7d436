// Finds the headings, paragraphs and tables of a PDF's page, from the sizes and positions of its text.
import { tableRow } from "./markdown.js";
import { onSameLine, type Run } from "./pdf-runs.js";

/** A line of text, or a row of a table, whose cells may each hold several lines. */
interface Line {
  readonly cells: [Run, ...Run[]];
  bottom: number;
}

/** How many times larger than ordinary text each level of heading is, at least. */
const LEVELS = [1.9, 1.55, 1.35, 1.25, 1.12];
const LONGEST_HEADING = 150;
/** A longer column is one of the page, and no cell. */
const MOST_LINES_IN_CELL = 8;
const MOST_COLUMNS = 100;

/** `size` is that of the document's ordinary text. */
export function markdownOf(runs: readonly Run[], size: number): string {
  const levelOf = ({ cells }: Line): number => {
    const text = cells.map((cell) => cell.text).join(" ");
    if (cells.length > 2 || text.length > LONGEST_HEADING || !/\p{L}/u.test(text)) return 0;
    return LEVELS.findIndex((times) => cells.every((cell) => cell.size >= size * times)) + 1;
  };
  const blocks: { kind: number | "table"; lines: Line[] }[] = [];
  for (const line of linesOf(runs)) {
    const kind = levelOf(line) || (line.cells.length > 1 ? "table" : 0);
    const block = blocks.at(-1);
    const [{ down, size }] = line.cells;
    const below = (down - (block?.lines.at(-1)?.bottom ?? 0)) / size;
    if (block?.kind === kind && below > 0 && below < (kind === "table" ? 3.5 : 1.6)) block.lines.push(line);
    else blocks.push({ kind, lines: [line] });
  }
  const texts = blocks.map(({ kind, lines }) => {
    if (kind === "table") return tableOf(lines);
    const parts = lines.flatMap(({ cells }) => cells.map(({ text }) => text.trim()));
    return kind > 0 ? `${"#".repeat(kind)} ${parts.join(" ")}` : parts.join("\n").replace(/^(#+ |```|~~~)/gm, "\\$1");
  });
  return withoutHyphens(texts.join("\n\n"));
}

function linesOf(runs: readonly Run[]): Line[] {
  const lines: Line[] = [];
  for (let index = 0; index < runs.length; ) {
    const first = runs[index++];
    if (!first) break;
    let cell = { ...first };
    const line: Line = { cells: [cell], bottom: first.down };
    const wrap = (run: Run): void => {
      cell.text += ` ${run.text}`;
      cell.right = Math.max(cell.right, run.right);
      line.bottom = Math.max(line.bottom, run.down);
    };
    // A cell's lines are drawn together. The next cell then begins back at the top, to the right of them all.
    for (;;) {
      const ahead = runs.slice(index, index + MOST_LINES_IN_CELL);
      const wrapped = ahead.findIndex((run) => onSameLine(first, run));
      const [next, between] = [ahead[wrapped], ahead.slice(0, wrapped)];
      if (!next || !between.every((run) => run.down > first.down && run.right < next.left)) break;
      between.forEach(wrap);
      cell = { ...next };
      line.cells.push(cell);
      index += wrapped + 1;
    }
    // Nothing returns to the top after the last cell. Its lines are those close beneath it, with nothing beside them.
    for (let above = cell, before = line.cells.at(-2); before; index++) {
      const [run, next] = [runs[index], runs[index + 1]];
      if (!run || run.left <= before.right || (next && onSameLine(run, next))) break;
      if (run.down <= above.down || run.down - above.down > 1.3 * run.size) break;
      wrap(run);
      above = run;
    }
    lines.push(line);
  }
  return lines;
}

/** Cells that lie above one another are a column, so an empty cell keeps its place. */
function tableOf(rows: readonly Line[]): string {
  const columns: { left: number; right: number }[] = [];
  for (const { left, right } of rows.flatMap(({ cells }) => cells).sort((a, b) => a.left - b.left)) {
    const last = columns.at(-1);
    if (last && (left <= last.right || columns.length === MOST_COLUMNS)) last.right = Math.max(last.right, right);
    else columns.push({ left, right });
  }
  const rowText = ({ cells }: Line): string => {
    const within = columns.map(({ left, right }) => cells.filter((cell) => cell.left >= left && cell.left <= right));
    return tableRow(within.flatMap((some) => (some.length > 0 ? some.map(({ text }) => text) : "")));
  };
  return rows.map(rowText).join("\n");
}

/** A word that was broken at a line's end is joined. If the page has its second part as a word, the hyphen is its own. */
function withoutHyphens(text: string): string {
  const broken = /(?<=\p{L})[-\u00ad]\n(\p{Ll}+)/gu;
  const words = new Set(text.replace(broken, "").match(/\p{L}+/gu));
  return text.replace(broken, (_whole, rest) => (words.has(rest) ? `-${rest}` : rest));
}
