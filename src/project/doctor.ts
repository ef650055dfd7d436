import { userMessage } from "../agent/round.js";
import type { Failure } from "../engine/run.js";
import { type Model, textOf } from "../models/model.js";
import { HoldfastError } from "../workflow/errors.js";
import { clip } from "../workflow/json.js";
import { projectModels } from "./models.js";
import { openProject } from "./project.js";

/** Which model a step that names none would use, and why. It holds no key. */
export interface Diagnosis {
  readonly ok: boolean;
  readonly node: string;
  readonly project: string;
  readonly model: string | null;
  readonly source: string | null;
  /** The other models that are set, which this one beats. */
  readonly passedOver: readonly { readonly model: string; readonly source: string }[];
  readonly address: string | null;
  readonly addressSource: string | null;
  readonly keySource: string | null;
  /** What the model said, if it was called. */
  readonly reply: string | null;
  readonly problem: Failure | null;
}

const PATIENCE = 120_000;

export async function diagnose({ model: given, call = false }: { model?: string; call?: boolean }): Promise<Diagnosis> {
  const project = await openProject(undefined);
  const models = projectModels(project, given);
  const placed = (source: string): string =>
    project.env[source] === undefined ? source : `${source} in ${source in process.env ? "the environment" : ".env"}`;
  const named = [{ source: "--model", model: given }, ...models.defaults()];
  const [chosen, ...passedOver] = named.flatMap(({ source, model }) =>
    model ? { model, source: placed(source) } : [],
  );
  const found = {
    node: process.version,
    project: project.root,
    model: chosen?.model ?? null,
    source: chosen?.source ?? null,
    passedOver,
    address: null,
    addressSource: null,
    keySource: null,
    reply: null,
  };
  try {
    const model = await models.choose({}, {});
    const endpoint = await models.endpoint(model.name);
    if (endpoint) {
      const { url, urlSource, key, keySource } = endpoint;
      const address = project.secrets.masker.text(url.origin + url.pathname);
      Object.assign(found, { address, addressSource: placed(urlSource), keySource: key ? placed(keySource) : null });
    }
    return { ok: true, ...found, reply: call ? await greet(model) : null, problem: null };
  } catch (error) {
    if (!(error instanceof HoldfastError)) throw error;
    return { ok: false, ...found, problem: { code: error.code, message: error.message } };
  }
}

async function greet(model: Model): Promise<string> {
  const signal = AbortSignal.timeout(PATIENCE);
  const messages = [userMessage("Reply with the one word: ready")];
  const request = { path: "", turn: 0, messages, tools: [], schema: undefined, tuning: {}, listener: undefined };
  const { reply } = await model.call({ ...request, limit: Infinity, signal, warn() {} }).catch((error: unknown) => {
    throw signal.aborted ? new HoldfastError("model_timeout", `${model.name} did not answer in two minutes.`) : error;
  });
  return clip(textOf(reply).trim(), 200);
}
