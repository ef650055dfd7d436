import * as z from "zod";
import { patientFetch } from "../../plumbing/fetch.js";
import { ModelFailure } from "../failure.js";
import type { Message, Request, Response } from "../model.js";
import type { Target } from "./http-model.js";

// Ollama keeps the newest messages that fit its context, cuts the last if that alone does not, and answers as if it had
// read them all. Its Chat Completions cannot be told to refuse instead, so the loss is worked out from its count.

/** The bytes in a token: in figures and JSON, in prose, and in the plainest English. */
const BYTES = { densest: 2, usual: 4, sparsest: 5 };
/** Ollama counts 768 tokens for an image. */
const FILE_BYTES = 768 * BYTES.usual;
/** The tokens that a chat template may add. */
const TEMPLATE = 200;
const SMALLEST_WINDOW = 2048;
const PATIENCE = 5000;

const loadedSchema = z.object({
  models: z.array(z.object({ name: z.string(), context_length: z.number().optional() })),
});

/** Throws `context_overflow` if the reply may have been written without part of the request. */
export async function refuseTruncated(target: Target, request: Request, { usage }: Response): Promise<void> {
  const { messages, tools } = request;
  const total = messages.reduce((sum, message) => sum + bytesOf(message), Buffer.byteLength(JSON.stringify(tools)));
  const isOver = (window: number): boolean => {
    if (usage.input + usage.output >= window) return true;
    if (total / BYTES.usual > window && total / usage.input > BYTES.sparsest) return true;
    if (total / BYTES.densest + TEMPLATE <= window) return false;
    // Had a message been dropped, it would not have fitted, and those after it would account for the whole count.
    let kept = total;
    return messages.slice(0, -1).some((message) => {
      if (message.role === "system") return false;
      const bytes = bytesOf(message);
      kept -= bytes;
      return usage.input + bytes / BYTES.densest > window && usage.input <= kept / BYTES.densest + TEMPLATE;
    });
  };
  if (Math.max(total / BYTES.densest + TEMPLATE, usage.input + usage.output) < SMALLEST_WINDOW) return;
  const window = await windowOf(target, request.signal);
  if (!window || !isOver(window)) return;
  const fix = "Start Ollama with a larger OLLAMA_CONTEXT_LENGTH, or send less.";
  throw new ModelFailure("context_overflow", `${target.name} holds ${window} tokens, and drops what is over. ${fix}`);
}

/** Ollama does not read the reasoning that is sent back to it. */
function bytesOf({ content }: Message): number {
  if (typeof content === "string") return Buffer.byteLength(content);
  let bytes = 0;
  for (const part of content) {
    if (part.type === "file") bytes += FILE_BYTES;
    else if (part.type !== "reasoning") bytes += Buffer.byteLength(JSON.stringify(part));
  }
  return bytes;
}

/** The context length that the model is loaded with. An old server, or a proxy, does not say. */
async function windowOf({ id, endpoint }: Target, signal: AbortSignal): Promise<number | undefined> {
  const { url, key, headers } = endpoint;
  const address = new URL(`${url.pathname.replace(/(\/v1)?\/?$/, "")}/api/ps${url.search}`, url);
  const init = { signal, headers: { ...(key && { authorization: `Bearer ${key}` }), ...headers } };
  const reply = await patientFetch(address, init, PATIENCE)
    .then((response) => response.json())
    .catch(() => undefined);
  const names = [id, `${id}:latest`].map((name) => name.toLowerCase());
  return loadedSchema.safeParse(reply).data?.models.find(({ name }) => names.includes(name.toLowerCase()))
    ?.context_length;
}
