import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { isFile, shownPath } from "../../loader/project/files.js";
import { SETTINGS_FILE } from "../../loader/project/project-settings.js";
import { HoldfastError, messageOf } from "../../plumbing/errors.js";
import { projectPath } from "../../plumbing/file-paths.js";
import { suggest } from "../../plumbing/suggest.js";
import type { Action } from "../action.js";
import { GUIDE, guideFor } from "./assistant-guide.js";
import { addDeployment, nextSteps, targetOf } from "./deployment.js";

/** What running an example in place leaves there, and must not be copied: its store and its keys. */
const LOCAL = /(^|[/\\])(\.holdfast|\.env|\.venv|__pycache__|node_modules)($|[/\\])/;

/** A folder with any of these is a project already. */
const MARKS = [SETTINGS_FILE, ".holdfast", "workflows", "agents"];

const installed = dirname(fileURLToPath(import.meta.resolve("holdfast/package.json")));
const examples = join(installed, "examples");

interface Flags {
  readonly example?: string;
  readonly deploy?: string;
}

export const init: Action<Flags> = async ([folder = "."], { example, deploy }, output) => {
  const template = example === undefined ? join(installed, "template") : exampleFolder(example);
  const target = deploy === undefined ? undefined : targetOf(deploy);
  const root = resolve(folder);
  const onlyDeploy = target && example === undefined && MARKS.some((mark) => existsSync(join(root, mark)));
  const copied = onlyDeploy ? [] : filesToCopy(template, root);
  const guided = !onlyDeploy && !existsSync(join(root, GUIDE));

  const { made, kept } = writing(() => {
    for (const file of copied) copy(join(template, file), join(root, file));
    // npm leaves .gitignore files out of a package, so this one cannot be in the template.
    if (!existsSync(join(root, ".gitignore")))
      writeFileSync(join(root, ".gitignore"), ".env\n.holdfast/\n.venv/\nnode_modules/\n");
    if (guided) writeFileSync(join(root, GUIDE), guideFor(root, installed));
    return target ? addDeployment(installed, root, target) : { made: [], kept: [] };
  });
  const files = [...copied, ...(guided ? [GUIDE] : []), ...made];
  const summary = `Made ${files.join(", ") || "nothing"}.`;
  const enter = root === process.cwd() ? [] : [`  cd ${shownPath(root)}`];
  const next = example === undefined ? "  holdfast run hello" : "  cat README.md";
  const lines = onlyDeploy ? [summary] : [`${summary} Try it:`, "", ...enter, next];
  if (target) lines.push("", ...nextSteps(target, kept, installed));
  return output.result({ root, files, ...(target && { kept }) }, () => lines.join("\n"));
};

/** Refuses if the folder has any of them. */
function filesToCopy(template: string, root: string): string[] {
  const files = readdirSync(template, { recursive: true, encoding: "utf8" })
    .filter((file) => !LOCAL.test(file) && isFile(join(template, file)))
    .sort();
  const taken = files.filter((file) => existsSync(join(root, file)));
  if (taken.length === 0) return files;
  throw new HoldfastError(
    "exists",
    `${shownPath(root)} already has ${taken.join(", ")}. Nothing was written. Choose another folder.`,
  );
}

function copy(from: string, to: string): void {
  const schemas = projectPath(dirname(to), join(installed, "dist", "schemas"));
  mkdirSync(dirname(to), { recursive: true });
  const content = readFileSync(from);
  writeFileSync(to, to.endsWith(".yaml") ? String(content).replace(/(?<=\$schema=).*(?=\/)/, () => schemas) : content);
}

function writing<T>(write: () => T): T {
  try {
    return write();
  } catch (error) {
    throw new HoldfastError("no_file", `The project could not be written: ${messageOf(error)}.`);
  }
}

export function exampleNames(): string[] {
  return readdirSync(examples).filter((each) => isFile(join(examples, each, "README.md")));
}

function exampleFolder(name: string): string {
  const names = exampleNames();
  if (names.includes(name)) return join(examples, name);
  throw new HoldfastError("bad_usage", `There is no example "${name}". ${suggest(name, names)}`);
}
