import { join } from "node:path";
import type { Effect } from "../../kernel/program/attempt.js";
import type { Scope } from "../../kernel/program/scope.js";
import type { UseDatabase } from "../../kernel/store.js";
import { HoldfastError, messageOf } from "../../plumbing/errors.js";
import type { JsonObject } from "../../plumbing/json.js";
import { withoutDialect } from "../../schema/keywords.js";
import { type Document, dataDocument } from "../../workflow/syntax/document.js";
import type { Source } from "../call/binding.js";
import type { ToolProject, ToolStubs } from "../project.js";
import { secretSpots } from "../secrets/marker.js";
import { SERVER_FILES } from "../tool-settings.js";
import { type Configured, configuredServers } from "./config.js";
import { Dialogue } from "./elicitation/dialogue.js";
import { inRounds } from "./elicitation/rounds.js";
import type { Pool } from "./pool.js";
import { resultOf } from "./result.js";
import { argumentsSchema, resultSchema } from "./schemas.js";

export type ListedTool = {
  readonly name: string;
  readonly description: string;
  readonly input: JsonObject;
  readonly output?: JsonObject;
  readonly idempotent: boolean;
};

/** What a run pins of a server. Stored definitions hold it. */
type Catalog = {
  readonly tools: readonly ListedTool[];
  /** The server was asked, so a tool that is not here does not exist. */
  readonly complete: boolean;
  readonly fault?: { readonly code: string; readonly message: string };
};

/** A project's MCP servers. Each starts when its tools are first listed or called. */
export class Servers {
  readonly files: readonly string[];
  #pool: Promise<Pool> | undefined;

  constructor(
    private readonly project: ToolProject,
    private readonly database: UseDatabase,
  ) {
    this.files = SERVER_FILES.map((file) => join(project.root, file));
  }

  configured(): Map<string, Configured> {
    return configuredServers(this.project);
  }

  /** Asks a server for its tools, with the secrets that are no user's. */
  async list(name: string): Promise<ListedTool[]> {
    const { secrets } = this.project;
    const server = await secrets.fill(await this.#named(name).settingsFor((secret) => secrets.get(secret)));
    const target = { name, server, masker: secrets.masker, repeatable: true };
    const tools = await (await this.#connections()).use(target, (connection) => connection.tools());
    const listed = tools.map(({ name, title, description, inputSchema, outputSchema, annotations }) => ({
      name,
      description: description ?? title ?? "",
      input: withoutDialect(inputSchema),
      ...(outputSchema && { output: withoutDialect(outputSchema) }),
      idempotent: annotations?.readOnlyHint === true || annotations?.idempotentHint === true,
    }));
    return secrets.masker.json(listed) as ListedTool[];
  }

  /** A server's tools as a document. `listed` is false if it is unknown, or should have answered and did not. */
  async catalog(name: string, stubs?: ToolStubs): Promise<{ document: Document | undefined; listed: boolean }> {
    if (!this.configured().has(name)) return { document: undefined, listed: false };
    const named = stubs?.names.filter((tool) => tool.startsWith(`${name}.`)) ?? [];
    let catalog: Catalog;
    if (stubs && ![...named, `${name}.*`].some((tool) => stubs.real(tool))) {
      const tools = named.map((tool) => anyTool(tool.slice(name.length + 1)));
      catalog = { tools: tools.filter((tool) => tool.name !== "*"), complete: false };
    } else {
      catalog = await this.list(name).then(
        (tools) => ({ tools, complete: true }),
        (error: unknown) => {
          const code = error instanceof HoldfastError ? error.code : "mcp_unreachable";
          return { tools: [], complete: false, fault: { code, message: messageOf(error) } };
        },
      );
    }
    return { document: dataDocument(`<mcp.${name}>`, catalog), listed: !catalog.fault };
  }

  /** The tools of a document that `catalog` made, now or for a stored run. */
  read(
    name: string,
    { data }: Document,
  ): Omit<Catalog, "tools"> & { sources: Source[]; unlisted(tool: string): Source } {
    const { tools, ...rest } = data as Catalog;
    let needs: string[] = [];
    try {
      needs = secretSpots(this.#named(name).settings()).map((spot) => spot.name);
    } catch {
      // Listing the tools, or calling one, says what is wrong with the entry.
    }
    const source = (tool: ListedTool): Source => ({ ...this.#source(name, tool), needs });
    return { ...rest, sources: tools.map(source), unlisted: (tool) => source(anyTool(tool)) };
  }

  async release(run: string): Promise<void> {
    (await this.#pool)?.release(run);
  }

  async close(): Promise<void> {
    await (await this.#pool)?.close();
  }

  #source(name: string, tool: ListedTool): Source {
    const full = `${name}.${tool.name}`;
    const { description, idempotent, output } = tool;
    return {
      name: full,
      description,
      plain: false,
      input: argumentsSchema(tool.input),
      output: output && resultSchema(output),
      idempotent,
      gates: [],
      credential: () => ["mcp", name],
      around: (frame, call, request) => inRounds(this.#dialogue(name, frame, call), request),
      run: async (args, { signal, progress }, { frame, effect, secrets, idempotent: repeatable }) => {
        const settings = await this.#named(name).settingsFor((secret) => secrets.read(secret, frame));
        const server = await secrets.fill(settings, frame);
        const run = server.per_run ? frame.execution.id : undefined;
        const target = { name, server, masker: secrets.masker, repeatable, run };
        const { Exchange } = await import("./elicitation/exchange.js");
        const result = await (await this.#connections()).use(target, (connection) => {
          const exchange = new Exchange(this.#dialogue(name, frame, effect), secrets.masker);
          return exchange.resultOf(
            connection.call(tool.name, tool.input, args as JsonObject, signal, exchange, progress),
          );
        });
        return resultOf(full, result);
      },
    };
  }

  #dialogue(name: string, scope: Scope, call: Effect): Dialogue {
    return new Dialogue(scope, call, name, this.project.settings.mcp?.[name]?.elicitation);
  }

  #named(name: string): Configured {
    const configured = this.configured().get(name);
    if (!configured) throw new HoldfastError("unknown_tool", `There is no MCP server "${name}".`);
    return configured;
  }

  #connections(): Promise<Pool> {
    this.#pool ??= import("./pool.js").then(({ Pool }) => new Pool(this.project, this.database));
    return this.#pool;
  }
}

function anyTool(name: string): ListedTool {
  return { name, description: "", input: { type: "object" }, idempotent: false };
}
