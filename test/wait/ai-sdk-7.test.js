import { generateText, tool } from "ai-7";
import { MockLanguageModelV4 } from "ai-7/test";
import { publishInterrupts, wait } from "holdfast/wait/ai";
import { expect, test } from "vitest";
import { z } from "zod";

test.each(["approved", "denied"])("a call that toolApproval has %s asks nobody, and passes no wait", async (status) => {
  const model = new MockLanguageModelV4({
    doGenerate: async () => ({
      content: [{ type: "tool-call", toolCallId: "1", toolName: "pay", input: "{}" }],
      finishReason: { unified: "tool-calls" },
      usage: { inputTokens: {}, outputTokens: {} },
      warnings: [],
    }),
  });
  const paid = [];
  const pay = tool({ inputSchema: z.object({}), ...wait({ name: "pay" }, (args) => paid.push(args)) });
  const result = await generateText({ model, prompt: "Pay", tools: { pay }, toolApproval: () => status });
  expect(result.content.map(({ type }) => type)).toContain("tool-approval-request");
  expect([await publishInterrupts(result, "thread", []), paid]).toEqual([[], []]);
});
