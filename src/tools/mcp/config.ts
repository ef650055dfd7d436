import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { HoldfastError, messageOf } from "../../workflow/errors.js";
import { isObject, type JsonObject } from "../../workflow/json.js";
import { issuesText } from "../../workflow/schema.js";
import { decodeText } from "../../workflow/text.js";
import type { SecretText } from "../secret-marker.js";
import { SERVER_NAME, type Server, serverSchema } from "../settings.js";
import type { Host } from "../toolbox.js";

/** The conventional files, in the project's root. */
export const SERVER_FILES = [".mcp.json", "mcp.json"];

export interface Configured {
  /** The file that sets it. */
  readonly file: string;
  /** Throws if its entry is faulty. Other programs share these files, so that fails only the runs that use it. */
  settings(): Server;
}

/** The project's servers, by name. holdfast.yaml beats the `mcpServers` files. */
export function configuredServers({ root, env, settings, settingsDocument }: Host): Map<string, Configured> {
  const servers = new Map<string, Configured>();
  for (const [name, server] of Object.entries(settings.mcp ?? {}))
    servers.set(name, { file: settingsDocument.file, settings: () => server });
  for (const file of SERVER_FILES) {
    for (const [name, entry] of Object.entries(readServerFile(root, file)?.mcpServers ?? {})) {
      if (servers.has(name) || !SERVER_NAME.test(name) || !isObject(entry) || entry.disabled === true) continue;
      servers.set(name, { file, settings: () => fromConvention(entry, env, `mcpServers.${name} in ${file}`) });
    }
  }
  return servers;
}

export function readServerFile(root: string, file: string): { mcpServers?: Record<string, unknown> } | undefined {
  if (!existsSync(join(root, file))) return undefined;
  try {
    return JSON.parse(decodeText(readFileSync(join(root, file)), file));
  } catch (error) {
    throw new HoldfastError("bad_settings", `${file} cannot be read: ${messageOf(error)}`);
  }
}

/** `${NAME}` at the end of a value, or as all of it, is a secret. */
export function asSecret(text: string): SecretText {
  const [, prefix, $secret] = /^([^$]*)\$\{(?:env:)?(\w+)\}$/.exec(text) ?? [];
  return $secret === undefined ? text : { $secret, ...(prefix && { prefix }) };
}

function fromConvention(entry: Record<string, unknown>, env: Host["env"], place: string): Server {
  const refuse = (fault: string): never => {
    throw new HoldfastError("bad_settings", `${place}: ${fault}.`);
  };
  if (entry.type === "sse") refuse("the old SSE transport is not supported. Use the server's streamable HTTP address");
  const expand = (value: unknown): unknown =>
    typeof value !== "string"
      ? value
      : value.replace(
          /\$\{(?:env:)?(\w+)(?::-([^}]*))?\}/g,
          (_all, name: string, fallback?: string) => env[name] || (fallback ?? refuse(`${name} is not set`)),
        );
  const secrets = (map: unknown): unknown => {
    if (!isObject(map)) return map;
    const values = Object.entries(map as JsonObject).map(([key, value]) => {
      const secret = asSecret(String(value));
      return [key, typeof secret === "string" ? expand(secret) : secret];
    });
    return Object.fromEntries(values);
  };
  const { data, error } = serverSchema().safeParse({
    command: expand(entry.command),
    args: Array.isArray(entry.args) ? entry.args.map(expand) : entry.args,
    cwd: expand(entry.cwd),
    url: expand(entry.url),
    env: secrets(entry.env),
    headers: secrets(entry.headers),
  });
  const issues = error?.issues.map(({ path, message }) => ({
    trail: path.map(String),
    message: message.split("\n")[0] ?? "",
  }));
  return data ?? refuse(issuesText(issues ?? []));
}
