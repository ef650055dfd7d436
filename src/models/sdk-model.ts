import type { LanguageModelV3 } from "@ai-sdk/provider";
import { HoldfastError } from "../workflow/errors.js";
import { callOptions, readStream, readWhole } from "./adapter.js";
import { type LanguageModel, type Model, optionsOf, type Request, type Response } from "./model.js";
import { DEFAULT_RETRIES, withRetries } from "./retry.js";

/** A model object that the application made. Its request body is out of reach, so `params` go as its provider options. */
export function sdkModel(given: LanguageModel, mask: (text: string) => string): Model {
  // Both specifications take the same options, for all that is sent here.
  const adapter = given as Partial<LanguageModelV3>;
  if (!adapter.doGenerate && !adapter.doStream) {
    const message = 'A model must be a name, such as "openai/gpt-5", or a language model object of the AI SDK.';
    throw new HoldfastError("unknown_model", message);
  }
  const name = `${given.provider}/${given.modelId}`;
  const subject = { name, keySource: "the key that the model object was made with", mask };

  const ask = async (request: Request, streams: boolean): Promise<Response> => {
    const { schema, tools, tuning, listener } = request;
    // Many models cannot call tools while their text is held to a schema.
    const options = callOptions(request, tools.length === 0 && schema?.type === "object" ? schema : undefined);
    if (tuning.params) options.providerOptions = optionsOf({ [given.provider.replace(/\..*/, "")]: tuning.params });
    if (adapter.doGenerate && !(streams && adapter.doStream))
      return readWhole(await adapter.doGenerate(options), listener);
    const { stream } = await (adapter as LanguageModelV3).doStream(options);
    return readStream(name, stream, listener);
  };

  const attempt = async (request: Request): Promise<Response> => {
    const streams = request.listener !== undefined;
    try {
      return await ask(request, streams);
    } catch (error) {
      // The AI SDK's mock models have both methods, and throw this from the one that they were not given.
      if (error instanceof Error && /^not implemented/i.test(error.message)) return ask(request, !streams);
      throw error;
    }
  };

  return { name, call: (request) => withRetries(subject, DEFAULT_RETRIES, request, () => attempt(request)) };
}
