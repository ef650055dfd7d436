import { cpSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { project, REPOSITORY } from "./project.js";

/** Puts some of this checkout's packages into a folder's node_modules. */
export function linkPackages(folder, names) {
  for (const name of names) {
    const link = join(folder, "node_modules", name);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(REPOSITORY, "node_modules", name), link);
  }
}

/** The built command as `npm install -g` leaves it: away from any project, and with no optional package beside it. */
export function globalCommand() {
  const { root } = project();
  for (const name of ["dist", "package.json"]) cpSync(join(REPOSITORY, name), join(root, name), { recursive: true });
  linkPackages(root, Object.keys(JSON.parse(readFileSync(join(root, "package.json"), "utf8")).dependencies));
  return join(root, "dist/cli/main.js");
}
