import { filesOf, nameOf } from "../../loader/documents/library.js";
import { readDocument } from "../../loader/project/files.js";
import { findRoot } from "../../loader/project/project.js";
import { isObject } from "../../plumbing/json.js";
import { DEFAULT_LIMITS } from "../../schema/limits.js";

/** The names of the project's workflows or agents. A module is not loaded, so it goes by its file's name. */
export async function documentNames(kinds: readonly string[]): Promise<string[]> {
  const root = findRoot(process.cwd());
  const names: string[] = [];
  for (const kind of kinds) {
    const { inFolder, loose } = filesOf(kind, root);
    for (const file of [...inFolder, ...loose]) {
      const { data } = /\.m?[jt]s$/i.test(file)
        ? { data: null }
        : await readDocument(file, { root, limits: DEFAULT_LIMITS });
      const isOtherYaml = loose.includes(file) && /\.ya?ml$/i.test(file) && !(isObject(data) && isObject(data.steps));
      if (!isOtherYaml && !Array.isArray(data)) names.push(nameOf({ file, data }));
    }
  }
  return names;
}
