import { statSync } from "node:fs";
import { join, resolve } from "node:path";
import { isFile, isFolder, readText, shownPath, visibleEntries } from "../loader/project/files.js";
import type { Memories } from "../memory/memories.js";
import type { Scope } from "../memory/place.js";
import { HoldfastError } from "../plumbing/errors.js";
import { isInside, projectPath } from "../plumbing/file-paths.js";

export interface Ingested {
  /** `source` is the file's path from the project's root. */
  readonly documents: readonly { readonly source: string; readonly chunks: number }[];
  /** A folder's files that are not Markdown, text or HTML. */
  readonly skipped: readonly string[];
  /** The documents that were forgotten, because the folder no longer has their files. */
  readonly removed: readonly string[];
}

const HTML = /\.html?$/i;
const DOCUMENT = /\.(md|mdx|markdown|txt|rst|adoc|html?)$/i;
const LARGEST = 32_000_000;

interface Folders {
  readonly root: string;
  /** These hold users' own memories and artifacts, which adding a folder around them must not give to other users. */
  readonly ofUsers: readonly string[];
}

export async function ingest(
  path: string,
  { root, ofUsers }: Folders,
  scope: Scope,
  memories: Memories,
): Promise<Ingested> {
  const folder = isFolder(path);
  const files = folder ? filesBeneath(path, ofUsers) : [path];
  const chosen = files.filter((file) => !folder || DOCUMENT.test(file));
  // All are read once before any is stored, so that a bad one changes nothing.
  for (const file of chosen) await textOf(file);

  const documents = [];
  for (const file of chosen) {
    const source = projectPath(root, file);
    documents.push({ source, chunks: await memories.addDocument(scope, source, await textOf(file)) });
  }
  const isGone = (source: string): boolean => isInside(path, resolve(root, source)) && !isFile(resolve(root, source));
  const removed = folder ? await memories.removeDocuments(scope, isGone) : [];
  if (chosen.length + removed.length === 0)
    throw new HoldfastError("no_file", `${shownPath(path)} holds no Markdown, text or HTML files.`);
  return {
    documents,
    removed,
    skipped: files.filter((file) => folder && !DOCUMENT.test(file)).map((file) => projectPath(root, file)),
  };
}

async function textOf(file: string): Promise<string> {
  if (/\.pdf$/i.test(file))
    throw new HoldfastError("bad_encoding", `${shownPath(file)} is a PDF. Save its text, and add that.`);
  if (isFile(file) && statSync(file).size > LARGEST)
    throw new HoldfastError("limit_value", `${shownPath(file)} is larger than ${LARGEST} bytes. Split it.`);
  const text = readText(file);
  return HTML.test(file) ? (await import("../tools/web/readable.js")).wholeText(text, shownPath(file)) : text;
}

/** Links are not followed, and hidden files are left alone: either could lead to a secret. */
function filesBeneath(folder: string, except: readonly string[]): string[] {
  if (except.some((other) => isInside(other, folder))) return [];
  return visibleEntries(folder).flatMap((entry) => {
    const path = join(folder, entry.name);
    return entry.isDirectory() ? filesBeneath(path, except) : entry.isFile() ? [path] : [];
  });
}
