// Embedding and reranking in this process, with Transformers.js. It needs no account and no server.
import { join, resolve } from "node:path";
import { HoldfastError, messageOf } from "../../plumbing/errors.js";
import { importPeer } from "../../plumbing/peer.js";
import { refused } from "../../tools/refused.js";
import { once } from "../once.js";

export const LOCAL = "transformers/";

/** A model's folder is named from `root`, and downloads are kept in `home`. */
export interface Folders {
  readonly root: string;
  readonly home: string;
}

/** The runtime's idle threads would spin, which on a busy machine takes twice the CPU and three times as long. */
const LOADING = { dtype: "fp32", session_options: { extra: { session: { intra_op: { allow_spinning: "0" } } } } };

type Tensor = { readonly data: ArrayLike<number> };
type Loading = typeof LOADING & { readonly cache_dir: string };

/** What is used of the package. With its runtime it is hundreds of megabytes, too much to install for its types. */
interface Transformers {
  pipeline(
    task: "feature-extraction",
    model: string,
    options: Loading,
  ): Promise<(text: string, options: { pooling: "mean"; normalize: true }) => Promise<Tensor>>;
  readonly AutoTokenizer: {
    from_pretrained(
      model: string,
      options: Loading,
    ): Promise<(text: string, options: { text_pair: string; truncation: true }) => unknown>;
  };
  readonly AutoModelForSequenceClassification: {
    from_pretrained(model: string, options: Loading): Promise<(inputs: unknown) => Promise<{ logits: Tensor }>>;
  };
}

const PACKAGE = "@huggingface/transformers";
/** A model reads 512 tokens of a query and a text together, and a long query would leave no room for the text. */
const LONGEST_QUERY = 600;

export function localEmbedding(name: string, folders: Folders) {
  return eachText(name, folders, async ({ pipeline }, id, options) => {
    const extract = await pipeline("feature-extraction", id, options);
    return async (text) => (await extract(text, { pooling: "mean", normalize: true })).data;
  });
}

export function localReranker(name: string, folders: Folders) {
  const scoreEach = eachText(name, folders, async (library, id, options) => {
    const tokenize = await library.AutoTokenizer.from_pretrained(id, options);
    const classify = await library.AutoModelForSequenceClassification.from_pretrained(id, options);
    return async (text, query = "") => {
      const { logits } = await classify(tokenize(query.slice(0, LONGEST_QUERY), { text_pair: text, truncation: true }));
      if (logits?.data.length === 1) return Number(logits.data[0]);
      throw refused("unknown_model", `${name} is no reranker. Name a cross-encoder that gives one score.`);
    };
  });
  return (query: string, texts: string[], options: { signal: AbortSignal }) => scoreEach(texts, options, query);
}

/** Loads a model on first use. On a CPU a batch is no faster, and one text at a time lets the process's timers run. */
function eachText<Result>(
  name: string,
  { root, home }: Folders,
  load: (
    library: Transformers,
    id: string,
    options: Loading,
  ) => Promise<(text: string, query?: string) => Promise<Result>>,
) {
  const given = name.slice(LOCAL.length);
  const id = /^[./]/.test(given) ? resolve(root, given) : given;
  const loaded = once(async (_key: object) => {
    const library = await importPeer<Transformers>(PACKAGE, () => import(PACKAGE), `The model ${name}`);
    return load(library, id, { ...LOADING, cache_dir: join(home, "models") }).catch((error: unknown) => {
      const fix = "It must be a repository on Hugging Face, or a folder, that has onnx/model.onnx.";
      throw new HoldfastError("model_failed", `${name} could not be loaded. ${fix} ${messageOf(error)}`, {
        cause: error,
      });
    });
  });
  return async (texts: readonly string[], { signal }: { signal: AbortSignal }, query?: string): Promise<Result[]> => {
    const run = await loaded(load);
    const results: Result[] = [];
    for (const text of texts) {
      signal.throwIfAborted();
      results.push(await run(text, query));
    }
    return results;
  };
}
