// The real `oidc-provider`, and an MCP server that the SDK's own middleware guards with its tokens.
import { once } from "node:events";
import { InvalidTokenError } from "@modelcontextprotocol/sdk/server/auth/errors.js";
import { requireBearerAuth } from "@modelcontextprotocol/sdk/server/auth/middleware/bearerAuth.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import express from "express";
import Provider from "oidc-provider";
import { expect, onTestFinished } from "vitest";
import { newKey, visitor } from "../server/sign-in/provider.js";
import { open } from "../support/engine.js";
import { eventually, project } from "../support/project.js";

async function started(app) {
  const server = app.listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

export async function guardedServer({ clients, registers = true } = {}) {
  const [identity, tracker] = [express(), express()];
  const [issuer, origin] = [await started(identity), await started(tracker)];
  const self = { issuer, url: `${origin}/mcp`, life: 600, needs: ["read"], down: false, refuses: false };
  Object.assign(self, { calls: [], refreshes: 0, refreshTokens: [] });
  const provider = new Provider(issuer, {
    clients,
    clientDefaults: { id_token_signed_response_alg: "ES256" },
    jwks: { keys: [newKey()] },
    cookies: { keys: ["a key for the provider's cookies"] },
    scopes: ["offline_access", "read", "write"],
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub }) }),
    pkce: { required: () => true },
    // It ends the whole grant if a refresh token is used twice.
    rotateRefreshToken: true,
    ttl: { AccessToken: () => self.life, Grant: 600, Interaction: 600, RefreshToken: 600, Session: 600 },
    clientBasedCORS: () => false,
    renderError: (context, out) => (context.body = out),
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: registers },
      revocation: { enabled: true, allowedPolicy: () => true },
      resourceIndicators: { getResourceServerInfo: (_, audience) => ({ scope: "read write", audience }) },
    },
  });
  provider.on("refresh_token.consumed", () => self.refreshes++);
  provider.on("refresh_token.saved", ({ jti }) => self.refreshTokens.push(jti));
  identity.use("/interaction", async (request, response) => {
    const { params } = await provider.interactionDetails(request, response);
    if (self.refuses) return provider.interactionFinished(request, response, { error: "access_denied" });
    const grant = new provider.Grant({ accountId: "ada", clientId: params.client_id });
    grant.addOIDCScope(params.scope);
    grant.addResourceScope(params.resource, params.scope);
    const result = { login: { accountId: "ada" }, consent: { grantId: await grant.save() } };
    return provider.interactionFinished(request, response, result);
  });
  identity.use((_request, response, next) => (self.down ? response.sendStatus(503) : next()), provider.callback());

  /** Ends the access token of the last call, or with `whole` the sign-in. */
  self.end = async ({ whole } = {}) => {
    const token = await provider.AccessToken.find(self.calls.at(-1));
    if (whole) await (await provider.Grant.find(token.grantId)).destroy();
    await token.destroy();
  };
  self.isValid = async (token) => (await provider.AccessToken.find(token)) !== undefined;
  const verifyAccessToken = async (token) => {
    const found = await provider.AccessToken.find(token, { ignoreExpiration: true });
    if (found?.aud !== self.url) throw new InvalidTokenError("Unknown token");
    return { token, clientId: found.clientId, scopes: found.scope.split(" "), expiresAt: found.exp + 60 };
  };
  const resourceMetadataUrl = `${origin}/about`;
  tracker.get("/about", (_request, response) => response.json({ resource: self.url, authorization_servers: [issuer] }));
  const guard = (...args) =>
    requireBearerAuth({ verifier: { verifyAccessToken }, requiredScopes: self.needs, resourceMetadataUrl })(...args);
  tracker.post("/mcp", guard, async (request, response) => {
    const mcp = new McpServer({ name: "tracker", version: "1" });
    mcp.registerTool("file", {}, ({ authInfo: { token } }) => {
      self.calls.push(token);
      return { content: [{ type: "text", text: `Filed with ${token}` }] };
    });
    const transport = new StreamableHTTPServerTransport({});
    await mcp.connect(transport);
    await transport.handleRequest(request, response);
  });
  return self;
}

/** Runs `holdfast mcp login tracker`, and does a browser's part. With `paste`, the browser cannot reach the command. */
export async function login(folder, { flags = [], paste = false } = {}) {
  const { child, seen, done } = folder.start(["mcp", "login", "tracker", "--json", ...flags]);
  const found = await eventually(() => /^ {2}(http\S+)\n/m.exec(seen.stderr) ?? child.exitCode !== null);
  if (found === true) return done;
  const { send } = visitor("");
  let url = new URL(found[1]);
  while (url.pathname !== "/callback") {
    const response = await send(url.href);
    if (!response.headers.has("location")) throw new Error(await response.text());
    url = new URL(response.headers.get("location"), url);
  }
  const stray = await send(`${url.origin}/callback?code=stale&state=another`);
  if (paste) child.stdin.write(`${url}\n`);
  else await send(url.href);
  return { ...(await done), stray: stray.status };
}

const FILE = { steps: { it: { call: "tracker.file" } } };
export const NEEDED = { code: "mcp_login_needed", message: expect.stringContaining("`holdfast mcp login tracker`") };
export const folderFor = (tracker, more) =>
  project({ "holdfast.yaml": { mcp: { tracker } }, "workflows/file.yaml": FILE, ...more });
export const engineOn = ({ root }) => open({ project: root, store: undefined });
