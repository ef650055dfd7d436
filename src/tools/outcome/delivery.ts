// The one rule for what an error says about a request. User code and the HTTP, MCP and SQL tools are all held to it.
import { isUnknownOutcome } from "./unknown-outcome.js";

/** "unsent": the request never left this process. "unknown": it may have taken effect, and its reply is missing. */
export type Delivery = "unsent" | "unknown";

/** A request with one of these methods changes nothing. */
export function isRead(method: unknown): boolean {
  return method === "GET" || method === "HEAD" || method === "OPTIONS";
}

/** The 52x codes are Cloudflare's. */
const GATEWAY_FAILURES = new Set<unknown>([502, 504, 520, 522, 524]);

/** A gateway gives these when the service behind it has not answered, so nobody knows whether that service acted. */
export function isGatewayFailure(status: unknown): boolean {
  return GATEWAY_FAILURES.has(status);
}

const UNSENT_CODE = /^(ECONNREFUSED|ENOTFOUND|EAI_\w+|UND_ERR_CONNECT_TIMEOUT)$/;
const UNSENT_SYSCALL = /^(connect|getaddrinfo)$/;
const UNSENT_MESSAGE = /\b(ECONNREFUSED|ENOTFOUND|EAI_AGAIN)\b|\bconnect(ion)? timeout\b|\btrying to connect\b/i;

const LOST_CODES = [
  /^E(CONNRESET|CONNABORTED|PIPE|TIMEDOUT|SOCKETTIMEDOUT|HOSTUNREACH|NETUNREACH|NETDOWN|NETRESET)$/,
  /^UND_ERR_(SOCKET|HEADERS_TIMEOUT|BODY_TIMEOUT|ABORTED|DESTROYED|RES_CONTENT_LENGTH_MISMATCH)$/,
  /^(ABORT_ERR|ERR_CANCELED|ERR_STREAM_PREMATURE_CLOSE|ERR_HTTP2_(STREAM|SESSION)_\w+|HPE_\w+)$/,
  // PostgreSQL: the connection broke, or the server ended the session. Then MySQL's driver.
  /^(0800[0367]|08P01|57P0[1245]|PROTOCOL_CONNECTION_LOST|PROTOCOL_SEQUENCE_TIMEOUT)$/,
];
const LOST_NAME = /Timeout|Abort|Connection(Error|Closed|Lost)|NetworkError/;
const LOST_MESSAGES = [
  /\btimed out\b|^timeout\W*$|\b(read|request|response|socket|gateway) time-?out\b|\btimeout (of|after|exceeded)\b/i,
  /\bconnection (was |is )?(terminated|reset|lost|closed)\b|\bsocket hang up\b|\bbad gateway\b|\bE(CONNRESET|TIMEDOUT)\b/i,
];

/** Where libraries keep the error that they wrap. */
const WRAPPED = ["cause", "errors", "detail", "original", "originalError"];

/** What an error, or any that it wraps, says of the request that it ended. Undefined if it says neither thing. */
export function deliveryOf(error: unknown, seen = new Set<unknown>()): Delivery | undefined {
  if (typeof error !== "object" || error === null || seen.has(error)) return undefined;
  seen.add(error);
  if (isUnknownOutcome(error)) return "unknown";
  const inner = WRAPPED.flatMap((key) => field(error, key)).map((wrapped) => deliveryOf(wrapped, seen));
  if (inner.includes("unknown")) return "unknown";
  // A wrapper has one name for every fault of the network, so the error inside it knows better.
  return inner.includes("unsent") ? "unsent" : ownDelivery(error);
}

function ownDelivery(error: object): Delivery | undefined {
  const [code, syscall, message] = [text(error, "code"), text(error, "syscall"), text(error, "message")];
  if (UNSENT_CODE.test(code) || UNSENT_SYSCALL.test(syscall)) return "unsent";
  if (LOST_CODES.some((lost) => lost.test(code))) return "unknown";
  const status = statusOf(error);
  // With any other status the service has answered, whatever words it used.
  if (status !== undefined) return isGatewayFailure(status) ? "unknown" : undefined;
  if (code === "" && UNSENT_MESSAGE.test(message)) return "unsent";
  if (LOST_NAME.test(`${text(error, "name")} ${error.constructor?.name}`)) return "unknown";
  // Some clients, such as pg, say it in words alone.
  return code === "" && LOST_MESSAGES.some((lost) => lost.test(message)) ? "unknown" : undefined;
}

/** The HTTP status of the failure, wherever its client keeps that. */
function statusOf(error: object): number | undefined {
  return [error, field(error, "response"), field(error, "$metadata")]
    .flatMap((holder) => ["status", "statusCode", "httpStatusCode"].map((key) => field(holder, key)))
    .find((status): status is number => typeof status === "number" && status >= 400);
}

function field(holder: unknown, key: string): unknown {
  return typeof holder === "object" && holder !== null ? Reflect.get(holder, key) : undefined;
}

function text(holder: object, key: string): string {
  const value = field(holder, key);
  return typeof value === "string" ? value : "";
}
