import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { HoldfastError, hasCode, messageOf } from "../../plumbing/errors.js";
import { isObject } from "../../plumbing/json.js";
import { decodeText } from "../../plumbing/text.js";
import { issuesText } from "../../schema/schema.js";
import type { ToolProject } from "../project.js";
import type { SecretText } from "../secrets/marker.js";
import { SHORTEST_MASKED } from "../secrets/mask.js";
import { SERVER_FILES, SERVER_NAME, type Server, serverSchema } from "../tool-settings.js";

export interface Configured {
  /** The file that sets it. */
  readonly file: string;
  /** Throws if its entry is faulty. Other programs share these files, so that fails only the runs that use it. */
  settings(): Server;
  /** The same, for whoever `read` finds secrets for. An `mcpServers` file may have one anywhere in a value. */
  settingsFor(read: ReadSecret): Promise<Server>;
}

type ReadSecret = (name: string) => string | Promise<string>;

/** The project's servers, by name. holdfast.yaml beats the `mcpServers` files. */
export function configuredServers(project: ToolProject): Map<string, Configured> {
  const { root, settings, settingsDocument } = project;
  const servers = new Map<string, Configured>();
  for (const [name, server] of Object.entries(settings.mcp ?? {}))
    servers.set(name, { file: settingsDocument.file, settings: () => server, settingsFor: async () => server });
  for (const file of SERVER_FILES) {
    for (const [name, entry] of Object.entries(readServerFile(root, file)?.mcpServers ?? {})) {
      if (servers.has(name) || !SERVER_NAME.test(name) || !isObject(entry) || entry.disabled === true) continue;
      const place = `mcpServers.${name} in ${file}`;
      servers.set(name, {
        file,
        settings: () => fromConvention(entry, project, place),
        settingsFor: async (read) =>
          fromConvention(
            entry,
            project,
            place,
            project.secrets.personal ? await readSecrets(entry, project, read) : undefined,
          ),
      });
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

/** Such a server is never signed in to. */
export function hasOwnToken({ headers = {} }: Pick<Server, "headers">): boolean {
  return Object.keys(headers).some((name) => name.toLowerCase() === "authorization");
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

const VARIABLE = /\$\{(?:env:)?(\w+)(?::-([^}]*))?\}/g;

function isPlain(name: string, fallback: string | undefined, env: ToolProject["env"]): boolean {
  const isShort = ((env[name] || undefined)?.length ?? Infinity) < SHORTEST_MASKED;
  return PLACE.test(name) || ((isShort || fallback !== undefined) && !CREDENTIAL.test(name));
}

/** One user's value of each secret variable. A user who has none gets the variable's default, and never the operator's value. */
async function readSecrets(
  entry: Record<string, unknown>,
  project: ToolProject,
  read: ReadSecret,
): Promise<Map<string, string>> {
  const { command, args, cwd, url, env, headers } = entry;
  const values = new Map<string, string>();
  for (const [, name = "", fallback] of JSON.stringify([command, args, cwd, url, env, headers]).matchAll(VARIABLE)) {
    if (values.has(name) || isPlain(name, fallback, project.env)) continue;
    try {
      values.set(name, await read(name));
    } catch (error) {
      if (fallback === undefined || !hasCode(error, "missing_secret")) throw error;
    }
  }
  return values;
}

function fromConvention(
  entry: Record<string, unknown>,
  { env, secrets }: ToolProject,
  place: string,
  own?: ReadonlyMap<string, string>,
): Server {
  const refuse = (fault: string): never => {
    throw new HoldfastError("bad_settings", `${place}: ${fault}.`);
  };
  secrets.maskWritten(entry);
  if (entry.type === "sse") refuse("the old SSE transport is not supported. Use the server's streamable HTTP address");
  const secretOf = (name: string): string | undefined => (own ? own.get(name) : secrets.shared(name));
  const variable = (_all: string, name: string, fallback?: string): string =>
    (isPlain(name, fallback, env) ? env[name] : secretOf(name)) || (fallback ?? refuse(`${name} is not set`));
  const expand = (value: unknown): unknown => (typeof value === "string" ? value.replace(VARIABLE, variable) : value);
  const marked = (value: unknown): unknown => {
    const secret = typeof value === "string" && !own ? asSecret(value) : value;
    return isObject(secret) && !isPlain(String(secret.$secret), undefined, env) ? secret : expand(value);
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
