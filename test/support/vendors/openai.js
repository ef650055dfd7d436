import { fromDataUrl, must, pieces } from "./shared.js";

function readFormat(format) {
  const closed = (schema) =>
    typeof schema !== "object" ||
    schema === null ||
    ((schema.type !== "object" ||
      (schema.additionalProperties === false && Object.keys(schema.properties).length === schema.required.length)) &&
      Object.values(schema).every(closed));
  must(!format || format.schema.type === "object", "Invalid schema: the root must be an object");
  must(!format?.strict || closed(format.schema), "Invalid schema: strict needs closed objects, all required");
  return format?.schema;
}

const shared = {
  key: (headers) => headers["api-key"] ?? headers.authorization?.replace("Bearer ", ""),
  error: (message, code) => ({ error: { message, type: code ?? "invalid_request_error", code: code ?? null } }),
};
const isSystem = ({ role }) => role === "system" || role === "developer";
const blocksOf = (content) => (Array.isArray(content) ? content : [{ text: content ?? "" }]);
const textOf = (content) =>
  blocksOf(content)
    .map(({ text }) => text ?? "")
    .join("");

/** Chat Completions, as OpenAI and compatible servers speak it. */
export const chat = {
  ...shared,

  read(body) {
    must(!body.stream_options || body.stream, "stream_options is only allowed with stream");
    const messages = [];
    for (const message of body.messages.filter((message) => !isSystem(message))) {
      const { role, content, tool_calls = [] } = message;
      must(!body.model.startsWith("gpt") || tool_calls.every(({ id }) => id.length <= 40), "id: string too long");
      const files = blocksOf(content).flatMap((block) => block.image_url?.url ?? block.file?.file_data ?? []);
      const told = messages.at(-1)?.results?.length > 0 ? messages.at(-1) : undefined;
      const result = { id: message.tool_call_id, text: content };
      if (role === "tool" && told) told.results.push(result);
      else if (role === "tool") messages.push({ role: "user", results: [result] });
      else if (role === "user" && told && files.length > 0) told.files = files.map(fromDataUrl);
      else {
        const calls = tool_calls.map(({ id, function: call }) => ({
          id,
          name: call.name,
          args: JSON.parse(call.arguments),
        }));
        const signature = tool_calls[0]?.extra_content?.google.thought_signature;
        const thinking = message.reasoning_content;
        messages.push({ role, text: textOf(content), files: files.map(fromDataUrl), calls, thinking, signature });
      }
    }
    return {
      model: body.model,
      stream: body.stream === true,
      system: body.messages.find(isSystem)?.content,
      tools: body.tools?.map(({ function: { name, parameters } }) => ({ name, schema: parameters })),
      schema: readFormat(body.response_format?.json_schema),
      messages,
    };
  },

  whole({ text, calls, thinking, signature, details, cutOff, usage }) {
    const tool_calls = calls.map(({ id, name, args }, index) => ({
      index,
      id,
      type: "function",
      function: { name, arguments: typeof args === "string" ? args : JSON.stringify(args) },
      ...(signature && index === 0 && { extra_content: { google: { thought_signature: signature } } }),
    }));
    const message = {
      role: "assistant",
      content: text ?? null,
      reasoning_content: thinking,
      reasoning_details: details,
      tool_calls,
    };
    const finish_reason = cutOff ? "length" : calls.length > 0 ? "tool_calls" : "stop";
    return {
      choices: [{ index: 0, message, finish_reason }],
      usage: {
        prompt_tokens: usage.input,
        completion_tokens: usage.output,
        prompt_tokens_details: { cached_tokens: usage.cacheRead },
      },
    };
  },

  *stream(reply, body) {
    const { choices, usage } = this.whole(reply);
    const chunk = (delta, finish_reason) => ({ choices: [{ index: 0, delta, finish_reason }] });
    for (const piece of pieces(reply.thinking)) yield chunk({ reasoning_content: piece });
    for (const { text, signature, ...detail } of reply.details ?? []) {
      for (const piece of pieces(text)) yield chunk({ reasoning_details: [{ ...detail, text: piece }] });
      yield chunk({ reasoning_details: [{ ...detail, signature }] });
    }
    for (const piece of pieces(reply.text)) yield chunk({ content: piece });
    for (const call of choices[0].message.tool_calls) {
      yield chunk({ tool_calls: [{ ...call, function: { name: call.function.name, arguments: "" } }] });
      for (const piece of pieces(call.function.arguments))
        yield chunk({ tool_calls: [{ index: call.index, function: { arguments: piece } }] });
    }
    yield chunk({}, choices[0].finish_reason);
    if (body.stream_options?.include_usage) yield { choices: [], usage };
  },
};

export const responses = {
  ...shared,

  read(body) {
    const messages = [];
    const from = (role) => {
      if (messages.at(-1)?.role !== role) messages.push({ role, text: "", files: [], calls: [], results: [] });
      return messages.at(-1);
    };
    for (const item of body.input.filter((item) => !isSystem(item))) {
      must(item.type !== "item_reference", "Item not found: this server stores nothing");
      const { type, role, content, call_id: id } = item;
      if (type === "function_call")
        from("assistant").calls.push({ id, name: item.name, args: JSON.parse(item.arguments) });
      else if (type === "function_call_output") from("user").results.push({ id, text: item.output });
      else if (type === "reasoning")
        Object.assign(from("assistant"), { thinking: item.summary[0]?.text, signature: item.encrypted_content });
      else {
        const files = blocksOf(content).flatMap((block) => block.image_url ?? block.file_data ?? []);
        Object.assign(from(role), { text: textOf(content), files: files.map(fromDataUrl) });
      }
    }
    return {
      model: body.model,
      stream: body.stream === true,
      system: body.input.find(isSystem)?.content,
      tools: body.tools?.map(({ name, parameters }) => ({ name, schema: parameters })),
      schema: readFormat(body.text?.format),
      messages,
    };
  },

  whole({ text, calls, thinking, signature, cutOff, usage, number }) {
    const summary = [{ type: "summary_text", text: thinking }];
    const content = [{ type: "output_text", text, annotations: [] }];
    return {
      id: `resp_${number}`,
      created_at: 1,
      model: "model",
      incomplete_details: cutOff ? { reason: "max_output_tokens" } : null,
      output: [
        ...(thinking ? [{ type: "reasoning", id: `rs_${number}`, summary, encrypted_content: signature }] : []),
        ...(text ? [{ type: "message", id: `msg_${number}`, role: "assistant", content }] : []),
        ...calls.map(({ id, name, args }) => {
          return {
            type: "function_call",
            id: `fc_${id}`,
            call_id: id,
            name,
            arguments: JSON.stringify(args),
            status: "completed",
          };
        }),
      ],
      usage: {
        input_tokens: usage.input,
        output_tokens: usage.output,
        input_tokens_details: { cached_tokens: usage.cacheRead },
      },
    };
  },

  *stream(reply) {
    const response = this.whole(reply);
    yield { type: "response.created", response: { ...response, output: [] } };
    for (const [output_index, item] of response.output.entries()) {
      const about = { output_index, item_id: item.id, summary_index: 0 };
      const added = item.type === "reasoning" ? { ...item, encrypted_content: null } : item;
      yield { type: "response.output_item.added", output_index, item: added };
      if (item.type === "message")
        for (const delta of pieces(reply.text)) yield { type: "response.output_text.delta", ...about, delta };
      if (item.type === "reasoning") {
        yield { type: "response.reasoning_summary_part.added", ...about };
        for (const delta of pieces(reply.thinking))
          yield { type: "response.reasoning_summary_text.delta", ...about, delta };
        yield { type: "response.reasoning_summary_part.done", ...about };
      }
      yield { type: "response.output_item.done", output_index, item };
    }
    yield { type: reply.cutOff ? "response.incomplete" : "response.completed", response };
  },
};
