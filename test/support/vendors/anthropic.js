import { must, pieces } from "./shared.js";

export const anthropic = {
  key: (headers) => headers["x-api-key"],

  read(body) {
    must(Number.isInteger(body.max_tokens), "max_tokens: Field required");
    const thinks = body.thinking && body.thinking.type !== "disabled";
    must(!thinks || body.temperature === undefined, "`temperature` may only be set to 1 when thinking is enabled");
    must(!thinks || !(body.thinking.budget_tokens >= body.max_tokens), "`max_tokens` must be above `budget_tokens`");
    must(!thinks || !body.tool_choice, "Thinking may not be enabled when tool_choice forces tool use");
    must(JSON.stringify(body).split('"cache_control"').length <= 5, "A maximum of 4 blocks with cache_control");
    must(!/(?<!\\)\\ud[89a-f]/.test(JSON.stringify(body)), "The request body is not valid JSON: no low surrogate");
    const messages = body.messages.map(({ role, content }) => {
      const of = (...types) => content.filter((block) => types.includes(block.type));
      must(content.length > 0 && of("text").every(({ text }) => text.trim()), "text content blocks must be non-empty");
      const results = of("tool_result");
      must(
        results.every((block, index) => content[index] === block),
        "tool_result blocks must come first",
      );
      for (const { id } of of("tool_use")) must(/^[\w-]+$/.test(id), "tool_use.id: String should match pattern");
      const [thinking] = of("thinking");
      must(!thinking || content[0] === thinking, "thinking must be the first block");
      return {
        role,
        text: of("text")
          .map(({ text }) => text)
          .join(""),
        files: of("image", "document").map(({ source }) => ({ type: source.media_type, data: source.data })),
        calls: of("tool_use").map(({ id, name, input }) => ({ id, name, args: input })),
        results: results.map((block) => ({ id: block.tool_use_id, text: block.content })),
        thinking: thinking?.thinking,
        signature: thinking?.signature,
      };
    });
    return {
      model: body.model,
      stream: body.stream === true,
      system: body.system?.map(({ text }) => text).join(""),
      tools: body.tools?.map(({ name, input_schema }) => ({ name, schema: input_schema })),
      schema: body.output_config?.format?.schema,
      messages,
    };
  },

  whole({ text, calls, thinking, signature, cutOff, usage }) {
    const { input, output, cacheRead, cacheWrite } = usage;
    return {
      type: "message",
      id: "msg_1",
      role: "assistant",
      content: [
        ...(thinking ? [{ type: "thinking", thinking, signature }] : []),
        ...(text ? [{ type: "text", text }] : []),
        ...calls.map(({ id, name, args }) => ({ type: "tool_use", id, name, input: args })),
      ],
      stop_reason: cutOff ? "max_tokens" : calls.length > 0 ? "tool_use" : "end_turn",
      usage: {
        input_tokens: input - cacheRead - cacheWrite,
        output_tokens: output,
        cache_read_input_tokens: cacheRead,
        cache_creation_input_tokens: cacheWrite,
      },
    };
  },

  *stream(reply) {
    const { content, stop_reason, usage, ...message } = this.whole(reply);
    yield { type: "message_start", message: { ...message, content: [], usage: { ...usage, output_tokens: 1 } } };
    for (const [index, block] of content.entries()) {
      const [type, field, whole, empty] = {
        text: ["text_delta", "text", block.text, { text: "" }],
        thinking: ["thinking_delta", "thinking", block.thinking, { thinking: "", signature: "" }],
        tool_use: ["input_json_delta", "partial_json", JSON.stringify(block.input), { input: {} }],
      }[block.type];
      yield { type: "content_block_start", index, content_block: { ...block, ...empty } };
      for (const piece of pieces(whole)) yield { type: "content_block_delta", index, delta: { type, [field]: piece } };
      const { signature } = block;
      if (signature) yield { type: "content_block_delta", index, delta: { type: "signature_delta", signature } };
      yield { type: "content_block_stop", index };
    }
    yield { type: "message_delta", delta: { stop_reason }, usage: { output_tokens: usage.output_tokens } };
    yield { type: "message_stop" };
  },

  error: (message, code) => ({ type: "error", error: { type: code ?? "invalid_request_error", message } }),
};
