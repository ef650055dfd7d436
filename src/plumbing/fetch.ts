import { subscribe } from "node:diagnostics_channel";
import type { Socket } from "node:net";

type Dispatcher = NonNullable<RequestInit["dispatcher"]>;

/** Where Node keeps what its `fetch` sends through. An application's proxy is there too. */
const GLOBAL_DISPATCHERS = [Symbol.for("undici.globalDispatcher.2"), Symbol.for("undici.globalDispatcher.1")];

// Node 20's fetch loads its parser after it has first connected. If the server hangs up meanwhile, nothing hears the
// socket close and the request never ends, so the event is given again.
subscribe("undici:client:connected", (message) => {
  const { socket } = message as { socket: Socket };
  if (!socket.destroyed) return;
  const repeat = setTimeout(() => socket.emit("close"), 100);
  socket.once("close", () => clearTimeout(repeat));
});

/**
 * `fetch`, with `timeout` in place of Node's 300 s limit on a silent server, which a local model or a slow tool can need.
 * It follows no redirect: that would hand the key to another host.
 */
export function patientFetch(url: URL | string, init: RequestInit, timeout: number): Promise<Response> {
  const dispatch: Dispatcher["dispatch"] = (options, handler) => {
    const usual: Dispatcher = GLOBAL_DISPATCHERS.map((key) => Reflect.get(globalThis, key)).find(Boolean);
    return usual.dispatch({ ...options, headersTimeout: timeout, bodyTimeout: timeout }, handler);
  };
  return fetch(url, { ...init, redirect: "manual", dispatcher: { dispatch } as Dispatcher });
}
