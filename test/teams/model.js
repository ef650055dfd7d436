const textOf = ({ content }) =>
  typeof content === "string" ? content : content.map((part) => part.text ?? part.output?.value ?? "").join("\n");

/**
 * An AI SDK model that answers with `reply(request)`: text, a value to send as JSON, or `{calls: [[name, args]]}`.
 * A request is `{system, prompt, said, results, all, tools, messages}`, where `prompt` is the last user message, `said`
 * all of them, and `results` what tools have given since.
 */
export function model(reply) {
  const requests = [];
  return {
    requests,
    specificationVersion: "v3",
    provider: "test",
    modelId: "model",
    async doGenerate({ prompt: messages, tools = [], abortSignal: signal }) {
      const of = (role, list = messages) => list.filter((message) => message.role === role).map(textOf);
      const since = messages.slice(messages.findLastIndex(({ role }) => role === "user"));
      const request = {
        system: of("system").join(),
        prompt: of("user").at(-1),
        said: of("user"),
        results: of("tool", since),
        all: messages.map(textOf).join("\n"),
        tools: tools.map(({ name }) => name),
        messages,
        signal,
      };
      requests.push(request);
      const given = await reply(request);
      const content = given.calls?.map(([toolName, args = {}], index) => ({
        type: "tool-call",
        toolCallId: `call_${requests.length}_${index}`,
        toolName,
        input: JSON.stringify(args),
      })) ?? [{ type: "text", text: typeof given === "string" ? given : JSON.stringify(given) }];
      const finishReason = { unified: given.calls ? "tool-calls" : "stop" };
      return { content, finishReason, usage: { inputTokens: {}, outputTokens: {} }, warnings: [] };
    },
  };
}

/** Makes the calls that a prompt lists as JSON, then answers with what they gave. Any other prompt is echoed. */
export const obedient = () =>
  model(({ prompt, results }) => {
    const calls = /\[\[.*\]\]$/s.exec(prompt)?.[0];
    return results.length > 0 ? results.join("\n") : calls ? { calls: JSON.parse(calls) } : `re: ${prompt}`;
  });

export const call = (...calls) => JSON.stringify(calls);
