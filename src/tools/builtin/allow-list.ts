import { existsSync } from "node:fs";
import { basename, isAbsolute, sep } from "node:path";
import { parseAllowed } from "../command-words.js";
import type { Workspace } from "./workspace.js";

interface Wish {
  readonly command: readonly string[];
  readonly cwd?: string | undefined;
  readonly stdin?: string | undefined;
}

/** Whether an entry of `allow` covers a command. */
export async function isAllowed(wish: Wish, allow: readonly string[], workspace: Workspace): Promise<boolean> {
  const { command, cwd, stdin } = wish;
  // Another folder may hold another `./script`.
  if (cwd !== undefined && /[/\\]/.test(command[0] ?? "")) return false;
  for (const { words, rest } of allow.map(parseAllowed)) {
    if (!words.every((word, index) => command[index] === word)) continue;
    const more = command.slice(words.length);
    // Input is as good as an argument to an interpreter.
    if (rest === "anything" || (rest === "nothing" && more.length === 0 && !stdin)) return true;
    if (rest !== "operands" || more.some((word) => word.startsWith("-"))) continue;
    if (!(await reachesPrivate(searchesFolder(words) ? [...more, "."] : more, cwd ?? ".", workspace))) return true;
  }
  return false;
}

/** Whether a command may read all that is under its working folder, though no argument names that. */
function searchesFolder([program = "", ...options]: readonly string[]): boolean {
  const recursive = options.some((option) => /^(-[a-z]*r|.*recurs)/i.test(option));
  return /^(rg|rgrep|ag|ack|ug|ugrep)$/.test(basename(program)) || (program.endsWith("grep") && recursive);
}

/** Whether a word, or a part of one as in `@file` or `if=file`, is or holds something that the file tools would refuse. */
async function reachesPrivate(words: readonly string[], cwd: string, workspace: Workspace): Promise<boolean> {
  // Not `resolve`: the system follows a link before the `..` after it.
  const within = (folder: string, path: string): string => (isAbsolute(path) ? path : folder + sep + path);
  for (const word of new Set(words.flatMap((word) => [word, ...word.split(/:\/\/(?=\/)|[=@:,;<]/)]))) {
    const path = within(within(workspace.root, cwd), word);
    if (word !== "" && existsSync(path) && !(await workspace.admitsAll(path))) return true;
  }
  return false;
}
