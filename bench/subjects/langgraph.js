import { randomUUID } from "node:crypto";
import { join } from "node:path";
import {
  Annotation,
  Command,
  END,
  interrupt,
  MessagesDeltaValue,
  Send,
  START,
  StateGraph,
  StateSchema,
} from "@langchain/langgraph";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";

/** LangGraph.js with `durability: "sync"` on its SQLite saver, which runs WAL with synchronous=NORMAL. */
export async function open(folder) {
  const checkpointer = SqliteSaver.fromConnString(join(folder, "runs.db"));
  const thread = (id = randomUUID()) => ({ configurable: { thread_id: id }, durability: "sync", recursionLimit: 1e6 });
  const add = ({ n }) => ({ n: n + 1 });
  const line = (nodes, options = { checkpointer }) => {
    const graph = new StateGraph(Annotation.Root({ n: Annotation() }));
    for (const [index, node] of nodes.entries())
      graph.addNode(`s${index}`, node).addEdge(index === 0 ? START : `s${index - 1}`, `s${index}`);
    return graph.addEdge(`s${nodes.length - 1}`, END).compile(options);
  };

  return {
    close: () => checkpointer.db.close(),

    chain(length) {
      const graph = line(Array.from({ length }, () => add));
      return async (n) => (await graph.invoke({ n }, thread())).n;
    },

    fanout(maxConcurrency) {
      const doubled = Annotation({ reducer: (all, more) => all.concat(more), default: () => [] });
      const graph = new StateGraph(Annotation.Root({ items: Annotation(), doubled, total: Annotation() }))
        .addNode("one", ({ n }) => ({ doubled: [n * 2] }))
        .addNode("sum", (state) => ({ total: state.doubled.reduce((sum, n) => sum + n, 0) }))
        .addConditionalEdges(START, ({ items }) => items.map((n) => new Send("one", { n })), ["one"])
        .addEdge("one", "sum")
        .compile({ checkpointer });
      return async (items) => (await graph.invoke({ items }, { ...thread(), maxConcurrency })).total;
    },

    skew(branches, nap) {
      // One graph would run its nodes in waves. With a subgraph for each branch, neither waits for the other.
      const ends = Annotation({ reducer: (all, more) => all.concat(more), default: () => [] });
      const graph = new StateGraph(Annotation.Root({ ends, total: Annotation() }));
      const names = branches.map((naps, row) => {
        const branch = line(
          naps.map((time) => async () => ({ n: await nap(time) })),
          {},
        );
        graph.addNode(`b${row}`, async () => ({ ends: [(await branch.invoke({ n: 0 })).n] })).addEdge(START, `b${row}`);
        return `b${row}`;
      });
      graph.addNode("join", (state) => ({ total: state.ends.reduce((sum, n) => sum + n, 0) })).addEdge(names, "join");
      const compiled = graph.compile({ checkpointer });
      return async () => (await compiled.invoke({ ends: [] }, thread())).total;
    },

    async agent(page) {
      const modules = ["@langchain/core/messages", "@langchain/core/tools", "@langchain/langgraph/prebuilt", "zod"];
      const [{ AIMessage, HumanMessage }, { tool }, { ToolNode, toolsCondition }, { z }] = await Promise.all(
        modules.map((name) => import(name)),
      );
      const fetch = tool(({ round }) => page(round), {
        name: "fetch",
        description: "Fetch a page",
        schema: z.object({ round: z.number() }),
      });
      const model = ({ messages }) => {
        const [round, rounds] = [(messages.length - 1) / 2, Number(messages[0].content)];
        const call = { content: "", tool_calls: [{ id: `c${round}`, name: "fetch", args: { round } }] };
        return { messages: [new AIMessage(round < rounds ? call : "done")] };
      };
      // Delta messages store each message once, where the default stores the whole conversation at every step.
      const graph = new StateGraph(new StateSchema({ messages: MessagesDeltaValue }))
        .addNode("model", model)
        .addNode("tools", new ToolNode([fetch]))
        .addEdge(START, "model")
        .addConditionalEdges("model", toolsCondition)
        .addEdge("tools", "model")
        .compile({ checkpointer });
      return async (rounds) =>
        (await graph.invoke({ messages: [new HumanMessage(String(rounds))] }, thread())).messages.at(-1).content;
    },

    park() {
      const graph = line([add, ({ n }) => ({ n: interrupt(`Go on from ${n}?`) === "approve" ? n : -1 }), add]);
      return {
        async start(n) {
          const id = randomUUID();
          return (await graph.invoke({ n }, thread(id))).__interrupt__ && id;
        },
        answer: async (id) => (await graph.invoke(new Command({ resume: "approve" }), thread(id))).n,
      };
    },
  };
}
