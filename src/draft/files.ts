// What a draft leaves in the project. It only ever makes files.
import { existsSync, lstatSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createTwoFilesPatch, FILE_HEADERS_ONLY } from "diff";
import { ToolError } from "../plumbing/tool-error.js";
import { type Assembled, withImports } from "./assemble.js";
import { outlineText } from "./outline.js";
import { Faults } from "./reply.js";
import type { File, Survey } from "./survey.js";

const isTaken = (root: string, path: string): boolean =>
  lstatSync(join(root, path), { throwIfNoEntry: false }) !== undefined;

/** The draft's own files, or for a change one patch. Throws `Faults` if a new file's name is taken. */
export function filesOf(draft: Assembled, { originals }: Survey, root: string): File[] {
  const outlines = Object.entries(draft.outlines).map(([name, tool]) => ({
    path: `tools/${name}.ts`,
    text: outlineText(name, tool),
  }));
  const files = [withImports(draft), ...draft.agents, ...outlines];
  const isOriginal = ({ path }: File): boolean => originals.some((original) => original.path === path);
  const taken = files.filter((file) => !isOriginal(file) && isTaken(root, file.path));
  if (taken.length > 0) throw new Faults(taken.map(({ path }) => `${path} exists. Choose another name.`));
  if (originals.length === 0) return files;

  const text = files
    .map((file) => patchOf(file, isOriginal(file) ? readFileSync(join(root, file.path), "utf8") : undefined))
    .join("");
  if (text === "") throw new Faults(["Nothing has changed."]);
  return [{ path: freePath(root, draft.name, ".patch"), text }];
}

/** It keeps the file's own line endings and byte order mark. */
function patchOf({ path, text }: File, before: string | undefined): string {
  const lines = text.replace(/\r?\n/g, before?.includes("\r\n") ? "\r\n" : "\n");
  const after = (before?.startsWith("\uFEFF") ? "\uFEFF" : "") + lines;
  if (after === before) return "";
  const from = before === undefined ? "/dev/null" : `a/${path}`;
  const options = { context: 3, headerOptions: FILE_HEADERS_ONLY };
  return createTwoFilesPatch(from, `b/${path}`, before ?? "", after, undefined, undefined, options);
}

export function freePath(root: string, stem: string, ending: string): string {
  for (let number = 1; ; number++) {
    const path = `${stem}${number > 1 ? `-${number}` : ""}${ending}`;
    if (!isTaken(root, path)) return path;
  }
}

/** Writes all of them or none. One that is there already, word for word, is from an attempt that was cut off. */
export function writeFiles(files: readonly File[], root: string): void {
  const missing = files.filter(
    ({ path, text }) => !existsSync(join(root, path)) || readFileSync(join(root, path), "utf8") !== text,
  );
  const taken = missing.filter(({ path }) => isTaken(root, path)).map(({ path }) => path);
  if (taken.length > 0)
    throw new ToolError(
      `${taken.join(", ")} has appeared since the draft was made. Nothing was written. Move it away.`,
      { code: "exists" },
    );
  for (const { path, text } of missing) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), text, { flag: "wx" });
  }
}
