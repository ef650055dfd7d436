import { messageOf } from "../workflow/errors.js";
import { Refused } from "./announcer.js";

/** Posts JSON, and throws unless the reply is a success. An error names only the host: the rest of a URL may be a secret. */
export async function post(url: string, headers: Headers, body: string, signal: AbortSignal): Promise<Response> {
  const { host } = new URL(url);
  // A redirect would take the signature or the token somewhere that nobody configured.
  const response = await fetch(url, { method: "POST", headers, body, signal, redirect: "manual" }).catch(
    (error: Error) => {
      throw new Refused(`${host} could not be reached: ${messageOf(error.cause ?? error).replaceAll(url, host)}.`);
    },
  );
  if (response.ok) return response;
  await response.body?.cancel();
  const after = response.headers.get("retry-after") ?? "";
  const wait = /^\d+$/.test(after) ? Number(after) * 1000 : Date.parse(after) - Date.now();
  throw new Refused(`${host} replied with status ${response.status}.`, wait || 0);
}
