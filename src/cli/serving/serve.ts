import { randomBytes } from "node:crypto";
import { createServer, type Server } from "node:http";
import { setTimeout as delay } from "node:timers/promises";
import { promisify } from "node:util";
import { publicUrl } from "../../questions/links.js";
import { workflowViews } from "../../server/api/workflows.js";
import { createHandler } from "../../server/handler.js";
import type { Action } from "../action.js";
import { safe } from "../terminal/output.js";
import { wholeNumber } from "../values.js";
import { type EngineFlags, withEngine } from "../with-engine.js";
import { listen } from "./listen.js";
import { type LogFlags, logFailure, openLog } from "./log.js";

interface Flags extends EngineFlags, LogFlags {
  readonly port?: string;
  readonly host?: string;
}

const DEFAULT_PORT = 4700;
/** Longer than a load balancer keeps an idle connection, so that it never reuses one that is being closed. */
const KEEP_ALIVE = 75_000;
const LAST_REPLIES = 2000;

export const serve: Action<Flags> = (_args, flags, output) => {
  const log = openLog(flags, output);
  return withEngine(flags, output, async (engine) => {
    const { env } = engine.project;
    const port = wholeNumber(flags.port, "--port") ?? wholeNumber(env.PORT || undefined, "PORT") ?? DEFAULT_PORT;
    const { host = "127.0.0.1", as } = flags;
    const oidc = engine.project.settings.server?.oidc;
    // Whoever can read a log must not get round the provider.
    const generated = env.HOLDFAST_TOKEN || oidc ? undefined : randomBytes(24).toString("base64url");

    // The port comes first, so that a server that cannot have it takes no run and fires no trigger.
    const server = createServer({ keepAliveTimeout: KEEP_ALIVE });
    const address = await listen(server, port, host, "--port and --host");
    engine.internal.onFailure((run, failure) => logFailure(log, run, failure));
    const report = (message: string): void => log.write("warn", { event: "server" }, message);
    const opening = createHandler(engine, { token: generated, as, log: report });
    server.on("request", (request, response) =>
      opening.then(
        ({ listener }) => listener(request, response),
        () => response.destroy(),
      ),
    );
    const handler = await opening;

    const site = publicUrl(engine.project) ?? address;
    const link = generated ? `${site}/#token=${generated}` : oidc?.client_id && `${site}/`;
    const signIn = link ? `Sign in: ${link}` : `Sign in with ${env.HOLDFAST_TOKEN ? "HOLDFAST_TOKEN" : "a token"}.`;
    const triggers = (await workflowViews(engine)).flatMap(({ name, triggers }) =>
      triggers.map((trigger) => {
        const how = trigger.kind === "cron" ? `next at ${trigger.next ?? "no time"}` : `POST ${site}${trigger.path}`;
        return safe(`Trigger ${trigger.name} of ${name}: ${how}`);
      }),
    );
    const store = await engine.internal.location();
    const banner = [`Holdfast is serving at ${address}`, signIn, safe(`Store: ${store}`), ...triggers].join("\n");
    if (log.json) log.write("info", { event: "serving", url: address }, banner);
    output.result({ url: address, token: generated, store }, () => (log.json ? undefined : banner));
    // Ahead of the listeners that close the engine, so that streams end first.
    await new Promise<void>((resolve) => {
      const stop = (): void => {
        handler.close();
        server.close();
        resolve();
      };
      process.prependOnceListener("SIGINT", stop).prependOnceListener("SIGTERM", stop);
    });
    await engine.close();
    await drained(server);
    return undefined;
  });
};

/** Gives the replies that are on their way a moment to leave. */
async function drained(server: Server): Promise<void> {
  const open = promisify(server.getConnections).bind(server);
  for (const end = Date.now() + LAST_REPLIES; Date.now() < end && (await open()) > 0; await delay(10))
    server.closeIdleConnections();
}
