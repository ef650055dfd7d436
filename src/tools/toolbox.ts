import type { Commit } from "../kernel/commits.js";
import type { UseDatabase } from "../kernel/store.js";
import type { Binding, Source } from "./call/binding.js";
import type { Servers } from "./mcp/servers.js";
import type { ToolProject, ToolStubs, Use } from "./project.js";
import { entryOf } from "./tool-settings.js";

const ENDINGS = ["run.completed", "run.failed", "run.cancelled"];

/** By name. Each loads when a workflow names it. */
export type Builtins = ReadonlyMap<string, () => Promise<(use: Use, toolbox: Toolbox) => Source>>;

/** An engine's tools that are not user code: built-ins, HTTP tools and MCP servers. */
export class Toolbox {
  #servers: Promise<Servers> | undefined;

  constructor(
    readonly project: ToolProject,
    /** Where the runs are stored. No tool may reach it. */
    readonly store: string,
    /** Where users' memories and artifacts are kept as files. No tool may reach those either. */
    readonly privateFolders: readonly string[],
    readonly stubs: ToolStubs | undefined,
    private readonly builtins: Builtins,
    /** Where sign-ins to MCP servers are kept. */
    private readonly database: UseDatabase,
  ) {}

  /** The built-ins and the HTTP tools. */
  names(): string[] {
    const { settings } = this.project;
    const declared = Object.keys(settings.tools ?? {}).filter((name) => entryOf(settings, name)?.url !== undefined);
    return [...new Set([...this.builtins.keys(), ...declared])];
  }

  /** The built-in or HTTP tool of this name. */
  async find(name: string, use: Use): Promise<Source | undefined> {
    const builtin = this.builtins.get(name);
    if (builtin) return (await builtin())(use, this);
    const entry = entryOf(this.project.settings, name);
    return entry?.url === undefined ? undefined : (await import("./web/endpoint.js")).endpointTool(name, entry);
  }

  servers(): Promise<Servers> {
    this.#servers ??= import("./mcp/servers.js").then(({ Servers }) => new Servers(this.project, this.database));
    return this.#servers;
  }

  /** Whether a test runs something else in this tool's place. One that only asks a person needs nothing else. */
  isStubbed({ name, before }: Pick<Binding, "name" | "before">): boolean {
    if (!this.stubs || this.stubs.real(name)) return false;
    return !before || this.stubs.names.includes(name);
  }

  /** When a run ends, it stops the MCP servers that the run had to itself. */
  committed(run: string, { entries }: Commit): void {
    if (this.#servers && entries.some(({ type }) => ENDINGS.includes(type)))
      void this.#servers.then((servers) => servers.release(run));
  }

  /** Stops the MCP servers. */
  async close(): Promise<void> {
    await (await this.#servers)?.close();
  }
}
