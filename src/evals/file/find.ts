import { basename, join, resolve } from "node:path";
import { isFolder } from "../../loader/project/files.js";
import { findFiles } from "../../testing/cases/find-files.js";

export const EVAL_FILE = /\.eval\.ya?ml$/i;

/** A project's own evals are those in its folder `evals`. */
export function evalsOf(folder: string): string[] {
  const home = basename(resolve(folder)) === "evals" ? folder : join(folder, "evals");
  return isFolder(home) ? findFiles([home], "eval") : [];
}
