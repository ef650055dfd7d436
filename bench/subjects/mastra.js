import { join } from "node:path";
import { Mastra } from "@mastra/core/mastra";
import { createStep, createWorkflow } from "@mastra/core/workflows";
import { LibSQLStore } from "@mastra/libsql";
import { z } from "zod";

/** Mastra's default engine on LibSQL. The variant `v2` is its newer run storage, which is faster on some workloads. */
export async function open(folder, variant) {
  const storage = new LibSQLStore({ id: "bench", url: `file:${join(folder, "runs.db")}` });
  const schemas = { inputSchema: z.any(), outputSchema: z.any() };
  // Each of these saves it a little time, and costs no durability.
  const options = { validateInputs: false, emitStepEvents: false };
  const step = (id, work) =>
    createStep({ id, ...schemas, execute: async (context) => work(context.inputData, context) });
  const begin = (id, storageVersion) => createWorkflow({ id, ...schemas, storageVersion, options });
  const line = (id, steps, version) =>
    steps.reduce((workflow, next) => workflow.then(next), begin(id, version)).commit();
  const register = (workflow) =>
    new Mastra({ storage, logger: false, workflows: { main: workflow } }).getWorkflow("main");
  const runner = (workflow) => {
    const main = register(workflow);
    return async (inputData) => (await (await main.createRun()).start({ inputData })).result;
  };
  const add = (id) => step(id, ({ n }) => ({ n: n + 1 }));
  const version = variant === "v2" ? 2 : undefined;

  return {
    close: () => storage.close?.(),

    chain(length) {
      const run = runner(
        line(
          "chain",
          Array.from({ length }, (_, index) => add(`s${index}`)),
          version,
        ),
      );
      return async (n) => (await run({ n })).n;
    },

    fanout(concurrency) {
      const sum = step("sum", (doubled) => doubled.reduce((total, n) => total + n, 0));
      return runner(
        begin("fanout", version)
          .foreach(
            step("one", (n) => n * 2),
            { concurrency },
          )
          .then(sum)
          .commit(),
      );
    },

    async agent(page) {
      const [{ Agent }, { createTool }] = await Promise.all([
        import("@mastra/core/agent"),
        import("@mastra/core/tools"),
      ]);
      const { createDurableAgent } = await import("@mastra/core/agent/durable");
      const inputSchema = z.object({ round: z.number() });
      const fetch = createTool({
        id: "fetch",
        description: "Fetch a page",
        inputSchema,
        execute: async ({ round }) => page(round),
      });
      let [round, rounds] = [0, 0];
      const doStream = async () => {
        const call = {
          type: "tool-call",
          toolCallId: `c${round}`,
          toolName: "fetch",
          input: JSON.stringify({ round }),
        };
        const text = [
          { type: "text-start", id: "t" },
          { type: "text-delta", id: "t", delta: "done" },
          { type: "text-end", id: "t" },
        ];
        const [parts, finishReason] = round++ < rounds ? [[call], "tool-calls"] : [text, "stop"];
        const usage = { inputTokens: 0, outputTokens: 0, totalTokens: 0 };
        return { stream: ReadableStream.from([...parts, { type: "finish", finishReason, usage }]) };
      };
      const model = { specificationVersion: "v2", provider: "bench", modelId: "instant", supportedUrls: {}, doStream };
      const agent = createDurableAgent({
        agent: new Agent({ id: "agent", name: "agent", instructions: "", model, tools: { fetch } }),
        storageVersion: version,
      });
      const main = new Mastra({ storage, logger: false, agents: { agent } }).getAgent("agent");
      return async (wanted) => {
        [round, rounds] = [0, wanted];
        return (await main.stream("Go", { maxSteps: wanted + 1 })).output.text;
      };
    },

    park() {
      const gate = step("gate", ({ n }, { resumeData, suspend }) =>
        resumeData ? { n: resumeData.action === "approve" ? n : -1 } : suspend({ n }),
      );
      const main = register(line("park", [add("before"), gate, add("last")], version));
      return {
        async start(n) {
          const run = await main.createRun();
          return (await run.start({ inputData: { n } })).status === "suspended" && run.runId;
        },
        answer: async (runId) =>
          (await (await main.createRun({ runId })).resume({ step: "gate", resumeData: { action: "approve" } })).result
            .n,
      };
    },

    skew(branches, nap) {
      const branch = (naps, row) =>
        line(
          `b${row}`,
          naps.map((time, column) => step(`s${row}${column}`, () => nap(time))),
          version,
        );
      const join = step("join", (results) => Object.values(results).reduce((total, n) => total + n, 0));
      const run = runner(begin("skew", version).parallel(branches.map(branch)).then(join).commit());
      return () => run(0);
    },
  };
}
