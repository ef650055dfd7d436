import { lookup } from "node:dns";
import { type IncomingMessage, request as plainRequest } from "node:http";
import { request as secureRequest } from "node:https";
import { isIP, type LookupFunction } from "node:net";
import { promisify } from "node:util";
import { brotliDecompress, unzip } from "node:zlib";
import { CutOff, Uncertain } from "../../kernel/program/attempt.js";
import { formatDuration, LONGEST_TIMER } from "../../plumbing/duration.js";
import { HoldfastError, hasCode, messageOf } from "../../plumbing/errors.js";
import { asText, isList, type JsonObject } from "../../plumbing/json.js";
import { readAll } from "../../plumbing/streams.js";
import { isRead } from "../outcome/delivery.js";
import { refused } from "../refused.js";
import type { Masker } from "../secrets/mask.js";
import { mayReach, namesService, placeOf } from "./address.js";

export interface Request {
  readonly url: string;
  readonly method: string;
  readonly headers?: Readonly<Record<string, string>> | undefined;
  readonly body?: string | undefined;
  /** The workflow's author chose the URL's host, so it may be private. That never extends to a redirect elsewhere. */
  readonly trusted: boolean;
  readonly allowed?: readonly string[] | undefined;
  /** Knows the secrets, which a redirect may not carry to another host unless `secretHosts` names it. */
  readonly masker: Masker;
  readonly secretHosts?: readonly string[] | undefined;
  readonly timeout: number;
  /** The most bytes in the body, once it is unpacked. */
  readonly most: number;
  readonly signal: AbortSignal;
}

export interface Response {
  /** After redirects. */
  readonly url: URL;
  /** Of the request that this answers. */
  readonly method: string;
  /** That request only followed the redirect with which a write was answered. */
  readonly afterWrite: boolean;
  readonly status: number;
  readonly headers: IncomingMessage["headers"];
  readonly body: Buffer;
}

const MOST_REDIRECTS = 10;

/** Sends a request and follows redirects. A write that may have reached its server without an answer throws `CutOff`. */
export async function send(request: Request): Promise<Response> {
  const url = parseUrl(request.url);
  const deadline = AbortSignal.timeout(Math.min(request.timeout, LONGEST_TIMER));
  const progress = { connected: false };
  try {
    return await follow(url, { ...request, signal: AbortSignal.any([request.signal, deadline]) }, progress);
  } catch (error) {
    const written = progress.connected && !isRead(request.method);
    if (error instanceof HoldfastError)
      throw written ? new Uncertain(error.code, `The request was sent. ${error.message}`, { final: true }) : error;
    const cause = deadline.aborted ? `no answer within ${formatDuration(request.timeout)}` : messageOf(error);
    const what = `${request.method} ${url.origin}${url.pathname}`;
    if (written) throw new CutOff("cut_off", `${what} was cut off, and may have taken effect: ${cause}.`);
    throw new HoldfastError(deadline.aborted ? "timeout" : "http_failed", `${what} failed: ${cause}.`);
  }
}

export function parseUrl(text: string, base?: URL): URL {
  const url = URL.parse(text, base?.href);
  if (url?.protocol === "http:" || url?.protocol === "https:") return url;
  throw refused("bad_url", `This is not an http:// or https:// URL: ${text}`);
}

/** A list repeats its key, and null is left out. */
export function withQuery(address: string, query: JsonObject): string {
  const url = parseUrl(address);
  const pairs = Object.entries(query).flatMap(([key, value]) =>
    (isList(value) ? value : [value]).flatMap((item): [string, string][] =>
      item === null ? [] : [[key, asText(item)]],
    ),
  );
  // The query that is there keeps its spelling, which a signature may depend on.
  if (pairs.length > 0) url.search += (url.search ? "&" : "") + new URLSearchParams(pairs);
  return url.href;
}

async function follow(first: URL, initial: Request, progress: { connected: boolean }): Promise<Response> {
  let [url, request] = [first, initial];
  for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects++) {
    const message = await exchange(url, request, progress);
    const { statusCode: status = 0, headers } = message;
    if (![301, 302, 303, 307, 308].includes(status) || headers.location === undefined) {
      const { method } = request;
      const afterWrite = method !== initial.method && !isRead(initial.method);
      return { url, method, afterWrite, status, headers, body: await bodyOf(message, request.most) };
    }
    message.destroy();
    const next = parseUrl(headers.location, url);
    if (request.method === "POST" && hasMoved(status, url, next)) {
      const message = `${url.origin}${url.pathname} has moved to ${next.origin}${next.pathname}. Use that address.`;
      throw refused("bad_redirect", message);
    }
    if (status === 303 ? request.method !== "HEAD" : status < 303 && request.method === "POST")
      request = { ...request, method: "GET", body: undefined };
    const upgraded = url.port === "" && next.origin === `https://${url.hostname}`;
    if (next.origin !== url.origin && !upgraded) {
      // Any header, and the body, may hold a credential that was meant for the first host alone.
      if (request.body !== undefined)
        throw refused("bad_redirect", `${url.origin} wants the body sent on to ${next.origin}.`);
      if (request.masker.finds(next.href) && !namesService(request.secretHosts ?? [], next))
        throw refused(
          "secret_host",
          `${url.origin} redirects to ${next.origin} with a secret in the URL. Use that address.`,
        );
      request = { ...request, headers: undefined, trusted: false };
    }
    url = next;
  }
  throw refused("bad_redirect", `${first.origin} redirected more than ${MOST_REDIRECTS} times.`);
}

/** Whether a redirect gives a POST's new address, not its result. The GET that would follow could pass for its success. */
function hasMoved(status: number, from: URL, to: URL): boolean {
  const place = ({ pathname, search }: URL): string => pathname.replace(/\/$/, "") + search;
  return status === 301 || (status === 302 && from.href !== to.href && place(from) === place(to));
}

/** The rule is applied to the very addresses that the socket is given, so a name cannot resolve twice in two ways. */
function exchange(url: URL, request: Request, progress: { connected: boolean }): Promise<IncomingMessage> {
  const secure = url.protocol === "https:";
  const { host, port } = placeOf(url);
  const open = (address: string): boolean =>
    request.trusted || mayReach({ host, port, address }, request.allowed ?? []);
  const refusal = (): HoldfastError => {
    const message = `${url.host} is a private address. To let it be reached, add it to web.allow in holdfast.yaml, or if it is in an input of your own, start the run with trusted: true.`;
    return refused("private_address", message);
  };
  if (isIP(host) && !open(host)) throw refusal();
  const guarded: LookupFunction = (name, options, answer) =>
    lookup(name, { ...options, all: true }, (error, found) => {
      const addresses = error ? [] : found.filter(({ address }) => open(address));
      if (!addresses[0]) answer(error ?? refusal(), []);
      else answer(null, options.all ? addresses : addresses[0].address, addresses[0].family);
    });

  const { method, body, signal } = request;
  const given = Object.entries(request.headers ?? {}).map(([name, value]) => [name.toLowerCase(), value]);
  const headers = {
    "user-agent": "holdfast",
    accept: "*/*",
    "accept-encoding": "gzip, br",
    ...Object.fromEntries(given),
    "content-length": Buffer.byteLength(body ?? ""),
  };
  delete headers["transfer-encoding"];
  if (body === undefined && isRead(method)) delete headers["content-length"];
  return new Promise((resolve, reject) => {
    // No pool: a kept socket would skip the rule, and one that its server had just closed would look like a cut.
    (secure ? secureRequest : plainRequest)(url, { method, headers, signal, agent: false, lookup: guarded }, resolve)
      .on("socket", (socket) => socket.once(secure ? "secureConnect" : "connect", () => (progress.connected = true)))
      .on("error", reject)
      .end(body);
  });
}

async function bodyOf(message: IncomingMessage, most: number): Promise<Buffer> {
  const tooLarge = (): HoldfastError => refused("limit_value", `The response is larger than ${most} bytes.`);
  const packed = await readAll(message, (size) => {
    if (size > most) throw tooLarge();
  });
  const encoding = message.headers["content-encoding"]?.toLowerCase() ?? "";
  if (packed.length === 0 || !["gzip", "deflate", "br"].includes(encoding)) return packed;
  const unpack = encoding === "br" ? promisify(brotliDecompress) : promisify(unzip);
  return unpack(packed, { maxOutputLength: most }).catch((error) => {
    throw hasCode(error, "ERR_BUFFER_TOO_LARGE") ? tooLarge() : error;
  });
}
