// Embedding in this process, with Transformers.js. It needs no account and no server.

import { join, resolve } from "node:path";
import { HoldfastError, messageOf } from "../../plumbing/errors.js";
import { onFirstUse } from "../../plumbing/first-use.js";
import { importPeer } from "../../plumbing/peer.js";

export const LOCAL = "transformers/";

/** A model's folder is named from `root`, and downloads are kept in `home`. */
export interface Folders {
  readonly root: string;
  readonly home: string;
}

type Extract = (text: string, options: { pooling: "mean"; normalize: true }) => Promise<{ data: ArrayLike<number> }>;

/** What is used of the package. With its runtime it is hundreds of megabytes, too much to install for its types. */
interface Transformers {
  pipeline(task: "feature-extraction", model: string, options: object): Promise<Extract>;
}

const PACKAGE = "@huggingface/transformers";
/** The runtime's idle threads would spin, which on a busy machine takes twice the CPU and three times as long. */
const LOADING = { dtype: "fp32", session_options: { extra: { session: { intra_op: { allow_spinning: "0" } } } } };

/** The model is loaded on first use. It takes one text at a time, which lets the process's timers run. */
export function localEmbedding(name: string, folders: Folders) {
  const loaded = onFirstUse(() => load(folders, name));
  return async (texts: readonly string[], { signal }: { signal: AbortSignal }): Promise<ArrayLike<number>[]> => {
    const extract = await loaded();
    const vectors: ArrayLike<number>[] = [];
    for (const text of texts) {
      signal.throwIfAborted();
      vectors.push((await extract(text, { pooling: "mean", normalize: true })).data);
    }
    return vectors;
  };
}

async function load({ root, home }: Folders, name: string): Promise<Extract> {
  const { pipeline } = await importPeer<Transformers>(PACKAGE, () => import(PACKAGE), `The model ${name}`);
  const given = name.slice(LOCAL.length);
  const model = /^[./]/.test(given) ? resolve(root, given) : given;
  return pipeline("feature-extraction", model, { ...LOADING, cache_dir: join(home, "models") }).catch((cause) => {
    const fix = "It must be a repository on Hugging Face, or a folder, that has onnx/model.onnx.";
    throw new HoldfastError("model_failed", `${name} could not be loaded. ${fix} ${messageOf(cause)}`, { cause });
  });
}
