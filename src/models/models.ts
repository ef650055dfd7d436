import type { ModelChoice } from "../kernel/journal/entries.js";
import { HoldfastError } from "../plumbing/errors.js";
import { onFirstUse } from "../plumbing/first-use.js";
import { own } from "../plumbing/json.js";
import { cachedUnlessFailed } from "../plumbing/maps.js";
import { suggest } from "../plumbing/suggest.js";
import type { Document } from "../workflow/syntax/document.js";
import type { Target } from "./http/target.js";
import type { LanguageModel, Model, Price } from "./model.js";
import { priced } from "./prices.js";
import { isPreset, PRESET_NAMES } from "./providers/presets.js";
import { type Connection, type Endpoint, endpointOf, type ProviderSources } from "./providers/providers.js";
import { EXAMPLE_MODEL } from "./providers/recommended.js";
import { sdkModel } from "./sdk-model.js";
import { serviceFor } from "./services.js";

export interface ModelSources extends ProviderSources {
  /** `--model`, or `createEngine({model})`. */
  readonly override: string | LanguageModel | Model | undefined;
  /** From `holdfast.yaml`. */
  readonly configured: string | undefined;
  readonly prices: Readonly<Record<string, Price>> | undefined;
  /** `createEngine({baseURL, apiKey})`. */
  readonly connection: Connection;
  /** Gives the name, from the project's root, of a script that was named from the working directory or from there. */
  locateScript(file: string): string;
  readScript(file: string): Promise<Document>;
  /** Makes every choice, in an eval. `path` is that of the call, and is missing while a run is only being checked. */
  readonly substitute?: ((preference: ModelPreference, path: string | undefined) => Promise<Model>) | undefined;
}

/** What a step, its agent and its workflow say of their model. */
export interface ModelPreference {
  readonly model?: string | LanguageModel | undefined;
  readonly fallback?: readonly string[] | undefined;
  /** The agent's address and key. They go only to the provider of the model that the agent itself names, if it does. */
  readonly connection?: (Connection & Pick<ModelPreference, "model">) | undefined;
}

/** A place that can name the model for a step whose workflow names none. */
export interface Default {
  readonly source: string;
  readonly model: string | undefined;
}

const SCRIPT = "script";
const GITHUB_RETIRED =
  "GitHub has retired its Models service. For another server, set providers.github.base_url and api_key in holdfast.yaml.";

const loadRetry = onFirstUse(() => import("./retry.js"));

export function splitName(name: string): { provider: string; id: string } {
  const [provider = "", id = ""] = name.split(/\/(.*)/s);
  return { provider, id };
}

/** Turns the names of models into models. */
export class Models {
  /** What this process would choose. A run records it when it starts. */
  readonly choice: ModelChoice;
  readonly #object: Model | undefined;
  readonly #opened = new Map<string, Promise<Model>>();
  readonly #queues: Target["queues"] = new Map();
  readonly #mask = (text: string): string => this.sources.secrets.masker.text(text);
  /** The provider that the engine's own `apiKey` has gone to. */
  #keyed: string | undefined;

  constructor(private readonly sources: ModelSources) {
    const { override } = sources;
    const pin = (name: string | undefined): string | undefined =>
      name?.startsWith(`${SCRIPT}/`) ? `${SCRIPT}/${sources.locateScript(splitName(name).id)}` : name;
    if (typeof override === "object") this.#object = "call" in override ? override : this.#adopt(override);
    const fallback = override === undefined ? pin(this.#default()) : undefined;
    const addressed = sources.connection.baseURL !== undefined || undefined;
    this.choice = { override: typeof override === "string" ? pin(override) : undefined, fallback, addressed };
  }

  #default(): string | undefined {
    try {
      for (const { model } of this.defaults()) if (model !== undefined) return model;
    } catch {
      // Profiles that cannot be read are reported to the run that needs a model.
    }
    return undefined;
  }

  /** In order of precedence. The profiles are read only if it gets that far. */
  *defaults(): Generator<Default> {
    const { env, configured, profiles } = this.sources;
    yield { source: "HOLDFAST_MODEL", model: env.HOLDFAST_MODEL?.trim() || undefined };
    yield { source: "holdfast.yaml", model: configured };
    const { active = "", profiles: all } = profiles();
    const profile = own(all, active);
    yield { source: "the profile in use", model: profile && `${active}/${profile.model}` };
  }

  /** What is wrong with the name of a model, and the fix. */
  fault(name: string): [message: string, hint: string] | undefined {
    const { provider, id } = splitName(name);
    const { providers = {}, profiles } = this.sources;
    if (!id) return [`"${name}" is not the name of a model.`, `Write provider/name, such as ${EXAMPLE_MODEL}.`];
    if (provider === SCRIPT || isPreset(provider) || own(providers, provider)) return undefined;
    const known = [...Object.keys({ ...providers, ...profiles().profiles }), SCRIPT, ...PRESET_NAMES];
    if (known.includes(provider)) return undefined;
    return [`There is no provider "${provider}".`, provider === "github" ? GITHUB_RETIRED : suggest(provider, known)];
  }

  /** Whether a step whose workflow names `named` has a model at all. */
  isChosen(named: string | undefined, recorded: ModelChoice): boolean {
    const { override, fallback } = this.choice;
    if (this.sources.substitute) return true;
    return Boolean(this.#object ?? override ?? recorded.override ?? named ?? recorded.fallback ?? fallback);
  }

  /** The model for a step, in a run that recorded `recorded`. Throws if it, or a fallback, cannot be called. */
  async choose(preference: ModelPreference, recorded: ModelChoice, path?: string): Promise<Model> {
    if (this.sources.substitute) return this.sources.substitute(preference, path);
    if (this.#object) return this.#object;
    const { model, fallback = [], connection = {} } = preference;
    const override = this.choice.override ?? recorded.override;
    const first = override ?? model ?? recorded.fallback ?? this.choice.fallback ?? this.#noModel();
    const provider = typeof first === "string" ? splitName(first).provider : undefined;
    // A conversation that was meant for a private server must not go on at the vendor's.
    if (recorded.addressed && !this.choice.addressed && !this.choice.override && !connection.baseURL) {
      const fix = "Continue it from code that gives one, or choose a model with --model.";
      throw new HoldfastError("missing_address", `This run began on an engine that was given a baseURL. ${fix}`);
    }
    const { model: meant = first } = connection;
    const displaced = typeof meant !== "string" || splitName(meant).provider !== provider;
    const open = (name: string): Promise<Model> =>
      this.#open(name, splitName(name).provider === provider ? this.#connect(name, displaced ? {} : connection) : {});
    const chosen = typeof first === "string" ? await open(first) : this.#adopt(first);
    if (override !== undefined || fallback.length === 0) return chosen;
    return (await loadRetry()).withFallbacks(chosen, await Promise.all(fallback.map(open)));
  }

  /** Where a model would be called. Undefined for a script. */
  async endpoint(name: string, connection: Connection = {}): Promise<Endpoint | undefined> {
    const fault = this.fault(name);
    if (fault) throw new HoldfastError("unknown_model", fault.join(" "));
    const { provider } = splitName(name);
    return provider === SCRIPT ? undefined : endpointOf(provider, name, connection, this.sources);
  }

  #noModel(): never {
    this.sources.profiles();
    const fix = `Set HOLDFAST_MODEL (such as ${EXAMPLE_MODEL}), pass --model, or run \`holdfast provider add\`.`;
    throw new HoldfastError("no_model", `No model is chosen. ${fix}`);
  }

  /** The agent's address and key over the engine's. One key is never sent to two vendors. */
  #connect(name: string, agents: Connection): Connection {
    const { baseURL = this.sources.connection.baseURL, apiKey = this.sources.connection.apiKey } = agents;
    const { provider } = splitName(name);
    if (apiKey !== undefined && agents.apiKey === undefined && baseURL === undefined && provider !== SCRIPT) {
      const vendor = provider.replace(/-responses$/, "");
      this.#keyed ??= vendor;
      const message = `The engine's apiKey is in use for ${this.#keyed}, so it is not sent to ${name}. Give each agent its own apiKey.`;
      if (this.#keyed !== vendor) throw new HoldfastError("missing_key", message);
    }
    return { baseURL, apiKey };
  }

  #open(name: string, connection: Connection): Promise<Model> {
    return cachedUnlessFailed(this.#opened, JSON.stringify([name, connection]), () => this.#load(name, connection));
  }

  async #load(name: string, connection: Connection): Promise<Model> {
    const endpoint = await this.endpoint(name, connection);
    const { provider, id } = splitName(name);
    const { url, key, headers, preset, retries = 0 } = endpoint ?? {};
    const { throttle } = own(this.sources.providers, provider) ?? {};
    const countsOnlyUse = preset?.api === "anthropic";
    const services = [
      serviceFor({ name, provider, id, credential: [url, key, headers], retries, throttle, countsOnlyUse }),
    ];
    if (!endpoint) {
      const { scriptModel } = await import("./script.js");
      return { ...scriptModel(name, await this.sources.readScript(id)), services };
    }
    const { httpModel } = await import("./http/http-model.js");
    const model = await httpModel({ name, provider, id, endpoint, queues: this.#queues, mask: this.#mask });
    return this.#priced({ name, services, call: (request) => model.call(request) });
  }

  #adopt(given: LanguageModel): Model {
    return this.#priced(sdkModel(given, this.#mask));
  }

  #priced(model: Model): Model {
    return priced(model, own(this.sources.prices, model.name));
  }
}
