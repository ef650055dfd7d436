import { lstatSync, readlinkSync, realpathSync, type Stats, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { hasCode } from "../../../plumbing/errors.js";

const ABSENT = ["ENOENT", "ENOTDIR", "ENAMETOOLONG"];

export function statOf(path: string, stat: (path: string) => Stats = statSync): Stats | undefined {
  try {
    return stat(path);
  } catch (error) {
    if ([...ABSENT, "ELOOP"].some((code) => hasCode(error, code))) return undefined;
    throw error;
  }
}

const MOST_LINKS = 40;

/** Where a path leads, even through a link to something that does not exist yet: a write would go there. */
export function realPath(path: string, links = 0): string {
  try {
    return realpathSync.native(path);
  } catch (error) {
    if (!ABSENT.some((code) => hasCode(error, code)) || dirname(path) === path || links > MOST_LINKS) throw error;
  }
  const folder = realPath(dirname(path), links);
  const last = join(folder, basename(path));
  return statOf(last, lstatSync)?.isSymbolicLink() ? realPath(resolve(folder, readlinkSync(last)), links + 1) : last;
}
