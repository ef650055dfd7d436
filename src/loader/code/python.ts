// Finds a project's Python. The host's own code is loaded, and an interpreter started, only when something is asked of it.

import { basename, dirname, join, resolve } from "node:path";
import { isObject } from "../../plumbing/json.js";
import { cached } from "../../plumbing/maps.js";
import type { Hosts } from "../../python/hosts.js";
import type { PythonCode } from "../../steps/kind.js";
import type { PythonReference } from "../../workflow/syntax/imports.js";
import { isFile, readText, shownPath, signatureOf } from "../project/files.js";
import { foldersUp, homesOf } from "../project/homes.js";
import type { Project } from "../project/project.js";

/** The file of a workflow's Python: the one that it names, else the nearest `tools.py`. */
export function findPython(root: string, file: string, functions: string | undefined): string | undefined {
  if (functions?.endsWith(".py")) return resolve(root, dirname(file), functions);
  return homesOf(root, file)
    .map((home) => join(home, "tools.py"))
    .find(isFile);
}

/** A module's functions and schemas, for the names that nothing else binds. */
export function pythonCode(project: Project, path: string, signatures: Map<string, string>): PythonCode {
  let members: Promise<unknown> | undefined;
  return {
    source: shownPath(path),
    defines: (name) =>
      /^\w+$/.test(name) && isFile(path) && new RegExp(`^(async +)?def +${name}\\b`, "m").test(readText(path)),
    async exports() {
      members ??= loadPython(project, dirname(path), { python: `${path}:` }, signatures);
      const loaded = await members;
      return isObject(loaded) ? loaded : {};
    },
  };
}

const hosts = new WeakMap<Project, Promise<Hosts>>();
/** By root, the project whose processes all engines on that root use. */
let shared: Map<string, Project> | undefined;

/** The engines that `work` opens, one after another, share their Python. Some packages take seconds to import. */
export async function sharingPython(work: () => Promise<void>): Promise<void> {
  const projects = new Map<string, Project>();
  shared = projects;
  try {
    await work();
  } finally {
    shared = undefined;
    await Promise.all([...projects.values()].map(closePython));
  }
}

/**
 * What a reference that is written in `folder` leads to, as an export of user code. One that names no module is looked
 * for in `fallback`. `signatures` takes every file that is read. Throws `PythonFault`.
 */
export async function loadPython(
  project: Project,
  folder: string,
  { python, adapter = "functions", options = {} }: PythonReference,
  signatures: Map<string, string>,
  fallback = "",
): Promise<unknown> {
  const mark = python.lastIndexOf(":");
  const module = python.slice(0, mark) || fallback;
  const source = module.endsWith(".py") ? resolve(folder, module) : module;
  const { root } = project;
  const usual = [root, join(root, "src")];
  const home = source.endsWith(".py") ? aboveItsPackages(source) : folderWith(source, importRoots(folder, root));
  const roots = home === undefined || usual.includes(home) ? usual : [home, ...usual];
  const owner = shared ? cached(shared, root, () => project) : project;
  const started = cached(
    hosts,
    owner,
    async () => new (await import("../../python/hosts.js")).Hosts(owner, signatureOf),
  );
  return (await started).load({ adapter, source, path: python.slice(mark + 1), options }, roots, signatures);
}

export async function closePython(project: Project): Promise<void> {
  if (!shared) await (await hosts.get(project))?.close();
}

/** Where Python might have looked for a module: from the file up to the project's root, and in its `src`. */
export function importRoots(folder: string, root: string): string[] {
  return [...new Set([...foldersUp(folder, root), aboveItsPackages(join(folder, "_")), root, join(root, "src")])];
}

function folderWith(dotted: string, folders: readonly string[]): string | undefined {
  const path = join(...dotted.split("."));
  return folders.find(
    (folder) => dotted && [".py", "/__init__.py"].some((ending) => isFile(join(folder, path + ending))),
  );
}

/** The folder from which a file is imported by its full name, so that its relative imports work. */
function aboveItsPackages(path: string): string {
  const folder = dirname(path);
  // In the `src` layout a package often has no __init__.py.
  const isPackage = isFile(join(folder, "__init__.py")) || basename(dirname(folder)) === "src";
  return isPackage && /^\w+$/.test(basename(folder)) ? aboveItsPackages(folder) : folder;
}
