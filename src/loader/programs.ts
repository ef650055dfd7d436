import { resolve } from "node:path";
import { LRUCache } from "lru-cache";
import { newRegistry } from "../cleanup/code.js";
import { MANIFEST } from "../dialects/detect.js";
import type { FlowHost } from "../flow/calls/binder.js";
import { nameOfWorkflow } from "../flow/document.js";
import type { Workflow } from "../flow/types.js";
import { isWorkflow } from "../flow/workflow.js";
import type { Definition } from "../kernel/commits.js";
import type { MemoryStores } from "../memory/stores.js";
import type { Models } from "../models/models.js";
import { HoldfastError, refusal } from "../plumbing/errors.js";
import { onFirstUse } from "../plumbing/first-use.js";
import { hashOf } from "../plumbing/hash.js";
import { toJson } from "../plumbing/json.js";
import { cached, cachedUnlessFailed, idOf } from "../plumbing/maps.js";
import { isError, type Problem } from "../plumbing/problem.js";
import { suggest } from "../plumbing/suggest.js";
import { type AgentOptions, liftAgents } from "../steps/agents/given-agents.js";
import type { Check, Resources, UserCode } from "../steps/kind.js";
import { createLanguage } from "../steps/language.js";
import { MISSING_CODE } from "../steps/tools/missing-code.js";
import { NeededSecrets } from "../tools/secrets/secrets.js";
import type { Toolbox } from "../tools/toolbox.js";
import { checkWorkflow } from "../workflow/check/checker.js";
import type { Plan } from "../workflow/check/plan.js";
import type { StepRun } from "../workflow/run/frame.js";
import type { Program } from "../workflow/run/program.js";
import { type Document, dataDocument, type Library } from "../workflow/syntax/document.js";
import { pinned, pinning } from "../workflow/syntax/pinning.js";
import type { WorkflowObject } from "../workflow/syntax/typed.js";
import { withImports } from "./code/imports.js";
import { findPython, pythonCode } from "./code/python.js";
import { findModule, loadUserCode } from "./code/user-code.js";
import { type GivenWorkflows, givenDocument, listWorkflows } from "./code/workflows.js";
import { FileLibrary, type GivenDocuments, looksLikePath, nameOf } from "./documents/library.js";
import { withServers } from "./documents/mcp-library.js";
import { isFile, signatureOf } from "./project/files.js";
import type { Project } from "./project/project.js";

/** A workflow's name, the path of its file, the definition or the code itself, or a version from the catalog. */
export type WorkflowReference = string | WorkflowObject | Workflow | Version;

/** A workflow as it was when it was checked, whatever has happened to its files since. */
export class Version {
  readonly #program: ReadyProgram;

  /** @internal */
  constructor(program: ReadyProgram) {
    this.#program = program;
  }

  /** @internal */
  get program(): ReadyProgram {
    return this.#program;
  }
}

export interface Given {
  readonly tools?: Readonly<Record<string, unknown>> | undefined;
  readonly agents?: Readonly<Record<string, AgentOptions>> | undefined;
  readonly workflows?: GivenWorkflows | undefined;
  readonly agentFiles?: GivenDocuments["agentFiles"];
}

export interface ReadyProgram extends Program {
  readonly warnings: readonly Problem[];
  /** Throws if this process lacks a model or a key that the run will need. */
  preflight(): Promise<void>;
}

interface Compiled {
  readonly plan: Plan<StepRun> | undefined;
  readonly problems: readonly Problem[];
  readonly resources: Resources;
}

/** A program, with the signature of each file that it was made from. */
interface Built<Made extends Program> {
  readonly program: Made;
  readonly signatures: ReadonlyMap<string, string>;
}

/** Stands for the file of a definition that has none. It is found beside the project's root. */
export const OBJECT_FILE = "<definition>";
const MOST_CACHED = 200;

/** Checks definitions and binds them to this process's code. A program is kept until one of its files changes. */
export class Programs {
  readonly #current = new LRUCache<string, Promise<Built<ReadyProgram>>>({ max: MOST_CACHED });
  readonly #stored = new LRUCache<string, Promise<Built<Program>>>({ max: MOST_CACHED });
  private readonly given: ReturnType<typeof liftAgents> &
    Pick<Given, "agentFiles"> & { readonly workflows: ReadonlyMap<string, Workflow> };
  /** The workflows in code that runs were started with, by name. Those runs go on with them. */
  readonly #started = new Map<string, Workflow>();

  constructor(
    private readonly project: Project,
    private readonly models: Models,
    private readonly tools: Toolbox,
    private readonly memoryStores: MemoryStores,
    given: Given,
  ) {
    this.given = { ...liftAgents(given), workflows: listWorkflows(given.workflows), agentFiles: given.agentFiles };
  }

  /** Today's version of a workflow. Throws `bad_definition` if it has errors. */
  async current(reference: WorkflowReference): Promise<ReadyProgram> {
    return reference instanceof Version ? reference.program : (await this.#today(reference)).program;
  }

  /** Like `current`, for a workflow that is about to be run. Code that is given so is today's code for its name. */
  async toRun(reference: WorkflowReference): Promise<ReadyProgram> {
    if (reference instanceof Version) return reference.program;
    const built = await this.#today(reference);
    if (isWorkflow(reference)) {
      this.#started.set(built.program.plan.name, reference);
      this.#stored.set(built.program.hash, Promise.resolve(built));
    }
    return built.program;
  }

  async #today(reference: Exclude<WorkflowReference, Version>): Promise<Built<ReadyProgram>> {
    const key = typeof reference === "string" ? `${process.cwd()} ${reference}` : objectKey(reference);
    const known = await this.#current.get(key);
    if (known && isFresh(known)) return known;
    if (known) this.#current.delete(key);
    return cachedUnlessFailed(this.#current, key, () => this.#build(reference));
  }

  /**
   * The program of a run's own definition, bound to today's user code. Throws `code_missing` if that has gone or is
   * broken: an earlier version may hold the very fault that its author is fixing.
   */
  async stored(hash: string, read: () => Promise<Definition | undefined>): Promise<Program> {
    const known = cachedUnlessFailed(this.#stored, hash, async () => {
      const definition = await read();
      if (!definition) throw new HoldfastError("store_failed", `The store has lost the definition ${hash}.`);
      return this.#bind(definition, hash);
    });
    const built = await known;
    if (isFresh(built)) return built.program;
    if (this.#stored.get(hash) === known) this.#stored.delete(hash);
    return (await cachedUnlessFailed(this.#stored, hash, () => this.#bind(built.program.definition, hash))).program;
  }

  async #bind(definition: Definition, hash: string): Promise<Built<Program>> {
    const files = this.library();
    const { signatures } = files;
    const { entry, library } = await this.#open(definition, files);
    const { plan, problems, resources } = await this.#compile(entry, library, signatures);
    const missing = problems.filter((problem) => (plan ? MISSING_CODE.has(problem.code) : isError(problem)));
    if (plan && missing.length === 0)
      return { program: await this.#program(definition, hash, plan, resources), signatures };
    throw codeMissing(missing.map(({ message }) => message));
  }

  /** A stored definition, with today's code for each of its workflows that is in code. */
  async #open(definition: Definition, files: FileLibrary): Promise<{ entry: Document; library: Library }> {
    const code = new Map<string, object>();
    for (const file of definition.code ?? []) {
      const name = nameOf({ file, data: definition.documents[file] });
      const path = resolve(this.project.root, file);
      const given = (file.startsWith("<") && this.#started.get(name)) || this.given.workflows.get(name);
      const { code: found, problems = [] } = given
        ? { code: given }
        : ((await (isFile(path) ? files.read(path, "workflow") : files.find("workflow", name, file))) ?? {});
      if (found) code.set(file, found);
      else if (problems.length > 0) throw codeMissing(problems.map(({ message }) => message));
      else throw codeMissing([`The code of "${name}" is neither under workflows/ nor in createEngine({ workflows }).`]);
    }
    return pinned(definition, code);
  }

  library(): FileLibrary {
    return new FileLibrary(this.project, this.given);
  }

  async check(document: Document, files: FileLibrary): Promise<{ problems: readonly Problem[]; secrets: Set<string> }> {
    const { problems, resources } = await this.#compile(document, withServers(files, this.tools), files.signatures);
    return { problems, secrets: resources.secrets.names };
  }

  async document(reference: WorkflowReference, library: FileLibrary): Promise<Document> {
    if (reference instanceof Version) return (await this.#open(reference.program.definition, library)).entry;
    if (isWorkflow(reference)) {
      const [listed] = [...this.given.workflows].find(([, workflow]) => workflow === reference) ?? [];
      return givenDocument(reference, listed ?? nameOfWorkflow(reference));
    }
    if (typeof reference !== "string")
      return dataDocument(OBJECT_FILE, toJson(reference, "The definition", { limit: this.project.limits.definition }));
    if (looksLikePath(reference) && isFile(resolve(reference))) return library.read(resolve(reference), "workflow");
    const manifest = resolve(reference, MANIFEST);
    const named = await library.find("workflow", reference, OBJECT_FILE);
    const document = named ?? (isFile(manifest) ? await library.read(manifest, "workflow") : undefined);
    if (document) return document;
    const started = this.#started.get(reference);
    if (started) return givenDocument(started, reference);
    const hint = suggest(
      reference.replace(/^.*[/\\]|\..*$/g, ""),
      await library.names("workflow", OBJECT_FILE),
      "`holdfast init` makes a project with one.",
    );
    throw new HoldfastError("unknown_workflow", `There is no workflow "${reference}" in ${this.project.root}. ${hint}`);
  }

  async #build(reference: WorkflowReference): Promise<Built<ReadyProgram>> {
    const files = this.library();
    const entry = await this.document(reference, files);
    const { definition, library } = pinning(entry, withServers(files, this.tools));
    const { plan, problems, resources } = await this.#compile(entry, library, files.signatures);
    if (!plan || problems.some(isError)) throw refusal("bad_definition", problems);
    const hash = hashOf(JSON.stringify(definition), 32);
    const preflight = onFirstUse(async () => {
      for (const need of resources.preflight) await need({ ...this.project.limits, ...plan.limits });
    });
    const program = {
      ...(await this.#program(definition, hash, plan, resources)),
      warnings: problems,
      preflight,
    };
    const built = { program, signatures: files.signatures };
    // To check or describe new code must not make it the code of the runs that wait.
    if (!isWorkflow(reference)) this.#stored.set(hash, Promise.resolve(built));
    return built;
  }

  async #program(definition: Definition, hash: string, plan: Plan<StepRun>, resources: Resources): Promise<Program> {
    const { validators, detachable, detaches, cleanups } = resources;
    const program = { definition, hash, plan, limits: this.project.limits, validators, detachable, detaches, cleanups };
    if (!definition.code) return program;
    const { CodeValidators } = await import("../flow/validators.js");
    return { ...program, validators: new CodeValidators(program) };
  }

  /** What a workflow in code finds while it runs. An edit of a file that it has read makes its program stale. */
  #flowHost(signatures: Map<string, string>): FlowHost {
    const { root } = this.project;
    const files = new FileLibrary(this.project, this.given, signatures);
    const current: FlowHost["current"] = async (reference, from) => {
      const found = typeof reference === "string" ? await files.find("workflow", reference, from) : undefined;
      const path = found && resolve(root, found.file);
      return this.current(path !== undefined && isFile(path) ? path : reference);
    };
    return {
      library: withServers(files, this.tools),
      givenTools: this.given.tools ?? {},
      exportsNear: async (file) => (await loadUserCode(findModule(root, file, undefined), undefined)).exports,
      current,
      stored: (hash, definition) => this.stored(hash, async () => definition),
    };
  }

  async #compile(entry: Document, library: Library, signatures: Map<string, string>): Promise<Compiled> {
    const { root, env, limits } = this.project;
    const loaded = new Map<string, Promise<UserCode>>();
    const load: Resources["code"] = async (file, functions, imports) => {
      const path = findModule(root, file, functions);
      if (path !== undefined) signatures.set(path, signatureOf(path));
      const python = findPython(root, file, functions);
      const code = {
        ...(await loadUserCode(path, this.given.tools)),
        python: python === undefined ? undefined : pythonCode(this.project, python, signatures),
      };
      if (code.python && path === undefined && !this.given.tools) code.source = code.python.source;
      const importer = {
        project: this.project,
        path: resolve(root, file),
        python,
        given: this.given.tools,
        signatures,
      };
      return withImports(code, imports ?? {}, importer);
    };
    const code: Resources["code"] = (file, functions, imports) =>
      cached(loaded, `${file}#${functions}`, () => load(file, functions, imports));
    const allowScripts = env.HOLDFAST_ALLOW_SCRIPTS === "1";
    const resources: Resources = {
      models: this.models,
      tools: this.tools,
      memoryStores: this.memoryStores,
      secrets: new NeededSecrets(this.project.secrets),
      allowScripts,
      code,
      validators: new Map(),
      detachable: new Map(),
      detaches: false,
      cleanups: newRegistry(),
      preflight: [],
    };
    const compileCode = async (workflow: object, check: Check): Promise<StepRun> =>
      (await import("../flow/compile.js")).compileCode(
        workflow,
        check,
        resources,
        this.#flowHost(signatures),
        entry.file,
      );
    const language = { ...createLanguage(resources, library, limits), compileCode };
    return { ...(await checkWorkflow(entry, language)), resources };
  }
}

function isFresh({ signatures }: Built<Program>): boolean {
  for (const [path, signature] of signatures) if (signatureOf(path) !== signature) return false;
  return true;
}

function codeMissing(causes: readonly string[]): HoldfastError {
  const cause = [...new Set(causes.map((message) => message.replace(/ \(at \S+\)$/, "")))].join(" ");
  return new HoldfastError(
    "code_missing",
    `The run cannot go on here, and stays as it is. ${cause} Restore that, then resume the run.`,
  );
}

function objectKey(definition: WorkflowObject | Workflow): string {
  if (isWorkflow(definition)) return String(idOf(definition));
  try {
    return JSON.stringify(definition);
  } catch {
    // Building it says what is wrong, and a failure is not kept.
    return "";
  }
}
