// A server, on MCP's own SDK, whose tools ask in each of the protocol's ways. It logs what they do to `deeds`.
import { appendFileSync, existsSync } from "node:fs";
import { inputRequired, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const did = (deed) => appendFileSync("deeds", `${deed}\n`);
const text = (said) => ({ content: [{ type: "text", text: said }] });
const form = (message) => ({
  message,
  requestedSchema: { type: "object", properties: { cents: { type: "integer" } }, required: ["cents"] },
});
const paid = (order, { action, content }) => {
  if (action === "accept") did(`paid ${order} ${content.cents}`);
  // It never replies, so that the test can kill its caller here.
  return existsSync("hang") ? new Promise(() => {}) : text(action);
};
const inputSchema = z.object({ order: z.string().default("a"), patience: z.number().optional() });

serveStdio(() => {
  const server = new McpServer({ name: "shop", version: "1" });
  const tool = (name, run) => server.registerTool(name, { inputSchema }, run);
  const ask = (context, params, timeout) => context.mcpReq.send({ method: "elicitation/create", params }, { timeout });

  tool("pay", async ({ order, patience }, context) => {
    did(`began ${order}`);
    const result = await paid(order, await ask(context, form(`How much for ${order}?`), patience));
    return existsSync("fail") ? { ...text("declined"), isError: true } : result;
  });
  tool("twice", async (_args, context) => {
    const answers = [await ask(context, form("How much?")), await ask(context, form("How much?"))];
    return text(answers.map(({ content }) => content.cents).join(" "));
  });
  tool("hasty", (_args, context) =>
    ask(context, form("How much?"), 300).then(
      () => text("answered"),
      () => text("went on"),
    ),
  );
  tool("visit", async ({ order }, context) =>
    text((await ask(context, { mode: "url", url: order, message: "Go", elicitationId: "1" })).action),
  );
  tool("trip", ({ order }, { mcpReq }) => {
    const answer = mcpReq.inputResponses?.amount;
    if (answer && mcpReq.requestState() === `state of ${order}`) {
      return paid(order, answer);
    }
    did(`began ${order}`);
    const inputRequests = { amount: inputRequired.elicit(form(`How much for ${order}?`)) };
    return inputRequired({ inputRequests, requestState: `state of ${order}` });
  });
  return server;
});
