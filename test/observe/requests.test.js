// What `inspect` and traces say that a model was sent, over a long conversation.
import { generateText, stepCountIs } from "ai";
import { tool } from "holdfast";
import { scriptedModel } from "holdfast/testing";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { code } from "../flow/support.js";
import { open } from "../support/engine.js";

const [input, run] = [z.object({}), () => "Ω".repeat(500)];
const tools = { page: tool({ description: "Reads a page", input, run }) };
const agent = (keys) => ({ steps: { ai: { prompt: "Read", tools: ["page"], ...keys } } });
const loop = code(async (flow) => {
  const durable = { model: flow.model(), tools: flow.tools({ page: { inputSchema: input, execute: run } }) };
  await generateText({ ...durable, prompt: "Read", stopWhen: stepCountIs(99) });
});
const reading = (rounds, turn) => (turn < rounds ? { calls: [{ tool: "page" }] } : "Done");
const messagesOf = (requests) => JSON.parse(JSON.stringify(requests.map(({ messages }) => messages)));
const sentIn = (calls) => calls.flatMap(({ kind, sent }) => (kind === "model" ? sent : []));

describe.each([
  ["an agent", agent()],
  ["an agent that is compacted", agent({ context: { tokens: 1000 } })],
  ["an AI SDK loop", loop],
])("the requests of %s", (_name, workflow) => {
  test("are the same in traces, in one inspection and in one for each turn, after a failed turn too", async () => {
    const [spans, failing] = [[], new Set([5])];
    const model = scriptedModel(({ turn }) =>
      failing.delete(turn) ? { error: { message: "Down" } } : reading(12, turn),
    );
    const engine = await open({ model, tools, telemetry: { content: true }, onTrace: (span) => spans.push(span) });
    const { id } = await engine.run(workflow);
    expect((await engine.resume(id)).status).toBe("completed");
    const all = sentIn(await engine.inspect(id, ""));
    expect(messagesOf(all)).toEqual(messagesOf(model.requests.toSpliced(5, 1)));
    for (const [turn, sent] of all.entries())
      expect(sentIn(await engine.inspect(id, `ai/turn[${turn}]`))).toEqual([sent]);
    await engine.close();
    const traced = spans.flatMap(({ kind, input }) => (kind === "model" ? input : []));
    expect(traced).toEqual(all.toSpliced(5, 0, all[5]));
  });

  test("are inspected with work that grows only with the number of rounds", async () => {
    const encoded = async (rounds) => {
      const engine = await open({ model: scriptedModel(({ turn }) => reading(rounds, turn)), tools });
      const { id } = await engine.run(workflow);
      const stringify = vi.spyOn(JSON, "stringify");
      onTestFinished(() => stringify.mockRestore());
      expect(sentIn(await engine.inspect(id, ""))).toHaveLength(rounds + 1);
      const characters = stringify.mock.results.reduce((sum, { value = "" }) => sum + value.length, 0);
      stringify.mockRestore();
      return characters;
    };
    expect((await encoded(20)) / (await encoded(10))).toBeLessThan(2.5);
  });
});
