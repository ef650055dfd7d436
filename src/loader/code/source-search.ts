// Other systems' hosts, and workflows in code, name their tools as they run. A check runs neither, so it reads their text.

import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { cached } from "../../plumbing/maps.js";
import { foldersUp } from "../project/homes.js";

const NOT_SOURCE =
  /^(\.(?!neurosurfer$).*|__pycache__|node_modules|site-packages|build|dist|tests?|test_.*|conftest\.py)$/;
const [DEEPEST, MOST_FOLDERS, LARGEST] = [4, 2000, 1_000_000];

/** The text of a project's source files of one language. Nothing is imported, and no link is followed. */
export class SourceSearch {
  /** By folder: the text of each file under it that no nearer folder has. */
  readonly #texts = new Map<string, Map<string, string>>();
  readonly #walked = new Set<string>();
  readonly #folders: readonly string[];

  /** It looks under `home`, and then under each folder above it, as far as the project's root. */
  constructor(
    private readonly language: RegExp,
    home: string,
    root: string,
  ) {
    this.#folders = foldersUp(home, root);
  }

  /** The files that fit, of those under the nearest folder that has any. */
  find(fits: (text: string, path: string) => boolean): string[] {
    for (const folder of this.#folders) {
      const texts = cached(this.#texts, folder, () => new Map(this.#walk(folder, 0)));
      const found = [...texts].filter(([path, text]) => fits(text, path)).map(([path]) => path);
      if (found.length > 0) return found.sort();
    }
    return [];
  }

  *#walk(folder: string, depth: number): Generator<[string, string]> {
    if (depth > DEEPEST || this.#walked.size >= MOST_FOLDERS || this.#walked.has(folder)) return;
    this.#walked.add(folder);
    const entries = readable(() => readdirSync(folder, { withFileTypes: true })) ?? [];
    if (entries.some(({ name }) => name === "pyvenv.cfg" || name === "conda-meta")) return;
    for (const entry of entries.filter(({ name }) => !NOT_SOURCE.test(name))) {
      const path = join(folder, entry.name);
      if (entry.isDirectory()) yield* this.#walk(path, depth + 1);
      else if (entry.isFile() && this.language.test(entry.name))
        yield [path, readable(() => (statSync(path).size > LARGEST ? "" : readFileSync(path, "utf8"))) ?? ""];
    }
  }
}

/** What this process may not read, or what has just been removed, holds none of the project's code. */
function readable<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
