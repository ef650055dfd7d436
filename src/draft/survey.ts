// What a draft is made from: the project's tools, agents and workflows, and the files that it is to change.
import { resolve } from "node:path";
import { databaseOf } from "../client/wiring/project-store.js";
import { findPython, pythonCode } from "../loader/code/python.js";
import { findModule, loadUserCode } from "../loader/code/user-code.js";
import { FileLibrary, looksLikePath, nameOf } from "../loader/documents/library.js";
import { OBJECT_FILE } from "../loader/programs.js";
import { readText } from "../loader/project/files.js";
import type { Project } from "../loader/project/project.js";
import { HoldfastError } from "../plumbing/errors.js";
import { asText, clip, isList, isObject, type Json } from "../plumbing/json.js";
import { suggest } from "../plumbing/suggest.js";
import { BUILTINS } from "../tools/builtin/index.js";
import { bindTool, isCallable, type Source } from "../tools/call/binding.js";
import { entryOf } from "../tools/tool-settings.js";
import { Toolbox } from "../tools/toolbox.js";
import { readMap } from "./reply.js";

export interface KnownTool {
  readonly name: string;
  /** Its signature, and what it does. */
  readonly line: string;
  /** It is idempotent, or the project has gated it. */
  readonly safe: boolean;
}

export interface File {
  /** From the project's root. */
  readonly path: string;
  readonly text: string;
}

export interface Survey {
  readonly tools: readonly KnownTool[];
  readonly agents: readonly string[];
  readonly workflows: readonly string[];
  /** The workflow to change, and then its agents. None for a new one. */
  readonly originals: readonly File[];
}

export async function survey(project: Project, workflow: string | undefined): Promise<Survey> {
  const library = new FileLibrary(project);
  const [agents, workflows] = [await library.names("agent", OBJECT_FILE), await library.names("workflow", OBJECT_FILE)];
  const originals = workflow === undefined ? [] : await originalsOf(workflow, workflows, library, project);
  return { tools: await toolsOf(project, originals[0]?.path ?? OBJECT_FILE), agents, workflows, originals };
}

async function originalsOf(name: string, names: string[], library: FileLibrary, { root }: Project): Promise<File[]> {
  const document = await library.find("workflow", looksLikePath(name) ? resolve(name) : name, OBJECT_FILE);
  if (!document) throw new HoldfastError("unknown_workflow", `There is no workflow "${name}". ${suggest(name, names)}`);
  const read = (path: string): File => ({ path, text: readText(resolve(root, path)) });
  if (!/^(?!\.\.).*\.ya?ml$/i.test(document.file) || document.reword)
    throw new HoldfastError(
      "bad_usage",
      `Only a workflow of the project in Holdfast's own YAML can be changed, and ${document.file} is not one.`,
    );
  const own = read(document.file);
  // A file that no draft could be made of is refused before a model is paid.
  readMap(own.text, own.path);
  const named = new Set(own.text.match(/(?<=\bagent:\s*)[\w-]+/g));
  const agents = await Promise.all([...named].map((agent) => library.find("agent", agent, document.file)));
  const editable = agents.filter((agent) => agent?.file === `agents/${agent && nameOf(agent)}.prompt.md`);
  return [own, ...editable.flatMap((agent) => (agent ? read(agent.file) : []))];
}

/** In the order in which a workflow looks a name up. */
async function toolsOf(project: Project, file: string): Promise<KnownTool[]> {
  const { root, settings } = project;
  const toolbox = new Toolbox(project, "", [], undefined, BUILTINS, databaseOf(project));
  const bound = (exports: object): Source[] =>
    Object.entries(exports).flatMap(([name, value]) => {
      const source = isCallable(value) && bindTool(name, value);
      return source && !Array.isArray(source) ? [source] : [];
    });
  const sources = bound((await loadUserCode(findModule(root, file, undefined), undefined)).exports);
  for (const name of toolbox.names()) {
    const source = await toolbox.find(name, { by: "model", written: {}, file });
    if (source && !source.fault) sources.push(source);
  }
  const python = findPython(root, file, undefined);
  if (python !== undefined) sources.push(...bound(await pythonCode(project, python, new Map()).exports()));
  const servers = await toolbox.servers();
  for (const name of servers.configured().keys()) {
    const { document } = await servers.catalog(name);
    if (document) sources.push(...servers.read(name, document).sources);
  }
  await toolbox.close();

  const first = sources.filter(({ name }, index) => sources.findIndex((other) => other.name === name) === index);
  return first.map((source) => {
    const { name, gates, userCode } = source;
    const entries = [name, name.replace(/\..*/, ".*")].map((key) => entryOf(settings, key));
    const idempotent = entries[0]?.idempotent ?? entries[1]?.idempotent ?? source.idempotent === true;
    // A built-in's own gate is only for its most dangerous uses.
    const gated = (userCode === true && gates.length > 0) || entries.some((entry) => entry?.wait);
    return { name, line: lineOf(source, !userCode && BUILTINS.has(name)), safe: idempotent || gated };
  });
}

/** A small model has little room, so of a built-in it is told only the first sentence and the arguments that it must give. */
function lineOf({ name, description = "", input, output }: Source, brief: boolean): string {
  const result = !brief && fieldsOf(output?.gives, false);
  const about = clip((brief ? description.replace(/(?<=\.) .*/s, "") : description).replace(/\s+/g, " "), 200);
  return `${name}(${fieldsOf(input?.accepts, brief)})${result ? ` gives {${result}}` : ""} ${about}`.trim();
}

function fieldsOf(schema: Json | undefined, onlyRequired: boolean): string {
  if (!isObject(schema) || !isObject(schema.properties)) return "";
  const required = isList(schema.required) ? schema.required : [];
  const fields = Object.entries(schema.properties).flatMap(([name, field]) => {
    const type = isObject(field) ? (field.enum ?? field.type ?? "any") : "any";
    const shown = isList(type) ? type.map(asText).join("|") : asText(type);
    return required.includes(name) ? `${name}: ${shown}` : onlyRequired ? [] : `${name}?: ${shown}`;
  });
  return fields.join(", ");
}
