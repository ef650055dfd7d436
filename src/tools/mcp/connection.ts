import {
  Client,
  InsufficientScopeError,
  type Progress,
  ProtocolError,
  SdkHttpError,
  type Tool,
} from "@modelcontextprotocol/client";
import manifest from "../../../package.json" with { type: "json" };
import { CutOff } from "../../kernel/program/attempt.js";
import { formatDuration, LONGEST_TIMER } from "../../plumbing/duration.js";
import { HoldfastError, messageOf } from "../../plumbing/errors.js";
import type { JsonObject } from "../../plumbing/json.js";
import { TooManyRequests } from "../../throttle/service.js";
import { deliveryOf } from "../outcome/delivery.js";
import type { Masker } from "../secrets/mask.js";
import type { Filled } from "../secrets/secrets.js";
import type { Server } from "../tool-settings.js";
import { parseUrl } from "../web/request.js";
import { type Caller, Callers } from "./elicitation/callers.js";
import type { Exchange, Reply } from "./elicitation/exchange.js";
import { HttpTransport, STREAM_ENDED } from "./http.js";
import { type Bearer, Unauthorized } from "./oauth/bearer.js";
import { Silence } from "./silence.js";
import { StdioTransport } from "./stdio.js";

const USUAL_TIMEOUT = 60_000;
const TERMINATE_TIMEOUT = 1000;
const MOST_PAGES = 1000;

/** Thrown when the server is sure not to have acted on a call, so it can be made again on a new connection. */
export class NotDelivered extends HoldfastError {}

/** One session with one server. Once it is `lost`, the next call needs another. */
export class Connection {
  lost = false;
  #session: { readonly client: Client; readonly transport: StdioTransport | HttpTransport; readonly modern: boolean };
  readonly #callers: Callers;
  readonly #timeout: number;
  readonly #connected: Promise<void>;

  constructor(
    private readonly name: string,
    private readonly server: Filled<Server> & { readonly cwd: string },
    private readonly masker: Masker,
    private readonly bearer: Bearer | undefined,
  ) {
    this.#timeout = Math.min(server.timeout ?? USUAL_TIMEOUT, LONGEST_TIMER);
    this.#callers = new Callers(typeof server.elicitation === "object" && server.elicitation.serial === true);
    this.#session = this.#prepare(server.protocol === "modern");
    this.#connected = this.#connect();
  }

  get #asks(): boolean {
    return this.server.elicitation !== false;
  }

  #prepare(modern: boolean) {
    const { command = "", args = [], env, cwd, url, headers = {} } = this.server;
    const transport =
      url === undefined
        ? new StdioTransport({ command: [command, ...args], env, cwd })
        : new HttpTransport(parseUrl(url), headers, this.bearer);
    const client = new Client(
      { name: "holdfast", version: manifest.version },
      {
        capabilities: this.#asks ? { elicitation: { form: {}, url: {} } } : {},
        listMaxPages: MOST_PAGES,
        logger: {},
        versionNegotiation: { mode: modern ? "auto" : "legacy" },
      },
    );
    if (this.#asks)
      client.setRequestHandler("elicitation/create", ({ params }, { mcpReq }) =>
        this.#callers.ask(params, mcpReq.signal),
      );
    return { client, transport, modern };
  }

  /** The `initialize` handshake goes first: some servers exit on any other opening, and one that has dropped it says so. */
  async #connect(): Promise<void> {
    const { client, transport, modern } = this.#session;
    try {
      // `timeout` is for calls. A first start may have a package to download.
      await client.connect(transport, { timeout: Math.max(this.#timeout, USUAL_TIMEOUT) });
      client.onclose = () => {
        this.lost = true;
      };
    } catch (error) {
      await transport.close();
      const declined = error instanceof ProtocolError || (error instanceof SdkHttpError && error.status === 400);
      if (declined && !modern && !this.lost) {
        this.#session = this.#prepare(true);
        return this.#connect();
      }
      this.lost = true;
      this.#throwIfTurnedAway("could not be reached", error);
      throw new HoldfastError("mcp_unreachable", this.#report("could not be reached", error));
    }
  }

  async tools(): Promise<Tool[]> {
    await this.#connected;
    try {
      return (await this.#session.client.listTools(undefined, { timeout: Math.max(this.#timeout, USUAL_TIMEOUT) }))
        .tools;
    } catch (error) {
      this.lost = true;
      if (error instanceof Unauthorized) throw error;
      throw new NotDelivered("mcp_unreachable", this.#report("did not list its tools", error));
    }
  }

  /** `input` is the schema of `args`. Throws `CutOff` if the server may have acted and its answer is missing. */
  async call(
    tool: string,
    input: JsonObject,
    args: JsonObject,
    signal: AbortSignal,
    exchange: Exchange,
    report: (progress: Progress) => void,
  ): Promise<Reply> {
    await this.#connected;
    if (this.lost) throw new NotDelivered("mcp_unreachable", this.#report("has stopped", "connection closed"));
    const { client, transport } = this.#session;
    const http = transport instanceof HttpTransport ? transport : undefined;
    const stopListening = this.#asks ? await http?.listen() : undefined;
    const silence = new Silence(this.#timeout);
    const caller: Caller = {
      tool,
      answer: (request, withdrawn) => silence.excuse(exchange.answer(request, withdrawn)),
      confused: () => exchange.confused(),
    };
    const options = {
      signal: AbortSignal.any([signal, silence.signal, exchange.dropped]),
      timeout: LONGEST_TIMER,
      // Progress keeps a long call alive. The step's own `timeout` still ends it.
      onprogress({ progress, total, message }: Progress) {
        silence.break();
        report({ progress, total, message });
      },
      allowInputRequired: true,
      // The SDK makes headers from the input schema. Given an output schema, it would report a call that has happened,
      // but whose result does not fit, as one that failed.
      toolDefinition: { name: tool, inputSchema: { ...input, type: "object" as const } },
    };
    try {
      const params = { name: tool, arguments: args, ...exchange.params };
      return await this.#callers.during(caller, http !== undefined, () => {
        silence.break();
        return client.callTool(params, options);
      });
    } catch (error) {
      signal.throwIfAborted();
      exchange.dropped.throwIfAborted();
      this.#throwIfTurnedAway(`did not take ${tool}`, error);
      if (silence.signal.aborted)
        throw new CutOff("timeout", `${this.name}.${tool} gave no answer within ${formatDuration(this.#timeout)}.`);
      if (error instanceof ProtocolError && error.code !== STREAM_ENDED.code)
        throw new HoldfastError("tool_failed", `${this.name}.${tool} failed: ${messageOf(error)}`, { cause: error });
      this.lost = true;
      if (wasRefused(error)) throw new NotDelivered("mcp_unreachable", this.#report(`did not take ${tool}`, error));
      throw new CutOff("cut_off", this.#report(`was cut off during ${tool}`, error));
    } finally {
      silence.end();
      stopListening?.();
    }
  }

  async close(): Promise<void> {
    this.lost = true;
    if (this.#session.transport instanceof HttpTransport) {
      const timeout = new Promise((resolve) => setTimeout(resolve, TERMINATE_TIMEOUT).unref());
      await Promise.race([this.#session.transport.terminateSession().catch(() => {}), timeout]);
    }
    await this.#session.transport.close();
  }

  #throwIfTurnedAway(what: string, error: unknown): void {
    if (error instanceof Unauthorized) throw error;
    if (error instanceof TooManyRequests)
      throw new TooManyRequests(error.code, this.#report(what, error), { retryAfter: error.retryAfter });
  }

  #report(what: string, error: unknown): string {
    const cause = messageOf(error instanceof Error && error.cause ? error.cause : error).replace(/\.$/, "");
    const status = error instanceof SdkHttpError ? `HTTP ${error.status}, ` : "";
    const said = this.#session.transport instanceof StdioTransport ? this.#session.transport.said(this.masker) : "";
    return this.masker.text(`The MCP server ${this.name} ${what}: ${status}${cause}.${said && ` It said: ${said}`}`);
  }
}

/** A restarted server has forgotten the session, and says so with a status in the 400s. */
function wasRefused(error: unknown): boolean {
  if (error instanceof InsufficientScopeError) return true;
  if (error instanceof SdkHttpError) return error.status >= 400 && error.status < 500;
  return deliveryOf(error) === "unsent";
}
