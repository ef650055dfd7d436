import type { Failure } from "../../kernel/run.js";
import { projectModels } from "../../loader/models.js";
import { openProject } from "../../loader/project/project.js";
import { HoldfastError } from "../../plumbing/errors.js";
import { isUrl } from "../../store/open.js";
import { readUrl } from "../../store/postgres/location.js";
import { ProjectStore } from "../wiring/project-store.js";
import { checkModel, type ModelCheck } from "./model-check.js";

/** Which model a step that names none would use, and why. It holds no key. */
export interface Diagnosis {
  readonly ok: boolean;
  readonly node: string;
  readonly project: string;
  /** Where runs are stored, without any password. It is not opened. Null if its URL is not valid. */
  readonly store: string | null;
  readonly model: string | null;
  readonly source: string | null;
  /** The other models that are set, which this one beats. */
  readonly passedOver: readonly { readonly model: string; readonly source: string }[];
  readonly address: string | null;
  readonly addressSource: string | null;
  readonly keySource: string | null;
  /** What the model said, if it was called. */
  readonly reply: string | null;
  /** Empty unless the model was called. A script is not. */
  readonly checks: readonly ModelCheck[];
  /** The first thing that is wrong. */
  readonly problem: Failure | null;
}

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
    store: null,
    model: chosen?.model ?? null,
    source: chosen?.source ?? null,
    passedOver,
    address: null,
    addressSource: null,
    keySource: null,
    reply: null,
    checks: [],
  };
  try {
    const { location } = new ProjectStore(project, undefined);
    Object.assign(found, { store: isUrl(location) ? readUrl(location).location : location });
    const model = await models.choose({}, {});
    const endpoint = await models.endpoint(model.name);
    if (endpoint) {
      const { url, urlSource, key, keySource, preset } = endpoint;
      const address = project.secrets.masker.text(url.origin + url.pathname);
      Object.assign(found, {
        address,
        addressSource: placed(urlSource),
        keySource: key || preset.cloud ? placed(keySource) : null,
      });
    }
    const checks = call && endpoint ? await checkModel(project.root, model.name) : [];
    const reply = checks.find(({ name, problem }) => name === "reply" && !problem)?.detail ?? null;
    const problem = checks.find((check) => check.problem)?.problem ?? null;
    return { ok: !problem, ...found, reply, checks, problem };
  } catch (error) {
    if (!(error instanceof HoldfastError)) throw error;
    return { ok: false, ...found, problem: { code: error.code, message: error.message } };
  }
}
