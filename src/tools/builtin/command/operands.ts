import { existsSync } from "node:fs";
import { basename, isAbsolute, sep } from "node:path";
import type { Site } from "../builtin.js";
import { realPath } from "../files/real-path.js";
import type { Workspace } from "../files/workspace.js";
import { isOwnFile } from "../files/write.js";
import { operandUse } from "./words.js";

/** Where a command runs. */
export interface CommandPlace {
  readonly cwd: string | undefined;
  readonly workspace: Workspace;
  readonly site: Site<"run_command">;
}

/**
 * Whether a stranger may add these operands to the author's `words`. None is an option, and none names what the file
 * tools would refuse or would ask about.
 */
export async function areSafeOperands(
  words: readonly string[],
  operands: readonly string[],
  { cwd = ".", workspace, site }: CommandPlace,
): Promise<boolean> {
  if (operands.some((word) => word.startsWith("-"))) return false;
  // A program that is not known may write wherever an operand points.
  const writes = (operandUse(words[0]) ?? "writes") === "writes";
  // Not `resolve`: the system follows a link before the `..` after it.
  const within = (folder: string, path: string): string => (isAbsolute(path) ? path : folder + sep + path);
  for (const part of new Set([...operands.flatMap(partsOf), ...(searchesFolder(words) ? ["."] : [])])) {
    const path = within(within(workspace.root, cwd), part);
    if ((writes || existsSync(path)) && !(await workspace.admitsAll(path))) return false;
    if (writes && (/^~[\w-]*\//.test(part) || changesProject(realPath(path), workspace, site))) return false;
  }
  return true;
}

/** What a program might take for a path: the word, or a part of it as in `@file`, `if=file` or `file:///file`. */
function partsOf(word: string): string[] {
  return [word, ...word.split(/:\/\/|[=@:,;<>]/)].filter(Boolean);
}

/** Whether a command may read all that is under its working folder, though no argument names that. */
function searchesFolder([program = "", ...options]: readonly string[]): boolean {
  const recursive = options.some((option) => /^(-[a-z]*r|.*recurs)/i.test(option));
  return /^(rg|rgrep|ag|ack|ug|ugrep)$/.test(basename(program)) || (program.endsWith("grep") && recursive);
}

/** The path may be that of a folder, into which the program would put a file. */
function changesProject(real: string, workspace: Workspace, site: CommandPlace["site"]): boolean {
  return real === workspace.project || [real, `${real}${sep}file`].some((path) => isOwnFile(path, workspace, site));
}
