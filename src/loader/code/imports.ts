import { dirname, resolve } from "node:path";
import { PythonFault } from "../../python/fault.js";
import type { UserCode } from "../../steps/kind.js";
import type { Import, PythonReference } from "../../workflow/syntax/imports.js";
import { signatureOf } from "../project/files.js";
import type { Project } from "../project/project.js";
import { loadPython } from "./python.js";
import { SourceSearch } from "./source-search.js";
import { importModule } from "./user-code.js";

type Exports = UserCode["exports"];

export interface Importer {
  readonly project: Project;
  /** The workflow's file, as an absolute path. */
  readonly path: string;
  /** Its `tools.py`, if it has one. */
  readonly python: string | undefined;
  /** From `createEngine({tools})`. They beat every module. */
  readonly given: Exports | undefined;
  /** Takes the signature of every module that is read. */
  readonly signatures: Map<string, string>;
}

/** Adds a workflow's `imports` to its code. One that leads nowhere is undefined, or the `PythonFault` that says why. */
export async function withImports(
  code: UserCode,
  imports: Readonly<Record<string, Import>>,
  importer: Importer,
): Promise<UserCode> {
  const exports = { ...code.exports };
  for (const [name, entry] of Object.entries(imports)) exports[name] = await imported(name, entry, code, importer);
  const { root } = importer.project;
  const search = new SourceSearch(/\.py$/, root, root);
  const scripts = new SourceSearch(/\.[cm]?[jt]sx?$/, root, root);
  return {
    ...code,
    exports,
    find: (name, entry, file) => imported(name, entry, code, { ...importer, path: resolve(root, file) }),
    isInPython: (name) =>
      search.find((text) => [`"${name}"`, `'${name}'`, `def ${name}(`].some((form) => text.includes(form))).length > 0,
    isInFlow: (name) => isInFlow(name, scripts),
  };
}

/** A flow's step goes by its own name. So does a tool of `flow.tools`, whose list any module may have made. */
function isInFlow(name: string, scripts: SourceSearch): boolean {
  const has = (pattern: string): boolean => {
    const compiled = new RegExp(pattern);
    return scripts.find((text) => compiled.test(text)).length > 0;
  };
  const word = name.replace(/\W/g, "\\$&");
  const quoted = `["'\`]${word}["'\`]`;
  if (has(String.raw`\b(step|call)(<.*>)?\(\s*${quoted}`)) return true;
  return has(String.raw`\bflow\.tools\(`) && has(String.raw`[{,]\s*(${word}|${quoted})\s*[,:}]|export const ${word}\b`);
}

async function imported(name: string, entry: Import, code: UserCode, importer: Importer): Promise<unknown> {
  const source = typeof entry === "string" ? entry : (entry.from ?? name);
  return (await fromJavaScript(name, source, code, importer)) ?? fromPython(entry, importer);
}

function split(source: string): [file: string, member: string] {
  const mark = source.lastIndexOf("#");
  return [source.slice(0, Math.max(0, mark)), source.slice(mark + 1)];
}

async function fromJavaScript(name: string, source: string, code: UserCode, importer: Importer): Promise<unknown> {
  const { path, given, signatures } = importer;
  const [file, member] = split(source);
  const module = file && !file.endsWith(".py") ? resolve(dirname(path), file) : undefined;
  if (module !== undefined) signatures.set(module, signatureOf(module));
  // A file that is named beats tools.ts, in either language.
  const places = file.endsWith(".py") ? [given] : [given, module && (await importModule(module)), code.exports];
  return places
    .map((place) => memberOf(place, member.split(".")) ?? memberOf(place, [name]))
    .find((found) => found !== undefined);
}

async function fromPython(entry: Import, { project, path, python, signatures }: Importer): Promise<unknown> {
  let reference: PythonReference;
  if (typeof entry === "string") {
    const [file, member] = split(entry);
    if (file ? !file.endsWith(".py") : python === undefined) return undefined;
    reference = { python: `${file}:${member}` };
  } else reference = entry;
  return loadPython(project, dirname(path), reference, signatures, python).catch((error: unknown) => {
    if (error instanceof PythonFault) return error;
    throw error;
  });
}

const instances = new WeakMap<object, unknown>();

/** A method stays bound to its object. The instance methods of a class share one instance, made with no arguments. */
function memberOf(holder: unknown, [key = "", ...rest]: readonly string[]): unknown {
  if ((typeof holder !== "object" && typeof holder !== "function") || holder === null) return undefined;
  if (key in Object.prototype) return undefined;
  if (typeof holder === "function" && !Object.hasOwn(holder, key)) {
    if (!(key in (holder.prototype ?? {}))) return undefined;
    if (!instances.has(holder)) instances.set(holder, Reflect.construct(holder, []));
    return memberOf(instances.get(holder), [key, ...rest]);
  }
  const member: unknown = Reflect.get(holder, key);
  if (rest.length > 0) return memberOf(member, rest);
  return typeof member === "function" && !("~standard" in member) ? member.bind(holder) : member;
}
