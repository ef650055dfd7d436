import { createHash } from "node:crypto";
import { statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { basename, join, parse, resolve } from "node:path";
import { isFile, isFolder, shownPath, visibleEntries } from "../loader/project/files.js";
import type { Memories } from "../memory/memories.js";
import type { Scope } from "../memory/place.js";
import { type Chunk, Chunker } from "../memory/search/chunks.js";
import { HoldfastError, messageOf } from "../plumbing/errors.js";
import { isInside, projectPath } from "../plumbing/file-paths.js";
import { documentFormat, FORMAT_NAMES, LARGEST, noText, withDocument } from "../tools/documents/document.js";
import type { Document } from "../tools/documents/markdown.js";

export interface IngestedDocument {
  /** The file's path from the project's root. */
  readonly source: string;
  readonly chunks: number;
  /** It was stored already, as it is now. */
  readonly unchanged?: true;
  /** A PDF's pages that are blank, or are only pictures. */
  readonly pagesWithoutText?: readonly number[];
}

export interface Ingested {
  readonly documents: readonly IngestedDocument[];
  /** Documents that could not be read. What was stored of each before stays. */
  readonly unreadable: readonly { readonly source: string; readonly code: string; readonly message: string }[];
  /** A folder's files that are not documents. */
  readonly skipped: readonly string[];
  /** The documents that were forgotten, because the folder no longer has their files. */
  readonly removed: readonly string[];
}

export interface IngestProgress {
  /** How many files are done, of how many, and the one in hand. */
  readonly done: number;
  readonly total: number;
  readonly source: string;
  /** For a PDF. */
  readonly page?: number;
  readonly pages?: number;
}

interface Ingestion {
  readonly root: string;
  /** These hold users' own memories and artifacts, which adding a folder around them must not give to other users. */
  readonly ofUsers: readonly string[];
  readonly scope: Scope;
  readonly memories: Memories;
  readonly onProgress?: ((progress: IngestProgress) => void) | undefined;
}

type OnPage = (at: { page: number; pages: number }) => void;

/** Raise it when a file would be read or split otherwise than before, so that what is stored is made again. */
const READER = 1;
/** The faults of one file. Any other, such as of the store or the embedding, would meet every file. */
const OF_FILE = [
  "no_file",
  "no_text",
  "bad_document",
  "bad_encoding",
  "limit_value",
  "limit_nesting",
  "missing_package",
];

/** A file that cannot be read is listed, and the rest go on. If it is the one file that was asked for, it is thrown. */
export async function ingest(paths: readonly string[], ingestion: Ingestion): Promise<Ingested> {
  const { root, ofUsers, scope, memories, onProgress } = ingestion;
  const folders = paths.filter((path) => isFolder(path));
  const found = folders.flatMap((folder) => filesBeneath(folder, ofUsers));
  const files = new Set([...paths.filter((path) => !folders.includes(path)), ...found.filter(isDocument)]);
  const documents: IngestedDocument[] = [];
  const unreadable: Ingested["unreadable"][number][] = [];
  await memories.addingTo(scope, async () => {
    for (const file of files) {
      const source = projectPath(root, file);
      const progress = { done: documents.length + unreadable.length, total: files.size, source };
      onProgress?.(progress);
      try {
        documents.push(await addFile(file, source, ingestion, (at) => onProgress?.({ ...progress, ...at })));
      } catch (error) {
        const alone = paths.length === 1 && folders.length === 0;
        if (alone || !(error instanceof HoldfastError && OF_FILE.includes(error.code))) throw error;
        unreadable.push({ source, code: error.code, message: error.message });
      }
    }
    return documents.reduce((sum, { chunks, unchanged }) => sum + (unchanged ? 0 : chunks), 0);
  });
  const isGone = (source: string): boolean =>
    folders.some((folder) => isInside(folder, resolve(root, source))) && !isFile(resolve(root, source));
  const removed = folders.length > 0 ? await memories.removeDocuments(scope, isGone) : [];
  if (files.size + removed.length === 0)
    throw new HoldfastError(
      "no_file",
      `There are no ${FORMAT_NAMES} files in ${paths.map((path) => shownPath(path)).join(", ")}.`,
    );
  const skipped = found.filter((file) => !files.has(file)).map((file) => projectPath(root, file));
  return { documents, unreadable, skipped, removed };
}

/** Word keeps a file such as `~$report.docx` beside one that is open. */
function isDocument(file: string): boolean {
  return documentFormat(file) !== undefined && !basename(file).startsWith("~$");
}

async function addFile(file: string, source: string, ingestion: Ingestion, onPage: OnPage): Promise<IngestedDocument> {
  const { scope, memories } = ingestion;
  const [path, format] = [shownPath(file), documentFormat(file) ?? "text"];
  const bytes = await bytesOf(file, LARGEST[format]);
  const edition = `${READER} ${createHash("sha256").update(bytes).digest("hex")}`;
  const held = await memories.heldChunks(scope, source, edition);
  if (held !== undefined) return { source, chunks: held, unchanged: true };

  const pagesWithoutText: number[] = [];
  async function* chunksOf({ title = parse(file).name, pages, page: textOf }: Document): AsyncGenerator<Chunk> {
    const chunker = new Chunker(title);
    for (let page = 1; page <= pages; page++) {
      if (format === "pdf") onPage({ page, pages });
      const text = await textOf(page);
      if (text === "" && format !== "text") pagesWithoutText.push(page);
      // The lines of what was converted are not those of the file.
      for (const { line, ...chunk } of chunker.chunksOf(text))
        yield { ...chunk, ...(format === "pdf" && { page }), ...(format === "text" && { line }) };
    }
    if (pagesWithoutText.length === pages) throw noText(path);
  }
  const chunks = await withDocument(bytes, { path, format }, (document) =>
    memories.addDocument(scope, source, edition, chunksOf(document)),
  );
  return { source, chunks, ...(pagesWithoutText.length > 0 && { pagesWithoutText }) };
}

async function bytesOf(file: string, most: number): Promise<Buffer> {
  if (!isFile(file)) throw new HoldfastError("no_file", `There is no file or folder ${shownPath(file)}.`);
  if (statSync(file).size > most)
    throw new HoldfastError("limit_value", `${shownPath(file)} is larger than ${most} bytes. Split it.`);
  return readFile(file).catch((error: unknown) => {
    throw new HoldfastError("no_file", `${shownPath(file)} cannot be read. ${messageOf(error)}`);
  });
}

/** Links are not followed, and hidden files are left alone: either could lead to a secret. */
function filesBeneath(folder: string, except: readonly string[]): string[] {
  if (except.some((other) => isInside(other, folder))) return [];
  return visibleEntries(folder).flatMap((entry) => {
    const path = join(folder, entry.name);
    return entry.isDirectory() ? filesBeneath(path, except) : entry.isFile() ? [path] : [];
  });
}
