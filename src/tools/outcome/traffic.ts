// Follows the HTTP requests that one call makes, through the diagnostics channels of fetch, undici and node:http.
import { AsyncLocalStorage } from "node:async_hooks";
import { subscribe } from "node:diagnostics_channel";
import type { ClientRequest, IncomingMessage } from "node:http";
import { isGatewayFailure, isRead } from "./delivery.js";

interface Exchange {
  readonly traffic: Traffic;
  readonly method: string;
  /** Without the path, which may hold a token. */
  readonly host: string;
  sent: boolean;
  status?: number | undefined;
  /** It has ended without a whole response. */
  broken(): boolean;
}

/** What the requests of one call have come to. Only those that are still open are kept. */
export class Traffic {
  /** The first write that a service accepted, as its method and host. */
  accepted: string | undefined;
  /** The first write that was sent, and to which no service's answer came. */
  unanswered: string | undefined;
  /** A request broke off, could not be sent, or was told to come back later. */
  troubled = false;
  /** A request that cannot have changed anything has just broken off. */
  harmlessLoss = false;
  #open: Set<Exchange> | undefined;
  #watching = true;

  /** `run` stands for the run that makes the call. */
  constructor(private readonly run: object) {}

  isInFlightIn(run: object): boolean {
    return this.#watching && this.run === run;
  }

  open(request: object, details: Omit<Exchange, "traffic">): Exchange | undefined {
    if (!this.#watching) return undefined;
    const exchange = { ...details, traffic: this };
    this.#open ??= new Set();
    this.#open.add(exchange);
    exchanges.set(request, exchange);
    return exchange;
  }

  close(exchange: Exchange): void {
    if (!this.#open?.delete(exchange)) return;
    const { method, host, sent, status } = exchange;
    const lost = exchange.broken() || isGatewayFailure(status);
    this.troubled ||= lost || (status !== undefined && (status >= 500 || status === 429));
    if (isRead(method) || !sent) {
      if (lost) this.#lostHarmlessly();
    } else if (status === undefined || isGatewayFailure(status)) this.unanswered ??= `${method} to ${host}`;
    // These two redirects ask for the write to be sent again, so it has not been carried out.
    else if (status < 400 && status !== 307 && status !== 308) this.accepted ??= `${method} to ${host}`;
  }

  /** It explains only an error that follows at once. A later one may come from a write that is not seen, as to a database. */
  #lostHarmlessly(): void {
    this.harmlessLoss = true;
    setImmediate(() => (this.harmlessLoss = false));
  }

  /** Runs the call. Whatever it starts, at any depth, counts as its own until `end`. */
  watch<T>(call: () => T): T {
    if (watched++ === 0) listen();
    return current.run(this, call);
  }

  end(): void {
    this.#watching = false;
    this.#open?.forEach(closeUnfinished);
    if (--watched > 0 || disabling) return;
    disabling = true;
    void Promise.resolve().then(disable);
    // Node takes its hooks out a microtask after it is told to. Telling it now has that happen right after `disable`.
    current.disable();
  }
}

const current = new AsyncLocalStorage<Traffic>();
const exchanges = new WeakMap<object, Exchange>();
let watched = 0;
let listening = false;
let disabling = false;

/**
 * While it is enabled, Node 20 and 22 do extra work for every promise in the process. To switch it is costly too, so this
 * waits for the other calls that the same commit has let go.
 */
function disable(): void {
  disabling = false;
  if (watched === 0) current.disable();
}

function closeUnfinished(exchange: Exchange): void {
  // One that is still connecting may yet be sent.
  exchange.sent ||= !exchange.broken();
  exchange.traffic.close(exchange);
}

/** Whether the code that asks is part of a call that this run has in flight. */
export function isInsideCall(run: object): boolean {
  return watched > 0 && current.getStore()?.isInFlightIn(run) === true;
}

/** That of the call which the code that asks is part of. */
export function currentTraffic(): Traffic | undefined {
  return current.getStore();
}

interface UndiciRequest {
  readonly method: string;
  readonly origin: string | URL;
}

/** What Node publishes on each channel. */
interface Channels {
  "undici:request:create": { request: UndiciRequest };
  "undici:client:sendHeaders": { request: UndiciRequest };
  "undici:request:headers": { request: UndiciRequest; response: { statusCode: number } };
  "undici:request:trailers": { request: UndiciRequest };
  "undici:request:error": { request: UndiciRequest };
  "http.client.request.start": { request: ClientRequest };
  "http.client.response.finish": { request: ClientRequest; response: IncomingMessage };
}

function on<Name extends keyof Channels>(
  name: Name,
  listener: (message: Channels[Name], exchange: Exchange | undefined) => void,
): void {
  subscribe(name, (published) => {
    const message = published as Channels[Name];
    listener(message, exchanges.get(message.request));
  });
}

function listen(): void {
  if (listening) return;
  listening = true;
  followUndici();
  followHttp();
}

function followUndici(): void {
  on("undici:request:create", ({ request }) => {
    const { method, origin } = request;
    // A tunnel through a proxy only carries the request that matters.
    if (method === "CONNECT") return;
    current
      .getStore()
      ?.open(request, { method, host: URL.parse(String(origin))?.host ?? "", sent: false, broken: () => false });
  });
  on("undici:client:sendHeaders", (_, exchange) => {
    if (exchange) exchange.sent = true;
  });
  on("undici:request:headers", ({ response }, exchange) => {
    if (exchange && response.statusCode >= 200) exchange.status = response.statusCode;
  });
  on("undici:request:trailers", (_, exchange) => exchange?.traffic.close(exchange));
  on("undici:request:error", (_, exchange) => {
    if (!exchange) return;
    exchange.broken = () => true;
    exchange.traffic.close(exchange);
  });
}

function followHttp(): void {
  on("http.client.request.start", ({ request }) => {
    const { method, socket } = request;
    if (method === "CONNECT") return;
    const host = String(request.getHeader("host") ?? request.host);
    const broken = (): boolean => request.destroyed || socket?.destroyed === true;
    const exchange = current.getStore()?.open(request, { method, host, sent: !socket?.connecting, broken });
    if (!exchange) return;
    if (socket?.connecting)
      socket.once("encrypted" in socket ? "secureConnect" : "connect", () => (exchange.sent = true));
    request.once("close", () => exchange.traffic.close(exchange));
  });
  on("http.client.response.finish", ({ response }, exchange) => {
    if (!exchange) return;
    const wasCut = exchange.broken;
    exchange.status = response.statusCode;
    exchange.broken = () => !response.complete && wasCut();
  });
}
