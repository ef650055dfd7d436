import pLimit, { type LimitFunction } from "p-limit";
import { parseJson } from "../../plumbing/exact-json.js";
import { isObject, type JsonObject } from "../../plumbing/json.js";
import { callOptions, readStream, readWhole, withSdkOptions } from "../adapter.js";
import { ModelFailure } from "../failure.js";
import type { Model, Response as ModelResponse, Request, Tuning } from "../model.js";
import { servedAt } from "../providers/own-service.js";
import { mergeParams } from "../providers/params.js";
import { withRetries } from "../retry.js";
import { optionsFor } from "../specification.js";
import { type Adaptation, adaptationsTo, fillReasoning } from "./adaptations.js";
import { APIS, type Api, type Body } from "./apis.js";
import { STRICTEST_ID, withFittingIds } from "./call-ids.js";
import { type AdapterSettings, adapterSettings } from "./endpoint.js";
import { withCatalog } from "./model-list.js";
import { ReplyLimit } from "./reply-limit.js";
import type { Target } from "./target.js";
import { bedrockApi } from "./vendors/bedrock.js";
import { withVisibleCalls } from "./vendors/llamacpp.js";
import { refuseTruncated } from "./vendors/ollama.js";
import { openaiModel } from "./vendors/openai.js";
import { vertexApi } from "./vendors/vertex.js";

export async function httpModel(target: Target): Promise<Model> {
  return servedAt(target.endpoint.url, withCatalog(await modelAt(target), target));
}

async function modelAt(target: Target): Promise<Model> {
  const { api } = target.endpoint.preset;
  switch (api) {
    case "openai":
      return openaiModel(target, modelIn);
    case "bedrock":
      return modelIn(target, await bedrockApi(target));
    case "vertex":
      return modelIn(target, vertexApi(target));
    default:
      return modelIn(target, APIS[api]);
  }
}

async function modelIn(target: Target, api: Api): Promise<Model> {
  return new HttpModel(target, api, await api.load());
}

/** One call to a model, over all its tries. */
interface Exchange {
  readonly request: Request;
  readonly adaptations: readonly Adaptation[];
  /** The schema that the server is asked to enforce. */
  readonly schema: JsonObject | undefined;
  /** The body as it was last sent. */
  sent: Body;
}

/** An adapter that serves one request at a time, through that request's `fetch`. */
interface Adapter {
  readonly model: ReturnType<Awaited<ReturnType<Api["load"]>>>;
  readonly through: { fetch: typeof fetch };
}

/** A provider's model. The adapter speaks its format, and the body is completed here, on the way out. */
class HttpModel implements Model {
  readonly name: string;
  readonly #queue: LimitFunction | undefined;
  /** What each agent's settings have needed, so that its later calls are not refused first. */
  readonly #learned = new WeakMap<Tuning, readonly Adaptation[]>();
  /** To make an adapter builds its schemas, which costs a third as much as a whole request. */
  readonly #idle: Adapter[] = [];

  constructor(
    private readonly target: Target,
    private readonly api: Api,
    private readonly open: Awaited<ReturnType<Api["load"]>>,
  ) {
    const { name, provider, endpoint, queues } = target;
    this.name = name;
    if (endpoint.concurrency && !queues.has(provider)) queues.set(provider, pLimit(endpoint.concurrency));
    this.#queue = queues.get(provider);
  }

  async call(request: Request): Promise<ModelResponse> {
    const { name, id, endpoint, mask } = this.target;
    const { warn } = request;
    const adaptations = [...(this.#learned.get(request.tuning) ?? [])];
    if (request.turn === 0)
      for (const { done } of adaptations) warn("request_adapted", `${name} refused this before, so ${done}.`);
    for (;;) {
      // No vendor enforces a schema whose root is not an object.
      const wanted = request.schema?.type === "object" && !adaptations.some(({ to }) => to === "schema");
      const schema = wanted && request.schema ? await this.api.enforce(request.schema, request, id) : undefined;
      const exchange: Exchange = { request, adaptations, schema, sent: {} };
      const attempt = (): Promise<ModelResponse> => this.#queue?.(() => this.#send(exchange)) ?? this.#send(exchange);
      try {
        const response = await withRetries(
          { name, keySource: endpoint.keySource, mask },
          endpoint.retries,
          request,
          attempt,
          ({ usage }) => usage,
        );
        this.#learned.set(
          request.tuning,
          adaptations.filter(({ once }) => !once),
        );
        return response;
      } catch (failure) {
        if (!(failure instanceof ModelFailure) || !/^(request_refused|context_overflow)$/.test(failure.code))
          throw failure;
        const next = adaptationsTo(failure.said, exchange.sent, schema !== undefined).find(
          ({ to }) => !adaptations.some((made) => made.to === to),
        );
        if (!next) throw failure;
        adaptations.push(next);
        warn("request_adapted", `${name} refused the request (${failure.said}), so ${next.done}.`);
      }
    }
  }

  async #send(exchange: Exchange): Promise<ModelResponse> {
    const { request, adaptations, schema } = exchange;
    const { id, endpoint } = this.target;
    request.signal.throwIfAborted();
    const callId = adaptations.some(({ to }) => to === "call_ids") ? STRICTEST_ID : this.api.callId;
    const messages = endpoint.preset.mayDropCalls ? await withVisibleCalls(endpoint, id, request) : request.messages;
    const prompt = withFittingIds(messages, callId);
    const options = { ...callOptions(request, schema), prompt, ...this.api.options?.(request) };
    const settings = adapterSettings(endpoint, this.api.sign);
    const limit = new ReplyLimit(this.name, request.limit);
    let streams = Boolean(request.listener ?? this.api.streams) && !adaptations.some(({ to }) => to === "stream");
    // Some servers stream, or do not, whatever they are asked. Such a reply is handed to the adapter's other reader.
    let otherForm: Response | undefined;
    const fetch: typeof globalThis.fetch = async (url, init) => {
      if (otherForm) return otherForm;
      const body = this.#complete(String(init?.body), exchange);
      const given = limit.guard(await settings.fetch(url, { ...init, body }));
      if (!given.ok) return given;
      const streamed = await isStream(given);
      const response = streamed ? (this.api.mendStream?.(given) ?? given) : await this.#padded(given);
      if (streamed === streams) return response;
      otherForm = response;
      streams = !streams;
      throw new Error("The reply is not in the form that was asked for.");
    };
    const taken = this.#idle.pop() ?? this.#adapter(settings);
    taken.through.fetch = fetch;
    const adapter = taken.model;
    // The packages for Bedrock and Vertex are the application's, and may be of AI SDK 7.
    const fitted = optionsFor(adapter, withSdkOptions(options, request));
    const read = async (): Promise<ModelResponse> =>
      streams
        ? readStream((await adapter.doStream(fitted)).stream, limit, request.listener)
        : readWhole(await adapter.doGenerate(fitted), limit, request.listener);
    const response = await read().catch((error: unknown) => (otherForm ? read() : Promise.reject(error)));
    // An idle adapter must not keep its last request in memory. One whose request failed is not used again.
    taken.through.fetch = settings.fetch;
    this.#idle.push(taken);
    if (endpoint.preset.truncates) await refuseTruncated(this.target, request, exchange.sent, response);
    return response;
  }

  #adapter(settings: AdapterSettings): Adapter {
    const through = { fetch: settings.fetch };
    const model = this.open(this.target.id, { ...settings, fetch: (url, init) => through.fetch(url, init) });
    return { model, through };
  }

  async #padded(response: Response): Promise<Response> {
    if (!this.api.padded || !response.body) return response;
    const text = await response.text();
    const reply = parseJson(text);
    return new Response(isObject(reply) ? JSON.stringify(this.api.padded(reply)) : text, response);
  }

  /** The body that the adapter has written, as it is to be sent. */
  #complete(written: string, exchange: Exchange): string {
    const { request, adaptations } = exchange;
    const { tuning, turn, warn } = request;
    const body = mergeParams(JSON.parse(written), tuning.params ?? {});
    this.api.complete?.(body, request);
    if (this.target.endpoint.preset.needsReasoning) fillReasoning(body);
    for (const { change } of adaptations) change?.(body);
    exchange.sent = body;
    if (tuning.temperature !== undefined && turn === 0 && !written.includes('"temperature":'))
      warn("param_dropped", `${this.name} takes no temperature, so none is sent.`);
    return JSON.stringify(body);
  }
}

/** A simple server or proxy may label its reply as neither JSON nor events. Its first bytes then tell. */
async function isStream(response: Response): Promise<boolean> {
  const type = response.headers.get("content-type") ?? "";
  if (/event-?stream|application\/json/.test(type)) return type.includes("stream");
  const reader = response.clone().body?.getReader();
  const first = await reader?.read();
  // This settles only when the reply's own reader has finished.
  reader?.cancel().catch(() => {});
  return /^\s*(?:data|event|id|retry)?:/.test(new TextDecoder().decode(first?.value));
}
