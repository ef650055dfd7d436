import { setTimeout as delay } from "node:timers/promises";
import { deserializeMessage, type JSONRPCMessage, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { EventSourceParserStream } from "eventsource-parser/stream";
import { retryAfter } from "../../plumbing/backoff.js";
import { fetchWithIdleTimeout } from "../../plumbing/fetch.js";
import { TooManyRequests } from "../../throttle/service.js";
import { lineReader } from "../lines.js";
import { readable } from "./messages.js";
import type { Bearer } from "./oauth/bearer.js";

/** The error that a request gets if its stream ends with no reply. */
export const STREAM_ENDED = { code: -31_999, message: "the reply's stream ended" };

const OPENING = 250;
const LINGER = 250;

export class HttpTransport extends StreamableHTTPClientTransport {
  #stream: { readonly opened: Promise<void>; readonly controller: AbortController } | undefined;
  #listeners = 0;
  #lingering: NodeJS.Timeout | undefined;
  #hasStream = true;

  constructor(
    private readonly url: URL,
    private readonly headers: Record<string, string>,
    private readonly bearer: Bearer | undefined,
  ) {
    super(url, { requestInit: { headers }, fetch: (to, init = {}) => exchange(to, init, bearer) });
  }

  /**
   * Opens the session's own stream, on which many servers send their questions. An open stream keeps the process from
   * ending, so it closes soon after the last listener has called what this gives.
   */
  async listen(): Promise<(() => void) | undefined> {
    if (this.sessionId === undefined || !this.#hasStream) return undefined;
    this.#listeners++;
    clearTimeout(this.#lingering);
    if (!this.#stream) {
      const controller = new AbortController();
      // Some servers send no headers until they have something to say.
      const opened = Promise.race([this.#open(controller), delay(OPENING, undefined, { ref: false })]);
      this.#stream = { opened, controller };
    }
    await this.#stream.opened;
    return () => {
      if (--this.#listeners === 0) this.#lingering = setTimeout(() => this.#stream?.controller.abort(), LINGER).unref();
    };
  }

  async #open(controller: AbortController): Promise<void> {
    const { signal } = controller;
    signal.addEventListener("abort", () => (this.#stream = undefined));
    const headers = {
      ...this.headers,
      accept: "text/event-stream",
      "mcp-session-id": this.sessionId ?? "",
      "mcp-protocol-version": this.protocolVersion ?? "",
    };
    const response = await request(this.url, { headers, signal }, this.bearer).catch(() => undefined);
    // 409 is for a stream that the server has yet to see closed.
    if (response && !response.ok && response.status !== 409) this.#hasStream = false;
    if (!response?.ok || !response.body) return controller.abort();
    const events = response.body.pipeThrough(new TextDecoderStream()).pipeThrough(new EventSourceParserStream());
    const deliver = new WritableStream<{ data: string }>({
      write: ({ data }) => void (data && this.onmessage?.(deserializeMessage(data))),
    });
    const end = (): void => controller.abort();
    events.pipeTo(deliver).then(end, end);
  }

  override close(): Promise<void> {
    this.#stream?.controller.abort();
    return super.close();
  }

  /** The SDK would wait out the whole timeout for a reply whose stream has ended. */
  override send(...[message, options]: Parameters<StreamableHTTPClientTransport["send"]>): Promise<void> {
    const id = "id" in message && "method" in message ? message.id : undefined;
    const onRequestStreamEnd = (): void => {
      options?.onRequestStreamEnd?.();
      // A request that has had its reply is no longer listening.
      if (id !== undefined) this.onmessage?.({ jsonrpc: "2.0", id, error: STREAM_ENDED } satisfies JSONRPCMessage);
    };
    return super.send(message, { ...options, onRequestStreamEnd });
  }
}

function request(url: URL | string, init: RequestInit, bearer: Bearer | undefined): Promise<Response> {
  // A call's own `timeout` ends it, and may be longer than the 300 s that Node would allow.
  const send = (sent: RequestInit): Promise<Response> => fetchWithIdleTimeout(url, sent, 0);
  return bearer ? bearer.send(init, send) : send(init);
}

async function exchange(url: URL | string, init: RequestInit, bearer: Bearer | undefined): Promise<Response> {
  // The SDK would keep the session's own stream open for good. `listen` opens it when it is needed.
  if (init.method === "GET" && !new Headers(init.headers).has("last-event-id"))
    return new Response(null, { status: 405 });
  const response = await request(url, init, bearer);
  // The SDK's own error for this status leaves out the header.
  const wait = response.status === 429 ? retryAfter(response.headers.get("retry-after")) : undefined;
  if (wait !== undefined) {
    await response.body?.cancel();
    throw new TooManyRequests("mcp_unreachable", "HTTP 429, too many requests", { retryAfter: wait });
  }
  if (response.status !== 200 || !response.body) return response;
  if (!response.headers.get("content-type")?.includes("event-stream"))
    return new Response(readable(await response.text()), response);
  const linesIn = lineReader();
  const exact = new TransformStream<string, string>({
    transform(piece, events) {
      for (const line of linesIn(piece)) events.enqueue(line.replace(/(?<=^data:)[^\r\n]+/, readable));
    },
  });
  const text = response.body.pipeThrough(new TextDecoderStream()).pipeThrough(exact);
  return new Response(text.pipeThrough(new TextEncoderStream()), response);
}
