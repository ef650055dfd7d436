import { join } from "node:path";
import { createEngine, tool } from "../../dist/index.js";

const NO_TOKENS = { inputTokens: { total: 0 }, outputTokens: { total: 0 } };

/** Holdfast as it comes: SQLite in WAL mode with synchronous=FULL, and a commit before every effect. */
export async function open(folder) {
  let engine;
  const start = async (options) => {
    engine = await createEngine({ project: folder, store: join(folder, "runs.db"), ...options });
  };
  const add = ({ n }) => n + 1;

  return {
    close: () => engine.close(),

    async chain(length) {
      await start({ tools: { add } });
      const steps = {};
      for (let index = 0; index < length; index++) {
        steps[`s${index}`] = { call: "add", with: { n: index === 0 ? "${inputs.n}" : `\${steps.s${index - 1}}` } };
      }
      const workflow = { inputs: { n: "number" }, steps };
      return async (n) => (await engine.run(workflow, { n })).output;
    },

    async fanout(concurrency) {
      await start({ tools: { double: ({ n }) => n * 2 } });
      const doubled = { each: "inputs.items", concurrency, steps: { one: { call: "double", with: { n: "${item}" } } } };
      const workflow = { inputs: { items: "array" }, steps: { doubled, total: { value: "${sum(steps.doubled)}" } } };
      return async (items) => (await engine.run(workflow, { items })).output;
    },

    async agent(page) {
      const doGenerate = async ({ prompt }) => {
        const [round, rounds] = [(prompt.length - 1) / 2, Number(prompt[0].content[0].text)];
        const call = {
          type: "tool-call",
          toolCallId: `c${round}`,
          toolName: "fetch",
          input: JSON.stringify({ round }),
        };
        const [part, unified] = round < rounds ? [call, "tool-calls"] : [{ type: "text", text: "done" }, "stop"];
        return { content: [part], finishReason: { unified }, usage: NO_TOKENS, warnings: [] };
      };
      const input = { type: "object", properties: { round: { type: "number" } }, required: ["round"] };
      await start({
        model: { specificationVersion: "v3", provider: "bench", modelId: "instant", supportedUrls: {}, doGenerate },
        tools: { fetch: tool({ description: "Fetch a page", input, run: ({ round }) => page(round) }) },
      });
      const steps = { work: { prompt: "${inputs.rounds}", tools: ["fetch"] } };
      const workflow = { inputs: { rounds: "number" }, limits: { turns: 10_000 }, steps };
      return async (rounds) => (await engine.run(workflow, { rounds })).output;
    },

    async skew(branches, nap) {
      await start({ tools: { nap: ({ time }) => nap(time) } });
      const steps = {};
      for (const [row, naps] of branches.entries()) {
        for (const [column, time] of naps.entries()) {
          steps[`s${row}${column}`] = {
            call: "nap",
            with: { time },
            ...(column > 0 && { after: `s${row}${column - 1}` }),
          };
        }
      }
      steps.join = { value: `\${${branches.map((naps, row) => `steps.s${row}${naps.length - 1}`).join(" + ")}}` };
      return async () => (await engine.run({ steps })).output;
    },

    async park() {
      await start({ tools: { add } });
      const steps = {
        before: { call: "add", with: { n: "${inputs.n}" } },
        gate: { ask: "Go on from ${steps.before}?" },
        last: { after: "gate.approve", call: "add", with: { n: "${steps.before}" } },
      };
      const workflow = { inputs: { n: "number" }, steps };
      return {
        start: async (n) => (await engine.run(workflow, { n })).questions[0].id,
        answer: async (id) => (await engine.answer(id, { action: "approve" })).output,
      };
    },
  };
}
