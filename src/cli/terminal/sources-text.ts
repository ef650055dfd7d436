import type { Source } from "../../kernel/run.js";
import { locationOf } from "../../memory/citation.js";
import { oneLine } from "./output.js";

/** One line for each source of an answer, under a heading. */
export function sourcesLines(sources: readonly Source[] = []): string[] {
  const lines = sources.map(({ file, ...source }) => {
    const title = source.title === undefined || file.endsWith(source.title) ? "" : ` (${source.title})`;
    return `  ${oneLine(locationOf({ ...source, source: file }) + title)}`;
  });
  return lines.length > 0 ? ["Sources:", ...lines] : [];
}
