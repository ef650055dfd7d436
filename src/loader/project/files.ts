import { type Dirent, readdirSync, readFileSync, statSync } from "node:fs";
import { isAbsolute, relative, sep } from "node:path";
import { HoldfastError, hasCode, messageOf } from "../../plumbing/errors.js";
import { projectPath } from "../../plumbing/file-paths.js";
import type { Problem } from "../../plumbing/problem.js";
import { decodeText } from "../../plumbing/text.js";
import type { Limits } from "../../schema/limits.js";
import { type Document, dataDocument } from "../../workflow/syntax/document.js";
import type { Foreign } from "../../workflow/syntax/yaml-reader.js";

interface Within {
  readonly root: string;
  readonly limits: Limits;
}

/** A path as a person at the working directory would type it. */
export function shownPath(path: string): string {
  const shown = relative(process.cwd(), path);
  return shown.startsWith(`..${sep}..${sep}..`) || isAbsolute(shown) ? path : shown || ".";
}

export function readText(path: string): string {
  try {
    return decodeText(readFileSync(path), shownPath(path));
  } catch (error) {
    if (error instanceof HoldfastError) throw error;
    const cause = hasCode(error, "ENOENT") ? "does not exist" : `cannot be read: ${messageOf(error)}`;
    throw new HoldfastError("no_file", `${shownPath(path)} ${cause}.`);
  }
}

/** Reads YAML, JSON, or Markdown with front matter. What is wrong with the file is in the document's problems. */
export async function readDocument(
  path: string,
  { root, limits }: Within,
  bodyKey?: string,
  foreign?: Foreign,
): Promise<Document> {
  const [file, shown] = [projectPath(root, path), shownPath(path)];
  if ((statSync(path, { throwIfNoEntry: false })?.size ?? 0) > limits.definition) {
    const message = `This file is larger than limits.definition (${limits.definition} bytes).`;
    return unreadable(
      path,
      root,
      "limit_definition",
      message,
      "Pass data as an input, or raise the limit in holdfast.yaml.",
    );
  }
  let text: string;
  try {
    text = readText(path);
  } catch (error) {
    if (!hasCode(error, "bad_encoding")) throw error;
    return unreadable(path, root, "bad_encoding", "This file is not UTF-8 text.", "Save it with the UTF-8 encoding.");
  }
  const { parseMarkdown, parseYaml } = await import("../../workflow/syntax/yaml.js");
  const source = { file, shown, text, limit: limits.definition, foreign };
  return /\.md$/i.test(path) ? parseMarkdown(source, bodyKey) : parseYaml(source);
}

/** A document with no data, and the one problem that says why. */
export function unreadable(path: string, root: string, code: string, message: string, hint: string): Document {
  const problem: Problem = { file: shownPath(path), line: 1, column: 1, severity: "error", code, message, hint };
  return dataDocument(projectPath(root, path), undefined, [problem]);
}

export function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

export function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}

/** Changes whenever the file does. */
export function signatureOf(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats ? `${stats.ino} ${stats.size} ${stats.mtimeMs}` : "";
}

/** A folder's entries by name, without hidden ones and installed packages. */
export function visibleEntries(folder: string): Dirent[] {
  return readdirSync(folder, { withFileTypes: true })
    .filter(({ name }) => !name.startsWith(".") && name !== "node_modules")
    .sort((a, b) => (a.name < b.name ? -1 : 1));
}
