// One agent on each framework, behind one face. Its model makes the given calls to a tool `pay`, then says "Done".
import { AIMessage } from "@langchain/core/messages";
import { tool as langchainTool } from "@langchain/core/tools";
import { MemorySaver, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { ToolNode } from "@langchain/langgraph/prebuilt";
import { Agent, Model, tool as strandsTool } from "@strands-agents/sdk";
import * as sdk6 from "ai";
import { MockLanguageModelV3 } from "ai/test";
import * as sdk7 from "ai-7";
import * as ai from "holdfast/wait/ai";
import * as langgraph from "holdfast/wait/langgraph";
import * as strands from "holdfast/wait/strands";
import { z } from "zod";

export const INVOICE = z.object({ invoice: z.string(), cents: z.number().positive() });
const description = "Pay an invoice";

function onLangGraph(options, body, calls) {
  const pay = langchainTool(langgraph.wait(options, body), { name: "pay", description, schema: INVOICE });
  const tool_calls = calls.map((args, index) => ({ id: `call_${index}`, name: "pay", args }));
  const graph = new StateGraph(MessagesAnnotation)
    .addNode("model", () => ({ messages: [new AIMessage({ content: "", tool_calls })] }))
    .addNode("tools", new ToolNode([pay]))
    .addEdge(START, "model")
    .addEdge("model", "tools")
    .compile({ checkpointer: new MemorySaver() });
  const config = { configurable: { thread_id: "acct-17" } };
  let last;
  const invoke = async (input) => (last = await graph.invoke(input, config));
  return {
    thread: "acct-17",
    start: () => invoke({ messages: ["Pay"] }),
    reenter: () => invoke(null),
    resume: (...replies) => invoke(langgraph.resume(...replies)),
    told: () => JSON.stringify(last.messages.filter(({ type }) => type === "tool").map(({ content }) => content)),
  };
}

function onStrands(options, body, calls) {
  class Scripted extends Model {
    updateConfig() {}
    getConfig = () => ({ modelId: "scripted" });
    async *stream(messages) {
      const first = messages.length === 1;
      yield { type: "modelMessageStartEvent", role: "assistant" };
      for (const [index, args] of (first ? calls : [undefined]).entries()) {
        yield {
          type: "modelContentBlockStartEvent",
          start: args && { type: "toolUseStart", name: "pay", toolUseId: `call_${index}` },
        };
        const delta = args
          ? { type: "toolUseInputDelta", input: JSON.stringify(args) }
          : { type: "textDelta", text: "Done" };
        yield { type: "modelContentBlockDeltaEvent", delta };
        yield { type: "modelContentBlockStopEvent" };
      }
      yield { type: "modelMessageStopEvent", stopReason: first ? "toolUse" : "endTurn" };
    }
  }
  const pay = strandsTool({ name: "pay", description, inputSchema: INVOICE, callback: strands.wait(options, body) });
  const agent = new Agent({ model: new Scripted(), tools: [pay], printer: false });
  let last;
  const invoke = async (input) => (last = await agent.invoke(input));
  return {
    thread: agent.sessionId,
    start: () => invoke("Pay"),
    reenter: () => last,
    resume: (...replies) => invoke(strands.resume(...replies)),
    told: () =>
      JSON.stringify(agent.messages.flatMap(({ content }) => content.filter(({ type }) => type === "toolResultBlock"))),
  };
}

function onAiSdk({ tool: aiTool, generateText }, context, options, body, calls) {
  const model = new MockLanguageModelV3({
    doGenerate: async ({ prompt }) => ({
      content:
        prompt.length === 1
          ? calls.map((args, index) => ({
              type: "tool-call",
              toolCallId: `call_${index}`,
              toolName: "pay",
              input: JSON.stringify(args),
            }))
          : [{ type: "text", text: "Done" }],
      finishReason: { unified: prompt.length === 1 ? "tool-calls" : "stop" },
      usage: { inputTokens: {}, outputTokens: {} },
      warnings: [],
    }),
  });
  const tools = { pay: aiTool({ description, inputSchema: INVOICE, ...ai.wait(options, body) }) };
  let [stored, last] = ["[]", undefined];
  const invoke = async (message) => {
    const messages = [...JSON.parse(stored), message];
    last = await generateText({ model, tools, messages, ...context });
    stored = JSON.stringify([...messages, ...(last.responseMessages ?? last.response.messages)]);
    return last;
  };
  return {
    thread: "acct-17",
    start: () => invoke({ role: "user", content: "Pay" }),
    reenter: () => last,
    resume: (...replies) => invoke(ai.resume(...replies.map((reply) => ({ ...reply, decides: options.decides })))),
    told: () =>
      JSON.stringify(
        JSON.parse(stored).flatMap(({ role, content }) =>
          role === "tool" ? content.flatMap(({ output }) => output ?? []) : [],
        ),
      ),
  };
}

const THREAD = { threadId: "acct-17" };

export const FRAMEWORKS = [
  { name: "LangGraph.js", agentOn: onLangGraph, ...langgraph },
  { name: "Strands", agentOn: onStrands, ...strands },
  { name: "the AI SDK", agentOn: onAiSdk.bind(null, sdk6, { experimental_context: THREAD }), ...ai },
  { name: "the AI SDK 7", agentOn: onAiSdk.bind(null, sdk7, { toolsContext: { pay: THREAD } }), ...ai },
];
