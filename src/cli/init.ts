import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, relative, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { isFile, shownPath } from "../project/files.js";
import { HoldfastError, messageOf } from "../workflow/errors.js";
import type { Action } from "./commands.js";

export const init: Action = async ([folder = "."], _flags, output) => {
  const installed = dirname(fileURLToPath(import.meta.resolve("holdfast/package.json")));
  const template = join(installed, "template");
  const root = resolve(folder);
  const files = readdirSync(template, { recursive: true, encoding: "utf8" })
    .filter((file) => isFile(join(template, file)))
    .sort();
  const taken = files.filter((file) => existsSync(join(root, file)));
  if (taken.length > 0)
    throw new HoldfastError(
      "exists",
      `${shownPath(root)} already has ${taken.join(", ")}. Nothing was written. Choose another folder.`,
    );

  try {
    for (const file of files) {
      const path = join(root, file);
      const schemas = relative(dirname(path), join(installed, "dist", "schemas"))
        .split(sep)
        .join("/");
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(
        path,
        readFileSync(join(template, file), "utf8").replace(/(?<=\$schema=).*(?=\/)/, () => schemas),
      );
    }
    // npm leaves .gitignore files out of a package, so this one cannot be in the template.
    if (!existsSync(join(root, ".gitignore")))
      writeFileSync(join(root, ".gitignore"), ".env\n.holdfast/\nnode_modules/\n");
  } catch (error) {
    throw new HoldfastError("no_file", `The project could not be written: ${messageOf(error)}.`);
  }
  const enter = root === process.cwd() ? [] : [`  cd ${shownPath(root)}`];
  return output.result({ root, files }, () =>
    [`Made ${files.join(", ")}. Try it:`, "", ...enter, "  holdfast run hello"].join("\n"),
  );
};
