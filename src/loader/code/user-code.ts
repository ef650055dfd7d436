import { createRequire } from "node:module";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { isWorkflow } from "../../flow/workflow.js";
import { HoldfastError, hasCode, messageOf } from "../../plumbing/errors.js";
import { isObject } from "../../plumbing/json.js";
import type { UserCode } from "../../steps/kind.js";
import { BrokenModule } from "../../steps/tools/missing-code.js";
import { isFile, shownPath, signatureOf } from "../project/files.js";
import { homesOf } from "../project/homes.js";

const DEFAULT_MODULES = ["tools.ts", "tools.mts", "tools.js", "tools.mjs"];

type Exports = Readonly<Record<string, unknown>>;

/** The module of a workflow's user code: the one that it names, else the nearest `tools.ts`. */
export function findModule(root: string, file: string, functions: string | undefined): string | undefined {
  if (functions !== undefined) return functions.endsWith(".py") ? undefined : resolve(root, dirname(file), functions);
  return homesOf(root, file)
    .flatMap((home) => DEFAULT_MODULES.map((name) => join(home, name)))
    .find(isFile);
}

/** `given` is from `createEngine({tools})`, and beats the module's exports. */
export async function loadUserCode(path: string | undefined, given: Exports | undefined): Promise<UserCode> {
  const source = path === undefined ? (given ? "the engine's tools" : "tools.ts") : shownPath(path);
  return { source, exports: { ...(path !== undefined && (await importModule(path))), ...given } };
}

const modules = new Map<string, { signature: string; exports: Promise<Exports> }>();

/** Each version of a file is evaluated once in a process. An edit of the file `imported` makes a new version too. */
export function importModule(path: string, imported?: string): Promise<Exports> {
  if (!isFile(path)) return Promise.reject(new HoldfastError("bad_code", `${shownPath(path)} does not exist.`));
  const signature = signatureOf(path) + (imported === undefined ? "" : ` ${signatureOf(imported)}`);
  const known = modules.get(path);
  if (known?.signature === signature) return known.exports;
  const exports = evaluate(path, known && signature).catch((error: unknown) => {
    // What it lacked may be there next time.
    modules.set(path, { signature: "", exports });
    const cause = messageOf(error).split("\nRequire stack")[0]?.replace(/\s+/g, " ").trim();
    const file = shownPath(path);
    // A parser names the place in its message, and anything else in its stack.
    const [, after = ""] = `${cause} ${error instanceof Error && error.stack}`.split(path);
    const [, line = 1, column = 1] = /^(?:\?\S*?)?:(\d+):(\d+)/.exec(after) ?? [];
    const place = { file, line: Number(line), column: Math.max(1, Number(column)) };
    throw new BrokenModule(`${file} could not be loaded: ${cause?.replace(/\.?$/, ".")}`, place, error);
  });
  modules.set(path, { signature, exports });
  return exports;
}

async function evaluate(path: string, version: string | undefined): Promise<Exports> {
  if (/\.mjs$/.test(path)) {
    try {
      return await import(pathToFileURL(path).href + (version ? `?${encodeURIComponent(version)}` : ""));
    } catch (error) {
      // Nothing has been evaluated yet. It may import `holdfast` or `zod` with no node_modules beside it.
      if (!hasCode(error, "ERR_MODULE_NOT_FOUND") && !hasCode(error, "ERR_UNKNOWN_FILE_EXTENSION")) throw error;
    }
  }
  const { createJiti } = await import("jiti");
  const fsCache = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "holdfast");
  const jiti = createJiti(path, { fsCache, alias: aliasesFor(path), interopDefault: false });
  delete jiti.cache[path];
  const { default: main, ...named } = await jiti.import<Exports>(path);
  if (isWorkflow(main)) return { ...named, default: main };
  // CommonJS arrives as one default export.
  return { ...(isObject(main) && main), ...named };
}

/** The project's own copy of a package wins, so that all of its code agrees on one. */
function aliasesFor(path: string): Record<string, string> {
  const aliases: Record<string, string> = {};
  for (const name of ["holdfast", "zod"]) {
    try {
      createRequire(path).resolve(name);
    } catch {
      const entry = fileURLToPath(import.meta.resolve(name));
      aliases[name] = name === "zod" ? dirname(entry) : entry;
    }
  }
  return aliases;
}
