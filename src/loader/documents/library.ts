import { readdirSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { Workflow } from "../../flow/types.js";
import { isObject, type Json, own, toJson } from "../../plumbing/json.js";
import { cached } from "../../plumbing/maps.js";
import { workflowName } from "../../workflow/check/checker.js";
import { type Document, dataDocument, type Library } from "../../workflow/syntax/document.js";
import { givenDocument, readWorkflowModule } from "../code/workflows.js";
import { isFile, isFolder, signatureOf } from "../project/files.js";
import { homesOf } from "../project/homes.js";
import type { Project } from "../project/project.js";
import { CONTEXT_FILE, contextNames, contextPath } from "./context.js";
import { readInAnyDialect, withoutParts } from "./dialects.js";

interface Layout {
  readonly folder: string;
  readonly pattern: RegExp;
  /** The key that the body of a Markdown file fills. */
  readonly bodyKey?: string;
}

/** One in agents/ is an agent of that name. */
const ROUTER_FILE = /(^|(?<!\bagents)[/\\])router\.prompt\.md$/i;
const ROUTER = "router.prompt.md";

export function isAgentFile(target: unknown): boolean {
  return typeof target === "string" && /\.prompt\.md$/i.test(target) && !ROUTER_FILE.test(target);
}

const LAYOUTS: Readonly<Record<string, Layout>> = {
  workflow: { folder: "workflows", pattern: /(?<!\.(?:test|eval))\.(ya?ml|json|workflow\.(md|m?[jt]s))$/i },
  agent: { folder: "agents", pattern: /\.prompt\.md$/i, bodyKey: "instructions" },
  router: { folder: "", pattern: ROUTER_FILE, bodyKey: "instructions" },
  domain: { folder: "domains", pattern: /\.domain\.md$/i, bodyKey: "instructions" },
  context: { folder: "", pattern: CONTEXT_FILE, bodyKey: "text" },
};

export function looksLikePath(name: string): boolean {
  return /[/\\]|\.(ya?ml|jsonc?|md|m?[jt]s|py)$/i.test(name);
}

function filesIn(folder: string, pattern: RegExp, recursive: boolean): string[] {
  if (!isFolder(folder)) return [];
  const names = readdirSync(folder, { recursive, encoding: "utf8" });
  return names
    .filter((name) => pattern.test(name) && !basename(name).startsWith("."))
    .sort()
    .map((name) => join(folder, name))
    .filter(isFile);
}

/** The files that may hold documents of a kind: those in its folder beneath `home`, and those directly in `home`. */
export function filesOf(kind: string, home: string): { inFolder: string[]; loose: string[] } {
  const layout = LAYOUTS[kind];
  if (!layout) return { inFolder: [], loose: [] };
  const isOwnFolder = basename(home) === layout.folder;
  const inFolder = filesIn(isOwnFolder ? home : join(home, layout.folder), layout.pattern, true);
  // Lock files and data sets lie about in projects too, and are slow to read.
  return {
    inFolder,
    loose: isOwnFolder
      ? []
      : filesIn(home, layout.pattern, false).filter(
          (path) => !/(\.json|lock\.yaml)$/i.test(path) && (kind !== "agent" || !ROUTER_FILE.test(path)),
        ),
  };
}

/** What an engine is given in code. It beats what is in files. */
export interface GivenDocuments {
  readonly agents?: Readonly<Record<string, unknown>> | undefined;
  /** The absolute path of a file, for each agent that is to be read from there. */
  readonly agentFiles?: Readonly<Record<string, string>> | undefined;
  readonly workflows?: ReadonlyMap<string, Workflow> | undefined;
}

/** The documents of a project. Each file is read once, so one check sees one version of it. */
export class FileLibrary implements Library {
  readonly #documents = new Map<string, Promise<Document>>();
  readonly #found = new Map<string, Promise<Document | undefined>>();

  constructor(
    private readonly project: Project,
    private readonly given: GivenDocuments = {},
    /** Of every file that was read, as it was then. */
    readonly signatures = new Map<string, string>(),
  ) {}

  read(path: string, kind: string): Promise<Document> {
    if (kind === "workflow" && ROUTER_FILE.test(path)) return this.#routerWorkflow(path);
    return cached(this.#documents, path, () => {
      this.signatures.set(path, signatureOf(path));
      if (kind === "workflow" && /\.m?[jt]s$/i.test(path))
        return readWorkflowModule(path, this.project.root, this.signatures);
      return readInAnyDialect({ path, kind, bodyKey: LAYOUTS[kind]?.bodyKey }, this.project, this.signatures);
    });
  }

  find(kind: string, name: string, from: string): Promise<Document | undefined> {
    return cached(
      this.#found,
      `${kind} ${name} ${from}`,
      async () =>
        (await this.#search(kind, name, from)) ?? (kind === "workflow" ? this.#router(from, name) : undefined),
    );
  }

  /** The router that is nearest to a file, as a workflow, if it has this name. Any router answers to "router". */
  async #router(from: string, name: string): Promise<Document | undefined> {
    const path = homesOf(this.project.root, from)
      .map((home) => join(home, ROUTER))
      .find(isFile);
    if (path === undefined || (name !== "router" && name !== nameOf(await this.read(path, "router")))) return undefined;
    return this.#routerWorkflow(path);
  }

  async #routerWorkflow(path: string): Promise<Document> {
    const { routerWorkflow } = await import("./router.js");
    // A new domain is a new target.
    const domains = join(dirname(path), "domains");
    this.signatures.set(domains, signatureOf(domains));
    // A router cannot be its own target.
    const find: Library["find"] = async (kind, name, from) =>
      ROUTER_FILE.test(name) ? undefined : this.#search(kind, name, from);
    return routerWorkflow(await this.read(path, "router"), { find, names: (kind, from) => this.names(kind, from) });
  }

  async names(kind: string, from: string): Promise<string[]> {
    if (kind === "context") return contextNames(this.project.root);
    const documents = await Promise.all(homesOf(this.project.root, from).map((home) => this.all(kind, home)));
    const { agents = {}, workflows } = this.given;
    const given = kind === "agent" ? Object.keys(agents) : (kind === "workflow" && workflows?.keys()) || [];
    return [...new Set([...given, ...documents.flat().map(nameOf)])];
  }

  /** The documents of a kind in that kind's folder beneath `home`, and those directly in `home`. */
  async all(kind: string, home: string): Promise<Document[]> {
    const read = (paths: string[]): Promise<Document[]> => Promise.all(paths.map((path) => this.read(path, kind)));
    const { inFolder, loose } = filesOf(kind, home);
    const belongs = ({ file, data, reword }: Document): boolean =>
      /\.(md|m?[jt]s)$/i.test(file) || reword !== undefined || (isObject(data) && isObject(data.steps));
    return withoutParts([
      ...(await read(inFolder)).filter(({ data }) => !Array.isArray(data)),
      ...(await read(loose)).filter(belongs),
    ]);
  }

  /** A folder's workflows, with its router. The project's root also has those that the engine is given. */
  async workflowsIn(home: string): Promise<Document[]> {
    const router = join(home, ROUTER);
    const given = new Map(home === this.project.root ? this.given.workflows : []);
    const files = [
      ...(await this.all("workflow", home)),
      ...(isFile(router) ? [await this.read(router, "workflow")] : []),
    ];
    return [
      ...Array.from(given, ([name, workflow]) => givenDocument(workflow, name)),
      ...files.filter((document) => !given.has(nameOf(document))),
    ];
  }

  async #search(kind: string, name: string, from: string): Promise<Document | undefined> {
    const { root } = this.project;
    const agentFile = kind === "agent" ? own(this.given.agentFiles, name) : undefined;
    if (agentFile !== undefined) return this.read(agentFile, kind);
    const given = kind === "agent" ? own(this.given.agents, name) : undefined;
    if (given !== undefined) return dataDocument(`<agents.${name}>`, toJson(given, `agents.${name}`));
    const listed = kind === "workflow" ? this.given.workflows?.get(name) : undefined;
    if (listed) return givenDocument(listed, name);
    const homes = homesOf(root, from);
    if (kind === "context" || looksLikePath(name)) {
      const path =
        kind === "context" ? contextPath(name, homes) : homes.map((home) => resolve(home, name)).find(isFile);
      return path === undefined ? undefined : this.read(path, kind);
    }
    for (const home of homes) {
      const { inFolder, loose } = filesOf(kind, home);
      const path = [...inFolder, ...loose].find((file) => nameOf({ file: basename(file), data: null }) === name);
      const byFile = path === undefined ? undefined : await this.read(path, kind);
      if (byFile && nameOf(byFile) === name && !Array.isArray(byFile.data)) return byFile;
      const found = (await this.all(kind, home)).find((document) => nameOf(document) === name) ?? byFile;
      if (found) return found;
    }
    return undefined;
  }
}

export function nameOf({ file, data }: { readonly file: string; readonly data: Json | undefined }): string {
  return workflowName({ file: file.replace(/\.(prompt|domain)\.md$/i, ".md"), data });
}
