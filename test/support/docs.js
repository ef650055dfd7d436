import { readFileSync } from "node:fs";
import { join } from "node:path";
import { REPOSITORY } from "./project.js";

/** The fenced blocks of a page. One that opens as "```yaml workflows/a.yaml" has that `file`. */
export function blocksOf(page) {
  const text = readFileSync(join(REPOSITORY, page), "utf8");
  const fences = text.matchAll(/^(`{3,})(\w*) ?(.*)\n([\s\S]*?)^\1$/gm);
  return [...fences].map(([, , language, file, code]) => ({ language, file, code }));
}

/** The blocks of a page that name a file, as the files of a project. */
export function filesOf(page) {
  return Object.fromEntries(
    blocksOf(page)
      .filter(({ file }) => file)
      .map(({ file, code }) => [file, code]),
  );
}
