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
    20,
    async (flow, size) => {
      const { generateText, stepCountIs } = await import("ai");
      const page = tool({ description: "A page", input: { type: "object" }, run: () => "x".repeat(500) });
      const loop = { model: flow.model(paging(size)), tools: flow.tools({ page }), stopWhen: stepCountIs(size + 1) };
      return (await generateText({ ...loop, prompt: "Read on" })).text;
    },
    (engine) => import("ai").then(() => async () => (await engine.run("coded")).output === "Done"),
  ),
};
