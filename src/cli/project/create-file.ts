import { mkdirSync, openSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { HoldfastError, messageOf } from "../../plumbing/errors.js";

/** Gives its descriptor. A command calls this first, so that a file which cannot be written is refused before the work. */
export function createFile(file: string): number {
  try {
    mkdirSync(dirname(resolve(file)), { recursive: true });
    return openSync(file, "w");
  } catch (error) {
    throw new HoldfastError("bad_usage", `${file} cannot be written: ${messageOf(error)}.`);
  }
}
