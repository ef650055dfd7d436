import { setMaxListeners } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { inspect } from "node:util";
import { type Context, Hono } from "hono";
import { compress } from "hono/compress";
import { cors } from "hono/cors";
import { etag } from "hono/etag";
import * as z from "zod";
import { type Audience, audienceOf } from "../client/access/audience.js";
import { demand, rightsOf } from "../client/access/roles.js";
import type { Engine } from "../client/engine.js";
import { isoTime } from "../kernel/clock.js";
import { HoldfastError } from "../plumbing/errors.js";
import { checkOptions, type OptionKeys } from "../plumbing/options.js";
import { logText } from "../plumbing/text.js";
import { BULK_ROUTES } from "./api/bulk.js";
import { consoleFile, consoleFiles } from "./api/console.js";
import { ERASURE_ROUTES } from "./api/erasures.js";
import { EVAL_ROUTES } from "./api/evals.js";
import { INSIGHT_ROUTES } from "./api/insight.js";
import { LINK_ROUTES } from "./api/links.js";
import { MONITORING_ROUTES } from "./api/monitoring.js";
import { openApi } from "./api/openapi.js";
import { QUESTION_ROUTES } from "./api/questions.js";
import { REKEY_ROUTE } from "./api/rekey.js";
import { RUN_ROUTES } from "./api/runs.js";
import { rpcErrorShape } from "./api/shapes.js";
import { SLACK_ROUTE } from "./api/slack.js";
import { STEERING_ROUTES } from "./api/steering.js";
import { watch } from "./api/watch.js";
import { WORKFLOW_ROUTES } from "./api/workflows.js";
import { type Credentials, type Identified, openCallers, ownNames } from "./auth/callers.js";
import { CHAT_ROUTES } from "./chat/conversations.js";
import { OPENAI_ROUTES } from "./chat/openai.js";
import { DEFAULT_BODY_LIMIT, readBody } from "./http/body.js";
import { Guard } from "./http/guard.js";
import { listenerOf } from "./http/listener.js";
import { refusalResponse } from "./http/refusals.js";
import { jsonResponse } from "./http/response.js";
import { type Exchange, type Log, type Route, route } from "./http/route.js";
import { whileAllowed } from "./http/sse.js";
import { WEBHOOK_ROUTE } from "./triggers/webhooks.js";

export interface HandlerOptions extends Credentials {
  /** Where the handler is mounted, such as `/holdfast`, if requests still have that in their path. */
  readonly basePath?: string | undefined;
  /** False leaves recovery, timers and cron triggers to other processes. */
  readonly work?: boolean | undefined;
  /** Hears of broken edits and of faults that no client is told about. Default: `console.error`. */
  readonly log?: Log | undefined;
}

const HANDLER_KEYS: OptionKeys<HandlerOptions> = {
  authenticate: true,
  token: true,
  as: true,
  basePath: true,
  work: "boolean",
  log: true,
};

export interface Handler {
  /** It never rejects, and needs no `this`. */
  readonly fetch: (request: Request) => Promise<Response>;
  /** The same, for `node:http` and Express. Mount it before any body parser. */
  readonly listener: (request: IncomingMessage, response: ServerResponse) => Promise<void>;
  /** Ends open streams and stops firing triggers. Close the engine after it. */
  readonly close: () => void;
}

const callerShape = z.object({
  name: z.string(),
  roles: z.array(z.string()),
  rights: z.array(z.string()),
  signedInUntil: z.string().optional().describe("When your session ends, if you came with its cookie."),
});

function callerView(caller: Identified): z.output<typeof callerShape> {
  const { name, roles, session } = caller;
  return { name, roles: [...roles], rights: rightsOf(caller), signedInUntil: session && isoTime(session.expiresAt) };
}

function routesAt(basePath: string, signIn: readonly Route[] = []): readonly Route[] {
  const routes: readonly Route[] = [
    {
      method: "GET",
      path: "/health",
      id: "health",
      summary: "Say whether the server can reach its store",
      needs: "nothing",
      gives: z.object({ ok: z.boolean() }),
      handle: ({ engine, closing }) =>
        engine.questions({ limit: 1 }).then(
          () => jsonResponse({ ok: !closing.aborted }, closing.aborted ? 503 : 200),
          () => jsonResponse({ ok: false }, 503),
        ),
    },
    route({
      method: "GET",
      path: "/v1/me",
      id: "getCaller",
      summary: "Say who you are, and what you may do",
      needs: "token",
      gives: callerShape,
      handle: async ({ caller }) => callerView(caller),
    }),
    route({
      method: "GET",
      path: "/v1/openapi.json",
      id: "getOpenApi",
      summary: "Get this document",
      needs: "token",
      gives: z.looseObject({}),
      handle: async () => openApi(routes, basePath),
    }),
    ...WORKFLOW_ROUTES,
    ...RUN_ROUTES,
    ...INSIGHT_ROUTES,
    ...STEERING_ROUTES,
    ...BULK_ROUTES,
    ...ERASURE_ROUTES,
    ...EVAL_ROUTES,
    ...QUESTION_ROUTES,
    REKEY_ROUTE,
    ...MONITORING_ROUTES,
    ...OPENAI_ROUTES,
    ...CHAT_ROUTES,
    route({
      method: "POST",
      path: "/v1/mcp",
      id: "mcp",
      summary: "Use the workflows as tools, over MCP's Streamable HTTP",
      needs: "start",
      body: z.unknown(),
      gives: z.unknown(),
      refuses: rpcErrorShape,
      empty: { 202: "A notification or a response was taken." },
      streams: true,
      handle: async ({ engine, caller, request, body, log }) =>
        (await import("./chat/mcp.js")).answerMcp(engine, caller, log, request, body),
    }),
    WEBHOOK_ROUTE,
    SLACK_ROUTE,
    ...LINK_ROUTES,
    ...signIn,
  ];
  return routes;
}

/** The HTTP API and the console over one engine. */
export async function createHandler(engine: Engine, options: HandlerOptions = {}): Promise<Handler> {
  checkOptions("createHandler", options, HANDLER_KEYS);
  const { log: write = console.error, work = true } = options;
  const log: Log = (message) => write(logText(message));
  const basePath = `/${options.basePath ?? ""}`.replace(/^\/+/, "/").replace(/\/+$/, "");
  // An engine opens on a store that has yet to be encrypted, and can do nothing there but rekey.
  await engine.internal.location();
  const { project } = engine;
  const guard = new Guard(project);
  const settings = project.settings.server?.oidc;
  const server = { basePath, names: ownNames(options), log };
  const oidc = settings && (await (await import("./auth/oidc/oidc.js")).openOidc(engine, settings, server));
  const callerOf = await openCallers(project, options, oidc);
  const limit = project.settings.server?.body_limit ?? DEFAULT_BODY_LIMIT;
  const closer = new AbortController();
  setMaxListeners(0, closer.signal);

  const exchangeOf = async ({ req }: Context): Promise<Exchange> => ({
    engine,
    request: req.raw,
    param: (name) => req.param(name) ?? "",
    search: req.queries(),
    bytes: req.method === "POST" ? await readBody(req.raw, limit) : new Uint8Array(),
    closing: closer.signal,
    log,
  });
  // Nothing of a stranger's body is read, unless it is what carries the signature.
  const answer = async (found: Route, context: Context): Promise<unknown> => {
    if (found.needs !== "nothing") guard.checkSite(context.req.raw);
    if (found.needs === "nothing" || found.needs === "signature")
      return found
        .handle(await exchangeOf(context))
        .catch((error: unknown) => refuseTo(found.audience ?? "public", error));
    const caller = await callerOf(context.req.raw);
    if (found.needs !== "token") demand(caller, found.needs);
    const result = await found
      .handle(await exchangeOf(context), caller)
      .catch((error: unknown) => refuseTo(audienceOf(caller), error));
    const { session } = caller;
    return session && result instanceof Response ? whileAllowed(result, session.lasts, engine.clock) : result;
  };
  const refuseTo = (audience: Audience, error: unknown): Response => refusalResponse(error, audience, log);
  const refuse = (error: unknown): Response => refuseTo("public", error);

  const app = new Hono().onError(refuse);
  if (guard.origins.length > 0) app.use(`${basePath}/v1/*`, cors({ origin: [...guard.origins], credentials: true }));
  const routes = routesAt(basePath, oidc?.routes);
  for (const found of routes) {
    app.on(found.method, basePath + found.path, async (context) => {
      const result = await answer(found, context);
      return result instanceof Response ? result : jsonResponse(result);
    });
  }
  for (const path of new Set(routes.map(({ path }) => path))) {
    const allowed = routes.flatMap((other) => (other.path === path ? other.method : [])).join(", ");
    app.all(basePath + path, () => {
      const response = refuse(new HoldfastError("bad_method", `This path takes ${allowed}.`));
      response.headers.set("allow", allowed);
      return response;
    });
  }
  for (const [path, file] of await consoleFiles())
    app.get(basePath + path, compress(), etag(), () => consoleFile(file));
  // The console finds everything from its own address, which must therefore end in a slash.
  if (basePath !== "") app.get(basePath, (context) => context.redirect(`${basePath}/`));
  app.notFound(() => refuse(new HoldfastError("not_found", `There is no such path. See ${basePath}/v1/openapi.json.`)));

  closer.signal.addEventListener("abort", engine.streamReplies());
  // Counting must begin before the first scrape. That scrape is told if the package is missing.
  await engine.metrics().catch(() => {});
  if (work)
    engine
      .work({ onError: ({ message }) => log(message) })
      .catch((error: unknown) => log(`The worker stopped: ${inspect(error)}`));
  await watch(engine, log, closer.signal, work);
  const fetch = async (request: Request): Promise<Response> => {
    try {
      guard.checkHost(request);
      return await app.fetch(request);
    } catch (error) {
      return refuse(error);
    }
  };
  return { fetch, listener: listenerOf(fetch, basePath, refuse), close: () => closer.abort() };
}
