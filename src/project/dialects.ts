import { basename, dirname, join, sep } from "node:path";
import { dialectOf, MANIFEST } from "../dialects/detect.js";
import type { Document } from "../workflow/document.js";
import { readDocument } from "./files.js";
import type { Project } from "./project.js";

/** A file of a project, and what it is read as. */
export interface Wanted {
  readonly path: string;
  readonly kind: string;
  readonly bodyKey: string | undefined;
}

/** A file as a native document, whichever system it was written for. `signatures` takes every other file that is read. */
export async function readInAnyDialect(
  wanted: Wanted,
  project: Project,
  signatures: Map<string, string>,
): Promise<Document> {
  const document = await readDocument(wanted.path, project, wanted.bodyKey);
  const dialect = dialectOf(document, wanted.kind);
  return dialect ? (await import("./translate.js")).translateFile(dialect, wanted, project, signatures) : document;
}

/** A Neurosurfer package is one workflow, known by its manifest. Its graph and overrides are not workflows too. */
export function withoutPackageParts(paths: string[]): string[] {
  const packages = paths
    .filter((path) => basename(path) === MANIFEST && paths.includes(join(dirname(path), "graph.yaml")))
    .map(dirname);
  const isPart = (path: string): boolean =>
    packages.some((folder) => path === join(folder, "graph.yaml") || path.startsWith(join(folder, "agents") + sep));
  return paths.filter((path) => !isPart(path));
}
