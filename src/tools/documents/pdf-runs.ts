// A PDF holds pieces of text and where each is drawn. It has no words, lines or cells.

/** Text on one line, with no wide gap in it. Positions are along and down its own direction, however it is turned. */
export interface Run {
  text: string;
  left: number;
  right: number;
  readonly down: number;
  readonly size: number;
  readonly monospace: boolean;
}

interface Content {
  readonly items: readonly (
    | { readonly str: string; readonly transform: readonly number[]; readonly width: number; readonly fontName: string }
    | { readonly type: string }
  )[];
  readonly styles: Readonly<Record<string, { readonly fontFamily: string }>>;
}

/** As shares of the font's size: the narrowest gap between words, and the narrowest between cells. */
const WORD_GAP = 0.15;
const CELL_GAP = 1.1;
const BULLET = /^[•◦▪‣·∙●○■–*\uf000-\uf0ff]$/;

export function onSameLine(one: Run, other: Run): boolean {
  return Math.abs(one.down - other.down) < 0.6 * Math.max(one.size, other.size);
}

/** In the order in which they are drawn, which programs make the order of reading. */
export function runsOf({ items, styles }: Content): Run[] {
  const runs: Run[] = [];
  for (const item of items) {
    if (!("str" in item) || item.str.trim() === "") continue;
    const [a = 1, b = 0, c = 0, d = 1, x = 0, y = 0] = item.transform;
    const scale = Math.hypot(a, b) || 1;
    const left = (x * a + y * b) / scale;
    const run = {
      text: item.str.replace(/[\p{Cc}\p{Cs}]/gu, " "),
      left,
      right: left + item.width,
      down: (x * b - y * a) / scale,
      size: Math.round(Math.hypot(c, d) * 2) / 2,
      monospace: styles[item.fontName]?.fontFamily === "monospace",
    };
    const last = runs.at(-1);
    if (!last || !onSameLine(last, run) || !joined(last, run)) runs.push(run);
  }
  return runs;
}

/** Adds a run to the one before it, unless a cell's gap lies between them. */
function joined(last: Run, run: Run): boolean {
  const gap = Math.max(run.left - last.right, last.left - run.right) / run.size;
  const bullet = BULLET.test(last.text);
  if (gap > CELL_GAP && !bullet && !(last.monospace && run.monospace)) return false;
  last.text = `${bullet ? "-" : last.text}${gap > CELL_GAP && !bullet ? "  " : gap > WORD_GAP ? " " : ""}${run.text}`;
  last.left = Math.min(last.left, run.left);
  last.right = Math.max(last.right, run.right);
  return true;
}
