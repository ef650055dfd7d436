import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { isInside } from "../../plumbing/file-paths.js";
import { SETTINGS_FILE } from "./project-settings.js";

/**
 * The folders in which a file's agents, workflows and code are looked for, nearest first. A workflow outside the
 * project brings its own agents and code with it.
 */
export function homesOf(root: string, file: string): string[] {
  const folder = dirname(resolve(root, file));
  const homes = [folder];
  for (let above = folder; above !== root && dirname(above) !== above; above = dirname(above)) {
    if (basename(above) === "workflows") homes.push(dirname(above));
    else if (existsSync(join(above, SETTINGS_FILE))) homes.push(above);
    else continue;
    break;
  }
  return [...new Set([...homes, root])];
}

/** A folder, and each above it as far as the project's root. */
export function foldersUp(folder: string, root: string): string[] {
  return folder !== root && isInside(root, folder) ? [folder, ...foldersUp(dirname(folder), root)] : [folder];
}
