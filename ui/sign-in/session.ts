// Signing in and out through the server's OpenID provider. The session is a cookie, which this page cannot read.
import { own } from "../../src/plumbing/json.js";
import { FAULT_KEY, SIGN_IN_FAULTS } from "../../src/server/auth/oidc/faults.js";
import { api, hasToken, setToken } from "../api.js";

export interface Provider {
  readonly name: string;
  readonly url: string;
}

/** Why the sign-in that led to this page failed. It leaves the address bar, so that a reload does not show it again. */
export const signInFault = takeFault();

function takeFault(): { message: string } | undefined {
  const fault = new URLSearchParams(location.search).get(FAULT_KEY);
  if (fault === null) return undefined;
  history.replaceState(null, "", location.pathname + location.hash);
  return { message: own(SIGN_IN_FAULTS, fault) ?? SIGN_IN_FAULTS.failed };
}

/** Without `anotherAccount`, a provider signs in whoever it did the last time. */
export function beginSession({ url }: Provider, anotherAccount = false): void {
  // A token would be sent in place of the cookie.
  setToken(undefined);
  const query = { to: location.hash.slice(1), ...(anotherAccount && { prompt: "login" }) };
  location.assign(`${url}?${new URLSearchParams(query)}`);
}

/** Forgets the token and ends the session, since a browser may have both. */
export async function endSession(): Promise<void> {
  const hadToken = hasToken();
  setToken(undefined);
  const ended = await api<{ url: string | null }>("auth/sign-out", {}).catch((error: unknown) => {
    // The server may have no provider, and a token is forgotten without its help.
    if (!hadToken) throw error;
  });
  if (ended?.url) location.assign(ended.url);
  else location.reload();
}
