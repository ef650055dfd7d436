import { eventually } from "../support/project.js";
import { listen } from "./support.js";

/** A server in OpenAI's format, whose replies the test writes. */
export async function dictation() {
  const calls = [];
  const url = await listen(async (request, response) => {
    const { stream } = JSON.parse(Buffer.concat(await request.toArray()));
    const send = (delta, finish_reason = null) =>
      response.write(`data: ${JSON.stringify({ id: "1", choices: [{ index: 0, delta, finish_reason }] })}\n\n`);
    response.setHeader("content-type", stream ? "text/event-stream" : "application/json");
    const end = (content) => {
      const choices = [{ index: 0, message: { role: "assistant", content }, finish_reason: "stop" }];
      if (stream) send({ content }, "stop");
      response.end(stream ? "data: [DONE]\n\n" : JSON.stringify({ id: "1", choices }));
    };
    calls.push({ stream, say: (content) => send({ content }), end, cut: () => response.destroy() });
  });
  return { url, call: (index) => eventually(() => calls[index]) };
}
