import { statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { isFile, visibleEntries } from "../../loader/project/files.js";
import { HoldfastError } from "../../plumbing/errors.js";

/** The files that are named, and those of this kind in the folders that are. */
export function findFiles(paths: readonly string[], kind: "test" | "eval"): string[] {
  const pattern = new RegExp(`\\.${kind}\\.ya?ml$`, "i");
  const within = (folder: string): string[] =>
    visibleEntries(folder).flatMap((entry) => {
      const path = join(folder, entry.name);
      if (entry.isDirectory()) return within(path);
      return pattern.test(entry.name) ? [path] : [];
    });
  const files = paths.flatMap((given) => {
    const stats = statSync(given, { throwIfNoEntry: false });
    if (!stats) throw new HoldfastError("no_file", `${given} does not exist.`);
    if (stats.isDirectory()) return within(resolve(given)).sort();
    if (pattern.test(given)) return [resolve(given)];
    const what = kind === "test" ? "a file of cases" : "an eval";
    throw new HoldfastError("bad_usage", `${given} is not ${what}. Their names end in .${kind}.yaml.`);
  });
  return [...new Set(files)];
}

/** The file that a case or an eval names: from the folder of its own file, or else from the project's root. */
export function fileNear(own: string, root: string, name: string): string | undefined {
  return [dirname(own), root].map((folder) => resolve(folder, name)).find(isFile);
}
