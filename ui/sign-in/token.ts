// Signing in with a token. One that the server does not know never takes the place of one that works.
import { asRefusal, Refusal, request, setToken } from "../api.js";

/** A token as people paste it: in quotes, with a chat's invisible marks, after "Bearer", or in its link. */
function tokenIn(pasted: string): string {
  const bare = pasted
    .replace(/\p{Cf}/gu, "")
    .trim()
    .replace(/^["'`“”„‘’‚«»]\s*(.*?)\s*["'`“”‘’«»]$/s, "$1");
  const linked = /#token=(.+)$/.exec(bare)?.[1];
  if (linked === undefined) return bare.replace(/^Bearer +/i, "");
  return new URLSearchParams(`token=${linked.replaceAll("+", "%2B")}`).get("token") ?? linked;
}

export async function signInWith(pasted: string): Promise<void> {
  const token = tokenIn(pasted);
  const unknown = new Refusal("unauthenticated", "The server does not know this token.");
  // No header could carry it.
  if (!/^[ -~\u00a1-\u00ff]+$/.test(token)) throw unknown;
  await request("v1/me", undefined, null, token).catch((thrown: unknown) => {
    throw asRefusal(thrown).code === "unauthenticated" ? unknown : thrown;
  });
  setToken(token);
}

export function isSignInLink(): boolean {
  return /^#token=./.test(location.hash);
}

/** Takes the token of a sign-in link out of the address bar. Gives the reason, if it did not sign anyone in. */
export async function followLink(): Promise<{ message: string } | undefined> {
  const { hash } = location;
  history.replaceState(null, "", "#/");
  try {
    await signInWith(hash);
    return undefined;
  } catch (thrown) {
    const { code, message } = asRefusal(thrown);
    return {
      message:
        code === "unauthenticated" ? "That sign-in link no longer works." : `${message} Open the sign-in link again.`,
    };
  }
}
