import type { LanguageModel } from "./model.js";

export interface Provider {
  /** The variables that hold its key. None means that it needs no key. */
  readonly keys: readonly string[];
  /** The variable that moves its address. */
  readonly address: string;
  open(model: string, options: { apiKey: string; baseURL?: string }): Promise<LanguageModel>;
}

/** Each adapter takes about 100 ms to load, so it loads on first use. */
export const PROVIDERS: Readonly<Record<string, Provider>> = {
  anthropic: {
    keys: ["ANTHROPIC_API_KEY"],
    address: "ANTHROPIC_BASE_URL",
    open: async (model, options) => (await import("@ai-sdk/anthropic")).createAnthropic(options)(model),
  },
  openai: {
    keys: ["OPENAI_API_KEY"],
    address: "OPENAI_BASE_URL",
    open: async (model, options) => (await import("@ai-sdk/openai")).createOpenAI(options).chat(model),
  },
  google: {
    keys: ["GOOGLE_API_KEY", "GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"],
    address: "GOOGLE_BASE_URL",
    open: async (model, options) => (await import("@ai-sdk/google")).createGoogleGenerativeAI(options)(model),
  },
  ollama: {
    keys: [],
    address: "OLLAMA_BASE_URL",
    async open(model, { baseURL = "http://127.0.0.1:11434/v1" }) {
      const { createOpenAICompatible } = await import("@ai-sdk/openai-compatible");
      return createOpenAICompatible({ name: "ollama", baseURL, supportsStructuredOutputs: true })(model);
    },
  },
};
