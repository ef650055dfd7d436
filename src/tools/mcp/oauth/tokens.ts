// Requests to an authorization server.
import {
  type AuthorizationServerMetadata,
  assertSecureTokenEndpoint,
  type OAuthClientInformationMixed,
  type OAuthTokens,
  refreshAuthorization,
  selectClientAuthMethod,
} from "@modelcontextprotocol/client";
import { messageOf } from "../../../plumbing/errors.js";
import { fetchWithIdleTimeout } from "../../../plumbing/fetch.js";
import { parseUrl } from "../../web/request.js";
import type { Login } from "./stored-login.js";

export const REQUEST_TIMEOUT = 20_000;

/** Credentials go only over HTTPS, or to this machine. */
export function secure(url: URL | string): URL {
  const parsed = parseUrl(String(url));
  try {
    return assertSecureTokenEndpoint(parsed);
  } catch {
    throw new Error(`${parsed.origin} does not use HTTPS, and only a server on this machine may do without`);
  }
}

export async function secureFetch(url: URL | string, init: RequestInit = {}): Promise<Response> {
  const signal = AbortSignal.timeout(REQUEST_TIMEOUT);
  return fetchWithIdleTimeout(secure(url), { ...init, signal }, REQUEST_TIMEOUT);
}

/** Why a request failed. `fetch` keeps that in its error's cause. */
export function whyFailed(error: unknown): string {
  return messageOf(error instanceof TypeError && error.cause ? error.cause : error);
}

export function withTokens(login: Omit<Login, "accessToken" | "refreshToken" | "staleAt">, tokens: OAuthTokens): Login {
  const { access_token: accessToken, refresh_token: refreshToken, scope = login.scope, expires_in: seconds } = tokens;
  // Nine tenths of its life, so that it does not expire on its way.
  return { ...login, accessToken, refreshToken, scope, staleAt: seconds ? Date.now() + seconds * 900 : undefined };
}

/** Says who the client is. The SDK's own way does not encode a secret for the header, so one with a `+` in it fails. */
export function authenticate(
  client: OAuthClientInformationMixed,
  metadata: AuthorizationServerMetadata | undefined,
  headers: Headers,
  body: URLSearchParams,
): void {
  const { client_id, client_secret = "" } = client;
  const method = selectClientAuthMethod(client, metadata?.token_endpoint_auth_methods_supported ?? []);
  const pair = [client_id, client_secret].map(encodeURIComponent).join(":");
  if (method === "client_secret_basic") headers.set("authorization", `Basic ${btoa(pair)}`);
  else body.set("client_id", client_id);
  if (method === "client_secret_post") body.set("client_secret", client_secret);
}

/** `secret` is the client's, if the settings have it. */
export async function refresh(login: Login, secret: string | undefined): Promise<Login> {
  const { issuer, metadata, resource, client, refreshToken = "" } = login;
  const tokens = await refreshAuthorization(issuer, {
    metadata,
    ...(resource && { resource }),
    refreshToken,
    clientInformation: client,
    addClientAuthentication: (headers, body) =>
      authenticate({ client_secret: secret, ...client }, metadata, headers, body),
    fetchFn: secureFetch,
  });
  return withTokens(login, tokens);
}

/** Revokes the tokens by RFC 7009, which the SDK lacks. False if the authorization server has no way to. */
export async function revoke(login: Login, secret: string | undefined): Promise<boolean> {
  const { metadata, client, accessToken, refreshToken } = login;
  const endpoint = "revocation_endpoint" in metadata ? metadata.revocation_endpoint : undefined;
  if (typeof endpoint !== "string") return false;
  // To revoke a refresh token is to revoke the access tokens that came with it.
  const [headers, body] = [new Headers(), new URLSearchParams({ token: refreshToken ?? accessToken })];
  authenticate({ client_secret: secret, ...client }, metadata, headers, body);
  const response = await secureFetch(endpoint, { method: "POST", headers, body });
  await response.body?.cancel();
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  return true;
}
