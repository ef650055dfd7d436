import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseDocument } from "yaml";
import { databaseOf } from "../../client/wiring/project-store.js";
import { readText } from "../../loader/project/files.js";
import { openProject, type Project } from "../../loader/project/project.js";
import { SETTINGS_FILE } from "../../loader/project/project-settings.js";
import { HoldfastError, messageOf } from "../../plumbing/errors.js";
import { clip } from "../../plumbing/json.js";
import { suggest } from "../../plumbing/suggest.js";
import { asSecret, type Configured, configuredServers, readServerFile } from "../../tools/mcp/config.js";
import { Servers } from "../../tools/mcp/servers.js";
import type { SecretText } from "../../tools/secrets/marker.js";
import { SERVER_NAME } from "../../tools/tool-settings.js";
import type { Action } from "../action.js";
import { EXIT, safe } from "../terminal/output.js";
import { table } from "../terminal/table.js";

export const add: Action<{ env?: string[]; header?: string[] }> = async ([name = "", ...target], flags, output) => {
  const project = await openProject(undefined);
  const [first = "", ...args] = target;
  const remote = /^https?:\/\//i.test(first);
  const taken = configuredServers(project).get(name);
  const fault =
    (!SERVER_NAME.test(name) && `"${name}" cannot name a server. Use letters, digits, _ and -.`) ||
    (taken && `${taken.file} already has a server "${name}". Remove it first, or choose another name.`) ||
    (remote && (flags.env || args.length > 0) && "A URL takes --header, and no --env or arguments.") ||
    (!remote && flags.header && "A command takes --env, and no --header.");
  if (fault) throw new HoldfastError("bad_usage", fault);
  const server = remote
    ? { url: first, headers: pairs(flags.header) }
    : { command: first, args: args.length > 0 ? args.map(asSecret) : undefined, env: pairs(flags.env) };
  editSettings(project, (document) => document.setIn(["mcp", name], document.createNode(server)));
  return output.result(
    { name, file: SETTINGS_FILE },
    () => `Added ${name}. See its tools with: holdfast mcp tools ${name}`,
  );
};

export const remove: Action = async ([name = ""], _flags, output) => {
  const project = await openProject(undefined);
  const { file } = serverNamed(name, project);
  if (file === SETTINGS_FILE) {
    const last = Object.keys(project.settings.mcp ?? {}).length === 1;
    editSettings(project, (document) => document.deleteIn(last ? ["mcp"] : ["mcp", name]));
  } else {
    const content = readServerFile(project.root, file);
    delete content?.mcpServers?.[name];
    writeFileSync(join(project.root, file), `${JSON.stringify(content, null, 2)}\n`);
  }
  return output.result({ name, file }, () => `Removed ${name} from ${file}.`);
};

export const list: Action = async (_args, _flags, output) => {
  const project = await openProject(undefined);
  const servers = [...configuredServers(project)].map(([name, server]) => ({
    name,
    file: server.file,
    ...summary(server, project),
  }));
  return output.result(servers, () =>
    servers.length === 0
      ? "There are no MCP servers. Add one with `holdfast mcp add`."
      : table(servers.map(({ name, transport, target, file }) => [name, transport, target, file])),
  );
};

export const tools: Action = async ([only], _flags, output) => {
  const project = await openProject(undefined);
  if (only !== undefined) serverNamed(only, project);
  const servers = new Servers(project, databaseOf(project));
  const names = only === undefined ? [...servers.configured().keys()] : [only];
  const lists = await Promise.allSettled(
    names.map(async (server) =>
      (await servers.list(server)).map((tool) => ({ ...tool, name: `${server}.${tool.name}` })),
    ),
  );
  await servers.close();
  const found = lists.flatMap((list) => (list.status === "fulfilled" ? list.value : []));
  const faults = lists.flatMap((list) => (list.status === "rejected" ? [list.reason] : []));
  if (only !== undefined && faults.length > 0) throw faults[0];
  for (const fault of faults) output.note(safe(messageOf(fault)));
  output.result(found, () =>
    table(
      found.map(({ name, idempotent, description }) => [name, idempotent ? "idempotent" : "", clip(description, 80)]),
    ),
  );
  return faults.length > 0 ? EXIT.failed : EXIT.done;
};

export function serverNamed(name: string, project: Project): Configured {
  const servers = configuredServers(project);
  const server = servers.get(name);
  if (server) return server;
  throw new HoldfastError("unknown_server", `There is no MCP server "${name}". ${suggest(name, servers.keys())}`);
}

function summary(server: Configured, { secrets }: Project): { transport: string; target: string } {
  const shown = (text: SecretText): string =>
    typeof text === "string" ? secrets.masker.text(text) : `${text.prefix ?? ""}\${${text.$secret}}`;
  try {
    const { url, command = "", args = [] } = server.settings();
    return { transport: url ? "http" : "stdio", target: (url ? [url] : [command, ...args]).map(shown).join(" ") };
  } catch (error) {
    return { transport: "faulty", target: messageOf(error) };
  }
}

function pairs(given: readonly string[] | undefined): Record<string, SecretText> | undefined {
  const entries = given?.map((pair) => {
    const [, key, value = ""] = /^([^=:\s]+)(?:=|:\s*)(.*)$/s.exec(pair) ?? [];
    if (key === undefined) throw new HoldfastError("bad_usage", "Give --env and --header as KEY=VALUE.");
    return [key, asSecret(value)];
  });
  return entries && Object.fromEntries(entries);
}

/** Keeps the file's comments and layout. */
function editSettings({ root }: Project, edit: (document: ReturnType<typeof parseDocument>) => unknown): void {
  const path = join(root, SETTINGS_FILE);
  const document = parseDocument(existsSync(path) ? readText(path) : "");
  edit(document);
  writeFileSync(path, document.toString({ lineWidth: 0 }).replace(/^\{\}\n/m, ""));
}
