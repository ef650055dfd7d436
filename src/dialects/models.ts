/** Their names for providers, where ours differ. */
const PROVIDERS = new Map([
  ["gemini", "google"],
  ["claude", "anthropic"],
  ["openai_native", "openai"],
  ["openai_compat", "openai"],
  ["azure_openai", "azure"],
  ["ollama_chat", "ollama"],
  ["hosted_vllm", "vllm"],
  ["lm_studio", "lmstudio"],
]);

const FAMILIES: readonly (readonly [RegExp, string])[] = [
  [/^claude/, "anthropic"],
  [/^gemini/, "google"],
  [/^grok/, "xai"],
  [/^deepseek/, "deepseek"],
];

/** Another system's name for a model, as `provider/name`. A bare name of no known family is OpenAI's, as it is there. */
export function nativeModel(name: string, provider?: string): string {
  const ours = (theirs: string): string => PROVIDERS.get(theirs.toLowerCase()) ?? theirs;
  const slash = name.indexOf("/");
  const prefix = slash > 0 ? ours(name.slice(0, slash)) : undefined;
  if (provider !== undefined && ours(provider) !== prefix) return `${ours(provider)}/${name}`;
  if (prefix !== undefined) return prefix + name.slice(slash);
  return `${FAMILIES.find(([family]) => family.test(name))?.[1] ?? "openai"}/${name}`;
}
