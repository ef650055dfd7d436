import { randomUUID } from "node:crypto";
import {
  auth,
  extractWWWAuthenticateParams,
  type OAuthClientProvider,
  type OAuthDiscoveryState,
  type OAuthTokens,
  type StoredOAuthClientInformation,
  validateAuthorizationResponseIssuer,
} from "@modelcontextprotocol/client";
import type { Filled } from "../../secrets/secrets.js";
import type { Server } from "../../tool-settings.js";
import type { Login } from "./stored-login.js";
import { authenticate, secure, secureFetch, withTokens } from "./tokens.js";

/** One sign-in by the authorization code flow. The SDK does the discovery, the registration, PKCE and the exchange. */
export class SignIn {
  /** It comes back with the code, and tells that from any other request to the redirect address. */
  readonly state = randomUUID();
  /** The server refused a request that had no token. */
  challenged = false;
  readonly #provider: OAuthClientProvider;
  #discovery: OAuthDiscoveryState | undefined;
  #client: StoredOAuthClientInformation | undefined;
  #resource: string | undefined;
  #verifier = "";
  #page: URL | undefined;
  #tokens: OAuthTokens | undefined;

  constructor(
    private readonly url: URL,
    private readonly server: Filled<Server>,
    redirectUrl: string,
  ) {
    const { client_id, client_secret, issuer } = server.oauth ?? {};
    this.#client = client_id === undefined ? undefined : { client_id, client_secret, issuer };
    const saveClientInformation = (client: StoredOAuthClientInformation): void => {
      this.#client = client;
    };
    this.#provider = {
      redirectUrl,
      sdkLogger: {},
      clientMetadata: {
        client_name: "Holdfast",
        redirect_uris: [redirectUrl],
        grant_types: ["authorization_code", "refresh_token"],
        response_types: ["code"],
        token_endpoint_auth_method: "none",
      },
      state: () => this.state,
      clientInformation: () => this.#client,
      // Without this, the SDK refuses another issuer than the client's, and registers no client in its place.
      ...(client_id === undefined && { saveClientInformation }),
      addClientAuthentication: (headers, body, _url, metadata) =>
        this.#client && authenticate(this.#client, metadata, headers, body),
      discoveryState: () => this.#discovery,
      saveDiscoveryState: (discovery) => {
        this.#discovery = discovery;
      },
      saveResourceUrl: (resource) => {
        this.#resource = resource;
      },
      codeVerifier: () => this.#verifier,
      saveCodeVerifier: (verifier) => {
        this.#verifier = verifier;
      },
      redirectToAuthorization: (page) => {
        this.#page = page;
      },
      tokens: () => undefined,
      saveTokens: (tokens) => {
        this.#tokens = tokens;
      },
    };
  }

  /** Gives the page for a person to open. */
  async begin(scope = this.server.oauth?.scope): Promise<URL> {
    const response = await secureFetch(this.url, {
      method: "POST",
      headers: {
        ...this.server.headers,
        "content-type": "application/json",
        accept: "application/json, text/event-stream",
      },
      body: JSON.stringify({ jsonrpc: "2.0", id: 0, method: "ping" }),
    });
    await response.body?.cancel();
    this.challenged = response.status === 401;
    const { resourceMetadataUrl, scope: asked } = extractWWWAuthenticateParams(response);
    const options = {
      serverUrl: this.url,
      ...(resourceMetadataUrl && { resourceMetadataUrl }),
      scope: scope ?? asked ?? "",
      fetchFn: secureFetch,
    };
    await auth(this.#provider, options).catch((error: unknown) => {
      this.#requireMetadata(error);
      throw error;
    });
    this.#requireMetadata();
    return secure(this.#page ?? "");
  }

  /** The SDK would guess the endpoints, and take PKCE on trust. */
  #requireMetadata(cause?: unknown): void {
    if (!this.#discovery) return;
    const metadata = this.#discovery.authorizationServerMetadata;
    if (!metadata)
      throw new Error("it names no authorization server. If it takes an API key, put that under `headers`");
    if (!metadata.code_challenge_methods_supported?.includes("S256"))
      throw new Error(`${metadata.issuer} does not declare PKCE with S256, which MCP requires`);
    if (cause && !this.#client && !metadata.registration_endpoint)
      throw new Error(
        `${metadata.issuer} registers no clients by itself. Register one there, and set \`oauth.client_id\``,
      );
  }

  /** `reply` is the query with which the browser came back. */
  async finish(reply: URLSearchParams): Promise<Login> {
    const metadata = this.#discovery?.authorizationServerMetadata;
    const [authorizationCode, iss] = [reply.get("code"), reply.get("iss") ?? undefined];
    if (authorizationCode === null) {
      validateAuthorizationResponseIssuer({ iss, expectedIssuer: metadata?.issuer, issParameterSupported: false });
      throw new Error(
        `it was refused (${[reply.get("error"), reply.get("error_description")].filter(Boolean).join(": ")})`,
      );
    }
    await auth(this.#provider, { serverUrl: this.url, authorizationCode, ...(iss && { iss }), fetchFn: secureFetch });
    if (!this.#tokens || !this.#client || !metadata) throw new Error("it gave no token");
    const { client_id } = this.#client;
    const client = this.server.oauth?.client_id === undefined ? this.#client : { client_id };
    const scope = this.#page?.searchParams.get("scope") ?? undefined;
    return withTokens({ issuer: metadata.issuer, metadata, resource: this.#resource, client, scope }, this.#tokens);
  }
}
