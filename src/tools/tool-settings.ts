import * as z from "zod";
import { positiveDurationSchema } from "../plumbing/duration.js";
import { mapSchema, textSchema } from "../schema/basics.js";
import { policyKeys, waitSchema } from "../schema/policy.js";
import { THROTTLE_HELP, toolThrottleSchema } from "../throttle/limits.js";
import { allowedSchema } from "./builtin/command/words.js";
import { secretTextSchema } from "./secrets/marker.js";

export const METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"] as const;

const secretMap = (meaning: string) => z.record(z.string(), secretTextSchema).optional().describe(meaning);
const list = (meaning: string) => z.array(textSchema).optional().describe(meaning);
const timeout = (usual: string) =>
  positiveDurationSchema.optional().describe(`The time limit for one call. Default: ${usual}.`);
const throttle = () => toolThrottleSchema().optional().describe(THROTTLE_HELP);
const root = () => textSchema.optional().describe("The folder that paths stay inside. Default: the project.");
const hosts = () =>
  list("Private hosts that a model may reach: a name, *.domain, an address or a range, with any :port.");

function toolsSchema() {
  const common = {
    wait: waitSchema.optional(),
    throttle: throttle(),
    idempotent: z.boolean().optional().describe("Whether it may run again when its outcome is unknown."),
  };
  const entry = <Keys extends z.ZodRawShape>(keys: Keys) =>
    z
      .strictObject({ ...common, ...keys })
      .optional()
      .describe("Settings of the built-in tool.");
  const file = entry({ root: root() });
  const web = entry({ allow: hosts(), timeout: timeout("30s") });
  const endpoint = {
    url: secretTextSchema.optional().describe("Declares an HTTP tool. Each {name} in it takes that argument."),
    protocol: z.enum(["rest", "agentflow"]).optional().describe("`agentflow` posts {tool, input} to URL/tools/run."),
    method: z.enum(METHODS).optional().describe("Default: POST."),
    headers: secretMap("Headers to send."),
    description: z.string().optional().describe("What a model is told that it does."),
    input: mapSchema.optional().describe("The JSON Schema of its arguments."),
    output: mapSchema.optional().describe("The JSON Schema of its result."),
    timeout: timeout("2m"),
  };
  const other = z.strictObject({ ...common, ...endpoint }).superRefine((keys, context) => {
    const refuse = (key: string, message: string): void => context.addIssue({ code: "custom", path: [key], message });
    for (const key of keys.url === undefined ? Object.keys(endpoint) : [])
      if (key in keys) refuse(key, 'is a key of HTTP tools\nAdd "url", or remove it.');
    if (keys.protocol === "agentflow" && keys.method) refuse("method", "is always POST for agentflow\nRemove it.");
  });
  return z
    .object({
      read_file: file,
      write_file: file,
      edit_file: file,
      list_dir: file,
      glob: file,
      grep: entry({ root: root(), timeout: timeout("1m") }),
      read_table: file,
      write_table: file,
      run_command: entry({
        root: root(),
        allow: z
          .array(allowedSchema())
          .optional()
          .describe(
            'Commands that a model may run without approval. End one with "*" or "<data>" to allow checked operands, or with "**" to allow any arguments.',
          ),
        env: secretMap("Variables to add to the command's environment."),
        timeout: timeout("2m"),
      }),
      http: web,
      fetch_page: web,
      web_search: entry({
        provider: z.enum(["searxng", "brave", "tavily"]).optional().describe("The service. Default: searxng."),
        url: secretTextSchema.optional().describe("Its address. SearXNG needs one."),
        key: secretTextSchema.optional().describe("Its API key."),
        timeout: timeout("30s"),
      }),
      sql: entry({
        root: root(),
        database: secretTextSchema.optional().describe("A SQLite file or a PostgreSQL URL, for calls that name none."),
        write: z.boolean().optional().describe("Lets statements change the database. Default: false."),
        timeout: timeout("30s"),
      }),
      ask_user: entry({}),
      todo: entry({}),
    })
    .catchall(other);
}

function elicitationSchema() {
  const { timeout, remind, quorum, tags } = policyKeys;
  return z.strictObject({
    approvers: policyKeys.approvers.describe("Who may answer. Default: those of the call's gates, or else anyone."),
    quorum,
    timeout: timeout.describe("How long a question stays open. The server is then told `cancel`."),
    remind,
    tags,
    hold: positiveDurationSchema
      .optional()
      .describe(
        "How long a process keeps the run while a call waits for an answer. Answers from other processes reach the call during this time.",
      ),
    serial: z
      .boolean()
      .optional()
      .describe(
        "Runs the server's calls one at a time, except while they wait for an answer. Default: on for a tool once it has asked a question.",
      ),
    restart: z
      .boolean()
      .optional()
      .describe(
        "Set this if the server's tools have no side effects before they get their answers. An interrupted call then restarts without approval.",
      ),
  });
}

function oauthSchema() {
  return z
    .strictObject({
      scope: textSchema
        .optional()
        .describe("The scopes to ask for, with spaces between. Default: those that it names."),
      client_id: textSchema
        .optional()
        .describe("A client that you have registered, or the URL of its metadata. Default: one is registered."),
      client_secret: secretTextSchema.optional().describe("That client's secret, if it has one."),
      issuer: textSchema.optional().describe("The authorization server that knows that client. No other is used."),
    })
    .refine(
      ({ client_id, client_secret, issuer }) => (client_secret ? client_id && issuer : client_id || !issuer),
      'needs "client_id" with an "issuer", and both with a "client_secret"\nThe issuer is the only place that the secret is sent.',
    );
}

export function serverSchema() {
  return z
    .strictObject({
      command: textSchema.optional().describe("The program of a server that speaks over stdio."),
      args: z.array(secretTextSchema).optional().describe("Its arguments."),
      env: secretMap("Variables to add to its environment."),
      cwd: textSchema.optional().describe("Its working directory. Default: the project."),
      url: secretTextSchema.optional().describe("The address of a server that speaks streamable HTTP."),
      headers: secretMap("Headers to send to it."),
      oauth: oauthSchema().optional().describe("For `holdfast mcp login`. Most servers need none of it."),
      timeout: timeout("1m"),
      throttle: throttle(),
      per_run: z
        .boolean()
        .optional()
        .describe(
          "Each run gets a process or a session of its own, until it ends. For a server with state, as a browser has.",
        ),
      protocol: z
        .enum(["legacy", "modern"])
        .optional()
        .describe("Which to try first: the `initialize` handshake, or revision 2026-07-28. Default: legacy."),
      elicitation: z
        .union([z.boolean(), elicitationSchema()])
        .optional()
        .describe("Who answers the server's requests for input, and by when. `false` turns elicitation off."),
    })
    .refine(
      ({ command, args, env, cwd, url, headers, oauth }) =>
        url ? !(command || args || env || cwd) : command && !headers && !oauth,
      'must have "command" (with args, env, cwd) or "url" (with headers, oauth)\nGive one kind or the other.',
    );
}

/** The conventional `mcpServers` files, in the project's root. */
export const SERVER_FILES = [".mcp.json", "mcp.json"];
export const SERVER_NAME = /^[A-Za-z_][\w-]*$/;

/** The keys of holdfast.yaml that are about tools. Their schemas are built only for a project that has them. */
export const toolSettingKeys = {
  tools: z.lazy(toolsSchema).optional().describe("Gates and settings for any tool, and HTTP tools, by name."),
  mcp: z
    .lazy(() => z.record(z.string().regex(SERVER_NAME, "Use letters, digits, _ and -."), serverSchema()))
    .optional()
    .describe("MCP servers, by name."),
  files: z
    .lazy(() =>
      z.strictObject({ root: root(), scratch: list("Folders where writing code or definitions needs no approval.") }),
    )
    .optional()
    .describe("Settings of all the tools that take a path."),
  web: z
    .lazy(() => z.strictObject({ allow: hosts() }))
    .optional()
    .describe("Settings of `http` and `fetch_page`."),
};

export type ToolSettings = z.output<z.ZodObject<typeof toolSettingKeys>>;
export type ToolEntries = z.output<ReturnType<typeof toolsSchema>>;
export type Endpoint = ToolEntries[string];
export type Elicitation = z.output<ReturnType<typeof elicitationSchema>>;
export type Server = z.output<ReturnType<typeof serverSchema>>;

/** The settings that any tool may have, or that declare an HTTP tool. */
export function entryOf({ tools }: ToolSettings, name: string): Endpoint | undefined {
  return tools && Object.hasOwn(tools, name) ? tools[name] : undefined;
}
