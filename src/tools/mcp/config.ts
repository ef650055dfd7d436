import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { HoldfastError, messageOf } from "../../workflow/errors.js";
import { isObject } from "../../workflow/json.js";
import { issuesText } from "../../workflow/schema.js";
import { decodeText } from "../../workflow/text.js";
import { SHORTEST_MASKED } from "../mask.js";
import type { SecretText } from "../secret-marker.js";
import { SERVER_FILES, SERVER_NAME, type Server, serverSchema } from "../settings.js";
import type { Host } from "../toolbox.js";

export interface Configured {
  /** The file that sets it. */
  readonly file: string;
  /** Throws if its entry is faulty. Other programs share these files, so that fails only the runs that use it. */
  settings(): Server;
}

/** The project's servers, by name. holdfast.yaml beats the `mcpServers` files. */
export function configuredServers(host: Host): Map<string, Configured> {
  const { root, settings, settingsDocument } = host;
  const servers = new Map<string, Configured>();
  for (const [name, server] of Object.entries(settings.mcp ?? {}))
    servers.set(name, { file: settingsDocument.file, settings: () => server });
  for (const file of SERVER_FILES) {
    for (const [name, entry] of Object.entries(readServerFile(root, file)?.mcpServers ?? {})) {
      if (servers.has(name) || !SERVER_NAME.test(name) || !isObject(entry) || entry.disabled === true) continue;
      servers.set(name, { file, settings: () => fromConvention(entry, host, `mcpServers.${name} in ${file}`) });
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

/** A variable in these files is a secret, unless it names a place: to mask that would spoil every path. */
const PLACE = /(^|_)(HOME|USER|PATH|DIR|ROOT|HOST|PORT)$|^PWD$/;
/** Nor is one that has a default, or a short value such as `1` or `debug`, unless its name says so. */
const CREDENTIAL = /KEY|TOKEN|SECRET|PASS|PWD|PIN/i;

function fromConvention(entry: Record<string, unknown>, { env, secrets }: Host, place: string): Server {
  const refuse = (fault: string): never => {
    throw new HoldfastError("bad_settings", `${place}: ${fault}.`);
  };
  secrets.maskWritten(entry);
  if (entry.type === "sse") refuse("the old SSE transport is not supported. Use the server's streamable HTTP address");
  const isPlain = (name: string): boolean =>
    PLACE.test(name) || (((env[name] || undefined)?.length ?? Infinity) < SHORTEST_MASKED && !CREDENTIAL.test(name));
  const variable = (_all: string, name: string, fallback?: string): string =>
    ((fallback !== undefined && !CREDENTIAL.test(name)) || isPlain(name) ? env[name] : secrets.shared(name)) ||
    (fallback ?? refuse(`${name} is not set`));
  const expand = (value: unknown): unknown =>
    typeof value === "string" ? value.replace(/\$\{(?:env:)?(\w+)(?::-([^}]*))?\}/g, variable) : value;
  const marked = (value: unknown): unknown => {
    const secret = typeof value === "string" ? asSecret(value) : value;
    return isObject(secret) && !isPlain(String(secret.$secret)) ? secret : expand(value);
  };
  const each = (map: unknown): unknown =>
    isObject(map)
      ? Object.fromEntries(
          Object.entries(map).map(([key, value]) => [key, marked(isObject(value) ? value : String(value))]),
        )
      : map;
  const { data, error } = serverSchema().safeParse({
    command: expand(entry.command),
    args: Array.isArray(entry.args) ? entry.args.map(marked) : entry.args,
    cwd: expand(entry.cwd),
    url: marked(entry.url),
    env: each(entry.env),
    headers: each(entry.headers),
  });
  const issues = error?.issues.map(({ path, message }) => ({
    trail: path.map(String),
    message: message.split("\n")[0] ?? "",
  }));
  return data ?? refuse(issuesText(issues ?? []));
}
