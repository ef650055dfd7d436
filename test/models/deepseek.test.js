import { tool } from "holdfast";
import { expect, test } from "vitest";
import { KEY, vendor } from "../support/vendor.js";

const message = "The `reasoning_content` in the thinking mode must be passed back to the API.";
const reasoningIn = ({ body }) =>
  body.messages.filter(({ role }) => role === "assistant").map((said) => said.reasoning_content);

test.each([
  ["deepseek", 3],
  ["lab", 4],
])("as %s, DeepSeek gets reasoning_content with a reply that had none, in %i requests", async (provider, requests) => {
  const calls = (turn) => [{ name: "look", args: { turn } }];
  const server = await vendor((request) =>
    reasoningIn(request).includes(undefined)
      ? { status: 400, message }
      : [{ thinking: "Look.", calls: calls(0) }, { calls: calls(1) }, "Done"][request.turn],
  );
  const engine = await server.open(
    { model: `${provider}/deepseek-v4-pro`, tools: { look: tool({ run: () => 1 }) } },
    { "holdfast.yaml": { providers: { [provider]: { base_url: server.url, api_key: KEY } } } },
  );
  expect((await engine.run({ steps: { a: { prompt: "Look", tools: ["look"] } } })).output).toBe("Done");
  expect([reasoningIn(server.requests.at(-1)), server.requests.length]).toEqual([["Look.", ""], requests]);
});
