// Workflows in TypeScript.
import { tool, workflow } from "../../dist/index.js";
import { range } from "../lists.js";
import { completed, talker, using } from "./library.js";

const APPROVE = { action: "approve" };

/** `prepare` is as in `using`. Default: one run is timed. */
const coded = (size, run, prepare = (engine) => async () => completed(await engine.run("coded"))) =>
  using(
    size,
    (size) => ({ workflows: [workflow({ name: "coded", limits: { turns: 1e6 }, run: (_, flow) => run(flow, size) })] }),
    prepare,
  );

async function chain(flow, size) {
  for (const n of range(size)) await flow.step("one", () => n);
}

const PAGE = "x".repeat(500);
const page = tool({ description: "A page", input: { type: "object" }, run: () => PAGE });

/** A model that calls `page` so many times, and then answers. */
function paging(rounds) {
  let round = 0;
  const call = () => ({ type: "tool-call", toolCallId: `c${round}`, toolName: "page", input: "{}" });
  const doGenerate = async () => ({
    content: [round++ < rounds ? call() : { type: "text", text: "Done" }],
    finishReason: { unified: round > rounds ? "stop" : "tool-calls" },
    usage: { inputTokens: {}, outputTokens: {} },
    warnings: [],
  });
  return { ...talker, doGenerate };
}

export const CASES = {
  "code, chain": coded(1000, chain),
  "code, each": coded(2000, (flow, size) =>
    flow.each("all", range(size), (n, flow) => flow.step("one", () => n), { concurrency: 100 }),
  ),
  "code, fork": coded(500, chain, async (engine) => {
    const { id } = await engine.run("coded");
    return async () => completed(await engine.fork(id));
  }),
  "code, replay after many waits": coded(
    200,
    async (flow, size) => {
      for (const _ of range(size)) await flow.ask("ok", { ask: "Next?" });
    },
    async (engine, size, open) => {
      let run = await engine.run("coded");
      for (const _ of range(size - 1)) run = await engine.answer(run.questions[0].id, APPROVE);
      const fresh = await open();
      return async () => completed(await fresh.answer(run.questions[0].id, APPROVE));
    },
  ),
  "code, tool rounds of flow.model": coded(
    50,
    async (flow, size) => {
      const { generateText, stepCountIs } = await import("ai");
      const loop = { model: flow.model(paging(size)), tools: flow.tools({ page }), stopWhen: stepCountIs(size + 1) };
      return (await generateText({ ...loop, prompt: "Read on" })).text;
    },
    (engine) => import("ai").then(() => async () => (await engine.run("coded")).output === "Done"),
  ),
  // The AI SDK's part of the case above. It copies the whole conversation at each step.
  "code, tool rounds of flow.model: the AI SDK alone": {
    size: 50,
    async prepare(size) {
      const { generateText, jsonSchema, stepCountIs } = await import("ai");
      const tools = { page: { inputSchema: jsonSchema({ type: "object" }), execute: () => PAGE } };
      const loop = { model: paging(size), tools, stopWhen: stepCountIs(size + 1) };
      return async () => (await generateText({ ...loop, prompt: "Read on" })).text === "Done";
    },
  },
  // Holdfast's part. The loop is written by hand, and gives the model its messages as they are.
  "code, tool rounds of flow.model: Holdfast alone": coded(100, async (flow, size) => {
    const model = flow.model(paging(size));
    const tools = flow.tools({ page });
    const prompt = [{ role: "user", content: [{ type: "text", text: "Read on" }] }];
    for (const _ of range(size)) {
      const [call] = (await model.doGenerate({ prompt: [...prompt] })).content;
      const output = { type: "text", value: await tools.page.execute({}, call) };
      const result = { type: "tool-result", toolCallId: call.toolCallId, toolName: "page", output };
      prompt.push({ role: "assistant", content: [{ ...call, input: {} }] }, { role: "tool", content: [result] });
    }
  }),
  "code, chat on flow.model": coded(
    30,
    async (flow, size) => {
      const { generateText } = await import("ai");
      const messages = [];
      for (const n of range(size)) {
        messages.push({ role: "user", content: String(100 + (n % 50)) });
        messages.push(...(await generateText({ model: flow.model(talker), messages })).response.messages);
      }
    },
    (engine) => import("ai").then(() => async () => completed(await engine.run("coded"))),
  ),
};
