import type { ModelChoice } from "../engine/entries.js";
import type { Document } from "../workflow/document.js";
import { HoldfastError } from "../workflow/errors.js";
import { own } from "../workflow/json.js";
import { suggest } from "../workflow/suggest.js";
import type { LanguageModel, Model } from "./model.js";
import { PROVIDERS } from "./providers.js";
import { scriptModel } from "./script.js";
import { sdkModel } from "./sdk-model.js";

export interface ModelSources {
  /** `--model`, or `createEngine({model})`. */
  readonly override: string | LanguageModel | undefined;
  /** From `holdfast.yaml`. */
  readonly configured: string | undefined;
  readonly env: Readonly<Record<string, string | undefined>>;
  /** Gives the name, from the project's root, of a script that was named from the working directory or from there. */
  locateScript(file: string): string;
  readScript(file: string): Promise<Document>;
}

const SCRIPT = "script/";

/** Turns the names of models into models. */
export class Models {
  /** What this process would choose. A run records it when it starts. */
  readonly choice: ModelChoice;
  readonly #object: Model | undefined;
  readonly #opened = new Map<string, Promise<Model>>();

  constructor(private readonly sources: ModelSources) {
    const { override, configured, env } = sources;
    const pin = (name: string | undefined): string | undefined =>
      name?.startsWith(SCRIPT) ? SCRIPT + sources.locateScript(name.slice(SCRIPT.length)) : name;
    this.#object =
      typeof override === "object" ? sdkModel(`${override.provider}/${override.modelId}`, override) : undefined;
    this.choice = {
      override: typeof override === "string" ? pin(override) : undefined,
      fallback: pin(env.HOLDFAST_MODEL || configured),
    };
  }

  /** What is wrong with the name of a model, and the fix. */
  fault(name: string): [message: string, hint: string] | undefined {
    const [provider = "", model] = name.split(/\/(.*)/s);
    const known = [...Object.keys(PROVIDERS), "script"];
    if (!model)
      return [`"${name}" is not the name of a model.`, "Write provider/name, such as anthropic/claude-sonnet-4-5."];
    return known.includes(provider) ? undefined : [`There is no provider "${provider}".`, suggest(provider, known)];
  }

  /** The model for a step whose workflow names `named`, in a run that recorded `recorded`. Throws if it cannot be called. */
  async choose(named: string | undefined, recorded: ModelChoice): Promise<Model> {
    if (this.#object) return this.#object;
    const name = this.choice.override ?? recorded.override ?? named ?? recorded.fallback ?? this.choice.fallback;
    if (name === undefined) {
      throw new HoldfastError(
        "no_model",
        "No model is chosen. Set HOLDFAST_MODEL (such as anthropic/claude-sonnet-4-5), or pass --model.",
      );
    }
    let model = this.#opened.get(name);
    if (!model) {
      model = this.#open(name);
      model.catch(() => this.#opened.delete(name));
      this.#opened.set(name, model);
    }
    return model;
  }

  async #open(name: string): Promise<Model> {
    const fault = this.fault(name);
    if (fault) throw new HoldfastError("unknown_model", fault.join(" "));
    const [prefix = "", id = ""] = name.split(/\/(.*)/s);
    const provider = own(PROVIDERS, prefix);
    if (!provider) return scriptModel(name, await this.sources.readScript(id));

    const { env } = this.sources;
    const key = provider.keys.map((variable) => env[variable]).find(Boolean);
    const baseURL = env[provider.address] || undefined;
    if (!key && provider.keys.length > 0) {
      throw new HoldfastError(
        "missing_key",
        `${name} needs a key. Set ${provider.keys[0]} in the environment or in .env.`,
      );
    }
    return sdkModel(name, await provider.open(id, { apiKey: key ?? "", ...(baseURL && { baseURL }) }), key);
  }
}
