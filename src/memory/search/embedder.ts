import { type Models, splitName } from "../../models/models.js";
import { RECOMMENDED } from "../../models/providers/recommended.js";
import { withRetries } from "../../models/retry.js";
import { HoldfastError, hasCode } from "../../plumbing/errors.js";
import { chunked } from "../../plumbing/maps.js";
import { refused } from "../../tools/refused.js";
import type { Vector } from "../table.js";
import { type Folders, LOCAL, localEmbedding } from "./local-embedding.js";

export type Vectors = readonly ArrayLike<number>[];
export type EmbedFunction = (texts: string[], options: { signal: AbortSignal }) => Vectors | Promise<Vectors>;

/** What every version of the AI SDK has in common. */
export interface EmbeddingModel {
  readonly provider: string;
  readonly modelId: string;
  doEmbed(options: { values: string[]; abortSignal?: AbortSignal }): PromiseLike<{ embeddings: Vectors }>;
}

/** A model's name, an AI SDK embedding model, or a function that gives a vector for each text. */
export type Embedding = string | EmbeddingModel | EmbedFunction;

export interface Embedder {
  readonly name: string;
  embed(texts: readonly string[], signal: AbortSignal | undefined): Promise<Vector[]>;
}

/** Every vendor takes this many at once. */
const BATCH = 64;

export function embedderOf(embedding: Embedding, models: Models, folders: Folders): Embedder {
  const [embedder, embed]: [string, EmbedFunction] =
    typeof embedding === "function"
      ? ["function", embedding]
      : typeof embedding === "string"
        ? [embedding, named(embedding, models, folders)]
        : [`${embedding.provider}/${embedding.modelId}`, (texts, { signal }) => embedWith(embedding, texts, signal)];

  const embedAll: Embedder["embed"] = async (texts, signal = new AbortController().signal) => {
    const vectors: Vector[] = [];
    for (const batch of chunked(texts, BATCH)) {
      const given = await embed(batch, { signal });
      const lists = Array.isArray(given) ? given.map((vector) => Array.from<number>(vector ?? [])) : [];
      if (lists.length !== batch.length || !lists.every((list) => list.length > 0 && list.every(Number.isFinite)))
        throw new HoldfastError(
          "bad_result",
          "An embedding must give a list of numbers for each text in the list that it gets.",
        );
      for (const values of lists) vectors.push({ embedder, values });
    }
    return vectors;
  };
  return { name: embedder, embed: embedAll };
}

function named(name: string, models: Models, folders: Folders): EmbedFunction {
  if (name.startsWith(LOCAL)) return localEmbedding(name, folders);
  return (texts, { signal }) => embedByName(name, models, texts, signal);
}

async function embedWith(model: EmbeddingModel, values: string[], abortSignal: AbortSignal): Promise<Vectors> {
  return (await model.doEmbed({ values, abortSignal })).embeddings;
}

async function embedByName(name: string, models: Models, texts: string[], signal: AbortSignal): Promise<Vectors> {
  const endpoint = await models.endpoint(name);
  if (!endpoint || endpoint.preset.api === "anthropic" || endpoint.preset.cloud) {
    const message = `${name} cannot embed text. Name an embedding model, such as ${RECOMMENDED.embedding}.`;
    throw refused("unknown_model", message);
  }
  const { key, preset, retries, keySource } = endpoint;
  const settings = (await import("../../models/http/endpoint.js")).adapterSettings(endpoint);
  const provider =
    preset.api === "google"
      ? (await import("@ai-sdk/google")).createGoogleGenerativeAI(settings)
      : (await import("@ai-sdk/openai-compatible")).createOpenAICompatible({ ...settings, name: "embedding" });
  const model = provider.embeddingModel(splitName(name).id);
  const subject = { name, keySource, mask: (text: string) => (key ? text.replaceAll(key, "***") : text) };
  return cutToFit(texts, (values) =>
    withRetries(subject, retries, { signal, listener: undefined, warn() {} }, () => embedWith(model, values, signal)),
  );
}

/** Every embedding model holds this many characters. */
const ALWAYS_FITS = 100;

/** Ollama embeds the start of a text that its model cannot hold. Other servers refuse it, and are sent less. */
async function cutToFit(texts: string[], embed: (texts: string[]) => Promise<Vectors>): Promise<Vectors> {
  try {
    return await embed(texts);
  } catch (error) {
    const longest = Math.max(...texts.map(({ length }) => length));
    if (!hasCode(error, "context_overflow") || longest <= ALWAYS_FITS) throw error;
    const shorter = texts.map((text) => text.slice(0, longest * 0.7));
    return cutToFit(shorter, embed);
  }
}
