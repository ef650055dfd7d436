import { must, pieces } from "./shared.js";

const KEYS = ["contents", "systemInstruction", "tools", "toolConfig", "generationConfig", "safetySettings"];

export const google = {
  key: (headers) => headers["x-goog-api-key"],

  read(body, url) {
    for (const key of Object.keys(body))
      must(KEYS.includes(key), `Invalid JSON payload received. Unknown name "${key}"`);
    const schema = body.generationConfig?.responseJsonSchema;
    must(!schema || !body.tools, "Function calling with a response mime type: 'application/json' is unsupported");
    const messages = [];
    for (const { role, parts } of body.contents) {
      const of = (key) => parts.flatMap((part) => part[key] ?? []);
      const text = (thought) => parts.map((part) => (Boolean(part.thought) === thought && part.text) || "").join("");
      const files = of("inlineData").map(({ mimeType, data }) => ({ type: mimeType, data }));
      if (files.length > 0 && role === "user" && messages.at(-1)?.results.length > 0) messages.at(-1).files = files;
      else
        messages.push({
          role: role === "model" ? "assistant" : role,
          text: text(false),
          files,
          calls: of("functionCall"),
          results: of("functionResponse").map(({ id, response }) => ({ id, text: response.content })),
          thinking: text(true) || undefined,
          signature: parts.find((part) => part.functionCall)?.thoughtSignature,
        });
    }
    return {
      model: /models\/(.*):/.exec(url)[1],
      stream: url.includes(":streamGenerateContent"),
      system: body.systemInstruction?.parts[0].text,
      tools: body.tools?.[0].functionDeclarations.map(({ name, parametersJsonSchema: schema }) => ({ name, schema })),
      schema,
      messages,
    };
  },

  whole({ text, calls, thinking, signature, cutOff, usage }) {
    const parts = [
      ...(thinking ? [{ text: thinking, thought: true }] : []),
      ...(text ? [{ text }] : []),
      ...calls.map((functionCall, index) => ({ functionCall, ...(index === 0 && { thoughtSignature: signature }) })),
    ];
    return {
      candidates: [{ content: { role: "model", parts }, finishReason: cutOff ? "MAX_TOKENS" : "STOP" }],
      usageMetadata: {
        promptTokenCount: usage.input,
        candidatesTokenCount: usage.output,
        cachedContentTokenCount: usage.cacheRead,
      },
    };
  },

  *stream(reply) {
    const { candidates, usageMetadata } = this.whole(reply);
    const [{ content, finishReason }] = candidates;
    for (const part of content.parts)
      for (const piece of part.text ? pieces(part.text).map((text) => ({ ...part, text })) : [part])
        yield { candidates: [{ content: { role: "model", parts: [piece] } }] };
    yield { candidates: [{ content: { role: "model", parts: [] }, finishReason }], usageMetadata };
  },

  error: (message, code, status) => ({ error: { code: status, message, status: code ?? "INVALID_ARGUMENT" } }),
};
