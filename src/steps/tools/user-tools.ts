import { messageOf } from "../../plumbing/errors.js";
import { isObject, type JsonObject, own, type Trail } from "../../plumbing/json.js";
import { cached } from "../../plumbing/maps.js";
import { nearest, suggest } from "../../plumbing/suggest.js";
import { PythonFault } from "../../python/fault.js";
import { TYPES } from "../../schema/keywords.js";
import { compileSchema, isStandardSchema, type Schema, type SchemaSource } from "../../schema/schema.js";
import { bindTool, isCallable, type Source } from "../../tools/call/binding.js";
import type { Use } from "../../tools/project.js";
import { checkVerbatim } from "../../workflow/check/literals.js";
import { Reporter } from "../../workflow/check/reporter.js";
import { checkJsonSchema } from "../../workflow/check/schema-check.js";
import type { Import } from "../../workflow/syntax/imports.js";
import type { Check, Resources, UserCode } from "../kind.js";
import { BrokenModule } from "./missing-code.js";

/** Undefined once the failure to load it is reported. */
export async function loadCode({ workflow, problems }: Check, resources: Resources): Promise<UserCode | undefined> {
  try {
    return await resources.code(workflow.document.file, workflow.keys.functions, workflow.keys.imports);
  } catch (error) {
    const [message, hint] = [messageOf(error), 'Fix that module, or point "functions" at another.'];
    if (error instanceof BrokenModule)
      problems.push({ ...error.place, code: "bad_code", severity: "error", message, hint });
    else new Reporter(workflow.document, problems).error("bad_code", ["functions"], message, hint);
    return undefined;
  }
}

/** The code in which to look for a name. If JavaScript does not bind it, that has the exports of tools.py too. */
async function codeFor(name: string, at: Trail, check: Check, resources: Resources): Promise<UserCode | undefined> {
  let code = await loadCode(check, resources);
  if (code?.python && !Object.hasOwn(code.exports, name)) {
    const { python, exports } = code;
    const source = [...new Set([code.source, python.source])].join(" or ");
    try {
      code = { source, exports: { ...(await python.exports()), ...exports } };
    } catch (error) {
      if (!(error instanceof PythonFault)) throw error;
      // Each use of a name would say the same again.
      if (!check.problems.some(({ message }) => message === error.message))
        check.error("bad_code", at, error.message, error.hint || 'Create it, or point "functions" at another.');
      return undefined;
    }
  }
  const found = own(code?.exports, name);
  if (!(found instanceof PythonFault)) return code;
  // One of `imports` is reported where it is imported.
  if (own(check.workflow.keys.imports, name) === undefined) check.error("bad_tool", at, found.message, found.hint);
  return undefined;
}

async function findExport(
  name: string,
  what: string,
  fits: (value: unknown) => boolean,
  at: Trail,
  check: Check,
  resources: Resources,
  others: readonly string[] = [],
): Promise<unknown> {
  const code = await codeFor(name, at, check, resources);
  const found = own(code?.exports, name);
  if (!code || fits(found)) return found;
  const names = Object.keys(code.exports).filter((key) => fits(code.exports[key]));
  const hint =
    found === undefined
      ? suggest(name, nearest(name, others) ? [...names, ...others] : names, `Export it from ${code.source}.`)
      : `What it exports by that name is not a ${what}.`;
  check.error(`unknown_${what}`, at, `There is no ${what} "${name}" in ${code.source}.`, hint);
  return undefined;
}

const sources = new WeakMap<Resources, Map<string, ReturnType<typeof bindTool>>>();

/** The function or tool of this name in user code, or none once the problem is reported. */
export async function findTool(
  name: string,
  by: Use["by"],
  at: Trail,
  check: Check,
  resources: Resources,
): Promise<Source[]> {
  const what = by === "step" ? "function" : "tool";
  const id = `${check.workflow.document.file}#${name}`;
  const known = cached(sources, resources, () => new Map());
  let source = known.get(id);
  if (!source) {
    const exported = await findExport(name, what, isCallable, at, check, resources, resources.tools.names());
    if (exported === undefined) return [];
    source = bindTool(name, exported);
    known.set(id, source);
  }
  return reported(name, source, at, check);
}

/** The tool that a `from` leads to, under the name that its user gives it. */
export async function toolFrom(name: string, from: Import, code: UserCode, at: Trail, check: Check): Promise<Source[]> {
  const found = await code.find?.(name.replace(/\W/g, "_"), from, check.document.file);
  if (found instanceof PythonFault && found.code !== "unbound_import")
    check.error("bad_tool", at, found.message, found.hint);
  else if (!isCallable(found))
    check.error("unknown_tool", at, `There is no tool "${name}" in ${code.source}.`, `Export it from ${code.source}.`);
  return isCallable(found) ? reported(name, bindTool(name, found), at, check) : [];
}

function reported(name: string, source: ReturnType<typeof bindTool>, at: Trail, check: Check): Source[] {
  if (!Array.isArray(source)) return [source];
  for (const { message, hint } of source) check.error("bad_tool", at, `In the tool ${name}: ${message}`, hint);
  return [];
}

function isSchema(value: unknown): value is SchemaSource {
  return isStandardSchema(value) || (isObject(value) && !isCallable(value) && !(value instanceof PythonFault));
}

/** A `schema` key: a JSON Schema, or the name of one that user code exports. */
export async function findSchema(
  source: string | JsonObject,
  at: Trail,
  check: Check,
  resources: Resources,
): Promise<Schema | undefined> {
  if (typeof source !== "string") checkVerbatim(source, at, "A schema", check);
  const found =
    typeof source === "string" ? await findExport(source, "schema", isSchema, at, check, resources) : source;
  if (!isSchema(found) || !(isStandardSchema(found) || checkJsonSchema(found, at, check))) return undefined;
  const schema = compileSchema(found);
  if (schema.accepts) return schema;
  check.error(
    "bad_schema",
    at,
    `"${source}" cannot be written as a JSON Schema.`,
    "Use a library that implements Standard JSON Schema, such as Zod 4.",
  );
  return undefined;
}

/** The schema that an input names in the place of a type, or undefined once the problem is reported. */
export async function findInputSchema(
  name: string,
  at: Trail,
  check: Check,
  resources: Resources,
): Promise<Schema | undefined> {
  const code = await codeFor(name, at, check, resources);
  if (!code) return undefined;
  if (own(code.exports, name) !== undefined) return findSchema(name, at, check, resources);
  const schemas = Object.keys(code.exports).filter((key) => isSchema(code.exports[key]));
  const message = `"${name}" is not a type, or a schema in ${code.source}.`;
  check.error("bad_schema", at, message, suggest(name, [...TYPES, "any", ...schemas]));
  return undefined;
}
