import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { databaseOf } from "../../client/wiring/project-store.js";
import { openProject, type Project } from "../../loader/project/project.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { hasOwnToken } from "../../tools/mcp/config.js";
import { SignIn } from "../../tools/mcp/oauth/sign-in.js";
import { StoredLogin } from "../../tools/mcp/oauth/stored-login.js";
import { revoke, whyFailed } from "../../tools/mcp/oauth/tokens.js";
import { parseUrl } from "../../tools/web/request.js";
import type { Action } from "../action.js";
import { serverNamed } from "../project/mcp.js";
import { oneLine } from "../terminal/output.js";
import { wholeNumber } from "../values.js";
import { listen } from "./listen.js";

const WAIT = 600_000;

export const login: Action<{ scope?: string; port?: string }> = async ([name = ""], flags, output) => {
  const port = wholeNumber(flags.port, "--port") ?? 0;
  const project = await openProject(undefined);
  const { url, server, stored } = await remoteServer(name, project);
  if (hasOwnToken(server))
    throw new HoldfastError("bad_usage", `${name} has an Authorization header. Remove that to sign in with OAuth.`);
  // A store that cannot be used says so before a person has done any work.
  await stored.read();
  const failed = (error: unknown): never => {
    throw new HoldfastError("mcp_login_failed", `Could not sign in to ${name}: ${causeOf(error, project)}.`);
  };
  const callback = createServer();
  const signIn = new SignIn(url, server, `${await listen(callback, port, "127.0.0.1", "--port")}/callback`);
  const pasted = createInterface({ input: process.stdin });
  try {
    const returned = new Promise<URLSearchParams>((resolve, reject) => {
      const take = (address: string): boolean => {
        const query = URL.parse(address.trim(), "http://127.0.0.1")?.searchParams;
        const ours = query?.get("state") === signIn.state;
        if (ours) resolve(query);
        return ours;
      };
      callback.on("request", (request, response) => {
        const ours = take(request.url ?? "");
        response.writeHead(ours ? 200 : 404, { "content-type": "text/plain", connection: "close" });
        response.end(
          ours ? "You can close this page, and go back to the terminal." : "This is not the sign-in that is under way.",
        );
      });
      pasted.on("line", (line) => take(line) || output.note("That address is not from this sign-in. Paste all of it."));
      setTimeout(reject, WAIT, new Error("nobody finished in 10 minutes")).unref();
    });
    const page = await signIn.begin(flags.scope).catch(failed);
    output.note(`Open this page to sign in to ${name}:\n\n  ${page.href}\n`);
    output.note("If the browser is on another machine, its last page will not load. Paste that page's address here.");
    const given = await returned.then((reply) => signIn.finish(reply)).catch(failed);
    await stored.save(given);
    if (!signIn.challenged && !server.oauth)
      output.note(
        `${name} also takes requests with no token, and gets it only when it asks. To always send it, set \`oauth: {}\`.`,
      );
    const refreshes = given.refreshToken !== undefined;
    return output.result({ name, issuer: given.issuer, scope: given.scope ?? null, refreshes }, () =>
      refreshes
        ? `Signed in to ${name}.`
        : `Signed in to ${name}. It gave no refresh token, so this lasts only as long as its token.`,
    );
  } finally {
    pasted.close();
    callback.close().closeAllConnections();
  }
};

export const logout: Action = async ([name = ""], _flags, output) => {
  const project = await openProject(undefined);
  const { server, stored } = await remoteServer(name, project);
  const known = await stored.read();
  if (!known) return output.result({ name, removed: false, revoked: false }, () => `Nobody is signed in to ${name}.`);
  await stored.remove();
  const revoked = await revoke(known, server.oauth?.client_secret).catch((error: unknown) => {
    output.note(`Its authorization server did not revoke the tokens: ${causeOf(error, project)}.`);
    return false;
  });
  return output.result({ name, removed: true, revoked }, () =>
    revoked
      ? `Signed out of ${name}.`
      : `Deleted the tokens of ${name}. To end their access, revoke it at ${oneLine(known.issuer)}.`,
  );
};

async function remoteServer(name: string, project: Project) {
  const { secrets } = project;
  const server = await secrets.fill(await serverNamed(name, project).settingsFor((secret) => secrets.get(secret)));
  if (server.url === undefined)
    throw new HoldfastError(
      "bad_usage",
      `${name} is a command, which has no sign-in. Give it its secrets under \`env\`.`,
    );
  const url = parseUrl(server.url);
  return { url, server, stored: new StoredLogin(databaseOf(project), name, url) };
}

function causeOf(error: unknown, { secrets }: Project): string {
  return oneLine(secrets.masker.text(whyFailed(error))).replace(/\.$/, "");
}
