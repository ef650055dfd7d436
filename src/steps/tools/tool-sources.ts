import { HoldfastError } from "../../plumbing/errors.js";
import { own, type Trail } from "../../plumbing/json.js";
import { cached } from "../../plumbing/maps.js";
import { suggest } from "../../plumbing/suggest.js";
import { isCallable, type Source } from "../../tools/call/binding.js";
import type { Use } from "../../tools/project.js";
import { entryOf } from "../../tools/tool-settings.js";
import { ANY_SERVER, type Import } from "../../workflow/syntax/imports.js";
import type { Check, Resources } from "../kind.js";
import { checkSettingNames } from "./settings-check.js";
import { findTool, loadCode, toolFrom } from "./user-tools.js";

/** The tools that a name stands for: user code first, then a built-in or an HTTP tool, then an MCP server's, then `from`. */
export async function findSources(
  name: string,
  from: Import | undefined,
  use: Use,
  at: Trail,
  check: Check,
  resources: Resources,
): Promise<Source[]> {
  const code = await loadCode(check, resources);
  if (!code) return [];
  if (!isCallable(own(code.exports, name)) && own(check.workflow.keys.imports, name) === undefined) {
    const source = await resources.tools.find(name, use);
    if (source && code.python?.defines(name)) {
      const message = `This is Holdfast's own ${name}, and not the function in ${code.python.source}.`;
      const hint = `To use the function, rename it, or add imports: { ${name}: ${name} } to the workflow.`;
      check.warn("shadowed_function", at, message, hint);
    }
    const python = typeof from === "object" ? from.python.replace(/:.*/, "") : undefined;
    // A built-in that is not set up, such as `web_search`, gives way.
    if (source && !(python && source.fault)) {
      if (python && !code.python?.defines(name) && entryOf(resources.tools.project.settings, name)?.url === undefined) {
        const message = `This is Holdfast's own ${name}, and not the tool in ${python}.`;
        check.warn("shadowed_function", at, message, "To use that tool, rename it.");
      }
      return [source];
    }
    if (from === ANY_SERVER) return anyServersTool(name, use, at, check, resources);
    if (from !== undefined && !(await isServers(name, resources))) return toolFrom(name, from, code, at, check);
    if (name.includes(".")) return serverTools(name, use, at, check, resources);
  }
  return findTool(name, use.by, at, check, resources);
}

/** The tool of this name that one of the MCP servers has, or else that of tools.py. */
async function anyServersTool(
  name: string,
  use: Use,
  at: Trail,
  check: Check,
  resources: Resources,
): Promise<Source[]> {
  const servers = await resources.tools.servers();
  const names: string[] = [];
  for (const server of servers.configured().keys()) {
    const document = await check.checker.library.find("mcp", server, "");
    if (document && servers.read(server, document).sources.some((tool) => tool.name === `${server}.${name}`))
      names.push(`${server}.${name}`);
  }
  if (names.length > 1)
    check.error("unknown_tool", at, `This is ${names.join(" or ")}.`, "Write the one that you mean.");
  if (names[0] !== undefined) return serverTools(names[0], use, at, check, resources);
  return findTool(name, use.by, at, check, resources);
}

async function isServers(name: string, { tools }: Resources): Promise<boolean> {
  return name.includes(".") && (await tools.servers()).configured().has(name.slice(0, name.indexOf(".")));
}

/** The servers that a check has already warned of. */
const unreachable = new WeakMap<Resources, Set<string>>();

async function serverTools(name: string, use: Use, at: Trail, check: Check, resources: Resources): Promise<Source[]> {
  const [server, tool] = [name.slice(0, name.indexOf(".")), name.slice(name.indexOf(".") + 1)];
  const unknown = (message: string, hint: string): Source[] => {
    check.error("unknown_tool", at, message, hint);
    return [];
  };
  const servers = await resources.tools.servers();
  const document = await check.checker.library.find("mcp", server, "");
  if (!document || !servers.configured().has(server)) {
    const hint = suggest(server, servers.configured().keys(), "Add it with `holdfast mcp add`.");
    return unknown(`There is no MCP server "${server}".`, hint);
  }
  if (tool === "*" && use.by === "step") return unknown("A step calls one tool.", "Name it, as server.tool.");

  const { sources, complete, fault, unlisted } = servers.read(server, document);
  if (complete) checkSettingNames(server, sources, check, resources);
  const known = cached(unreachable, resources, () => new Set());
  if (fault && !known.has(server)) {
    known.add(server);
    check.warn(
      "mcp_unreachable",
      at,
      `${fault.message} Its tools were not checked.`,
      "A run is refused until it answers.",
    );
    resources.preflight.push(() => Promise.reject(new HoldfastError(fault.code, fault.message)));
  }
  if (tool === "*") return sources;
  const found = sources.find((source) => source.name === name) ?? (complete ? undefined : unlisted(tool));
  if (found) return [found];
  const names = sources.map((source) => source.name);
  return unknown(`The MCP server ${server} has no tool "${tool}".`, suggest(name, names));
}
