import type { DomNode, FormatCallback } from "html-to-text";
import { clip } from "../../plumbing/json.js";
import { tableRow } from "./markdown.js";

const WIDEST = 100;
const LONGEST_REPEATED = 200;

/** Each row is a line, with its cells apart. A cell that spans rows is repeated in each, so that no column shifts. */
export const table: FormatCallback = (element, walk, builder) => {
  const rows = laysOutPage(element) ? [] : takeOut(element, /^tr$/);
  builder.openBlock({ leadingLineBreaks: 2 });
  if (rows.length === 0) {
    walk(element.children, builder);
    return builder.closeBlock({ trailingLineBreaks: 2 });
  }
  const textOf = ({ children }: DomNode): string => {
    let text = "";
    builder.openBlock();
    walk(children, builder);
    builder.closeBlock({
      blockTransform(written) {
        text = written;
        return "";
      },
    });
    return text;
  };
  const lines = takeOut(element, /^caption$/).map(textOf);
  const spanning: ({ text: string; lastRow: number } | undefined)[] = [];
  for (const [number, row] of rows.entries()) {
    const cells: string[] = [];
    const fillFromAbove = (): void => {
      for (let above = spanning[cells.length]; above && above.lastRow >= number; above = spanning[cells.length])
        cells.push(above.text);
    };
    for (const cell of takeOut(row, /^t[dh]$/)) {
      fillFromAbove();
      const [text, { colspan, rowspan }] = [textOf(cell), cell.attribs];
      for (let part = 0; part < Math.max(1, Math.min(Number(colspan) || 1, WIDEST - cells.length)); part++) {
        const shown = part === 0 ? text : "";
        if (cells.length < WIDEST)
          spanning[cells.length] = {
            text: clip(shown, LONGEST_REPEATED),
            lastRow: number + (Number(rowspan) || 1) - 1,
          };
        cells.push(shown);
      }
    }
    fillFromAbove();
    if (cells.some((text) => text.trim() !== "")) lines.push(tableRow(cells));
  }
  builder.closeBlock({ trailingLineBreaks: 2, blockTransform: () => lines.join("\n") });
};

/** Removes these elements from beneath a node, and gives them. Where end tags are left out, the parser nests them. */
function takeOut(node: DomNode, wanted: RegExp): DomNode[] {
  const { children = [] } = node;
  const isWanted = ({ name = "" }: DomNode): boolean => wanted.test(name);
  node.children = children.filter((child) => !isWanted(child));
  return children.flatMap((child) => [...(isWanted(child) ? [child] : []), ...takeOut(child, wanted)]);
}

/** Old pages and mail are laid out with tables. Those hold other tables, or headings. */
function laysOutPage({ children = [] }: DomNode): boolean {
  return children.some((child) => /^(table|h[1-3])$/.test(child.name ?? "") || laysOutPage(child));
}
