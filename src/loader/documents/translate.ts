import { existsSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { type Dialect, dialectOf, isPartOfCrew } from "../../dialects/detect.js";
import { pythonScalar, translate } from "../../dialects/index.js";
import type { SourceFiles } from "../../dialects/source-files.js";
import { hasCode } from "../../plumbing/errors.js";
import { isInside, projectPath } from "../../plumbing/file-paths.js";
import type { Problem } from "../../plumbing/problem.js";
import { configuredServers } from "../../tools/mcp/config.js";
import { SERVER_FILES, type Server } from "../../tools/tool-settings.js";
import { type Document, dataDocument } from "../../workflow/syntax/document.js";
import { parseYaml } from "../../workflow/syntax/yaml.js";
import { importRoots, loadPython } from "../code/python.js";
import { SourceSearch } from "../code/source-search.js";
import { isFile, isFolder, readDocument, readText, shownPath, signatureOf } from "../project/files.js";
import type { Project } from "../project/project.js";

const MODULES = ["ts", "mts", "js", "mjs"].flatMap((ending) => [`.${ending}`, `/index.${ending}`]);

export async function translateFile(
  dialect: Dialect,
  { path, kind, bodyKey }: Wanted,
  project: Project,
  signatures: Map<string, string>,
): Promise<Document> {
  const folder = dirname(path);
  const watched = (name: string): string => {
    const path = resolve(folder, name);
    signatures.set(path, signatureOf(path));
    return path;
  };
  const relative = (found: string): string => projectPath(folder, found).replace(/^(?!\.\.\/)/, "./");
  const search = new SourceSearch(
    /\.py$/,
    /^(workflows|agents)$/.test(basename(folder)) ? dirname(folder) : folder,
    project.root,
  );
  const sourceFiles: SourceFiles = {
    search: (fits) =>
      search.find((text, found) => fits(text, relative(found))).map((found) => relative(watched(found))),
    read: async (name, bodyKey) =>
      isFile(resolve(folder, name)) ? readTheirs(watched(name), project, bodyKey) : undefined,
    list: (name) => (isFolder(resolve(folder, name)) ? readdirSync(watched(name)).sort() : []),
    contains(name) {
      const path = resolve(folder, name);
      return isInside(folder, path) && (!existsSync(path) || isInside(realpathSync(folder), realpathSync(path)));
    },
    watch: watched,
    shown: shownPath,
    servers: () => serversOf(project, watched),
    python: (reference) => loadPython(project, folder, reference, signatures),
    module(dotted) {
      const stems = importRoots(folder, project.root).map((root) => join(root, ...dotted.split(".")));
      const found = stems.flatMap((stem) => MODULES.map((ending) => stem + ending)).find(isFile);
      return found && relative(found);
    },
  };
  const source = await readTheirs(path, project, bodyKey);
  const isPart = dialect === "crewai" && !dialectOf(source, kind) && isPartOfCrew(source.data);
  return isPart ? refusePartOfCrew(source, path, project) : translate(dialect, kind, source, sourceFiles);
}

/** A file of a crew's agents or tasks, which says what to run in its place. */
export function refusePartOfCrew(document: Document, path: string, { root }: Project): Document {
  const folders = [dirname(dirname(path)), dirname(path)].filter((folder) => isInside(root, folder));
  const files = folders.flatMap((folder) => readdirSync(folder).map((name) => join(folder, name))).filter(isFile);
  const crew = files.find(
    (file) => /[/\\]crew\.jsonc?$/.test(file) || (/\.py$/.test(file) && /\bCrew\(/.test(readFileSync(file, "utf8"))),
  );
  const problem: Problem = {
    ...document.locate({ trail: [] }),
    severity: "error",
    code: "bad_value",
    message: "This file is only a part of a CrewAI crew.",
    hint: crew
      ? `Run the crew: holdfast run ${shownPath(crew)}`
      : "Run the crew's own file: its crew.py or crew.jsonc.",
  };
  return { ...document, data: undefined, problems: [problem] };
}

/** Other programs share the files of servers, so a faulty entry is left to the runs that use it. */
function serversOf(project: Project, watch: (path: string) => unknown): [string, Server][] {
  for (const file of SERVER_FILES) watch(join(project.root, file));
  return [...configuredServers(project)].flatMap(([name, { settings }]): [string, Server][] => {
    try {
      return [[name, settings()]];
    } catch (error) {
      if (hasCode(error, "bad_settings")) return [];
      throw error;
    }
  });
}

/** YAML as PyYAML reads it, or JSON that may have comments. */
async function readTheirs(path: string, project: Project, bodyKey: string | undefined): Promise<Document> {
  if (/\.py$/i.test(path))
    return {
      ...dataDocument(projectPath(project.root, path), null),
      locate: () => ({ file: shownPath(path), line: 1, column: 1 }),
    };
  if (!/\.jsonc?$/i.test(path)) return readDocument(path, project, bodyKey, pythonScalar);
  const plain = await readDocument(path, project);
  if (plain.problems.some(({ code }) => code === "limit_definition" || code === "bad_encoding")) return plain;
  // Blanks keep every position as it was.
  const text = readText(path).replace(/"(?:[^"\\\n]|\\.)*"|\/\/.*|\/\*[\s\S]*?(?:\*\/|$)/g, (found) =>
    found.startsWith('"') ? found : found.replace(/./g, " "),
  );
  return parseYaml({ file: plain.file, shown: shownPath(path), text, limit: project.limits.definition });
}

/** A file of a project, and what it is read as. */
export interface Wanted {
  readonly path: string;
  readonly kind: string;
  readonly bodyKey: string | undefined;
}
