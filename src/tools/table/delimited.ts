import Papa from "papaparse";
import { badTable, type Grid, type Mask } from "./grid.js";
import { findDelimiter, type Layout } from "./layout.js";
import { gridOf } from "./rows.js";

export function readGrid(source: string, layout: Layout, mask: Mask): Grid {
  const lines = source.replace(/\r\n?/g, "\n");
  // Excel obeys, and hides, a first line that names the separator.
  const [hint = "", hinted] = /^"?sep=(.)"?\n/i.exec(lines) ?? [];
  const text = lines.slice(hint.length);
  const delimiter = layout.delimiter ?? hinted ?? findDelimiter(text, layout);
  return gridOf((take) => eachRow(text, delimiter, take), delimiter, layout, mask);
}

function eachRow(text: string, delimiter: string, take: (row: string[], number: number) => unknown): void {
  let number = 0;
  Papa.parse<string[]>(text, {
    delimiter,
    newline: "\n",
    // Its fast mode splits the whole text into lines first.
    fastMode: false,
    step({ data: row, errors }, parser) {
      number++;
      if (errors.length > 0)
        throw badTable(`row ${number} has a quote that is stray or never closed. Inside quotes, write a quote twice.`);
      for (let column = 0; column < row.length; column++) row[column] = row[column]?.trim() ?? "";
      if (take(row, number) === false) parser.abort();
    },
  });
}
