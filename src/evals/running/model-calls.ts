// Every model call of an eval comes through here, and is paid for once.
import type { EngineParts } from "../../client/wiring/parts.js";
import { addUsage, NO_USAGE, type Usage } from "../../kernel/run.js";
import type { Model, Request, Response } from "../../models/model.js";
import { type ModelPreference, splitName } from "../../models/models.js";
import { costAt } from "../../models/prices.js";
import { hashOf } from "../../plumbing/hash.js";
import { own } from "../../plumbing/json.js";
import { cached } from "../../plumbing/maps.js";
import type { EvalStore } from "../../store/evals.js";
import { pacing } from "./pacing.js";

interface Saved extends Response {
  /** How long the call took, in milliseconds. */
  readonly duration: number;
}

/** The model calls of one run, or of its judges. */
export class Meter {
  made = 0;
  reused = 0;
  /** Of all its calls, reused or not. */
  usage: Usage = NO_USAGE;
  duration = 0;
  /** Of the calls that were made. */
  spent: Usage = NO_USAGE;
  /** How often it has sent each request. */
  readonly sent = new Map<string, number>();

  constructor(
    readonly repeat: number,
    /** The recorded run that the row comes from. What is saved is erased with it. */
    readonly source: string | undefined,
  ) {}

  add({ usage, duration }: Saved, reused: boolean): void {
    this[reused ? "reused" : "made"]++;
    this.usage = addUsage(this.usage, usage);
    this.duration += duration;
    if (!reused) this.spent = addUsage(this.spent, usage);
  }
}

export class ModelCalls {
  /** What stops the whole eval: a model that cannot be opened, or a store that fails. No row is to blame for it. */
  obstacle: unknown;
  readonly #inFlight = new Map<string, Promise<Saved>>();
  readonly #addresses = new Map<string, Promise<string | undefined>>();
  readonly #paces = new Map<string, ReturnType<typeof pacing>>();

  constructor(
    private readonly host: EngineParts,
    private readonly store: EvalStore,
    /** Calls that were saved before this time are made again. */
    private readonly since: number,
  ) {}

  async open(preference: ModelPreference, override: string | undefined, meter: Meter): Promise<Model> {
    const model = await this.#vital(this.host.models.choose(preference, { override }));
    const address = preference.connection?.baseURL ?? (await this.#addressOf(model.name));
    const call: Model["call"] = async (request) => {
      // A script costs nothing, and may have been edited.
      const [saved, reused] = model.prices?.size
        ? await this.#once(keyOf(model, address, request, meter), model, request, meter)
        : [await this.#make(model, request), false];
      meter.add(saved, reused);
      return saved;
    };
    return { name: model.name, prices: model.prices, call };
  }

  async #once(key: string, model: Model, request: Request, { source }: Meter): Promise<[Saved, boolean]> {
    // Variants that agree so far share a call. If it fails, each makes its own.
    for (let other = this.#inFlight.get(key); other; other = this.#inFlight.get(key)) {
      const shared = await other.catch(() => undefined);
      if (shared) return [shared, true];
    }
    let reused = true;
    const get = async (): Promise<Saved> => {
      const found = await this.#vital(this.store.call(key, this.since));
      if (found !== undefined) return repriced(JSON.parse(found), model);
      reused = false;
      const made = await this.#make(model, request);
      await this.#vital(this.store.saveCall(key, source, JSON.stringify(made)));
      return made;
    };
    const getting = get().finally(() => this.#inFlight.delete(key));
    this.#inFlight.set(key, getting);
    return [await getting, reused];
  }

  async #make(model: Model, request: Request): Promise<Saved> {
    const { provider } = splitName(model.name);
    const { throttle } = own(this.host.project.settings.providers, provider) ?? {};
    let began = 0;
    const call = (): Promise<Response> => {
      began = performance.now();
      return model.call(request);
    };
    const pace = throttle && cached(this.#paces, provider, () => pacing(throttle));
    const { reply, usage, generated } = await (pace ? pace(call, request.signal) : call());
    return {
      reply,
      usage,
      duration: performance.now() - began,
      ...(request.sdkOptions && generated && { generated: plain(generated) }),
    };
  }

  /** Two servers may give one name to different models. */
  #addressOf(name: string): Promise<string | undefined> {
    const { models } = this.host;
    // A model object is named after a provider that the project need not have, or have a key for.
    return cached(this.#addresses, name, async () => (await models.endpoint(name).catch(() => undefined))?.url.href);
  }

  #vital<T>(work: Promise<T>): Promise<T> {
    return work.catch((error: unknown) => {
      this.obstacle ??= error;
      throw error;
    });
  }
}

/** A request that one run sends again, as a retry does, is another call. So is each repeat. */
function keyOf(
  { prices }: Model,
  address: string | undefined,
  request: Request,
  { sent, repeat, source }: Meter,
): string {
  const { messages, tools, schema, tuning, sdkOptions } = request;
  const text = JSON.stringify(
    [[...(prices?.keys() ?? [])], address, messages, tools, schema, tuning, sdkOptions],
    withBase64,
  );
  // A question's id is random.
  const hash = hashOf(text.replace(/\bq_[0-9a-f]{20}\b/g, "q_"));
  const earlier = sent.get(hash) ?? 0;
  sent.set(hash, earlier + 1);
  return hashOf(JSON.stringify([hash, earlier, repeat, source]));
}

function withBase64(this: Record<string, unknown>, key: string, value: unknown): unknown {
  const given = this[key];
  return given instanceof Uint8Array ? Buffer.from(given).toString("base64") : value;
}

/** What the AI SDK's callers read of a response, as JSON. Its time is left out, so the run's own clock gives it. */
function plain({ response, ...rest }: NonNullable<Response["generated"]>): NonNullable<Response["generated"]> {
  return JSON.parse(
    JSON.stringify({ ...rest, response: { id: response?.id, modelId: response?.modelId } }, withBase64),
  );
}

/** A saved call is shown at today's price. */
function repriced(saved: Saved, { name, prices }: Model): Saved {
  const { usage, reply } = saved;
  const price = prices?.get(reply.model ?? name);
  return price && usage.input + usage.output > 0
    ? { ...saved, usage: { ...usage, cost: costAt(price, usage) } }
    : saved;
}
