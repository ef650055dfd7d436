import { setTimeout as delay } from "node:timers/promises";
import { computeScopeUnion, extractWWWAuthenticateParams, OAuthError } from "@modelcontextprotocol/client";
import { HoldfastError } from "../../../plumbing/errors.js";
import type { Masker } from "../../secrets/mask.js";
import type { Filled } from "../../secrets/secrets.js";
import type { Server } from "../../tool-settings.js";
import type { Revision, StoredLogin } from "./stored-login.js";
import { REQUEST_TIMEOUT, refresh, whyFailed } from "./tokens.js";

const CLAIM = REQUEST_TIMEOUT + 10_000;
const LOOK_INTERVAL = 100;
/** The authorization server's ways to say that a refresh token will never work again. */
const ENDED: readonly string[] = ["invalid_grant", "invalid_client", "unauthorized_client"];

/** A request had no token that its server takes, so the server has not acted on it. */
export class Unauthorized extends HoldfastError {}

/** Puts a server's login on its requests, and keeps that fresh. */
export class Bearer {
  /** Until a server has asked for a token, the store is left alone. */
  #wanted: boolean;
  #last: Revision | undefined;

  constructor(
    private readonly name: string,
    private readonly oauth: Filled<Server>["oauth"],
    private readonly stored: StoredLogin,
    private readonly masker: Masker,
  ) {
    this.#wanted = oauth !== undefined;
  }

  async send(init: RequestInit, send: (init: RequestInit) => Promise<Response>): Promise<Response> {
    const withToken = (login: Revision | undefined): Promise<Response> => {
      const headers = new Headers(init.headers);
      if (login) headers.set("authorization", `Bearer ${login.accessToken}`);
      return send({ ...init, headers });
    };
    // A session is ended when the store may have closed.
    if (init.method === "DELETE") return withToken(this.#last);
    let login = this.#wanted ? await this.#usable() : undefined;
    for (let refusals = 0; ; ) {
      const response = await withToken(login);
      const { error, scope } = extractWWWAuthenticateParams(response);
      const lacksScope = login && response.status === 403 && error === "insufficient_scope";
      if (response.status !== 401 && !lacksScope) return response;
      const next = lacksScope || (login && ++refusals > 1) ? undefined : await this.#usable(login);
      // This one may want an API key.
      if (!next && !login && !response.headers.has("www-authenticate")) return response;
      await response.body?.cancel();
      if (lacksScope) throw this.#needed("wants more access than it was given", computeScopeUnion(login?.scope, scope));
      if (!next) throw this.#needed(login ? "no longer takes its sign-in" : "needs a sign-in");
      this.#wanted = true;
      login = next;
    }
  }

  /** The stored login, refreshed if it is stale or has the token that was `refused`. */
  async #usable(refused?: Revision): Promise<Revision | undefined> {
    try {
      let spent = refused?.accessToken;
      for (let refreshed = false; ; ) {
        const login = await this.stored.read();
        this.#last = login;
        if (!login) return undefined;
        this.masker.add(login.accessToken, `${this.name} token`);
        // A token that comes after a stale one is taken, however short its life.
        if (spent === undefined && (login.staleAt ?? Infinity) <= Date.now()) spent = login.accessToken;
        if (login.accessToken !== spent) return login;
        if (login.refreshToken === undefined) return refused ? undefined : login;
        if (refreshed) return login;
        // A refresh token may work only once, and its second use may end the whole sign-in.
        refreshed = await this.stored.claim(login, CLAIM);
        await (refreshed ? this.#refresh(login) : delay(LOOK_INTERVAL));
      }
    } catch (error) {
      const cause = whyFailed(error).replace(/\.$/, "");
      const message = `The sign-in to the MCP server ${this.name} could not be read or refreshed: ${cause}.`;
      throw new Unauthorized("mcp_unreachable", this.masker.text(message));
    }
  }

  async #refresh(login: Revision): Promise<void> {
    const fresh = await refresh(login, this.oauth?.client_secret).catch(async (error: unknown) => {
      if (error instanceof OAuthError && ENDED.includes(error.code)) return { ...login, refreshToken: undefined };
      await this.stored.replace(login, login);
      throw error;
    });
    await this.stored.replace(login, fresh);
  }

  #needed(fault: string, scope?: string): Unauthorized {
    // The server chose these words, and a person will paste them into a shell.
    const flag = scope && /^[\w .:/@-]+$/.test(scope) ? ` --scope "${scope}"` : "";
    const message = `The MCP server ${this.name} ${fault}. Run \`holdfast mcp login ${this.name}${flag}\`.`;
    return new Unauthorized("mcp_login_needed", message, { final: true });
  }
}
