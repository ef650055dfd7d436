import { tool } from "holdfast";
import { scriptedModel } from "holdfast/testing";
import { parse } from "yaml";
import { z } from "zod";

export const REFUNDS = `
name: refunds
inputs:
  orders: array
  tone: { type: string, default: friendly }
steps:
  handled:
    each: inputs.orders
    steps:
      triage:
        route: "Ticket for \${item}"
        to: { refund: Wants money back, other: Anything else }
      refund:
        after: triage.refund
        agent: { name: support, instructions: You settle refunds., tools: [look_up, pay] }
        prompt: Settle \${item}
  summary:
    prompt: Summarise \${steps.handled} in a \${inputs.tone} tone
output: \${steps.summary}
`;

const TOTALS = { small: 40, large: 900, other: 70 };

/** A workflow with a route, an agent and a gate, a model for it, and tools that note what they paid. */
export function shop() {
  const paid = [];
  const usage = { input: 10, output: 2 };
  const model = scriptedModel(({ path, turn, text }) => {
    if (path.includes("triage")) return { json: { reason: "It asks for money.", choice: "refund" }, usage };
    if (path.startsWith("summary")) return { text: "All settled.", usage };
    const order = /Settle (\w+)/.exec(text)[1];
    if (turn === 0) return { calls: [{ tool: "look_up", args: { order } }], usage };
    if (turn === 1) return { calls: [{ tool: "pay", args: { order, amount: TOTALS[order] } }], usage };
    return { text: `Settled ${order}.`, usage };
  });
  const tools = {
    look_up: tool({ input: z.object({ order: z.string() }), idempotent: true, run: ({ order }) => TOTALS[order] }),
    pay: tool({
      input: z.object({ order: z.string(), amount: z.number() }),
      wait: { when: ({ amount }) => amount > 500 },
      run: ({ order, amount }) => ({ receipt: paid.push(`${order} ${amount}`) }),
    }),
  };
  return { workflow: parse(REFUNDS), model, tools, paid };
}

export async function collect(stream) {
  const events = [];
  for await (const event of stream) events.push(event);
  return events;
}

export const approve = (engine, run, by = "dana") => engine.answer(run.questions[0].id, { action: "approve" }, { by });

/** The messages of the process warnings that `work` causes. */
export async function warningsOf(work) {
  const messages = [];
  const [listeners, hear] = [process.listeners("warning"), ({ message }) => messages.push(message)];
  process.removeAllListeners("warning").on("warning", hear);
  try {
    await work();
    await new Promise(setImmediate);
    return messages;
  } finally {
    process.off("warning", hear);
    for (const listener of listeners) process.on("warning", listener);
  }
}
