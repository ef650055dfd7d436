import { dialectOf } from "../dialects/detect.js";
import type { Translated } from "../dialects/translation.js";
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

export function isTranslated(document: Document): document is Translated {
  return "parts" in document;
}

/** The graph of a package, or the declaration of a crew, is part of a workflow and not one more. */
export function withoutParts(documents: readonly Document[]): Document[] {
  const parts = new Set(documents.flatMap((document) => (isTranslated(document) ? document.parts : [])));
  return documents.filter(({ file }) => !parts.has(file));
}
