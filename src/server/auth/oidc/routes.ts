import * as z from "zod";
import { hasCode, messageOf } from "../../../plumbing/errors.js";
import { demandSite } from "../../http/guard.js";
import { jsonResponse, PRIVATE } from "../../http/response.js";
import type { Exchange, Route } from "../../http/route.js";
import { CALLBACK_PATH, type CodeFlow } from "./code-flow.js";
import { FAULT_KEY, type Fault, SignInError } from "./faults.js";
import type { People } from "./people.js";
import type { Sessions } from "./sessions.js";

/** It has to fit in a cookie. */
const LONGEST_PLACE = 1000;

/** All that signs people in. */
export interface SignIn {
  /** The server's public address, with no slash at its end. */
  readonly site: string;
  readonly issuer: string;
  readonly flow: CodeFlow;
  readonly sessions: Sessions;
  readonly people: People;
}

const parameter = (meaning: string) => z.string().optional().describe(meaning);

export function signInRoutes(signIn: SignIn): Route[] {
  const provider = { name: new URL(signIn.issuer).host, url: `${signIn.site}/auth/sign-in` };
  return [
    {
      method: "GET",
      path: "/auth/provider",
      id: "getProvider",
      summary: "Say who signs people in, and where a browser begins",
      needs: "nothing",
      gives: z.object({ name: z.string(), url: z.string() }),
      handle: async () => provider,
    },
    {
      method: "GET",
      path: "/auth/sign-in",
      id: "signIn",
      summary: "Send a browser to the provider, to sign in",
      needs: "nothing",
      query: z.object({
        to: parameter("The page of the console to come back to, such as `/runs/ID`."),
        prompt: parameter("With `login`, the provider asks who they are even if it knows."),
      }),
      redirects: true,
      handle: (exchange) => begin(signIn, exchange),
    },
    {
      method: "GET",
      path: CALLBACK_PATH,
      id: "finishSignIn",
      summary: "Take a browser back from the provider, and send it to the console",
      needs: "nothing",
      query: z.object({ code: parameter("The authorization code."), state: parameter("The state of the attempt.") }),
      redirects: true,
      handle: (exchange) => finish(signIn, exchange),
    },
    {
      method: "POST",
      path: "/auth/sign-out",
      id: "signOut",
      summary: "End the session of this cookie",
      needs: "signature",
      gives: z.object({
        url: z.string().nullable().describe("Where to send the browser to sign out of the provider."),
      }),
      handle: (exchange) => signOut(signIn, exchange),
    },
  ];
}

async function begin({ site, flow }: SignIn, exchange: Exchange): Promise<Response> {
  const [to = ""] = exchange.search.to ?? [];
  const place = Buffer.byteLength(to) <= LONGEST_PLACE ? to : "";
  try {
    const { url, cookies } = await flow.begin(exchange.request, place, exchange.search.prompt?.[0] === "login");
    return redirect(url, cookies);
  } catch (error) {
    return redirect(consoleUrl(site, place, reported(error, exchange)));
  }
}

async function finish({ site, flow, people, sessions }: SignIn, exchange: Exchange): Promise<Response> {
  const { request } = exchange;
  const attempt = flow.attemptOf(request);
  if (!attempt) return redirect(consoleUrl(site, "", "lapsed"));
  try {
    const session = await flow.finish(request, attempt);
    const { name } = people.callerOf(session.account);
    await sessions.end(request);
    return redirect(consoleUrl(site, attempt.place), [flow.forget(attempt), await sessions.start(name, session)]);
  } catch (error) {
    return redirect(consoleUrl(site, attempt.place, reported(error, exchange)), [flow.forget(attempt)]);
  }
}

async function signOut({ flow, sessions }: SignIn, { request, log }: Exchange): Promise<Response> {
  const session = await sessions.find(request);
  if (session) demandSite(request);
  const cookie = await sessions.end(request);
  // The session here has ended, whatever becomes of the provider's.
  const url =
    session && (await flow.endSessionUrl(session.idToken).catch((error: unknown) => void log(messageOf(error))));
  return jsonResponse({ url: url ?? null }, 200, { "set-cookie": cookie });
}

function reported(error: unknown, { log }: Exchange): Fault {
  log(`A sign-in failed: ${messageOf(error)}`);
  if (error instanceof SignInError) return error.fault;
  return hasCode(error, "provider_unreachable") ? "unreachable" : "failed";
}

/** A place only ever becomes the fragment, so it cannot lead to another site. Without its slash it could be `#token=`. */
function consoleUrl(site: string, place: string, fault?: Fault): URL {
  const url = new URL(`${site}/`);
  if (fault) url.searchParams.set(FAULT_KEY, fault);
  // With no fragment at all, the browser would keep that of the URL that it came from.
  url.hash = place.startsWith("/") ? place : "/";
  return url;
}

function redirect({ href }: URL, cookies: readonly string[] = []): Response {
  const headers = new Headers({ ...PRIVATE, location: href, "referrer-policy": "no-referrer" });
  for (const cookie of cookies) headers.append("set-cookie", cookie);
  return new Response(null, { status: 303, headers });
}
